"""Gradients of pooling, and those of convolutions with respect to their filters."""

from collections.abc import Sequence
from math import inf

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, Value

from ...extractor import extractor
from ..nn.windows import Format, window_positions
from .array import summed_at

_MISFIT = "the gradient does not have the shape of the result"
_FIRST_WINS = "floats; of equal elements, the first gets the gradient"


def _with_shape(dy: Value, sizes: Sequence[Value]) -> Value:
    if dy.rank != len(sizes):
        raise OpError(_MISFIT)
    ops.check(ops.not_equal(ops.shape_of(dy), ops.vector(sizes)), _MISFIT)
    return ops.reshape(dy, sizes)


def _widths(form: Format, ksize: Sequence[int]) -> list[int]:
    if min(ksize, default=1) < 1:
        raise OpError("window sizes must be positive")
    return form.spatial(ksize, 1, "the window's shape")


def _spread_evenly(
    form: Format, shape: Value, dy: Value, ksize: Sequence[int], slides: Sequence[ops.Slide]
) -> Value:
    """An average over a window is one over each of its axes in turn."""
    _, _, *axes = form.ordered(range(dy.rank), "the gradient's shape")
    sizes = ops.dense_sizes(shape)
    _, _, *lengths = form.ordered(sizes, "the input's shape")
    for axis, length, width, slide in zip(axes, lengths, _widths(form, ksize), slides):
        positions = window_positions(length, width, slide.stride, slide.padding)
        ops.check_same_size(dy, axis, positions, 0, _MISFIT)
        is_inside = ~ops.outside(positions, ops.cast(length, I32))
        counts = ops.reduce_sum(ops.cast(is_inside, dy.dtype), 1)
        shares = dy / ops.expand_to_rank(counts, dy.rank - axis)
        owners = ops.arange(ops.size(positions), I32) // width
        dy = summed_at(ops.gather(shares, owners, axis), axis, ops.flatten(positions), length)
    return _with_shape(dy, sizes)


@extractor("AvgPoolGrad")
def average_gradient(
    shape: Value,
    dy: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    data_format: str = "NHWC",
) -> Value:
    form = Format.named(data_format, len(ksize))
    return _spread_evenly(form, shape, dy, ksize, form.slides(strides, padding))


@extractor("AvgPool3DGrad")
def average_gradient_3d(
    shape: Value,
    dy: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    data_format: str = "NDHWC",
) -> Value:
    form = Format.named(data_format, 5)
    return _spread_evenly(form, shape, dy, ksize, form.slides(strides, padding))


def _pixels(form: Format, x: Value) -> Value:
    """`[batch, pixels, channels]`. With all spatial axes, windows would crash the runtime."""
    batch, channels, *lengths = ops.sizes(form.enter(x))
    last = Format(x.rank).leave(form.enter(x))
    return ops.reshape(last, [batch, ops.product_of(lengths), channels])


def _window_pixels(
    form: Format, x: Value, dy: Value, slides: Sequence[ops.Slide], widths: Sequence[Value | int]
) -> Value:
    """`[windows, taps]`: the pixels that each covers. Padding is the pixel after the last."""
    _, _, *lengths = ops.sizes(form.enter(x))
    ops.check_same_size(x, 0, dy, 0, _MISFIT)
    pixels, is_padding = ops.const([[0]], I32), ops.const([[False]])
    for axis, (length, slide, width) in enumerate(zip(lengths, slides, widths), 2):
        own = window_positions(length, width, slide.stride, slide.padding, slide.dilation)
        ops.check_same_size(form.enter(dy), axis, own, 0, _MISFIT)
        shape = [a * b for a, b in zip(ops.sizes(pixels), ops.sizes(own))]
        own, end = ops.expand_dims(own, (0, 2)), ops.cast(length, I32)
        pixels = ops.reshape(ops.expand_dims(pixels, (1, 3)) * end + own, shape)
        is_padding = ops.reshape(ops.expand_dims(is_padding, (1, 3)) | ops.outside(own, end), shape)
    return ops.where(is_padding, ops.cast(ops.product_of(lengths), I32), pixels)


def _with_padding(pixels: Value, filler: float) -> Value:
    return ops.pad(pixels, [0, 0, 0], [0, 1, 0], filler)


def _to_maxima(
    form: Format, x: Value, dy: Value, ksize: Sequence[int], slides: Sequence[ops.Slide]
) -> Value:
    if not x.is_float:
        raise OpError("it takes floats")
    covered = _window_pixels(form, x, dy, slides, _widths(form, ksize))
    pixels = _pixels(form, x)
    padded, spare = _with_padding(pixels, -inf), ops.size(pixels, 1, I32)
    windows = ops.gather(padded, covered, 1)
    is_maximum = ops.equal(windows, ops.reduce_max(windows, 2, keep_dims=True))
    candidates = ops.where(is_maximum, ops.expand_dims(covered, 2), spare)
    first = ops.reduce_over(ops.ReduceMin, candidates, 2)
    updates = _with_shape(_pixels(form, dy), ops.sizes(first))
    sums = ops.ScatterElements(ops.zeros_like(padded), first, updates, 1, "sum")[:, :-1]
    last = Format(x.rank)
    return form.leave(last.enter(ops.reshape(sums, ops.sizes(last.leave(form.enter(x))))))


