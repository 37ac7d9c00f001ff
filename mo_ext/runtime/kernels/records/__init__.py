"""Kernels that parse serialized records."""
