"""Spells some ops in the way that OpenVINO runs fastest."""

import numpy as np

from mo_ext import ops
from mo_ext.ir import F32, Value, dims

from ..rewriter import rule


@rule(ops.Reshape, stage="finish")
def copied_sizes(op: ops.Reshape) -> Value | None:
    """Unknown sizes that stay on their axes need no computing: 0 stands for each."""
    if op.target.const is not None or op.equalities or op.size != op.x.size or 0 in op.shape:
        return None
    old = (*op.x.shape, *[None] * op.rank)
    if any(not isinstance(dim, int) and dim != was for dim, was in zip(op.shape, old)):
        return None
    target = [dim if isinstance(dim, int) else 0 for dim in op.shape]
    return ops.Reshape(op.x, ops.const(target, np.int64), copies_zeros=True)


@rule(ops.Unsqueeze, stage="finish")
def gather_as_vector(op: ops.Unsqueeze) -> Value | None:
    """One element of a vector, made a vector again, is gathered as such."""
    match op.x:
        case ops.Gather(data, index) if data.rank == op.rank == 1 and index.const is not None:
            return ops.gather(data, ops.const(index.const.reshape(1)))
    return None


@rule(ops.Reduction, stage="finish")
def reduce_a_row(op: ops.Reduction) -> Value | None:
    """A long vector is reduced as a matrix of one row, which the runtime does ten times as fast."""
    if op.x.rank != 1 or dims.upper_bound(op.x.size) < 1000 or isinstance(op.x, ops.Raise):
        return None
    return type(op)(ops.expand_dims(op.x, 0), (1,) if op.keep_dims else (0, 1))


@rule(ops.MatMul, stage="finish")
def single_unit_as_a_sum(op: ops.MatMul) -> Value | None:
    """A layer of one unit is a weighted sum, which the runtime starts much sooner."""
    weights = op.b.const
    if weights is None or weights.ndim != 2 or op.shape[-1] != 1 or op.dtype != F32:
        return None
    if op.rank != 2 or op.is_static or op.transpose_a or op.a.shape[-1] != weights.size:
        return None
    return ops.reduce_sum(op.a * weights.ravel(), -1, keep_dims=True)
