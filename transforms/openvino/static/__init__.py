"""Pads every tensor to a fixed shape, for `--static_shape`."""
