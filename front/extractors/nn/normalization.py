"""Batch normalisation and local response normalisation."""

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import Value

from ...extractor import extractor
from .windows import Format, window_positions

_CHANNELS = "each channel needs one scale, offset, mean and variance"


def _for_channels(x: Value, axis: int, numbers: Value) -> Value:
    """One number for each channel, shaped to broadcast against `x`."""
    if numbers.rank != 1:
        raise OpError(_CHANNELS)
    ops.check_same_size(x, axis, numbers, 0, _CHANNELS)
    return ops.expand_to_rank(numbers, x.rank - axis)


def _normalized(
    x: Value, axis: int, scale: Value, offset: Value, mean: Value, variance: Value, epsilon: float
) -> Value:
    scale, offset, mean, variance = (
        _for_channels(x, axis, numbers) for numbers in (scale, offset, mean, variance)
    )
    factor = scale / ops.Sqrt(variance + epsilon)
    return (x - mean) * factor + offset


@extractor("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", irrelevant=["U"])
def fused_batch_norm(
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 0.0001,
    exponential_avg_factor: float = 1.0,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> dict[str, Value]:
    if x.rank not in (4, 5):
        raise OpError("the input must have rank 4 or 5")
    axis = x.rank - 1 if Format.named(data_format, x.rank).has_channels_last else 1
    wide = ops.cast(x, scale.dtype)
    used = running = (mean, variance)
    if is_training:
        others = [other for other in range(x.rank) if other != axis]
        count = ops.cast(ops.size(x) // ops.maximum(ops.size(x, axis), 1), scale.dtype)
        centre = ops.reduce_sum(wide, others) / count
        deviation = wide - _for_channels(x, axis, centre)
        spread = ops.reduce_sum(deviation * deviation, others) / count
        used, running = (centre, spread), (centre, spread * (count / ops.maximum(count - 1, 1)))
        if (share := exponential_avg_factor) != 1:
            running = (
                mean * (1 - share) + running[0] * share,
                variance * (1 - share) + running[1] * share,
            )
    return {
        "y": ops.cast(_normalized(wide, axis, scale, offset, *used, epsilon), x.dtype),
        "batch_mean": running[0],
        "batch_variance": running[1],
        "reserve_space_1": used[0],
        "reserve_space_2": used[1],
        "reserve_space_3": ops.const([], scale.dtype),  # TensorFlow stores nothing in it on a CPU
    }


@extractor("BatchNormWithGlobalNormalization")
def batch_norm_with_global_normalization(
    x: Value,
    mean: Value,
    variance: Value,
    offset: Value,
    scale: Value,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Value:
    if x.rank != 4:
        raise OpError("the input must have rank 4")
    scale = scale if scale_after_normalization else ops.full_like(offset, 1)
    return _normalized(x, 3, scale, offset, mean, variance, variance_epsilon)


@extractor("LRN")
def local_response_normalization(
    x: Value, *, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
) -> Value:
    if depth_radius < 0 or x.rank != 4:
        raise OpError("it takes images of rank 4, and a radius that is not negative")
    form = Format(4)
    if isinstance(x.shape[-1], int):
        return form.leave(ops.LocalResponseNorm(form.enter(x), depth_radius, bias, alpha, beta))
    # The runtime's kernel needs to know the number of channels.
    ends = [0, 0, 0, depth_radius]
    around = window_positions(ops.size(x, -1) + 2 * depth_radius, 2 * depth_radius + 1, 1, (0, 0))
    sums = ops.reduce_sum(ops.gather(ops.pad(x * x, ends, ends), around, 3), 4)
    return x * ops.power(sums * alpha + bias, -beta)
