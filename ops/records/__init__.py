"""Ops that parse serialized records."""
