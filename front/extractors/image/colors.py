"""Colour spaces and adjustments. The last axis holds the channels."""

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import F32, Value

from ...extractor import extractor
from ..array.sizes import with_length


def _channels(x: Value) -> list[Value]:
    if not x.rank:
        raise OpError("the input must have an axis")
    x = with_length(x, x.rank - 1, 3, "the input must have 3 channels")
    return [x[..., channel : channel + 1] for channel in range(3)]


def _fraction(x: Value) -> Value:
    return x - ops.Floor(x)


def _hue_top_and_range(x: Value) -> tuple[Value, Value, Value]:
    """The hue in turns, the greatest channel, and how far the least lies below that."""
    red, green, blue = _channels(x)
    top = ops.maximum(red, ops.maximum(green, blue))
    span = top - ops.minimum(red, ops.minimum(green, blue))
    others = ops.where(ops.equal(green, top), (blue - red) / span + 2, (red - green) / span + 4)
    sixths = ops.where(ops.equal(red, top), (green - blue) / span, others)
    hue = ops.where(span > 0, sixths / 6, 0)
    return ops.where(hue < 0, hue + 1, hue), top, span


def _rgb(hue: Value, top: Value, span: Value) -> Value:
    distances = ops.Abs(hue * 6 - np.array([3, 2, 4]))
    shares = ops.clamp(distances * np.array([1, -1, -1]) + np.array([-1, 2, 2]), 0, 1)
    return top - span * (1 - shares)


def _scalar(x: Value, what: str) -> Value:
    if x.rank:
        raise OpError(f"{what} must be a scalar")
    return x


@extractor("RGBToHSV")
def rgb_to_hsv(x: Value) -> Value:
    hue, top, span = _hue_top_and_range(x)
    return ops.concat([hue, ops.where(top > 0, span / top, 0), top], -1)


@extractor("HSVToRGB")
def hsv_to_rgb(x: Value) -> Value:
    hue, saturation, top = _channels(x)
    return _rgb(hue, top, saturation * top)


@extractor("AdjustHue")
def adjust_hue(x: Value, delta: Value) -> Value:
    hue, top, span = _hue_top_and_range(ops.cast(x, F32))
    return ops.cast(_rgb(_fraction(hue + _scalar(delta, "the change")), top, span), x.dtype)


@extractor("AdjustSaturation")
def adjust_saturation(x: Value, scale: Value) -> Value:
    hue, top, span = _hue_top_and_range(ops.cast(x, F32))
    saturation = ops.where(top > 0, span / top, 0) * _scalar(scale, "the scale")
    return ops.cast(_rgb(hue, top, ops.clamp(saturation, 0, 1) * top), x.dtype)


@extractor("AdjustContrastv2")
def adjust_contrast(x: Value, factor: Value) -> Value:
    if x.rank < 3:
        raise OpError("the images must have rank 3 or more")
    wide = ops.cast(x, F32)
    mean = ops.reduce_over(ops.ReduceMean, wide, (-3, -2), keep_dims=True)
    return ops.cast((wide - mean) * _scalar(factor, "the factor") + mean, x.dtype)
