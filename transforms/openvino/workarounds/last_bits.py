"""Gets the last bit right in arithmetic that leads to a bucket, an id, a comparison or a rounding.

The runtime regroups constants, fuses products into sums, multiplies by reciprocals, and computes
float16 in float32. Elsewhere that only moves a result by its rounding.
"""

import numpy as np

from mo_ext import ops
from mo_ext.ir import F16, F32, Graph, Op, Value


def round_as_written(flow: Graph) -> Graph:
    decisive, nested = ops.decisive_arithmetic(flow)
    if not (decisive or any(_is_half_cast(op) or _scales_to_infinity(op) for op in flow.ops)):
        return flow

    def exact(old: Op, op: Op) -> Value | None:
        if _is_half_cast(old):
            x = op.inputs[0]
            is_rounded = x.dtype == F16 and (x.op in decisive or not x.op.inputs)
            return None if is_rounded else ops.cast(_as_half(x), op.dtype)
        if _scales_to_infinity(old):
            return op.map_inputs(lambda x: ops.Barrier(x) if x.const is None else x)
        if old not in decisive:
            return None
        result = _with_true_division(op)
        if op.dtype == F16:
            return ops.cast(_as_half(result), F16)
        return ops.Barrier(result) if old in nested else result

    return flow.rebuild(exact)


def _is_half_cast(op: Op) -> bool:
    if not isinstance(op, ops.Convert) or ops.is_stored(op.x):
        return False
    is_small = not op.x.is_float and op.x.within(-2048, 2048)
    return F16 in (op.x.dtype, op.to) and not is_small


def _scales_to_infinity(op: Op) -> bool:
    """Regrouped, `(x + 1) / 0` would be the sum of two infinities, which may be NaN."""
    match op:
        case ops.Divide(_, divisor) if op.is_float and divisor.const is not None:
            return not divisor.const.all()
        case ops.Multiply() if op.is_float and op.const is None:
            return any(np.isinf(x.const).any() for x in op.inputs if x.const is not None)
    return False


def _as_half(x: Value) -> Value:
    return ops.RoundToShort(ops.cast(x, F32), "float16")


def _with_true_division(op: Op) -> Value:
    match op:
        case ops.Divide(x, y):
            return ops.exact_quotient(x, y)
        case ops.DivideNoNan(x, y):
            return ops.where(ops.equal(y, 0), 0, ops.exact_quotient(x, y))
    return op
