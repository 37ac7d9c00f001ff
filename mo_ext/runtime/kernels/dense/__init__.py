"""Kernels on dense tensors."""
