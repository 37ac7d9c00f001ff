"""Extractors of sparse, ragged, scatter, segment and table ops."""
