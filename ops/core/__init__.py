"""Ops on dense tensors of numbers."""
