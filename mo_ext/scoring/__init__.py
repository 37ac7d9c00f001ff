"""Streams files of records through a model: the `mo-score` command."""
