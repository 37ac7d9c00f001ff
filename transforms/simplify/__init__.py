"""Identities that make a graph smaller."""
