"""Crosses of padded features need no counting: they broadcast."""

from __future__ import annotations

from functools import reduce

import numpy as np

from mo_ext import ops
from mo_ext.ir import BOOL, I32, I64, Value, dims

from .masks import as_masked, data_under
from .rewriter import Replacement, rule

_MOST_PLACES = 64  # beyond this many crosses to a row, most may well be padding


def _padded(rows: Value, values: Value) -> tuple[Value, Value] | None:
    """The mask and the matrix from which a column's entries were taken."""
    match rows:
        case ops.Gather(ops.Where(mask), first, 1) if first.is_always(0) and mask.rank == 2:
            return (mask, data) if (data := data_under(values, mask)) else None
    # With static shapes, the rows of a full matrix are a constant.
    if rows.const is not None and rows.const.size and not as_masked(values):
        count = int(rows.const[-1]) + 1
        if 0 < count <= rows.const.size:
            full = np.repeat(np.arange(count), rows.const.size // count)
            if np.array_equal(rows.const, full):
                matrix = ops.reshape(values, [count, -1])
                return ops.full_like(matrix, True, BOOL), matrix
    return None


@rule(ops.Combinations, stage="fuse")
def cross_before_masking(op: ops.Combinations) -> Replacement:
    """The crosses of x[a] and y[b] are those of x and y, where a and b both hold."""
    found = [pair if pair[0].dtype == BOOL else _padded(*pair) for pair in zip(op.rows, op.values)]
    columns = [pair for pair in found if pair]
    (batch,) = op.batch.as_dims()
    if len(columns) < len(found) or any(dims.differ(x.shape[0], batch) for _, x in columns):
        return None
    is_full = all(mask.is_always(True) for mask, _ in columns)
    places = dims.product(x.shape[1] for _, x in columns)
    if not is_full and dims.upper_bound(places) > _MOST_PLACES:
        return None
    numbers = ops.arange(op.batch)
    widths = [ops.size(x, 1) for _, x in columns]

    def spread(x: Value, axis: int) -> Value:
        """A column's matrix, with an element for each cross."""
        x = ops.one_for_each(numbers, x)
        if x.shape[1] == places:
            return x
        apart = ops.expand_dims(x, [1 + other for other in range(len(widths)) if other != axis])
        repeated = ops.broadcast_to(apart, [op.batch, *widths])
        return ops.reshape(repeated, [op.batch, ops.product_of(widths)])

    masks = [spread(mask, k) for k, (mask, _) in enumerate(columns) if not mask.is_always(True)]
    matrices = [spread(x, k) for k, (_, x) in enumerate(columns)]
    mask = reduce(ops.LogicalAnd, masks) if masks else ops.full_like(matrices[0], True, BOOL)
    if is_full or places == 1:
        indices = ops.argwhere(mask)
    else:
        ranks = ops.cast(ops.CumSum(ops.cast(mask, I32), 1, exclusive=True), I64)
        rows = ops.broadcast_to(ops.expand_dims(numbers, 1), ops.shape_of(mask))
        indices = ops.compress(ops.stack([rows, ranks], 2), mask)
    lengths = ops.reduce_sum(ops.cast(mask, I32), 1)
    return lengths, indices, *(ops.compress(x, mask) for x in matrices)
