"""Indicator columns as one step, whose time follows the ids and not their one-hot rows."""

import numpy as np

from mo_ext import ops
from mo_ext.ir import F32, F64, I32, I64, TYPE_BOUNDS, Value, current_scope, dims

from ..rewriter import rule
from ..sparse.lookups import without_casts


@rule(ops.ReduceSum, ops.ReduceMax, ops.FloatExtreme, stage="kernels")
def count_without_one_hots(op: ops.Reduction) -> Value | None:
    """The sum of one-hot rows counts their ids, and the maximum tells which occur."""
    if isinstance(op, ops.FloatExtreme) and not op.is_max:
        return None
    hot = op.x.x if isinstance(op.x, ops.Convert) else op.x
    if not isinstance(hot, ops.OneHot) or hot.axis != hot.rank - 1 or op.axes != (hot.rank - 2,):
        return None
    if not (hot.on.is_always(1) and hot.off.is_always(0)) or op.dtype not in (F32, F64, I32, I64):
        return None
    is_binary = not isinstance(op, ops.ReduceSum)
    counts: Value = ops.Bincount(hot.indices, hot.depth, None, None, None, op.dtype, is_binary)
    if is_binary and dims.lower_bound(hot.indices.shape[-1]) < 1:
        lowest = -np.inf if op.is_float else TYPE_BOUNDS[op.dtype][0]
        counts = ops.where(ops.size(hot.indices, -1) > 0, counts, lowest)
    return ops.expand_dims(counts, op.axes) if op.keep_dims else counts


@rule(ops.Minimum, stage="kernels")
def counts_up_to_one(op: ops.Minimum) -> Value | None:
    """min(counts, 1) tells which ids occur."""
    match op.left, op.right:
        case ops.Bincount(weights=None) as counts, one if not one.rank and one.is_always(1):
            return counts.replace(is_binary=True)
    return None


@rule(ops.Convert, stage="kernels")
def count_in_fewer_bytes(op: ops.Convert) -> Value | None:
    """Counts fit in int32, since a tensor's size does. Ones and zeros fit in a float."""
    counts = op.x
    if not isinstance(counts, ops.Bincount) or counts.weights or op.dtype not in (F32, F64):
        return None
    if counts.is_binary:
        return counts.replace(of=op.dtype)
    return ops.cast(counts.replace(of=I32), op.dtype) if counts.dtype == I64 else None


@rule(ops.Bincount, stage="kernels")
def count_sparse_entries(op: ops.Bincount) -> Value | None:
    """Padding that falls into no bin need not be made."""
    dense = without_casts(op.bins)
    if not isinstance(dense, ops.SparseToDense) or op.rows or op.weights or dense.rank != 2:
        return None
    if not (dense.validate and dense.values.rank and dense.default.bounds[1] < 0):
        return None
    current_scope().origin = dense.origin  # which rejects bad indices
    return op.replace(
        bins=dense.values, rows=dense.indices, dense_shape=dense.dense_shape, validates=True
    )


@rule(ops.ScatterAt, stage="kernels")
def count_weighted_entries(op: ops.ScatterAt) -> Value | None:
    """A weighted indicator sorts its entries and drops those outside. A count needs neither."""
    indices, weights = op.indices, op.updates
    if not (isinstance(indices, ops.Compress) and isinstance(weights, ops.Compress)):
        return None
    if not (
        op.extent and op.data.is_always(0) and op.reduction == "sum" and op.dtype in (F32, F64)
    ):
        return None
    if (op.rank, op.depth) != (2, 2) or weights.mask is not indices.mask:
        return None
    if not _keeps_what_is_inside(indices, op.extent):
        return None
    indices, weights = indices.data, weights.data
    match indices, weights:
        case ops.Gather(x, ops.StableOrder() as order, 0), ops.Gather(y, same, 0) if same is order:
            if x.shape[0] == y.shape[0] == order.size:
                indices, weights = x, y
    rows, bins = indices, ops.gather(indices, 1, 1)
    if isinstance(indices, ops.Concat) and [x.shape[1] for x in indices.parts] == [1, 1]:
        rows, bins = indices.parts[0], ops.flatten(indices.parts[1])
    return ops.Bincount(bins, op.extent[1], weights, rows, op.extent, op.dtype)


def _keeps_what_is_inside(indices: ops.Compress, extent: Value) -> bool:
    match indices.mask:
        case ops.ReduceLogicalAnd(ops.LogicalAnd(ops.GreaterEqual(x, start), ops.Less(y, stop))):
            is_extent = extent is stop or extent is ops.maximum(stop, 0)
            return x is y is indices.data and start.is_always(0) and is_extent
    return False
