"""Identities of feature columns that lie side by side."""
