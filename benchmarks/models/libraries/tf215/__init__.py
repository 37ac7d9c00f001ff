"""The libraries that need TensorFlow 2.15, and so Python 3.11."""
