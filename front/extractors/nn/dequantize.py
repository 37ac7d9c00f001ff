"""Turning the integers of a quantised type back into floats."""

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import F32, TYPE_BOUNDS, DType, Value, dims

from ...extractor import extractor
from ..math.arithmetic import round_half_away


def _limit(x: Value, limit: Value, axis: int) -> Value:
    """One end of the range, in a shape that broadcasts against `x`."""
    problem = "the range needs one minimum and one maximum, or one for each slice along the axis"
    if not -1 <= axis < x.rank:
        raise OpError(f"the axis {axis} is out of range")
    limit = ops.flatten(limit)
    count = ops.const(1) if axis == -1 else ops.size(x, axis)
    if dims.differ(limit.size, 1 if axis == -1 else x.shape[axis]):
        raise OpError(problem)
    if limit.size != (1 if axis == -1 else x.shape[axis]):
        ops.check(ops.not_equal(ops.size(limit), count), problem)
        limit = ops.force_shape(limit, [count])
    return ops.reshape(limit, []) if axis == -1 else ops.expand_to_rank(limit, x.rank - axis)


def _on_a_level(low: Value, step: Value) -> Value:
    """The multiple of `step` nearest to `low`, with halves going away from zero."""
    is_flat = ops.equal(step, 0)
    steps = ops.exact_quotient(low, ops.where(is_flat, 1, step))
    return ops.where(is_flat, low, round_half_away(steps) * step)


@extractor("Dequantize", limits="The result is float32.")
def dequantize(
    x: Value,
    low: Value,
    high: Value,
    *,
    mode: str = "MIN_COMBINED",
    narrow_range: bool = False,
    axis: int = -1,
    dtype: DType = F32,
) -> Value:
    if not x.is_integer or dtype != F32:
        raise OpError("it turns quantised integers into float32")
    first, last = TYPE_BOUNDS[x.dtype]
    low, high = _limit(x, low, axis), _limit(x, high, axis)
    step = ops.exact_quotient(high - low, ops.const(last - first, F32))
    if mode == "MIN_COMBINED":
        offset = low - first * step
    elif mode == "MIN_FIRST" and axis == -1:
        offset = _on_a_level(low, step) - first * step
    elif mode == "SCALED":
        step = ops.maximum(low / (first + narrow_range), high / last) if first else high / last
        offset = ops.const(0, F32)
    else:
        raise OpError("the mode must be MIN_COMBINED, SCALED or, without an axis, MIN_FIRST")
    if x.const is None or step.const is None or offset.const is None:
        return ops.cast(x, F32) * step + offset
    # Folding leaves large results to run time, but a lookup fuses only with a stored table.
    table = x.const.astype(F32)
    np.multiply(table, step.const, out=table)
    return ops.const(np.add(table, offset.const, out=table))
