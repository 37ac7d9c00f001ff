"""Gradients of resizing and of the normalisations of images."""

from collections.abc import Callable

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import F32, I32, Value

from ...control_flow.flow import Unavailable
from ...extractor import Extractor, Handle, extractor
from ..array.sizes import check_same_shape
from ..image import resizing
from ..nn.windows import Format, window_positions

_FINITE = "A gradient that is not finite spreads over its whole image."

type _Resize = Callable[[Value, Value, int], Value]
"""Takes images of one column and their new size, and the axis that their rows stand for."""


def _resized_back(dy: Value, lengths: list[Value], resize: _Resize) -> Value:
    """Resizing is linear, so what it makes of the identity matrix is its matrix."""
    if dy.rank != 4 or len(lengths) != 2:
        raise OpError("it takes images of rank 4, and their old height and width")
    result = ops.cast(dy, F32)
    for axis, length in enumerate(lengths):
        places = ops.arange(length, I32)
        identity = ops.cast(ops.equal(ops.expand_dims(places, 1), places), F32)
        size = ops.vector([ops.size(dy, 1 + axis, I32), 1], I32)
        matrix = ops.squeeze(resize(ops.expand_dims(identity, (0, 2)), size, axis), (0, 2))
        # Each turn replaces axis 1 and puts it last, so the channels end up in its place.
        result = ops.MatMul(ops.transpose(result, [0, 2, 3, 1]), matrix)
    return ops.transpose(result, [0, 2, 3, 1])


def _resize_gradient(op_type: str, forward: Extractor, takes_size: bool = False) -> Extractor:
    @extractor(op_type, limits=_FINITE)
    def gradient(
        dy: Value, old: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
    ) -> Value:
        def resize(x: Value, size: Value, _: int) -> Value:
            resized: Value = forward(
                x, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers
            )
            return resized

        lengths = ops.dense_sizes(old) if takes_size else ops.sizes(old)[1:-1]
        return ops.cast(_resized_back(dy, lengths, resize), (dy if takes_size else old).dtype)

    return gradient


RESIZE_GRADIENTS = [
    _resize_gradient("ResizeBilinearGrad", resizing.resize_bilinear),
    _resize_gradient("ResizeBicubicGrad", resizing.resize_bicubic),
    _resize_gradient("ResizeNearestNeighborGrad", resizing.resize_nearest_neighbor, True),
]


@extractor("ScaleAndTranslateGrad", limits=_FINITE)
def scale_and_translate_gradient(
    dy: Value,
    x: Value,
    scale: Value,
    translation: Value,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
) -> Value:
    def resize(column: Value, size: Value, axis: int) -> Value:
        scales = ops.stack([scale[axis], ops.const(1, F32)])
        shifts = ops.stack([translation[axis], ops.const(0, F32)])
        resized: Value = resizing.scale_and_translate(
            column, size, scales, shifts, kernel_type=kernel_type, antialias=antialias
        )
        return resized

    return _resized_back(dy, ops.sizes(x)[1:-1], resize)


def _batch_norm_gradient(op_type: str, spares: tuple[str, str]) -> Extractor:
    @extractor(op_type, irrelevant=["U"])
    def gradient(
        dy: Value,
        x: Value,
        scale: Value,
        mean: Value,
        variance: Value,
        workspace: Value | None = None,
        *,
        epsilon: float = 0.0001,
        data_format: str = "NHWC",
        is_training: bool = True,
    ) -> dict[str, Value | Handle]:
        check_same_shape(dy, x, "the gradient and the input differ in shape")
        axis = x.rank - 1 if Format.named(data_format, x.rank).has_channels_last else 1
        others = [other for other in range(x.rank) if other != axis]

        def spread(numbers: Value) -> Value:
            ops.check_same_size(x, axis, numbers, 0, "each channel needs one of each statistic")
            return ops.expand_to_rank(numbers, x.rank - axis)

        wide, stretch = ops.cast(dy, scale.dtype), 1 / ops.Sqrt(variance + epsilon)
        standard = (ops.cast(x, scale.dtype) - spread(mean)) * spread(stretch)
        d_scale, d_offset = ops.reduce_sum(wide * standard, others), ops.reduce_sum(wide, others)
        if is_training:  # The statistics depend on the input too.
            count = ops.cast(ops.size(x) // ops.maximum(ops.size(x, axis), 1), scale.dtype)
            wide -= spread(d_offset / count) + standard * spread(d_scale / count)
        return {
            "x_backprop": ops.cast(wide * spread(scale * stretch), x.dtype),
            "scale_backprop": d_scale,
            "offset_backprop": d_offset,
            **dict.fromkeys(spares, Unavailable("a spare output, which holds nothing")),
        }

    return gradient


BATCH_NORM_GRADIENTS = [
    _batch_norm_gradient("FusedBatchNormGrad", ("reserve_space_3", "reserve_space_4")),
    _batch_norm_gradient("FusedBatchNormGradV2", ("reserve_space_3", "reserve_space_4")),
    _batch_norm_gradient("FusedBatchNormGradV3", ("reserve_space_4", "reserve_space_5")),
]


@extractor("LRNGrad")
def local_response_gradient(
    dy: Value,
    x: Value,
    y: Value,
    *,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
) -> Value:
    if depth_radius < 0 or x.rank != 4:
        raise OpError("it takes images of rank 4, and a radius that is not negative")
    for other in (dy, y):
        check_same_shape(x, other, "the inputs differ in shape")
    margins, width = [0, 0, 0, depth_radius], 2 * depth_radius + 1
    neighbours = window_positions(ops.size(x, 3) + width - 1, width, 1, (0, 0))

    def nearby_sums(terms: Value) -> Value:
        return ops.reduce_sum(ops.gather(ops.pad(terms, margins, margins), neighbours, 3), 4)

    norm = nearby_sums(x * x) * alpha + bias
    return dy * ops.power(norm, -beta) - x * nearby_sums(dy * y / norm) * (2 * alpha * beta)
