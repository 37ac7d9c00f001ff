"""Variables and lookup tables, as they stand once TensorFlow has initialized a model."""
