"""Identities that reduce sparse subgraphs to embedding bags."""
