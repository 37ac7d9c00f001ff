"""Extractors of ops that reshape, cut and move tensors."""
