"""Resizing images.

Positions are computed in float32 and in TensorFlow's order: their last bit may choose a pixel.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import F32, I32, I64, Value, dims

from ...extractor import extractor
from ..math.arithmetic import round_half_away
from ..nn.windows import Format
from .resampling import KERNELS, clamped, cubic, new_lengths, rounded

_IMAGES = Format(4)
_CUBIC_STEPS = 1024  # TensorFlow reads the weights from a table of this many places
_LEAST_WEIGHT = 1000 * float(np.finfo(F32).tiny)

type Taps = tuple[Value, Value]
"""For each new pixel of an axis, a row of old positions and a row of their weights."""


def _reciprocal(x: Value) -> Value:
    return ops.exact_quotient(ops.like(1, x), x)


class Grid(NamedTuple):
    """Where the new pixels of one axis lie among the old ones."""

    old: Value
    new: Value
    aligns_corners: bool = False
    is_centred: bool = False

    @property
    def scale(self) -> Value:
        if self.aligns_corners and self.is_centred:
            raise OpError("align_corners and half_pixel_centers exclude each other")
        ends = ops.cast(self.new > 1, I64) * int(self.aligns_corners)
        return ops.exact_quotient(ops.cast(self.old - ends, F32), ops.cast(self.new - ends, F32))

    def places(self, shift: float = 0) -> Value:
        """A column with the place of each new pixel, moved on by `shift` new pixels."""
        steps = ops.cast(ops.expand_dims(ops.arange(self.new, I32), 1), F32)
        return rounded((steps + (shift + 0.5 * self.is_centred)) * self.scale)


def linear_taps(grid: Grid) -> Taps:
    places = grid.places() - 0.5 * grid.is_centred
    below = ops.Floor(places)
    fraction = places - below
    return ops.concat([below, ops.Ceiling(places)], 1), ops.concat([1 - fraction, fraction], 1)


def nearest_taps(grid: Grid) -> Taps:
    places = grid.places()
    nearest = round_half_away(places) if grid.aligns_corners else ops.Floor(places)
    return nearest, ops.const([[1]], F32)


def cubic_taps(grid: Grid) -> Taps:
    places = grid.places() - 0.5 * grid.is_centred
    below, around = ops.Floor(places), np.arange(-1, 3)
    fraction = ops.Round((places - below) * _CUBIC_STEPS) / _CUBIC_STEPS
    positions, distances = below + around, ops.Abs(fraction - around)
    if not grid.is_centred:
        return positions, cubic(distances, -0.75)
    is_outside = ops.outside(positions, ops.cast(grid.old, F32))
    return positions, _normalized(ops.where(is_outside, 0, cubic(distances, -0.5)))


def _resample(x: Value, size: Value, taps: Callable[[int, Value, Value], Taps]) -> Value:
    """`taps(axis, old, new)` gives the positions and weights that make each new pixel."""
    lengths, x = new_lengths(x, size), ops.cast(x, F32)
    for axis, new in enumerate(lengths, 1):
        old = ops.size(x, axis)
        positions, weights = taps(axis - 1, old, new)
        picked = ops.gather(x, clamped(positions, old), axis)
        x = ops.reduce_sum(picked * ops.expand_to_rank(weights, 5 - axis), axis + 1)
    return x


def _normalized(weights: Value) -> Value:
    total = ops.reduce_sum(weights, 1, keep_dims=True)
    return ops.where(ops.Abs(total) >= _LEAST_WEIGHT, weights / total, 0)


@extractor("ResizeBilinear")
def resize_bilinear(
    x: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    if align_corners and half_pixel_centers:
        raise OpError("align_corners and half_pixel_centers exclude each other")
    coordinates: Literal["half_pixel", "asymmetric", "align_corners"] = (
        "align_corners" if align_corners else "half_pixel" if half_pixel_centers else "asymmetric"
    )
    lengths, images = ops.vector(new_lengths(x, size)), _IMAGES.enter(ops.cast(x, F32))
    return _IMAGES.leave(ops.Interpolate(images, lengths, "linear_onnx", coordinates))


@extractor("ResizeNearestNeighbor")
def resize_nearest_neighbor(
    x: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    lengths = new_lengths(x, size)
    factors = [dims.exact_quotient(n.as_dims()[0], old) for n, old in zip(lengths, x.shape[1:3])]
    # The runtime rounds otherwise. That is harmless where each pixel is plainly repeated.
    plain = ops.EXACT_REPEATS if half_pixel_centers else (1, 2, 4, 8, 16, 32)
    if x.is_float and not align_corners and all(factor in plain for factor in factors):
        images = ops.Interpolate(_IMAGES.enter(x), ops.vector(lengths), "nearest", "half_pixel")
        return _IMAGES.leave(images)
    for axis, new in enumerate(lengths, 1):
        grid = Grid(ops.size(x, axis), new, align_corners, half_pixel_centers)
        nearest, _ = nearest_taps(grid)
        x = ops.gather(x, clamped(ops.flatten(nearest), grid.old), axis)
    return x


@extractor("ResizeBicubic")
def resize_bicubic(
    x: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    def taps(_: int, old: Value, new: Value) -> Taps:
        return cubic_taps(Grid(old, new, align_corners, half_pixel_centers))

    return _resample(x, size, taps)


def _offsets(span: Value, most: Value) -> Value:
    """Enough whole numbers to cover any interval of that length, but at most `most`."""
    count = clamped(ops.minimum(ops.Ceiling(span), 2**30), most) + 1
    return ops.cast(ops.arange(count, I32), F32)


@extractor("ResizeArea")
def resize_area(x: Value, size: Value, *, align_corners: bool = False) -> Value:
    def taps(_: int, old: Value, new: Value) -> Taps:
        grid = Grid(old, new, align_corners)
        start, stop = grid.places(), grid.places(1)
        positions = ops.Floor(start) + _offsets(grid.scale, old + 1)
        overlap = ops.minimum(positions + 1, stop) - ops.maximum(positions, start)
        weights = ops.where(grid.scale > 0, overlap / grid.scale, 1)
        # A weight of zero would let NaN in, so spare taps share the first one's pixel and weight.
        is_shared = (overlap <= 0) | ops.equal(positions, positions[:, :1])
        share = weights[:, :1] / ops.reduce_sum(ops.cast(is_shared, F32), 1, keep_dims=True)
        positions = ops.where(is_shared, positions[:, :1], positions)
        return positions, ops.where(is_shared, share, weights)

    return _resample(x, size, taps)


@extractor("ScaleAndTranslate")
def scale_and_translate(
    x: Value,
    size: Value,
    scale: Value,
    translation: Value,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
) -> Value:
    return _resample(x, size, kernel_taps(scale, translation, kernel_type, antialias))


def kernel_taps(
    scale: Value, translation: Value, kernel_type: str, antialias: bool
) -> Callable[[int, Value, Value], Taps]:
    if kernel_type.lower() not in KERNELS:
        raise OpError(f"the kernel {kernel_type!r} is unknown")
    radius, kernel = KERNELS[kernel_type.lower()]
    ops.check(~(scale > 0), "a scale is not positive")

    def taps(axis: int, old: Value, new: Value) -> Taps:
        step, length = _reciprocal(ops.take(scale, axis)), ops.cast(old, F32)
        stretch = ops.maximum(step, 1) if antialias else ops.const(1, F32)
        centres = ops.cast(ops.expand_dims(ops.arange(new, I32), 1), F32) + 0.5
        places = rounded(centres * step) - rounded(step * ops.take(translation, axis))
        first = ops.Relu(ops.Ceiling(places - rounded(radius * stretch) - 0.5))
        positions = first + _offsets(2 * radius * stretch, old)
        weights = kernel(ops.Abs(rounded(positions + 0.5 - places) * _reciprocal(stretch)))
        is_unused = (positions >= length) | (places < 0) | (places > length)
        return positions, _normalized(ops.where(is_unused, 0, weights))

    return taps
