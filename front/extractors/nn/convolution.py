"""Convolutions: plain, grouped, depthwise, transposed and morphological."""

from collections.abc import Sequence

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I64, Value, dims

from ...extractor import extractor
from ..array.rearranging import mirror_pad
from ..array.sizes import with_length
from ..image.resizing import resize_bilinear
from .windows import Format, patches, window_fits

_CHANNELS = "the input's channels do not suit the filters"
_GPU = ["use_cudnn_on_gpu"]
_LIMITS = "On OpenVINO alone, an input smaller than the window may raise."


@extractor("Conv2D", irrelevant=_GPU, limits=_LIMITS)
def conv_2d(
    x: Value,
    filters: Value,
    *,
    strides: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int] = (),
    data_format: str = "NHWC",
    dilations: Sequence[int] = (1, 1, 1, 1),
) -> Value:
    form = Format.named(data_format, 4)
    slides = form.slides(strides, padding, dilations, explicit_paddings)
    return form.leave(_convolve(form.enter(x), filters, slides))


@extractor("FusedPadConv2D", limits=_LIMITS)
def pad_and_conv_2d(
    x: Value, paddings: Value, filters: Value, *, mode: str, strides: Sequence[int], padding: str
) -> Value:
    result: Value = conv_2d(
        mirror_pad(x, paddings, mode=mode), filters, strides=strides, padding=padding
    )
    return result


@extractor("FusedResizeAndPadConv2D", limits=_LIMITS)
def resize_pad_and_conv_2d(
    x: Value,
    size: Value,
    paddings: Value,
    filters: Value,
    *,
    mode: str,
    strides: Sequence[int],
    padding: str,
    resize_align_corners: bool = False,
) -> Value:
    resized = ops.cast(resize_bilinear(x, size, align_corners=resize_align_corners), x.dtype)
    result: Value = pad_and_conv_2d(
        resized, paddings, filters, mode=mode, strides=strides, padding=padding
    )
    return result


@extractor("Conv3D", limits=_LIMITS)
def conv_3d(
    x: Value,
    filters: Value,
    *,
    strides: Sequence[int],
    padding: str,
    data_format: str = "NDHWC",
    dilations: Sequence[int] = (1, 1, 1, 1, 1),
) -> Value:
    form = Format.named(data_format, 5)
    return form.leave(_convolve(form.enter(x), filters, form.slides(strides, padding, dilations)))


@extractor("Conv", limits=_LIMITS)
def conv(
    x: Value,
    filters: Value,
    *,
    strides: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int] = (),
    data_format: str = "CHANNELS_LAST",
    dilations: Sequence[int] = (),
    batch_dims: int = 1,
    groups: int = 1,
) -> Value:
    if not 3 <= filters.rank <= 5 or batch_dims < 0 or x.rank != batch_dims + filters.rank - 1:
        raise OpError("it takes 1 to 3 spatial axes, and filters with as many")
    form = Format.named(data_format, filters.rank)
    sizes = ops.sizes(x)
    batch = ops.product_of(sizes[:batch_dims])
    flat = form.enter(ops.reshape(x, [batch, *sizes[batch_dims:]]))
    if isinstance(depth := filters.shape[-2], int):
        flat = with_length(flat, 1, groups * depth, _CHANNELS)
    slides = form.slides(strides, padding, dilations, explicit_paddings)
    result = form.leave(_convolve(flat, filters, slides))
    return ops.reshape(result, [*sizes[:batch_dims], *ops.sizes(result)[1:]])


@extractor("DepthwiseConv2dNative", limits=_LIMITS)
def depthwise_conv_2d(
    x: Value,
    filters: Value,
    *,
    strides: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int] = (),
    data_format: str = "NHWC",
    dilations: Sequence[int] = (1, 1, 1, 1),
) -> Value:
    form = Format.named(data_format, 4)
    x, grouped = form.enter(x), _one_group_a_channel(filters)
    if isinstance(channels := filters.shape[2], int):
        x = with_length(x, 1, channels, _CHANNELS)
    ops.check_same_size(x, 1, filters, 2, _CHANNELS)
    slides = form.slides(strides, padding, dilations, explicit_paddings)
    return form.leave(_convolve(x, grouped, slides))


