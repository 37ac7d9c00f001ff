"""Ops that read, change or make shapes."""

from collections.abc import Sequence
from functools import reduce

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, DType, Value, dims

from ...extractor import extractor
from .axes import Along, axis_mask, axis_of, checked_axes
from .sizes import size_vector


@extractor("Shape")
def shape(x: Value, *, out_type: DType = I32) -> Value:
    return ops.shape_of(x, out_type)


@extractor("ShapeN")
def shape_n(*tensors: Value, out_type: DType = I32) -> list[Value]:
    return [ops.shape_of(x, out_type) for x in tensors]


@extractor("Size")
def size(x: Value, *, out_type: DType = I32) -> Value:
    return ops.size(x, dtype=out_type)


@extractor("Rank")
def rank(x: Value) -> Value:
    return ops.const(x.rank, I32)


@extractor("Reshape")
def reshape(x: Value, shape: Value) -> Value:
    return ops.reshape(x, ops.flatten(shape))


@extractor("ExpandDims")
def expand_dims(x: Value, axis: Value) -> Value:
    if axis.const is not None:
        return ops.expand_dims(x, axis_of(axis))
    position, places = checked_axes(ops.reshape(axis, []), x.rank + 1), ops.arange(x.rank + 1, I32)
    sources = ops.where(places < position, places, places - 1)
    sources = ops.where(ops.equal(places, position), x.rank, sources)
    return ops.reshape(x, ops.gather(ops.vector([*ops.sizes(x), 1]), sources))


@extractor("Pack")
def pack(first: Value, *rest: Value, axis: int = 0) -> Value:
    return ops.stack((first, *rest), axis)


@extractor("Concat")
def concat(axis: Value, first: Value, *rest: Value) -> Value:
    return _joined([first, *rest], axis)


@extractor("ConcatV2")
def concat_v2(first: Value, second: Value, *rest: Value) -> Value:
    inputs = [first, second, *rest]
    return _joined(inputs[:-1], inputs[-1])


def _joined(parts: Sequence[Value], axis: Value) -> Value:
    views = [Along(part, axis) for part in parts]
    if axis.const is None:
        others = ~axis_mask(axis, parts[0].rank)
        for part in parts[1:]:
            differs = ops.not_equal(ops.shape_of(part), ops.shape_of(parts[0]))
            ops.check(others & differs, "the parts differ in shape")
    return views[0].restore(ops.concat([along.view for along in views], views[0].axis))


@extractor("Transpose", "ConjugateTranspose")
def transpose(x: Value, order: Value) -> Value:
    if order.rank != 1 or dims.differ(order.shape[0], x.rank):
        raise OpError("the permutation needs one entry for each axis")
    if order.const is not None:
        return ops.transpose(x, [ops.normal_axis(axis, x.rank) for axis in order.const.tolist()])
    if not x.rank:
        return x
    is_permutation = ops.reduce_all(axis_mask(order, x.rank))
    ops.check(~is_permutation, "the permutation leaves out an axis")
    axes = ops.where(is_permutation, checked_axes(order, x.rank), ops.arange(x.rank, I32))
    lengths = ops.gather(ops.shape_of(x, I32), axes)
    steps = ops.gather(_strides(ops.sizes(x, I32)), axes)
    offsets = [
        ops.expand_to_rank(ops.arange(lengths[axis], I32) * steps[axis], x.rank - axis)
        for axis in range(x.rank)
    ]
    return ops.gather(ops.flatten(x), reduce(Value.__add__, offsets))


def _strides(sizes: Sequence[Value]) -> Value:
    """How many elements apart the neighbours along each axis lie."""
    one = ops.like(1, sizes[0])
    return ops.stack([reduce(Value.__mul__, sizes[k + 1 :], one) for k in range(len(sizes))])


@extractor("UnravelIndex")
def unravel_index(indices: Value, shape: Value) -> Value:
    if indices.rank > 1 or shape.rank != 1:
        raise OpError("it takes a scalar or vector of indices, and a vector of sizes")
    ops.check(shape < 1, "a size is not positive")
    lengths = ops.maximum(shape, 1)
    sizes = [lengths[axis] for axis in range(len(shape.as_dims()))]
    ops.check(ops.outside(indices, ops.product_of(sizes)), "an index is out of range")
    steps, lengths = (ops.expand_to_rank(v, indices.rank + 1) for v in (_strides(sizes), lengths))
    return indices // steps % lengths


@extractor("InvertPermutation")
def invert_permutation(order: Value) -> Value:
    if order.rank != 1:
        raise OpError("the permutation must be a vector")
    count = ops.size(order, 0, I32)
    given, places = ops.as_index(order, order.shape[0]), ops.arange(count, I32)
    targets = ops.where(ops.outside(given, count), count, given)
    inverse = ops.ScatterElements(ops.full([count + 1], -1, I32), targets, places)[:-1]
    ops.check(inverse < 0, "the input is not a permutation")
    return ops.cast(inverse, order.dtype)


