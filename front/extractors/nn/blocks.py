"""Moves between space and the channels or the batch, and patches of images."""

from collections.abc import Sequence
from math import prod

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I64, Value, dims

from ...extractor import extractor
from ..array.rearranging import padding_widths
from .windows import Format, patches

_PLAIN_FORMATS = "NHWC and NCHW"


def _check_blocks(length: Value, width: Value) -> None:
    problem = "an axis does not divide by the block's size"
    rest = length % width
    if rest.bounds[0] > 0:
        raise OpError(problem)
    ops.check(rest > 0, problem)


def _is_rounded_up(length: Value, width: Value) -> bool:
    """Whether `length` is `n + (width - n % width) % width`, as TensorFlow pads for a dilation."""
    (total,), (block,) = length.as_dims(), width.as_dims()
    for symbol in dims.symbols(total):
        match symbol.origin:
            case ops.FloorMod(ops.Subtract(a, ops.FloorMod(n, b)), c) as extra, position:
                rows = [x.items for x in (a, b, c, n, extra) if x.items and x.shape == extra.shape]
                match [items[position] for items in rows]:
                    case [*blocks, bare, added] if blocks == [block] * 3 and bare + added == total:
                        return True
    return False


def _whole_blocks(x: Value, axis: int, width: Value) -> Value:
    """`x`, whose length on `axis` must be a multiple of `width`."""
    length = ops.size(x, axis)
    _check_blocks(length, width)
    whole = length // width * width
    return x if whole.items == length.items else ops.slice_axis(x, axis, 0, whole)


def _checked(block_size: int) -> Value:
    if block_size < 2:
        raise OpError("the block's size must be 2 or more")
    return ops.const(block_size)


@extractor("SpaceToDepth", limits=_PLAIN_FORMATS)
def space_to_depth(x: Value, *, block_size: int, data_format: str = "NHWC") -> Value:
    form, width = Format.named(data_format, 4), _checked(block_size)
    x = _whole_blocks(_whole_blocks(form.enter(x), 2, width), 3, width)
    return form.leave(ops.SpaceToDepth(x, block_size))


@extractor("DepthToSpace", limits=_PLAIN_FORMATS)
def depth_to_space(x: Value, *, block_size: int, data_format: str = "NHWC") -> Value:
    form, width = Format.named(data_format, 4), _checked(block_size)
    return form.leave(ops.DepthToSpace(_whole_blocks(form.enter(x), 1, width * width), block_size))


def _block(x: Value, block_shape: Value) -> tuple[Value, ...]:
    count = len(block_shape.as_dims())
    if block_shape.rank != 1 or not 0 < count < x.rank:
        raise OpError("the block needs one size for each spatial axis")
    ops.check(block_shape < 1, "a block's size is not positive")
    return tuple(ops.maximum(ops.cast(block_shape[axis], I64), 1) for axis in range(count))


@extractor("SpaceToBatchND", irrelevant=["Tblock_shape"])
def space_to_batch_nd(x: Value, block_shape: Value, paddings: Value) -> Value:
    block = _block(x, block_shape)
    before, after = padding_widths(paddings, len(block))
    for length, first, last, width in zip(ops.sizes(x)[1:], before, after, block):
        if not _is_rounded_up(padded := length + first + last, width):
            _check_blocks(padded, width)
    return ops.SpaceToBatch(x, block, tuple(before), tuple(after))


@extractor("BatchToSpaceND", irrelevant=["Tblock_shape", "Tcrops"])
def batch_to_space_nd(x: Value, block_shape: Value, crops: Value) -> Value:
    block = _block(x, block_shape)
    before, after = padding_widths(crops, len(block))
    _check_blocks(ops.size(x, 0), ops.product_of(block))
    return ops.BatchToSpace(x, block, tuple(before), tuple(after))


@extractor("SpaceToBatch")
def space_to_batch(x: Value, paddings: Value, *, block_size: int) -> Value:
    moved: Value = space_to_batch_nd(x, ops.vector([_checked(block_size)] * 2), paddings)
    return moved


@extractor("BatchToSpace")
def batch_to_space(x: Value, crops: Value, *, block_size: int) -> Value:
    moved: Value = batch_to_space_nd(x, ops.vector([_checked(block_size)] * 2), crops)
    return moved


@extractor("ExtractImagePatches", "ExtractVolumePatches")
def extract_patches(
    x: Value,
    *,
    ksizes: Sequence[int],
    strides: Sequence[int],
    padding: str,
    rates: Sequence[int] = (),
) -> Value:
    form = Format(len(ksizes))
    widths = form.spatial(ksizes, 1, "the patch's shape")
    windows = patches(form.enter(x), form.slides(strides, padding, rates), widths)
    return ops.reshape(windows, [*ops.sizes(windows)[: x.rank - 1], ops.size(x, -1) * prod(widths)])
