"""The `mo-convert` command."""
