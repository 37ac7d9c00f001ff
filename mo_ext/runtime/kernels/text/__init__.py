"""Kernels for tokenizers and normalizers."""