def _one_group_a_channel(filters: Value) -> Value:
    if filters.rank != 4:
        raise OpError("the filters must have rank 4")
    height, width, channels, multiplier = ops.sizes(filters)
    return ops.reshape(filters, [height, width, 1, channels * multiplier])


def _convolve(x: Value, filters: Value, slides: Sequence[ops.Slide]) -> Value:
    """`x` has its channels on axis 1, and the filters are `[*widths, inputs, outputs]`."""
    if filters.rank != x.rank:
        raise OpError(f"the filters must have rank {x.rank}")
    if filters.is_static and x.is_float:
        *widths, depth, _ = ops.static_shape(filters)
        if not filters.size:
            raise OpError("the filters are empty")
        if not isinstance(x.shape[1], int):
            x = with_length(x, 1, depth, f"{_CHANNELS}; for groups, give their number with --input")
        if window_fits(x, slides, widths):
            groups = _groups(int(dims.upper_bound(x.shape[1])), depth)
            slides = ops.explicit_slides(x, slides, widths)
            return ops.Convolution(x, slides, _in_runtime_order(filters, groups))
    return _convolve_patches(x, filters, slides)


def _groups(channels: int, depth: int) -> int:
    if not channels or channels % depth:
        raise OpError(_CHANNELS)
    return channels // depth


