"""Recommenders that were written after the converter was tuned."""
