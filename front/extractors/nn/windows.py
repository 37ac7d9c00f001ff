"""What convolutions, pools and patches share: data formats, padding modes and sliding windows."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, Operand, Value, dims

_Item = TypeVar("_Item")
_TOO_SMALL = "the input is smaller than the window"


class Format(NamedTuple):
    """The order of a tensor's axes. Extractors work with the channels on axis 1."""

    rank: int
    has_channels_last: bool = True

    @classmethod
    def named(cls, name: str, rank: int) -> Format:
        if name in ("NHWC", "NDHWC", "CHANNELS_LAST"):
            return cls(rank)
        if name in ("NCHW", "NCDHW", "CHANNELS_FIRST"):
            return cls(rank, has_channels_last=False)
        raise OpError(f"the data format {name!r} is not supported")

    def ordered(self, items: Sequence[_Item], what: str) -> list[_Item]:
        """One item for each axis, with that of the channels second."""
        if len(items) != self.rank:
            raise OpError(f"{what} must have {self.rank} entries, not {len(items)}")
        return [items[0], items[-1], *items[1:-1]] if self.has_channels_last else list(items)

    def spatial(self, items: Sequence[_Item], idle: _Item, what: str) -> list[_Item]:
        """The items of the spatial axes. Those of the other two must be `idle`."""
        batch, channels, *rest = self.ordered(items, what)
        if batch != idle or channels != idle:
            raise OpError(f"{what} must be {idle} for the batch and the channels")
        return rest

    def enter(self, x: Value) -> Value:
        return ops.transpose(x, self.ordered(range(x.rank), "the input's shape"))

    def leave(self, x: Value) -> Value:
        return ops.transpose(x, [0, *range(2, x.rank), 1]) if self.has_channels_last else x

    def paddings(self, mode: str, explicit: Sequence[int] = ()) -> list[tuple[int, int] | None]:
        """The padding of each spatial axis, as a `Slide` has it."""
        if mode in ("SAME", "VALID"):
            return [None if mode == "SAME" else (0, 0)] * (self.rank - 2)
        if mode != "EXPLICIT" or min(explicit, default=0) < 0:
            raise OpError("the padding must be SAME, VALID, or EXPLICIT and not negative")
        return [*self.spatial(list(zip(explicit[::2], explicit[1::2])), (0, 0), "the paddings")]

    def slides(
        self,
        strides: Sequence[int],
        padding: str,
        dilations: Sequence[int] = (),
        explicit_paddings: Sequence[int] = (),
    ) -> tuple[ops.Slide, ...]:
        steps = self.spatial(strides, 1, "the strides")
        gaps = self.spatial(dilations or [1] * self.rank, 1, "the dilations")
        if min(steps + gaps) < 1:
            raise OpError("strides and dilations must be positive")
        return tuple(map(ops.Slide, steps, gaps, self.paddings(padding, explicit_paddings)))


def window_fits(x: Value, slides: Sequence[ops.Slide], widths: Sequence[int]) -> bool:
    """Whether the result may have elements. The runtime's kernels refuse to make none."""
    stops = map(ops.Slide.stops, slides, x.shape[2:], widths)
    return all(dims.upper_bound(count) > 0 for count in (*stops, *widths, *x.shape[:2]))


def window_positions(
    length: Value,
    width: Value | int,
    stride: Value | int,
    padding: tuple[int, int] | None,
    dilation: int = 1,
) -> Value:
    """`[stops, width]`: the positions that each window covers. Padding lies outside the axis."""
    step = ops.like(stride, length)
    reach = (ops.like(width, length) - 1) * dilation + 1
    if padding is None:
        stops = (length + step - 1) // step
        before = ops.maximum((stops - 1) * step + reach - length, 0) // 2
    else:
        room = length + sum(padding) - reach + step
        # TensorFlow's division rounds towards zero, so a small shortfall gives an empty result.
        ops.check(room <= -step, _TOO_SMALL)
        stops, before = ops.maximum(room, 0) // step, ops.like(padding[0], length)
    starts = ops.arange(stops, I32) * ops.cast(step, I32) - ops.cast(before, I32)
    return ops.expand_dims(starts, 1) + ops.arange(width, I32) * dilation


def patches(
    x: Value, slides: Sequence[ops.Slide], widths: Sequence[Value | int], filler: Operand = 0
) -> Value:
    """`[batch, *stops, *widths, channels]`: the windows of `x`, whose channels are on axis 1."""
    count = len(slides)
    # One more element on each axis stands for all of its padding.
    spare = [0, *(int(slide.padding != (0, 0)) for slide in slides), 0]
    result = ops.pad(Format(x.rank).leave(x), [0] * x.rank, spare, filler)
    for axis in reversed(range(count)):
        length, (stride, dilation, padding) = ops.size(x, 2 + axis), slides[axis]
        positions = window_positions(length, widths[axis], stride, padding, dilation)
        end = ops.cast(length, I32)
        sources = ops.where(ops.outside(positions, end), end, positions)
        result = ops.gather(result, sources, 1 + axis)
    last = result.rank - 1
    return ops.transpose(result, [0, *range(1, last, 2), *range(2, last, 2), last])
