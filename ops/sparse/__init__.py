"""Sparse and ragged ops, hashes, lookups and embedding bags."""
