"""The runtime holds float64 in 32 bits. This refuses the graphs in which that may show."""

import enum

import numpy as np

from mo_ext import ops
from mo_ext.errors import NeedsLoad
from mo_ext.ir import F32, F64, TYPE_BOUNDS, Graph, Op, Parameter, Result, Value

from ...simplify.float64 import compute_in_float32

_WHOLE_LIMIT = 2**24
_WHOLE_DOUBLE_LIMIT = 2**53


class _Held(enum.IntEnum):
    """What the runtime has in the place of a float64."""

    WRONG = 0
    ROUNDED = 1
    """The nearest float32."""
    EXACT = 2


# Rounding the inputs of these is the same as rounding the result.
_ORDERLY = (
    *(ops.Maximum, ops.Minimum, ops.Abs, ops.Negative, ops.Relu, ops.ReduceMax, ops.ReduceMin),
    *(ops.IsNaN, ops.Size, ops.ShapeOf),
)
_CHOICES = (
    *(ops.Comparison, ops.Bucketize, ops.TopK, ops.IsInf, ops.IsFinite),
    *(ops.Floor, ops.Ceiling, ops.Round, Result),
)
# float64 has over twice the digits, so rounding its result again gives that of float32.
_ONE_ROUNDING = (ops.Add, ops.Subtract, ops.Multiply, ops.Divide, ops.Sqrt)


def refuse_float64(flow: Graph, float64_as_float32: bool) -> Graph:
    if float64_as_float32:
        return flow
    if any(_rounded_integer(op) is not None for op in flow.ops):
        flow = flow.rebuild(_keep_integer)
    held: dict[Op, _Held] = {}
    for op in flow.ops:
        given = [held[x.op] for x in op.inputs if x.dtype == F64]
        if given or any(x.dtype == F64 for x in op.outputs):
            held[op] = _result(op, min(given, default=_Held.EXACT))
            if held[op] is _Held.WRONG:
                remedy = "--float64_as_float32 accepts float32 in its place"
                raise NeedsLoad(op.origin, f"it needs float64, which OpenVINO lacks. {remedy}")
    return compute_in_float32(flow.rebuild(_check_range), True) if held else flow


def _rounded_integer(op: Op) -> Value | None:
    """The integer that `op` gives back after rounding it as a float64, as sequence columns do."""
    match op:
        case ops.Convert(ops.Ceiling(ops.Convert(x, to)) | ops.Floor(ops.Convert(x, to))):
            return x if op.is_integer and x.is_integer and to == F64 else None
    return None


def _keep_integer(old: Op, op: Op) -> Value | None:
    if (x := _rounded_integer(op)) is None:
        return None
    if not x.within(-_WHOLE_DOUBLE_LIMIT, _WHOLE_DOUBLE_LIMIT):
        is_beyond = x > _WHOLE_DOUBLE_LIMIT
        is_beyond |= x < max(-_WHOLE_DOUBLE_LIMIT, x.bounds[0])
        ops.check(is_beyond, "OpenVINO cannot round an integer to float64")
    return ops.cast(x, op.dtype)


def _check_range(old: Op, op: Op) -> None:
    """The runtime gives the greatest float32 for any input beyond it, infinity included."""
    if isinstance(op, Parameter) and op.dtype == F64:
        is_beyond = ops.Abs(ops.cast(op, F32)) >= np.finfo(F32).max
        ops.check(is_beyond, "OpenVINO cannot read a float64 beyond the range of float32")


def _result(op: Op, given: _Held) -> _Held:
    if not op.inputs:
        return _Held.EXACT if _fits_float32(op) else _Held.ROUNDED
    if isinstance(op, ops.ParseNumber):
        return _Held.ROUNDED
    if isinstance(op, ops.Convert) and op.to == F64:
        is_small = op.x.dtype not in TYPE_BOUNDS or op.x.within(-_WHOLE_LIMIT, _WHOLE_LIMIT)
        return _Held.EXACT if is_small else _Held.ROUNDED
    if op.moves or isinstance(op, _ORDERLY) or (isinstance(op, ops.Convert) and op.to == F32):
        return given
    if given is _Held.EXACT and isinstance(op, (*_CHOICES, ops.Convert)):
        return _Held.EXACT
    return _Held.ROUNDED if given is _Held.EXACT and isinstance(op, _ONE_ROUNDING) else _Held.WRONG


def _fits_float32(x: Value) -> bool:
    with np.errstate(over="ignore"):
        return ops.is_stored(x) and all(
            np.array_equal(rows.astype(F32), rows, equal_nan=True) for rows in ops.chunks(x)
        )
