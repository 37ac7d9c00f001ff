"""Moves between the spatial axes and the batch or the channels."""

from collections.abc import Sequence
from functools import reduce

from mo_ext.ir import Dim, Fact, Layer, Op, Value, dims

from ..core.arithmetic import maximum
from ..core.checks import check
from ..core.movement import pad, slice_axis, transpose
from ..core.shapes import reshape, size, sizes

_LONG_CROPS = "the crops are longer than their axis"


class _BatchMove(Op):
    """The spatial axes follow the batch. Each has a positive scalar in `block`, and two margins.

    What does not fill a block is dropped.
    """

    x: Value
    block: tuple[Value, ...]
    before: tuple[Value, ...]
    after: tuple[Value, ...]

    @property
    def widths(self) -> list[Dim]:
        return _dims_of(self.block)

    @property
    def margins(self) -> list[tuple[Dim, Dim]]:
        return list(zip(_dims_of(self.before), _dims_of(self.after)))

    @property
    def volume(self) -> Value:
        return reduce(Value.__mul__, self.block)

    def resized(self, batch: Dim, lengths: Sequence[Dim]) -> Fact:
        return Fact(self.x.dtype, (batch, *lengths, *self.x.shape[1 + len(lengths) :]))


def _dims_of(scalars: Sequence[Value]) -> list[Dim]:
    return [scalar.as_dims()[0] for scalar in scalars]


class SpaceToBatch(_BatchMove):
    """Adds the margins, and gives each place within a block a batch of its own."""

    def infer(self) -> Fact:
        triples = zip(self.x.shape[1:], self.margins, self.widths)
        lengths = [(length + before + after) // width for length, (before, after), width in triples]
        return self.resized(self.x.shape[0] * dims.product(self.widths), lengths)

    def lower(self) -> Value:
        count = len(self.block)
        unpadded = [0] * (self.rank - 1 - count)
        x = pad(self.x, [0, *self.before, *unpadded], [0, *self.after, *unpadded])
        batch, *rest = sizes(x)
        lengths = [length // width for length, width in zip(rest, self.block)]
        pairs: list[Value] = []
        for axis, (length, width) in enumerate(zip(lengths, self.block), 1):
            x = slice_axis(x, axis, 0, length * width)
            pairs += length, width
        split = reshape(x, [batch, *pairs, *rest[count:]])
        end = 1 + 2 * count
        order = [*range(2, end, 2), 0, *range(1, end, 2), *range(end, split.rank)]
        return reshape(transpose(split, order), [batch * self.volume, *lengths, *rest[count:]])


class BatchToSpace(_BatchMove):
    """The inverse of `SpaceToBatch`."""

    def infer(self) -> Fact:
        triples = zip(self.x.shape[1:], self.margins, self.widths)
        lengths = [length * width - before - after for length, (before, after), width in triples]
        self.require(all(dims.upper_bound(length) >= 0 for length in lengths), _LONG_CROPS)
        return self.resized(self.x.shape[0] // dims.product(self.widths), lengths)

    def lower(self) -> Value:
        count = len(self.block)
        batch, rest = size(self.x, 0) // self.volume, sizes(self.x)[1:]
        split = reshape(self.x[: batch * self.volume], [*self.block, batch, *rest])
        pairs = [axis for k in range(count) for axis in (count + 1 + k, k)]
        order = [count, *pairs, *range(1 + 2 * count, split.rank)]
        lengths = [length * width for length, width in zip(rest, self.block)]
        x = reshape(transpose(split, order), [batch, *lengths, *rest[count:]])
        for axis, (length, before, after) in enumerate(zip(lengths, self.before, self.after), 1):
            check(length < before + after, _LONG_CROPS)
            x = slice_axis(x, axis, before, maximum(length - after, 0))
        return x


class DepthMove(Op):
    """A move between square blocks and the channels, which are on axis 1."""

    x: Value
    block_size: int

    moves = ("x",)

    treats_rows_apart = True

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
