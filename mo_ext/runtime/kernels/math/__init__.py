"""Kernels of numerical libraries: seeded random numbers and beam search."""
