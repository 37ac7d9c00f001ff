"""Moves arithmetic from the numbers that are bucketized to the boundaries."""

import numpy as np

from mo_ext import ops
from mo_ext.ir import Array, Value

from ..rewriter import rule


@rule(ops.Bucketize, stage="fuse")
def step_into_boundaries(op: ops.Bucketize) -> Value | None:
    """If f never falls, f(x) >= b is x >= the least float that f takes to b or beyond."""
    step, boundaries = op.x, op.boundaries.const
    if boundaries is None or not (op.counts_equal and step.is_float) or np.isnan(boundaries).any():
        return None
    if not isinstance(step, ops.Add | ops.Subtract | ops.Multiply | ops.Divide):
        return None
    is_swapped = isinstance(step, ops.Add | ops.Multiply) and step.left.const is not None
    x, other = step.inputs[::-1] if is_swapped else step.inputs
    if other.const is None or other.size != 1 or x.shape != step.shape:
        return None
    number = other.const.reshape(1)
    if not np.isfinite(number) or (isinstance(step, ops.Multiply | ops.Divide) and number <= 0):
        return None
    return op.replace(x=x, boundaries=ops.const(_least_reaching(step, number, boundaries)))


def _least_reaching(step: ops.Binary, number: Array, boundaries: Array) -> Array:
    """Finds each float bit by bit, among integers that are ordered as the floats are."""
    dtype = boundaries.dtype
    whole = np.dtype(f"u{dtype.itemsize}")
    sign = whole.type(1 << (8 * dtype.itemsize - 1))

    def as_float(order: Array) -> Array:
        return np.where(order >= sign, order ^ sign, ~order).view(dtype)

    least = np.full(boundaries.shape, ~whole.type(0))
    with np.errstate(all="ignore"):
        for bit in reversed(range(8 * dtype.itemsize)):
            lower = least ^ whole.type(1 << bit)
            x = as_float(lower)
            reaches = np.where(np.isnan(x), lower >= sign, step.evaluate(x, number) >= boundaries)
            least = np.where(reaches, lower, least)
    return as_float(least)
