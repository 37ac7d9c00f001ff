"""Reads a plan, binds its instructions to kernels, and runs them."""
