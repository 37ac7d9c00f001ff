"""Gradients of resizing and of the normalisations of images."""

from collections.abc import Callable

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import F32, I32, I64, Value

from ...control_flow.flow import Unavailable
from ...extractor import Extractor, Handle, extractor
from ..array.sizes import check_same_shape
from ..image import resizing
from ..image.resampling import clamped
from ..image.resizing import Grid, Taps
from ..nn.windows import Format, window_positions
from .array import summed_at


def _grids(dy: Value, lengths: list[Value], *flags: bool) -> list[Grid]:
    if dy.rank != 4 or len(lengths) != 2:
        raise OpError("it takes images of rank 4, and their old height and width")
    pairs = zip(lengths, ops.sizes(dy)[1:])
    return [Grid(ops.cast(old, I64), new, *flags) for old, new in pairs]


def _resize_gradient(
    op_type: str, taps: Callable[[Grid], Taps], takes_size: bool = False
) -> Extractor:
    @extractor(op_type)
    def gradient(
        dy: Value, old: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
    ) -> Value:
        lengths = ops.dense_sizes(old) if takes_size else ops.sizes(old)[1:-1]
        result = ops.cast(dy, F32)
        for axis, grid in enumerate(_grids(dy, lengths, align_corners, half_pixel_centers), 1):
            positions, weights = taps(grid)
            targets, sizes = ops.flatten(clamped(positions, grid.old)), ops.sizes(result)
            shares = ops.expand_dims(result, axis + 1) * ops.expand_to_rank(weights, 5 - axis)
            shares = ops.reshape(shares, [*sizes[:axis], ops.size(targets), *sizes[axis + 1 :]])
            result = summed_at(shares, axis, targets, grid.old)
        return ops.cast(result, (dy if takes_size else old).dtype)

    return gradient


RESIZE_GRADIENTS = [
    _resize_gradient("ResizeBilinearGrad", resizing.linear_taps),
    _resize_gradient("ResizeBicubicGrad", resizing.cubic_taps),
    _resize_gradient("ResizeNearestNeighborGrad", resizing.nearest_taps, True),
]


@extractor("ScaleAndTranslateGrad")
def scale_and_translate_gradient(
    dy: Value,
    x: Value,
    scale: Value,
    translation: Value,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
) -> Value:
    """Each old pixel reads a run of new ones. All runs are as long as the longest needs to be."""
    taps, result = resizing.kernel_taps(scale, translation, kernel_type, antialias), dy
    for axis, (old, new, *_) in enumerate(_grids(dy, ops.sizes(x)[1:-1]), 1):
        positions, weights = taps(axis - 1, old, new)
        is_read = ops.equal(ops.arange(old, I32)[:, None, None], ops.cast(positions, I32))
        matrix = ops.reduce_sum(ops.where(is_read, weights, 0), 2)
        count, numbers, counts = ops.cast(new, I32), ops.arange(new, I32), ops.not_equal(matrix, 0)
        stops = ops.reduce_max(ops.where(counts, numbers + 1, 0), 1, keep_dims=True)
        starts = ops.reduce_over(ops.ReduceMin, ops.where(counts, numbers, stops), 1, True)
        runs = starts + ops.arange(ops.maximum(ops.reduce_max(stops - starts), 0), I32)
        sources = clamped(runs, count)
        factors = ops.expand_to_rank(ops.GatherElements(matrix, sources, 1), 5 - axis)
        is_inside = ops.expand_to_rank(runs < count, 5 - axis)
        terms = ops.where(is_inside, ops.gather(result, sources, axis) * factors, 0)
        result = ops.reduce_sum(terms, axis + 1)
    return result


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
