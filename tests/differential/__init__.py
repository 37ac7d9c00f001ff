"""Compares TensorFlow with the IR on generated graphs. See docs/guarantees.md."""
