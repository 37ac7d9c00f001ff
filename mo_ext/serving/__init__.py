"""Serves models to TensorFlow Serving's clients: the `mo-serve` command, and Ray Serve."""