@extractor("MaxPoolGrad", limits=_FIRST_WINS)
def maximum_gradient(
    x: Value,
    y: Value,
    dy: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int] = (),
    data_format: str = "NHWC",
) -> Value:
    form = Format.named(data_format, 4)
    return _to_maxima(form, x, dy, ksize, form.slides(strides, padding, (), explicit_paddings))


@extractor("MaxPoolGradV2", limits=f"{_FIRST_WINS}; the window and strides are constants")
def maximum_gradient_v2(
    x: Value,
    y: Value,
    dy: Value,
    ksize: Value,
    strides: Value,
    *,
    padding: str,
    data_format: str = "NHWC",
) -> Value:
    form = Format.named(data_format, 4)
    slides = form.slides(strides.constant("the strides").tolist(), padding)
    return _to_maxima(form, x, dy, ksize.constant("the window's shape").tolist(), slides)


@extractor("MaxPool3DGrad", irrelevant=["TInput"], limits=_FIRST_WINS)
def maximum_gradient_3d(
    x: Value,
    y: Value,
    dy: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    data_format: str = "NDHWC",
) -> Value:
    form = Format.named(data_format, 5)
    return _to_maxima(form, x, dy, ksize, form.slides(strides, padding))


@extractor("MaxPoolGradWithArgmax", irrelevant=["ksize", "strides", "padding", "Targmax"])
def argmax_gradient(
    x: Value, dy: Value, argmax: Value, *, include_batch_in_index: bool = False
) -> Value:
    positions = ops.as_index(_with_shape(argmax, ops.sizes(dy)))
    if not include_batch_in_index:
        image = ops.cast(ops.product_of(ops.sizes(x)[1:]), I32)
        positions += ops.expand_to_rank(ops.arange(ops.size(x, 0), I32) * image, x.rank)
    ops.check_index(ops.outside(positions, ops.size(x, dtype=I32)), "an index is out of range")
    sums = summed_at(ops.flatten(dy), 0, ops.flatten(positions), ops.size(x))
    return ops.reshape(sums, ops.sizes(x))


def _filter_gradient(
    form: Format, x: Value, sizes: Sequence[Value], dy: Value, slides: Sequence[ops.Slide]
) -> Value:
    """One product for each group of channels, of the input's windows and the result's gradient."""
    if len(sizes) != form.rank:
        raise OpError(f"the filters must have rank {form.rank}")
    *widths, depth, count = sizes
    covered = _window_pixels(form, x, dy, slides, widths)
    windows = ops.gather(_with_padding(_pixels(form, x), 0), covered, 1)
    batch, places, taps, channels = ops.sizes(windows)
    groups, rows = ops.maximum(channels // ops.maximum(depth, 1), 1), batch * places
    dy = _with_shape(_pixels(form, dy), [batch, places, count])
    left = ops.transpose(ops.reshape(windows, [rows, taps, groups, depth]), [2, 1, 3, 0])
    right = ops.transpose(ops.reshape(dy, [rows, groups, count // groups]), [1, 0, 2])
    product = ops.MatMul(ops.reshape(left, [groups, taps * depth, rows]), right)
    return ops.reshape(ops.transpose(product, [1, 0, 2]), sizes)


@extractor("Conv2DBackpropFilter", irrelevant=["use_cudnn_on_gpu"])
def filter_gradient(
    x: Value,
    shape: Value,
    dy: Value,
    *,
    strides: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int] = (),
    data_format: str = "NHWC",
    dilations: Sequence[int] = (1, 1, 1, 1),
) -> Value:
    form = Format.named(data_format, 4)
    slides = form.slides(strides, padding, dilations, explicit_paddings)
    return _filter_gradient(form, x, ops.dense_sizes(shape), dy, slides)


@extractor("Conv3DBackpropFilterV2")
def filter_gradient_3d(
    x: Value,
    shape: Value,
    dy: Value,
    *,
    strides: Sequence[int],
    padding: str,
    data_format: str = "NDHWC",
    dilations: Sequence[int] = (1, 1, 1, 1, 1),
) -> Value:
    form = Format.named(data_format, 5)
    slides = form.slides(strides, padding, dilations)
    return _filter_gradient(form, x, ops.dense_sizes(shape), dy, slides)


@extractor("DepthwiseConv2dNativeBackpropFilter")
def depthwise_filter_gradient(
    x: Value,
    shape: Value,
    dy: Value,
    *,
    strides: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int] = (),
    data_format: str = "NHWC",
    dilations: Sequence[int] = (1, 1, 1, 1),
) -> Value:
    form, sizes = Format.named(data_format, 4), ops.dense_sizes(shape)
    slides = form.slides(strides, padding, dilations, explicit_paddings)
    grouped = [*sizes[:2], ops.like(1, sizes[0]), ops.product_of(sizes[2:])]
    return ops.reshape(_filter_gradient(form, x, grouped, dy, slides), sizes)
