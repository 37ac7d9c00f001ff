"""Gathers, slices, and updates of slices."""

from collections.abc import Callable

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import BOOL, I32, Value, dims

from ...extractor import extractor
from ...files import Node
from .axes import Along, axis_of


@extractor("Gather", irrelevant=["validate_indices"])
def gather(params: Value, indices: Value) -> Value:
    return ops.take(params, indices)


@extractor("GatherV2", limits="With batch_dims, the axis must be a constant.")
def gather_v2(params: Value, indices: Value, axis: Value, *, batch_dims: int = 0) -> Value:
    shared = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    if shared:
        return ops.take(params, indices, axis_of(axis) or shared, shared)
    along = Along(params, axis)
    return along.restore(ops.take(along.view, indices, along.axis))


@extractor("Where")
def where(condition: Value) -> Value:
    return ops.argwhere(condition if condition.dtype == BOOL else ops.not_equal(condition, 0))


@extractor("Slice")
def slice_(x: Value, begin: Value, size: Value) -> Value:
    if any(v.rank != 1 or dims.differ(v.shape[0], x.rank) for v in (begin, size)):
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
    steps = strides.as_dims()
    if any(v.rank != 1 or dims.differ(v.shape[0], len(steps)) for v in (begin, end, strides)):
        raise OpError("begin, end and strides must be vectors of one length")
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
            ops.check(strides[entry] < 1, "a single index needs a positive stride")
            x = _shrink(x, ops.normal_axis(axis, x.rank), begin[entry])
        else:
            start = None if begin_mask & bit else begin[entry]
            stop = None if end_mask & bit else end[entry]
            if isinstance(step, int):
                x = ops.slice_axis(x, axis, start, stop, step)
            else:
                x = _stride(x, ops.normal_axis(axis, x.rank), start, stop, strides[entry])
            axis += 1
    return x


def slice_masks(node: Node) -> dict[str, object]:
    """The attributes of a node that `strided_slice` takes."""
    return {name: mask for name, mask in node.attrs.items() if name.endswith("_mask")}


def _shrink(x: Value, axis: int, position: Value) -> Value:
    position, length = ops.as_index(position), ops.size(x, axis, I32)
    if any(dims.lower_bound(dim) < 1 for dim in x.shape[:axis] + x.shape[axis + 1 :]):
        # Unlike a gather, a slice looks at its index even if there is nothing to copy.
        ops.check_index((position < -length) | (position >= length), "an index is out of range")
    if position.const is not None:
        return x[(*[slice(None)] * axis, int(position.const))]
    return ops.take(x, ops.where(position < 0, position + length, position), axis)


def _stride(x: Value, axis: int, start: Value | None, stop: Value | None, step: Value) -> Value:
    """A slice whose step, and so its direction, is known only at run time."""
    ops.check(ops.equal(step, 0), "a stride is zero")
    length = ops.size(x, axis, I32)
    step = ops.where(ops.equal(step, 0), 1, ops.as_index(step))
    step = ops.minimum(ops.maximum(step, -1 - length), length + 1)
    backwards = ops.cast(step < 0, I32)
    low, high = -backwards, length - backwards

    def placed(end: Value) -> Value:
        end = ops.as_index(end)
        return ops.minimum(ops.maximum(ops.where(end < 0, end + length, end), low), high)

    first = ops.where(step < 0, high, low) if start is None else placed(start)
    last = ops.where(step < 0, low, high) if stop is None else placed(stop)
    count = ops.maximum(-((first - last) // step), 0)
    return ops.gather(x, first + ops.arange(count, I32) * step, axis)


@extractor("TensorStridedSliceUpdate")
def strided_slice_update(
    x: Value,
    begin: Value,
    end: Value,
    strides: Value,
    update: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Value:
    count = ops.size(x, dtype=I32)
    chosen = strided_slice(
        ops.reshape(ops.arange(count, I32), ops.shape_of(x)),
        begin,
        end,
        strides,
        begin_mask=begin_mask,
        end_mask=end_mask,
        ellipsis_mask=ellipsis_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
    )
    updates = ops.flatten(ops.broadcast_to(update, ops.shape_of(chosen)))
    flat = ops.scatter_rows(ops.flatten(x), ops.flatten(chosen), updates, "none")
    return ops.reshape(flat, ops.shape_of(x))


def _update_rows(x: Value, rows: Value, updates: Value, reduction: ops.Combiner) -> Value:
    """Updates apply in order. Those outside the tensor go to a spare row."""
    count = ops.size(x, 0, I32)
    targets = ops.where(ops.outside(rows, count), count, rows)
    return ops.scatter_rows(ops.with_spare_row(x), targets, updates, reduction)[:-1]


def _inplace(reduction: ops.Combiner, negated: bool = False) -> Callable[..., Value]:
    def extract(x: Value, rows: Value, updates: Value) -> Value:
        if rows.rank != 1 or not x.rank or updates.rank != x.rank:
            raise OpError("it takes a vector of row numbers, and one row of updates for each")
        count = ops.size(x, 0, I32)
        shape = [ops.size(rows, 0), *ops.sizes(x)[1:]]
        misfit = ops.not_equal(ops.shape_of(updates), ops.vector(shape))
        ops.check(misfit, "the updates do not fit the rows")
        updates = ops.reshape(-updates if negated else updates, shape)
        return _update_rows(x, rows % ops.maximum(count, 1), updates, reduction)

    return extract


INPLACE = [
    extractor("InplaceUpdate")(_inplace("none")),
    extractor("InplaceAdd")(_inplace("sum")),
    extractor("InplaceSub")(_inplace("sum", negated=True)),
]
