"""From a model and its options to a converted graph."""
