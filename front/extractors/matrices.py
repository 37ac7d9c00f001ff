"""Diagonals and bands of matrices."""

from __future__ import annotations

from mo_ext import ops
from mo_ext.ir import I32, Value

from ..extractor import extractor


@extractor("MatrixBandPart")
def band_part(x: Value, below: Value, above: Value) -> Value:
    rows, columns = ops.sizes(x, I32)[-2:]
    below, above = ops.as_index(below), ops.as_index(above)
    ops.check((below > rows) | (above > columns), "the band is wider than the matrix")
    offsets = ops.arange(columns, I32) - ops.expand_dims(ops.arange(rows, I32), 1)
    inside = ((below < 0) | (offsets >= -below)) & ((above < 0) | (offsets <= above))
    return ops.where(inside, x, ops.zero_of(x.dtype))
