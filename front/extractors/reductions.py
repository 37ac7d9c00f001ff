"""Reductions along axes."""

from __future__ import annotations

from collections.abc import Callable

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, DType, Value

from ..extractor import extractor
from .shapes import axis_of

_REDUCTIONS: dict[str, type[ops.Reduction]] = {
    "All": ops.ReduceLogicalAnd,
    "Any": ops.ReduceLogicalOr,
    "Max": ops.ReduceMax,
    "Mean": ops.ReduceMean,
    "Min": ops.ReduceMin,
    "Prod": ops.ReduceProd,
    "Sum": ops.ReduceSum,
}


def _reduction(kind: type[ops.Reduction]) -> Callable[..., Value]:
    def extract(x: Value, axes: Value, *, keep_dims: bool = False) -> Value:
        if kind is ops.ReduceMean and not x.is_float:
            raise OpError("it takes floats only")
        return ops.reduce_over(kind, x, axes.constant("the axes").ravel().tolist(), keep_dims)

    return extract


REDUCTIONS = [extractor(name)(_reduction(kind)) for name, kind in _REDUCTIONS.items()]


def _position_of(x: Value, axis: Value, kind: type[ops.Reduction]) -> Value:
    along = ops.normal_axis(axis_of(axis), x.rank)
    x = ops.cast(x, I32) if x.dtype.kind == "b" else x
    length = ops.size(x, along, I32)
    ops.check(length < 1, "the axis is empty")
    positions = ops.expand_to_rank(ops.arange(length, I32), x.rank - along)
    hits = ops.equal(x, ops.reduce_over(kind, x, along, True))
    return ops.reduce_over(ops.ReduceMin, ops.where(hits, positions, length - 1), along)


@extractor("ArgMax")
def arg_max(x: Value, axis: Value, *, output_type: DType = I64) -> Value:
    return ops.cast(_position_of(x, axis, ops.ReduceMax), output_type)


@extractor("ArgMin")
def arg_min(x: Value, axis: Value, *, output_type: DType = I64) -> Value:
    return ops.cast(_position_of(x, axis, ops.ReduceMin), output_type)


@extractor("Cumsum")
def cumsum(x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
    return ops.CumSum(x, ops.normal_axis(axis_of(axis), x.rank), exclusive, reverse)
