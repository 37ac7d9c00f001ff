"""Gathers and slices."""

from __future__ import annotations

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import BOOL, Value

from ..extractor import extractor
from .shapes import axis_of


@extractor("Gather", irrelevant=["validate_indices"])
def gather(params: Value, indices: Value) -> Value:
    return ops.take(params, indices)


@extractor("GatherV2")
def gather_v2(params: Value, indices: Value, axis: Value, *, batch_dims: int = 0) -> Value:
    shared = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    return ops.take(params, indices, axis_of(axis), shared)


@extractor("Where")
def where(condition: Value) -> Value:
    return ops.argwhere(condition if condition.dtype == BOOL else ops.not_equal(condition, 0))


@extractor("Slice")
def slice_(x: Value, begin: Value, size: Value) -> Value:
    if begin.shape != (x.rank,) or size.shape != (x.rank,):
        raise OpError("begin and size need one entry for each axis")
    for axis in range(x.rank):
        start, count, length = begin[axis], size[axis], ops.size(x, axis, begin.dtype)
        stop = length if count.is_always(-1) else start + count
        if count.bounds[0] < 0 <= count.bounds[1]:
            stop = ops.where(ops.equal(count, -1), length, stop)
        ops.check((start < 0) | (stop < start) | (stop > length), "the slice is out of range")
        if not (start.is_always(0) and stop.as_dims() == (x.shape[axis],)):
            x = ops.slice_axis(x, axis, start, stop)
    return x


@extractor("StridedSlice")
def strided_slice(
    x: Value,
    begin: Value,
    end: Value,
    strides: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Value:
    steps = strides.constant("the strides").tolist()
    if ellipsis_mask.bit_count() > 1:
        raise OpError("it has more than one ellipsis")
    axis = 0
    for entry, step in enumerate(steps):
        bit = 1 << entry
        if ellipsis_mask & bit:
            later = sum(not new_axis_mask >> k & 1 for k in range(entry + 1, len(steps)))
            axis = max(axis, x.rank - later)
        elif new_axis_mask & bit:
            x, axis = ops.expand_dims(x, axis), axis + 1
        elif shrink_axis_mask & bit:
            x = _shrink(x, ops.normal_axis(axis, x.rank), begin[entry])
        else:
            start = None if begin_mask & bit else begin[entry]
            stop = None if end_mask & bit else end[entry]
            x, axis = ops.slice_axis(x, axis, start, stop, step), axis + 1
    return x


def _shrink(x: Value, axis: int, position: Value) -> Value:
    if position.const is not None:
        return x[(*[slice(None)] * axis, int(position.const))]
    position = ops.as_index(position)
    length = ops.size(x, axis, position.dtype)
    return ops.take(x, ops.where(position < 0, position + length, position), axis)
