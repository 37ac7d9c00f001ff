"""Finds and loads the extractors and rules of a conversion."""
