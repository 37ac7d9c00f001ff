"""Extractors for the ops of tensorflow-text."""
