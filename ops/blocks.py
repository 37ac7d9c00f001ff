"""Moves between the spatial axes and the batch or the channels."""

from __future__ import annotations

from functools import reduce

from mo_ext.ir import Fact, Layer, Op, Value, dims

from .movement import transpose
from .shapes import reshape, size, sizes


class _BlockMove(Op):
    """The spatial axes follow the batch. What a block's size divides is a multiple of it."""

    x: Value
    block: tuple[Value, ...]
    """A positive scalar for each spatial axis."""

    moves = ("x",)

    @property
    def widths(self) -> list[dims.Dim]:
        return [width.as_dims()[0] for width in self.block]

    @property
    def volume(self) -> Value:
        return reduce(Value.__mul__, self.block)


class SpaceToBatch(_BlockMove):
    """Each place within a block gets a batch of its own."""

    def infer(self) -> Fact:
        batch, *rest = self.x.shape
        lengths = map(dims.floordiv, rest, self.widths)
        shape = (batch * dims.product(self.widths), *lengths, *rest[len(self.block) :])
        return Fact(self.x.dtype, shape, self.x.bounds)

    def lower(self) -> Value:
        count = len(self.block)
        batch, *rest = sizes(self.x)
        lengths = [length // width for length, width in zip(rest, self.block)]
        pairs = [length for pair in zip(lengths, self.block) for length in pair]
        split = reshape(self.x, [batch, *pairs, *rest[count:]])
        end = 1 + 2 * count
        order = [*range(2, end, 2), 0, *range(1, end, 2), *range(end, split.rank)]
        return reshape(transpose(split, order), [batch * self.volume, *lengths, *rest[count:]])


class BatchToSpace(_BlockMove):
    """The inverse of `SpaceToBatch`."""

    def infer(self) -> Fact:
        batch, *rest = self.x.shape
        lengths = [length * width for length, width in zip(rest, self.widths)]
        shape = (batch // dims.product(self.widths), *lengths, *rest[len(self.block) :])
        return Fact(self.x.dtype, shape, self.x.bounds)

    def lower(self) -> Value:
        count = len(self.block)
        batch, rest = size(self.x, 0) // self.volume, sizes(self.x)[1:]
        split = reshape(self.x, [*self.block, batch, *rest])
        pairs = [axis for k in range(count) for axis in (count + 1 + k, k)]
        order = [count, *pairs, *range(1 + 2 * count, split.rank)]
        lengths = [length * width for length, width in zip(rest, self.block)]
        return reshape(transpose(split, order), [batch, *lengths, *rest[count:]])


class DepthMove(Op):
    """A move between square blocks and the channels, which are on axis 1."""

    x: Value
    block_size: int

    moves = ("x",)

    def layer(self) -> Layer:
        return Layer(self.inputs, {"block_size": self.block_size, "mode": "blocks_first"})


class SpaceToDepth(DepthMove, opset="opset1"):
    def infer(self) -> Fact:
        (batch, channels, height, width), side = self.x.shape, self.block_size
        shape = (batch, channels * side * side, height // side, width // side)
        return Fact(self.x.dtype, shape, self.x.bounds)


class DepthToSpace(DepthMove, opset="opset1"):
    def infer(self) -> Fact:
        (batch, channels, height, width), side = self.x.shape, self.block_size
        shape = (batch, channels // (side * side), height * side, width * side)
        return Fact(self.x.dtype, shape, self.x.bounds)
