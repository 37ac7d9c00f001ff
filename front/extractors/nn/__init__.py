"""Extractors of the layers of neural networks."""
