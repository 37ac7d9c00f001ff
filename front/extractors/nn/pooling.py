"""Maximum and average pooling."""

from collections.abc import Sequence

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, DType, Value

from ...extractor import extractor
from .windows import Format, patches, window_fits, window_positions

_NOT_POSITIVE = "window sizes and strides must be positive"
_LIMITS = "On OpenVINO alone, an empty batch or an input smaller than the window may raise."


@extractor("MaxPool", limits=_LIMITS)
def max_pool(
    x: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int] = (),
    data_format: str = "NHWC",
) -> Value:
    form = Format.named(data_format, 4)
    if x.is_float and form.ordered(ksize, "the window's shape")[1] == 1:
        slides = form.slides(strides, padding, (), explicit_paddings)
        return _pool(ops.MaxPool, form, x, ksize, slides)
    paddings = form.paddings(padding, explicit_paddings)
    return _gathered_maxima(form, x, ops.const(ksize), ops.const(strides), paddings)


@extractor("MaxPoolV2", limits=_LIMITS)
def max_pool_v2(
    x: Value, ksize: Value, strides: Value, *, padding: str, data_format: str = "NHWC"
) -> Value:
    if ksize.rank != 1 or strides.rank != 1:
        raise OpError("the window's shape and the strides must be vectors")
    if ksize.const is not None and strides.const is not None:
        known = {"ksize": ksize.const.tolist(), "strides": strides.const.tolist()}
        pooled: Value = max_pool(x, **known, padding=padding, data_format=data_format)
        return pooled
    form = Format.named(data_format, 4)
    return _gathered_maxima(form, x, ksize, strides, form.paddings(padding))


@extractor("MaxPool3D", limits=_LIMITS)
def max_pool_3d(
    x: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    data_format: str = "NDHWC",
) -> Value:
    form = Format.named(data_format, 5)
    return _pool(ops.MaxPool, form, x, ksize, form.slides(strides, padding))


@extractor("AvgPool", limits=_LIMITS)
def avg_pool(
    x: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    data_format: str = "NHWC",
) -> Value:
    form = Format.named(data_format, 4)
    return _pool(ops.AvgPool, form, x, ksize, form.slides(strides, padding))


@extractor("AvgPool3D", limits=_LIMITS)
def avg_pool_3d(
    x: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    data_format: str = "NDHWC",
) -> Value:
    form = Format.named(data_format, 5)
    return _pool(ops.AvgPool, form, x, ksize, form.slides(strides, padding))


def _widths(form: Format, ksize: Sequence[int]) -> tuple[int, ...]:
    if min(ksize, default=1) < 1:
        raise OpError(_NOT_POSITIVE)
    return tuple(form.spatial(ksize, 1, "the window's shape"))


def _pool(
    kind: type[ops.Pooling],
    form: Format,
    x: Value,
    ksize: Sequence[int],
    slides: Sequence[ops.Slide],
) -> Value:
    x, widths = form.enter(x), _widths(form, ksize)
    if window_fits(x, slides, widths):
        return form.leave(kind(x, ops.explicit_slides(x, slides, widths), widths))
    stops = ops.sizes(patches(x, slides, widths))[1 : x.rank - 1]
    return form.leave(ops.full([*ops.sizes(x)[:2], *stops], 0, x.dtype))


def _gathered_maxima(
    form: Format, x: Value, ksize: Value, strides: Value, paddings: Sequence[tuple[int, int] | None]
) -> Value:
    """Pools one axis after another. It serves integers, channels and windows of any size."""
    for given in (ksize, strides):
        ops.check(ops.not_equal(ops.size(given), x.rank), "each axis needs a size and a stride")
        ops.check(given < 1, _NOT_POSITIVE)
        ops.check(ops.gather(given, 0) > 1, "the batch cannot be pooled")
    _, *axes = form.ordered(range(x.rank), "the input's shape")
    for axis, padding in zip(axes, [(0, 0), *paddings]):
        width, stride = (ops.maximum(ops.cast(ops.take(v, axis), I64), 1) for v in (ksize, strides))
        if width.is_always(1) and stride.is_always(1):
            continue
        positions = window_positions(ops.size(x, axis), width, stride, padding)
        # An element at the edge stands for the padding beside it, which changes no maximum.
        sources = ops.maximum(ops.minimum(positions, ops.size(x, axis, I32) - 1), 0)
        x = ops.reduce_max(ops.gather(x, sources, axis), axis + 1)
    return x


@extractor("MaxPoolWithArgmax", limits=_LIMITS)
def max_pool_with_argmax(
    x: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    Targmax: DType = I64,
    include_batch_in_index: bool = False,
) -> dict[str, Value]:
    form = Format(4)
    slides, widths = form.slides(strides, padding), _widths(form, ksize)
    maxima = max_pool(x, ksize=ksize, strides=strides, padding=padding)
    shape = ops.sizes(x) if include_batch_in_index else [ops.const(1), *ops.sizes(x)[1:]]
    count = ops.cast(ops.product_of(shape), I32)
    numbers = ops.reshape(ops.arange(count, I32), shape)
    is_maximum = ops.equal(patches(form.enter(x), slides, widths), ops.expand_dims(maxima, (3, 4)))
    # Of equal elements the first wins, and padding comes after all of them.
    candidates = ops.where(is_maximum, patches(form.enter(numbers), slides, widths, count), count)
    first = ops.reduce_over(ops.ReduceMin, candidates, (3, 4))
    return {"output": maxima, "argmax": ops.cast(first, Targmax)}
