"""Kernels for strings, and for the ids that are made from them."""
