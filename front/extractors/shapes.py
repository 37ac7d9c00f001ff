"""Ops that read, change or make shapes."""

from __future__ import annotations

from collections.abc import Sequence

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, DType, Value

from ..extractor import extractor


@extractor("Shape")
def shape(x: Value, *, out_type: DType = I32) -> Value:
    return ops.shape_of(x, out_type)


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
    return ops.expand_dims(x, axis_of(axis))


def axis_of(axis: Value) -> int:
    """An input that holds one constant axis."""
    array = axis.constant("the axis")
    if array.size != 1:
        raise OpError("the axis must be one number")
    return int(array.item())


@extractor("Squeeze")
def squeeze(x: Value, *, squeeze_dims: Sequence[int] = ()) -> Value:
    if not (squeeze_dims or x.is_static):
        raise OpError("without axes its rank depends on the input's sizes; fix them with --input")
    return ops.squeeze(x, squeeze_dims or [axis for axis, dim in enumerate(x.shape) if dim == 1])


@extractor("Pack")
def pack(first: Value, *rest: Value, axis: int = 0) -> Value:
    return ops.stack((first, *rest), axis)


@extractor("ConcatV2")
def concat_v2(first: Value, second: Value, *rest: Value) -> Value:
    inputs = [first, second, *rest]
    return ops.concat(inputs[:-1], axis_of(inputs[-1]))


@extractor("Transpose")
def transpose(x: Value, order: Value) -> Value:
    return ops.transpose(x, order.constant("the permutation").ravel().tolist())


@extractor("Tile")
def tile(x: Value, multiples: Value) -> Value:
    return ops.Tile(x, multiples) if x.rank else x


@extractor("BroadcastTo")
def broadcast_to(x: Value, shape: Value) -> Value:
    return ops.broadcast_to(x, shape)


@extractor("Fill", irrelevant=["index_type"])
def fill(shape: Value, filler: Value) -> Value:
    return ops.broadcast_to(ops.reshape(filler, []), ops.flatten(shape))


@extractor("ZerosLike")
def zeros_like(x: Value) -> Value:
    return ops.zeros_like(x)


@extractor("OnesLike")
def ones_like(x: Value) -> Value:
    return ops.full_like(x, 1)


@extractor("Range")
def range_(start: Value, limit: Value, delta: Value) -> Value:
    backwards = ((delta > 0) & (start > limit)) | ((delta < 0) & (start < limit))
    ops.check(backwards | ops.equal(delta, 0), "the step does not lead from the start to the limit")
    return ops.Range(start, limit, ops.where(ops.equal(delta, 0), 1, delta))


@extractor("ShapeN")
def shape_n(*tensors: Value, out_type: DType = I32) -> list[Value]:
    return [ops.shape_of(x, out_type) for x in tensors]


@extractor("Concat")
def concat(axis: Value, first: Value, *rest: Value) -> Value:
    return ops.concat([first, *rest], axis_of(axis))
