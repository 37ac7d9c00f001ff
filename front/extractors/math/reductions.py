"""Reductions and running totals along axes."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import F32, I32, I64, INT32_MAX, DType, Value, dims

from ...extractor import extractor
from ...importer import Context
from ..array.axes import Along, axis_mask, listed_axes
from .arithmetic import quotient
from .comparing import reduced_comparison

_Reduce = Callable[[Value, Sequence[int], bool], Value]


def _mean(x: Value, axes: Sequence[int], keep_dims: bool) -> Value:
    count = ops.product_of([ops.size(x, axis) for axis in axes])
    if not x.is_float:
        total = ops.reduce_sum(ops.cast(x, I64), axes, keep_dims)
        return ops.cast(quotient(total, ops.maximum(count, 1)), x.dtype)
    if count.is_always(0):  # a constant would drop `x`, and the errors on the way to it
        return ops.reduce_sum(x, axes, keep_dims) + math.nan
    mean = ops.reduce_over(ops.ReduceMean, x, axes, keep_dims)
    return mean if count.bounds[0] > 0 else ops.where(count > 0, mean, math.nan)


def _extreme(kind: type[ops.Reduction], x: Value, axes: Sequence[int], keep_dims: bool) -> Value:
    found = ops.reduce_over(kind, x, axes, keep_dims)
    if not (x.is_float and axes):
        return found
    assert isinstance(found, ops.Reduction)
    return ops.FloatExtreme(found.x, found.axes, found.keep_dims, kind is ops.ReduceMax)


def _euclidean_norm(x: Value, axes: Sequence[int], keep_dims: bool) -> Value:
    squares = ops.reduce_sum(x * x, axes, keep_dims)
    return ops.cast(ops.Sqrt(squares if x.is_float else ops.cast(squares, F32)), x.dtype)


_REDUCTIONS: dict[str, _Reduce] = {
    "All": ops.reduce_all,
    "Any": ops.reduce_any,
    "EuclideanNorm": _euclidean_norm,
    "Max": partial(_extreme, ops.ReduceMax),
    "Mean": _mean,
    "Min": partial(_extreme, ops.ReduceMin),
    "Prod": partial(ops.reduce_over, ops.ReduceProd),
    "Sum": ops.reduce_sum,
}


def _reduction(combine: _Reduce) -> Callable[..., Value]:
    def extract(x: Value, axes: Value, *, keep_dims: bool = False, context: Context) -> Value:
        if axes.const is None:
            return _reduce_at_run_time(combine, x, axes, keep_dims)
        listed = listed_axes(axes, x.rank)
        is_whole = not keep_dims and len(listed) == x.rank
        whole = is_whole and reduced_comparison(context, lambda y: combine(y, range(y.rank), False))
        return whole or combine(x, listed, keep_dims)

    return extract


def _reduce_at_run_time(combine: _Reduce, x: Value, axes: Value, keep_dims: bool) -> Value:
    """Each axis becomes two, of which one has length one, and every second is reduced."""
    chosen, shape = axis_mask(axes, x.rank), ops.shape_of(x)
    kept = ops.where(chosen, 1, shape)
    pairs = ops.reshape(ops.stack([kept, ops.where(chosen, shape, 1)], 1), [2 * x.rank])
    result = combine(ops.reshape(x, pairs), range(1, 2 * x.rank, 2), False)
    if keep_dims:
        return result
    if not isinstance(axes.size, int):
        raise OpError("the number of axes sets the rank; give that input a size with --input")
    if axes.size >= x.rank:
        return ops.reshape(result, [])
    rank = ops.const(x.rank - axes.size)
    remaining = ops.TopK(ops.cast(chosen, I32), rank, 0, "min").outputs[1]
    return ops.reshape(result, ops.gather(kept, remaining))


REDUCTIONS = [extractor(name)(_reduction(combine)) for name, combine in _REDUCTIONS.items()]


@extractor("L2Loss")
def l2_loss(x: Value) -> Value:
    return ops.reduce_sum(x * x) * 0.5


def first_extreme(x: Value, axis: int, kind: type[ops.Reduction]) -> Value:
    """Where the maximum or minimum first occurs. NaN never wins."""
    if x.is_float:
        last = float(np.finfo(x.dtype).max)
        is_max = kind is ops.ReduceMax
        x = ops.where(x > -last, x, -last) if is_max else ops.where(x < last, x, last)
    elif not x.is_integer:
        x = ops.cast(x, I32)
    length = ops.size(x, axis, I32)
    ops.check(length < 1, "the axis is empty")
    positions = ops.expand_to_rank(ops.arange(length, I32), x.rank - axis)
    hits = ops.equal(x, ops.reduce_over(kind, x, axis, True))
    first = ops.reduce_over(ops.ReduceMin, ops.where(hits, positions, length), axis)
    return ops.clamp(first, *ops.position_bounds(x.shape[axis]))


def _arg_extreme(kind: type[ops.Reduction]) -> Callable[..., Value]:
    def extract(x: Value, axis: Value, *, output_type: DType = I64) -> Value:
        along = Along(x, axis)
        return ops.cast(along.restore(first_extreme(along.view, along.axis, kind)), output_type)

    return extract


arg_max = extractor("ArgMax")(_arg_extreme(ops.ReduceMax))
arg_min = extractor("ArgMin")(_arg_extreme(ops.ReduceMin))


@extractor("Cumsum")
def cumsum(x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
    along = Along(x, axis)
    return along.restore(ops.CumSum(along.view, along.axis, exclusive, reverse))


@extractor("Cumprod")
def cumprod(x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
    return _scan(Along(x, axis), ops.Multiply, 1, exclusive, reverse)


@extractor("CumulativeLogsumexp")
def cumulative_logsumexp(
    x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False
) -> Value:
    return _scan(Along(x, axis), _log_add_exp, -math.inf, exclusive, reverse)


def _log_add_exp(a: Value, b: Value) -> Value:
    gap = ops.where(ops.equal(a, b), 0, a - b)  # equal infinities have no difference
    return ops.where(a < b, b, a) + ops.SoftPlus(-ops.Abs(gap))


def _scan(
    along: Along,
    combine: Callable[[Value, Value], Value],
    neutral: float,
    exclusive: bool,
    reverse: bool,
) -> Value:
    """Running totals by doubling: round k joins each element with the one 2**k places before."""
    x, axis = along.view, along.axis
    length = ops.size(x, axis, I32)
    positions = ops.arange(length, I32)
    depths = length - 1 - positions if reverse else positions

    def earlier(totals: Value, distance: int) -> Value:
        steps = ops.minimum(depths, distance)
        found = ops.gather(totals, positions + steps if reverse else positions - steps, axis)
        return ops.where(ops.expand_to_rank(depths < distance, x.rank - axis), neutral, found)

    totals = earlier(x, 1) if exclusive else x
    longest = int(min(dims.upper_bound(x.shape[axis]), INT32_MAX))
    for power in range(max(longest - 1, 0).bit_length()):
        totals = combine(totals, earlier(totals, 1 << power))
    return along.restore(totals)
