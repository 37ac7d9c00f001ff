"""Gradients of broadcasting, concatenation, slicing and padding."""

from collections.abc import Callable, Sequence
from typing import Any

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, Value

from ...extractor import Handle, extractor
from ...files import Node
from ...importer import Context
from ..array.indexing import slice_masks, strided_slice, strided_slice_update
from ..array.rearranging import mirror_pad
from ..array.sizes import check_same_shape
from ..array.squeeze import Unranked


class BroadcastAxes(Handle):
    """The axes along which an operand was broadcast, where its sizes vary.

    How many they are is known only at run time, but a sum over them can keep every axis.
    """

    description = "a list of axes whose length depends on a broadcast"

    def __init__(self, sizes: Sequence[Value], listed: Value) -> None:
        self.sizes = sizes
        self.listed = listed

    def stand_in(
        self, node: Node, inputs: Sequence[Any], extract: Callable[[Sequence[Any]], Any]
    ) -> Any:
        x = inputs[0]
        if node.op != "Sum" or not isinstance(x, Value) or x.rank < len(self.sizes):
            return extract([self.listed if given is self else given for given in inputs])
        ones = [axis for axis, size in enumerate(self.sizes) if size.is_always(1)]
        x = ops.reduce_sum(x, ones, keep_dims=True) if ones else x
        for axis, size in enumerate(self.sizes):
            is_one = ops.equal(size, 1)
            if size.as_dims() != (x.shape[axis],) and not is_one.is_always(False):
                x = _summed_if(is_one, x, axis)
        return x if node.attrs.get("keep_dims") else Unranked(x)


def _summed_if(condition: Value, x: Value, axis: int) -> Value:
    both = ops.concat([x, ops.reduce_sum(x, axis, keep_dims=True)], axis)
    length, flag = ops.size(x, axis, I32), ops.cast(condition, I32)
    return ops.slice_axis(both, axis, length * flag, length + flag)


@extractor(
    "BroadcastGradientArgs",
    limits="Where sizes vary, a Sum over the axes takes a tensor of the broadcast shape, and keeps "
    "its dims or is reshaped.",
)
def broadcast_axes(first: Value, second: Value) -> dict[str, Value | Handle]:
    shapes = [ops.elements_of(shape) for shape in (first, second)]
    rank = max(map(len, shapes))
    if not rank:
        return dict.fromkeys(("r0", "r1"), ops.const([], first.dtype))
    padded = [[ops.like(1, first)] * (rank - len(sizes)) + sizes for sizes in shapes]
    a, b = (ops.vector(sizes, first.dtype) for sizes in padded)
    differs = ops.not_equal(a, b)
    ops.check(differs & ops.not_equal(a, 1) & ops.not_equal(b, 1), "the shapes do not broadcast")
    is_broadcast = ops.reduce_any(differs) | (len(shapes[0]) != len(shapes[1]))

    def axes(sizes: list[Value], shape: Value) -> Value | Handle:
        listed = ops.cast(ops.argwhere(ops.equal(shape, 1) & is_broadcast)[:, 0], first.dtype)
        return BroadcastAxes(sizes, listed) if listed.const is None else listed

    return {"r0": axes(padded[0], a), "r1": axes(padded[1], b)}


@extractor("ConcatOffset", irrelevant=["shape_type"], limits="The axis must be a constant.")
def concat_offsets(axis: Value, *shapes: Value) -> list[Value]:
    sizes = [ops.elements_of(shape) for shape in shapes]
    rank, dtype = len(sizes[0]), shapes[0].dtype
    along = ops.normal_axis(int(axis.constant("the axis")), rank)
    start, offsets = ops.const(0, dtype), []
    for own in sizes:
        if len(own) != rank:
            raise OpError("the shapes differ in rank")
        for other in set(range(rank)) - {along}:
            ops.check(ops.not_equal(own[other], sizes[0][other]), "the shapes differ off the axis")
        offsets.append(ops.vector([start if k == along else 0 for k in range(rank)], dtype))
        start += own[along]
    return offsets


@extractor("StridedSliceGrad")
def strided_slice_gradient(
    shape: Value,
    begin: Value,
    end: Value,
    strides: Value,
    dy: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    context: Context,
) -> Value:
    masks = slice_masks(context.node)
    sizes = ops.dense_sizes(shape)
    zeros = ops.full(sizes, 0, dy.dtype)
    sliced = strided_slice(zeros, begin, end, strides, **masks)
    check_same_shape(sliced, dy, "the gradient does not have the shape of the slice")
    if not (strides.is_always(1) and sizes):
        scattered: Value = strided_slice_update(zeros, begin, end, strides, dy, **masks)
        return scattered
    # Without gaps the gradient is only padded. This is that slice with each axis of the input.
    entries = [
        k
        for k in range(len(strides.as_dims()))
        if ellipsis_mask >> k & 1 or not new_axis_mask >> k & 1
    ]
    skipped = [None] * (len(sizes) - len(entries) + 1)
    by_axis = [x for k in entries for x in (skipped if ellipsis_mask >> k & 1 else [k])]
    by_axis += [None] * (len(sizes) - len(by_axis))
    starts, counts = [], []
    for k, size in zip(by_axis, sizes):
        start, stop = ops.like(0, size), size
        if k is not None and shrink_axis_mask >> k & 1:
            start = _placed(begin[k], size)
            stop = start + 1
        elif k is not None:
            start = start if begin_mask >> k & 1 else _placed(begin[k], size)
            stop = stop if end_mask >> k & 1 else ops.maximum(_placed(end[k], size), start)
        starts.append(start)
        counts.append(size if k is None else stop - start)
    rest = [ops.maximum(size - a - n, 0) for size, a, n in zip(sizes, starts, counts)]
    return ops.reshape(ops.pad(ops.reshape(dy, counts), starts, rest), sizes)


def _placed(position: Value, size: Value) -> Value:
    """One end of a slice, as a position from 0 to `size`."""
    position = ops.cast(position, size.dtype)
    return ops.minimum(ops.maximum(ops.where(position < 0, position + size, position), 0), size)


def summed_at(dy: Value, axis: int, positions: Value, length: Value) -> Value:
    """The gradient of a gather along an axis of that length. Positions outside it are dropped."""
    order = [axis, *(other for other in range(dy.rank) if other != axis)]
    rows, count = ops.transpose(dy, order), ops.cast(length, I32)
    sums = ops.combine_rows(rows, positions, count, ops.zero_of(dy.dtype), "sum")
    return ops.transpose(sums, [order.index(other) for other in range(dy.rank)])


@extractor("MirrorPadGrad")
def mirror_pad_gradient(dy: Value, paddings: Value, *, mode: str) -> Value:
    for axis in range(dy.rank):
        margins = paddings[axis : axis + 1]
        if not margins.is_always(0):
            length = ops.size(dy, axis, I32) - ops.cast(margins[0, 0] + margins[0, 1], I32)
            length = ops.checked_size(length, "the unpadded size")
            dy = summed_at(
                dy, axis, mirror_pad(ops.arange(length, I32), margins, mode=mode), length
            )
    return dy
