"""Convolutions. As in the runtime, axis 1 holds the channels and the spatial axes follow."""

from collections.abc import Sequence
from typing import NamedTuple

from mo_ext.ir import Dim, Fact, Layer, Op, Value, dims

from ..core.constants import common_type
from ..core.shapes import static_shape


class Slide(NamedTuple):
    """How a window moves along one axis."""

    stride: int = 1
    dilation: int = 1
    padding: tuple[int, int] | None = (0, 0)
    """`None` pads as TensorFlow's SAME does."""

    def reach(self, width: int) -> int:
        """How far a window of `width` elements extends."""
        return (width - 1) * self.dilation + 1

    def stops(self, length: Dim, width: int) -> Dim:
        """In how many places the window stops. It is negative where the axis is far too short."""
        if self.padding is None:
            return dims.ceildiv(length, self.stride)
        return (length + sum(self.padding) - self.reach(width)) // self.stride + 1

    def made_explicit(self, length: Dim, width: int) -> Slide:
        """The same with numbers for its padding, if they are the same on every call."""
        if self.padding is not None:
            return self
        total = (self.stops(length, width) - 1) * self.stride + self.reach(width) - length
        if not isinstance(total, int):
            return self
        total = max(total, 0)
        return self._replace(padding=(total // 2, total - total // 2))


class Sliding(Op):
    """An op that moves a window over the spatial axes. All of them pad as SAME, or none does."""

    x: Value
    slides: tuple[Slide, ...]

    treats_rows_apart = True

    def stops(self, widths: Sequence[int]) -> list[Dim]:
        triples = zip(self.slides, self.x.shape[2:], widths, strict=True)
        return [slide.stops(length, width) for slide, length, width in triples]

    def spelled_slides(self) -> dict[str, object]:
        strides, dilations, paddings = zip(*self.slides)
        before, after = zip(*(padding or (0, 0) for padding in paddings))
        return {
            "strides": strides,
            "dilations": dilations,
            "pads_begin": before,
            "pads_end": after,
            "auto_pad": "same_upper" if None in paddings else "explicit",
        }


class Filtering(Sliding):
    """Filters have a static shape. With one axis more than `x`, their first counts groups."""

    filters: Value

    @property
    def is_grouped(self) -> bool:
        return self.filters.rank > self.x.rank

    @property
    def widths(self) -> tuple[int, ...]:
        return static_shape(self.filters)[2 - self.x.rank :]

    def channels(self, position: int) -> Dim:
        """The size of the filters' first or second channel axis, over all groups."""
        shape = self.filters.shape
        return shape[0] * shape[1 + position] if self.is_grouped else shape[position]


class Convolution(Filtering, opset="opset1"):
    """The filters are `[outputs, inputs, *widths]`."""

    def infer(self) -> Fact:
        self.same(self.x.shape[1], self.channels(1), "the channels of the input and the filters")
        shape = (self.x.shape[0], self.channels(0), *self.stops(self.widths))
        return Fact(common_type(self.inputs), shape)

    def layer(self) -> Layer:
        return Layer(self.inputs, self.spelled_slides(), "Group" * self.is_grouped + "Convolution")


class TransposedConvolution(Filtering, opset="opset1"):
    """The filters are `[inputs, outputs, *widths]`.

    The padding is cut off the result. At the end of an axis, a negative one adds zeros.
    """

    def infer(self) -> Fact:
        self.same(self.x.shape[1], self.channels(0), "the channels of the input and the filters")
        lengths = [
            (length - 1) * slide.stride + slide.reach(width) - sum(slide.padding or ())
            for slide, length, width in zip(self.slides, self.x.shape[2:], self.widths)
        ]
        return Fact(common_type(self.inputs), (self.x.shape[0], self.channels(1), *lengths))

    def layer(self) -> Layer:
        ends = [(slide.padding or (0, 0))[1] for slide in self.slides]
        data = self.spelled_slides()
        data["pads_end"] = [max(end, 0) for end in ends]
        data["output_padding"] = [max(-end, 0) for end in ends]
        return Layer(self.inputs, data, "Group" * self.is_grouped + "ConvolutionBackpropData")


def explicit_slides(x: Value, slides: Sequence[Slide], widths: Sequence[int]) -> tuple[Slide, ...]:
    """Numbers in the place of SAME, if all axes allow it. The runtime then computes no padding."""
    made = tuple(map(Slide.made_explicit, slides, x.shape[2:], widths))
    return tuple(slides) if any(slide.padding is None for slide in made) else made