def _in_runtime_order(filters: Value, groups: int) -> Value:
    *widths, depth, count = ops.static_shape(filters)
    if count % groups:
        raise OpError(f"{count} filters do not divide into {groups} groups")
    if groups > 1:
        filters = ops.reshape(filters, [*widths, depth, groups, count // groups])
    spatial = len(widths)
    return ops.transpose(filters, [*range(spatial + 1, filters.rank), spatial, *range(spatial)])


def _convolve_patches(x: Value, filters: Value, slides: Sequence[ops.Slide]) -> Value:
    """A matrix product for each group, where the runtime's convolution cannot serve."""
    *widths, depth, count = ops.sizes(filters)
    channels = ops.size(x, 1)
    groups = ops.maximum(channels // ops.maximum(depth, 1), 1)
    share = count // groups
    ops.check(
        ops.not_equal(groups * depth, channels) | ops.not_equal(groups * share, count), _CHANNELS
    )
    windows = patches(ops.gather(x, ops.arange(groups * depth), 1), slides, widths)
    places = ops.sizes(windows)[: x.rank - 1]
    rows, taps = ops.product_of(places), ops.product_of(widths)
    left = ops.transpose(ops.reshape(windows, [rows, taps, groups, depth]), [2, 0, 1, 3])
    right = ops.reshape(filters[..., : groups * share], [taps * depth, groups, share])
    product = ops.MatMul(
        ops.reshape(left, [groups, rows, taps * depth]), ops.transpose(right, [1, 0, 2])
    )
    result = ops.reshape(ops.transpose(product, [1, 0, 2]), [*places, groups * share])
    return Format(x.rank).enter(result)


_STATIC_FILTERS = "floats, with filters of a static shape"


@extractor("Conv2DBackpropInput", irrelevant=_GPU, limits=_STATIC_FILTERS)
def conv_2d_transpose(
    shape: Value,
    filters: Value,
    x: Value,
    *,
    strides: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int] = (),
    data_format: str = "NHWC",
    dilations: Sequence[int] = (1, 1, 1, 1),
) -> Value:
    form = Format.named(data_format, 4)
    slides = form.slides(strides, padding, dilations, explicit_paddings)
    return _spread(form, shape, filters, x, slides)


@extractor("Conv3DBackpropInputV2", limits=_STATIC_FILTERS)
def conv_3d_transpose(
    shape: Value,
    filters: Value,
    x: Value,
    *,
    strides: Sequence[int],
    padding: str,
    data_format: str = "NDHWC",
    dilations: Sequence[int] = (1, 1, 1, 1, 1),
) -> Value:
    form = Format.named(data_format, 5)
    return _spread(form, shape, filters, x, form.slides(strides, padding, dilations))


@extractor("DepthwiseConv2dNativeBackpropInput", limits=_STATIC_FILTERS)
def depthwise_conv_2d_transpose(
    shape: Value,
    filters: Value,
    x: Value,
    *,
    strides: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int] = (),
    data_format: str = "NHWC",
    dilations: Sequence[int] = (1, 1, 1, 1),
) -> Value:
    form = Format.named(data_format, 4)
    slides = form.slides(strides, padding, dilations, explicit_paddings)
    return _spread(form, shape, _one_group_a_channel(filters), x, slides, filters.shape[2])


def _spread(
    form: Format,
    shape: Value,
    filters: Value,
    x: Value,
    slides: Sequence[ops.Slide],
    groups: dims.Dim | None = None,
) -> Value:
    """The transpose of the convolution that makes `x` from a tensor of that `shape`."""
    if not (filters.is_static and filters.size and filters.rank == form.rank and x.is_float):
        raise OpError(f"it takes floats, and filters of rank {form.rank} with a static shape")
    *widths, depth, count = ops.static_shape(filters)
    x = with_length(form.enter(x), 1, count, _CHANNELS)
    lengths = [ops.cast(length, I64) for length in ops.elements_of(shape)]
    if len(lengths) == len(widths):
        lengths = [ops.size(x, 0), ops.const(depth), *lengths]
    else:
        lengths = form.ordered(lengths, "the result's shape")
    if not isinstance(groups, int):
        groups = 1 if lengths[1].const is None else _groups(int(lengths[1].const), depth)
    ops.check(ops.not_equal(lengths[0], ops.size(x, 0)), "the batch sizes differ")
    ops.check(ops.not_equal(lengths[1], groups * depth), _CHANNELS)
    cuts = list(map(_cuts, lengths[2:], ops.sizes(x)[2:], slides, widths))
    known = [
        (int(a.const), int(b.const)) for a, b in cuts if a.const is not None and b.const is not None
    ]
    is_known = len(known) == len(cuts)
    paddings = known if is_known else [(0, 0)] * len(cuts)
    slides = tuple(slide._replace(padding=padding) for slide, padding in zip(slides, paddings))
    result: Value = ops.TransposedConvolution(x, slides, _in_runtime_order(filters, groups))
    if not is_known:
        result = ops.pad(result, [0] * x.rank, [0, 0, *(slide.stride for slide in slides)])
        for axis, (before, _) in enumerate(cuts, 2):
            result = ops.gather(result, ops.arange(lengths[axis]) + before, axis)
    return form.leave(result)


def _cuts(length: Value, stops: Value, slide: ops.Slide, width: int) -> tuple[Value, Value]:
    """What goes from each end of a whole transposed convolution, for `length` elements to stay."""
    reach = slide.reach(width)
    covered = length - 1 if slide.padding is None else length + (sum(slide.padding) - reach)
    expected = covered // slide.stride + 1
    ops.check(ops.not_equal(expected, stops), "the result's shape does not suit the input's")
    excess = (stops - 1) * slide.stride + reach - length
    # Dims cancel in cases where the values that hold them do not.
    if isinstance(gap := stops.as_dims()[0] * slide.stride - length.as_dims()[0], int):
        excess = ops.const(gap + reach - slide.stride)
    before = ops.maximum(excess, 0) // 2 if slide.padding is None else ops.const(slide.padding[0])
    return before, excess - before


@extractor("Dilation2D", limits="floats")
def dilation_2d(
    x: Value, filters: Value, *, strides: Sequence[int], rates: Sequence[int], padding: str
) -> Value:
    if filters.rank != 3 or not x.is_float:
        raise OpError("it takes floats, and filters of rank 3")
    form, lowest = Format(4), np.finfo(x.dtype).min
    x = form.enter(x)
    ops.check_same_size(x, 1, filters, 2, _CHANNELS)
    windows = patches(x, form.slides(strides, padding, rates), ops.sizes(filters)[:2], -np.inf)
    return ops.maximum(ops.reduce_max(windows + filters, [3, 4]), lowest)
