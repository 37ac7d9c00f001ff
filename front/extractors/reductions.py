"""Reductions along axes."""

from __future__ import annotations

from collections.abc import Callable

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import Value

from ..extractor import extractor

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