@extractor("Tile")
def tile(x: Value, multiples: Value) -> Value:
    return ops.Tile(x, size_vector(multiples)) if x.rank else x


@extractor("BroadcastTo")
def broadcast_to(x: Value, shape: Value) -> Value:
    target = size_vector(shape)
    wanted = target.as_dims()
    if len(wanted) < x.rank or all(
        old in (1, new) for old, new in zip(x.shape[::-1], wanted[::-1])
    ):
        return ops.broadcast_to(x, target)
    sizes = [ops.cast(length, I64) for length in ops.elements_of(target)]
    for axis in range(-x.rank, 0):
        old, new = ops.size(x, axis), sizes[axis]
        if x.shape[axis] not in (1, wanted[axis]):
            is_fixed = ops.not_equal(old, 1)
            ops.check(is_fixed & ops.not_equal(old, new), "the tensor does not fit the shape")
            if is_fixed.is_always(True):
                sizes[axis] = old
            else:  # Fitting the tensor, not the shape, leaves the result provably of that shape.
                x = _with_length(x, x.rank + axis, ops.where(is_fixed, new, 1))
    return ops.broadcast_to(x, sizes)


def _with_length(x: Value, axis: int, length: Value) -> Value:
    """`x`, cut or padded along one axis."""
    cut = x[(*[slice(None)] * axis, slice(length))]
    missing = ops.maximum(length - ops.size(cut, axis), 0)
    return ops.pad(cut, [0] * x.rank, [missing if k == axis else 0 for k in range(x.rank)])


@extractor("BroadcastArgs")
def broadcast_args(first: Value, second: Value) -> Value:
    rank = max(len(first.as_dims()), len(second.as_dims()))
    a, b = (
        [ops.like(1, shape)] * (rank - len(shape.as_dims())) + ops.elements_of(shape)
        for shape in (first, second)
    )
    return ops.vector([_broadcast_size(*pair) for pair in zip(a, b)], first.dtype)


def _broadcast_size(a: Value, b: Value) -> Value:
    if b.is_always(1) or a.items == b.items:
        return a
    clash = ops.not_equal(a, b) & ops.not_equal(a, 1) & ops.not_equal(b, 1)
    ops.check(clash, "the shapes do not broadcast")
    return b if a.is_always(1) else ops.where(ops.equal(a, 1), b, a)


@extractor("Fill", irrelevant=["index_type"])
def fill(shape: Value, filler: Value) -> Value:
    return ops.broadcast_to(ops.reshape(filler, []), size_vector(shape))


@extractor("Empty", irrelevant=["init"])
def empty(shape: Value, *, dtype: DType) -> Value:
    return ops.broadcast_to(ops.zero_of(dtype), size_vector(shape))


@extractor("ZerosLike")
def zeros_like(x: Value) -> Value:
    return ops.zeros_like(x)


@extractor("OnesLike")
def ones_like(x: Value) -> Value:
    return ops.full_like(x, 1)


@extractor("Range")
def range_(start: Value, limit: Value, delta: Value) -> Value:
    start, limit, delta = (ops.reshape(x, []) for x in (start, limit, delta))
    backwards = ((delta > 0) & (start > limit)) | ((delta < 0) & (start < limit))
    ops.check(backwards | ops.equal(delta, 0), "the step does not lead from the start to the limit")
    step = ops.where(ops.equal(delta, 0), 1, delta)
    if not start.is_float:
        if delta.bounds[0] > 0:
            limit = limit if backwards.is_always(False) else ops.maximum(limit, start)
        elif not backwards.is_always(False):
            limit = ops.where(backwards | ops.equal(delta, 0), start, limit)
        return ops.Range(start, limit, step)
    # The runtime would count in another precision, and add up the rounding of each step.
    steps = ops.Ceiling(ops.exact_quotient(limit - start, step))
    is_endless = ~(steps < 2.0**31)
    ops.check(is_endless, "the range is too long")
    count = ops.maximum(ops.cast(ops.where(is_endless, 0, steps), I32), 0)
    return start + ops.cast(ops.arange(count, I32), start.dtype) * step


@extractor("LinSpace")
def lin_space(start: Value, stop: Value, count: Value) -> Value:
    if start.rank or stop.rank or count.rank:
        raise OpError("all inputs must be scalars")
    ops.check(count < 1, "it needs at least one point")
    places = ops.arange(count, I32)
    last = ops.maximum(ops.cast(count, I32) - 1, 1)
    step = (stop - start) / ops.cast(last, start.dtype)
    return ops.where(places < last, start + step * ops.cast(places, start.dtype), stop)
