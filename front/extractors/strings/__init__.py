"""Extractors of ops on strings."""
