"""Loads and runs a converted model."""
