"""Computes 64-bit integers in 32-bit words."""
