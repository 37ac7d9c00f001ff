"""Kernels on sparse and ragged tensors, ids and tables."""
