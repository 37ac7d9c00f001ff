"""Crosses of padded features need no counting: they broadcast."""

from functools import reduce

import numpy as np

from mo_ext import ops
from mo_ext.ir import BOOL, I32, I64, Value, dims

from ..columns.side_by_side import width_of
from ..rewriter import Replacement, rule
from .masks import as_masked, data_under

_MOST_PLACES = 64  # beyond this many crosses to a row, most may well be padding


def _padded(rows: Value, values: Value) -> tuple[Value, Value] | None:
    """The mask and the matrix from which a column's entries were taken."""
    match rows.x if isinstance(rows, ops.RunningMax) else rows:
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
    masks, matrices = map(list, zip(*columns))
    is_small = isinstance(places, int) and 0 < places <= _MOST_PLACES
    is_alike = all(x.dtype == I64 for x in matrices) and matrices[0].shape[0] == batch
    spread = _picked if is_small and is_alike else _broadcast
    matrices = spread(matrices, op.batch)
    masks = [new for old, new in zip(masks, spread(masks, op.batch)) if not old.is_always(True)]
    mask = reduce(ops.LogicalAnd, masks) if masks else ops.full_like(matrices[0], True, BOOL)
    is_packed = is_full or places == 1
    indices = ops.argwhere(mask) if is_packed else ops.Ranks(mask, ops.Count(ops.unviewed(mask)))
    if is_full:
        lengths = ops.broadcast_to(ops.size(mask, 1, I32), [ops.size(mask, 0)])
    else:
        lengths = ops.reduce_sum(ops.cast(mask, I32), 1)
    return lengths, indices, *(ops.compress(x, mask) for x in matrices)


@rule(ops.ReduceMax, stage="fuse")
def longest_of_equal_rows(op: ops.ReduceMax) -> Value | None:
    """The greatest of zero and some copies of a length is that length, if there is any copy."""
    match op.x:
        case ops.Concat((zero, ops.Broadcast(length) as copies)) if zero.shape == (1,):
            if op.is_integer and zero.is_always(0) and not op.rank and not length.rank:
                return ops.maximum(length, 0) * ops.minimum(ops.size(copies, 0, op.dtype), 1)
    return None


@rule(ops.SparseToDense, stage="fuse")
def dense_from_full_rows(op: ops.SparseToDense) -> Value | None:
    """A full matrix of entries is its values, in a shape that has no columns if it has no rows."""
    if not isinstance(op.indices, ops.Where) or op.rank != 2 or not op.indices.mask.is_always(True):
        return None
    batch, width = op.indices.mask.shape
    if op.shape != (batch, width * dims.minimum(batch, 1)) or not op.values.rank:
        return None
    values = data_under(op.values, op.indices.mask)
    return values and ops.reshape(values, op.dense_shape)


def _picked(matrices: list[Value], _: Value) -> list[Value]:
    """Each matrix with an element for each cross, in a form that sibling crosses can share."""
    concatenated, widths = ops.concat(matrices, 1), [width_of(x) for x in matrices]
    picks = np.indices(widths).reshape(len(widths), -1) + ops.starts_of(widths)[:, None]
    return [ops.gather(concatenated, ops.const(columns, I32), 1) for columns in picks]


def _broadcast(matrices: list[Value], batch: Value) -> list[Value]:
    """The same for matrices of any types and widths."""
    numbers, widths = ops.arange(batch), [ops.size(x, 1) for x in matrices]

    def spread(axis: int, x: Value) -> Value:
        x = ops.one_for_each(numbers, x)
        if x.shape[1] == dims.product(other.shape[1] for other in matrices):
            return x
        apart = ops.expand_dims(x, [1 + other for other in range(len(widths)) if other != axis])
        return ops.reshape(
            ops.broadcast_to(apart, [batch, *widths]), [batch, ops.product_of(widths)]
        )

    return [spread(axis, x) for axis, x in enumerate(matrices)]
