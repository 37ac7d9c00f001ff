"""Reading images at places that differ from image to image: crops and projective transforms."""

from collections.abc import Callable

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import F32, I32, DType, Value

from ...extractor import extractor
from ..array.sizes import with_length
from ..math.arithmetic import round_half_away
from .resampling import clamped, new_lengths, rounded

_Reader = Callable[[Value, Value], Value]
"""Gives the pixels at some rows and columns, which broadcast to `[images, height, width, 1]`."""


def _pixels(x: Value, images: Value) -> _Reader:
    """Reads the nearest pixel inside each of these images of `x`, as floats."""
    batch, height, width, channels = ops.sizes(x)
    pixels = ops.reshape(x, [batch * height * width, channels])
    top = ops.expand_to_rank(clamped(images, batch), 4) * ops.cast(height, I32)

    def read(row: Value, column: Value) -> Value:
        at = (top + clamped(row, height)) * ops.cast(width, I32) + clamped(column, width)
        return ops.cast(ops.gather(pixels, ops.squeeze(at, 3)), F32)

    return read


def _bilinear(read: _Reader, rows: Value, columns: Value) -> Value:
    return _blend(rows, lambda row: _blend(columns, lambda column: read(row, column)))


def _blend(places: Value, read: Callable[[Value], Value]) -> Value:
    below = ops.Floor(places)
    low = read(below)
    return low + (read(ops.Ceiling(places)) - low) * (places - below)


@extractor("CropAndResize")
def crop_and_resize(
    x: Value,
    boxes: Value,
    images: Value,
    size: Value,
    *,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Value:
    if method not in ("bilinear", "nearest") or boxes.rank != 2 or images.rank != 1:
        raise OpError("it takes a matrix of boxes, a vector of indices, and bilinear or nearest")
    boxes = with_length(boxes, 1, 4, "a box needs four numbers")
    ops.check_same_size(boxes, 0, images, 0, "each box needs the index of its image")
    ops.check(~ops.IsFinite(boxes), "a box is not finite")
    new = new_lengths(x, size)
    batch, height, width, _ = ops.sizes(x)
    ops.check_index(ops.outside(images, ops.cast(batch, I32)), "an image's index is out of range")
    rows = ops.expand_dims(_box_places(boxes[:, 0:1], boxes[:, 2:3], height, new[0]), (2, 3))
    columns = ops.expand_dims(_box_places(boxes[:, 1:2], boxes[:, 3:4], width, new[1]), (1, 3))
    pixel = _pixels(x, images)
    if method == "nearest":
        crops = pixel(round_half_away(rows), round_half_away(columns))
    else:
        crops = _bilinear(pixel, rows, columns)
    is_outside = (rows < 0) | (rows > ops.cast(height - 1, F32))
    is_outside |= (columns < 0) | (columns > ops.cast(width - 1, F32))
    crops = ops.where(is_outside, extrapolation_value, crops)
    return ops.zero_where_ignored(ops.outside(images, ops.cast(batch, I32)), crops)


def _box_places(start: Value, stop: Value, old: Value, new: Value) -> Value:
    """`[boxes, new]`: where the pixels of each crop lie on one axis of its image."""
    last = ops.cast(old - 1, F32)
    step = ops.exact_quotient((stop - start) * last, ops.cast(ops.maximum(new - 1, 1), F32))
    places = rounded(start * last) + rounded(ops.cast(ops.arange(new, I32), F32) * step)
    return ops.where(new > 1, places, 0.5 * (start + stop) * last)


@extractor("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")
def projective_transform(
    x: Value,
    transforms: Value,
    size: Value,
    filler: Value | None = None,
    *,
    dtype: DType,
    interpolation: str,
    fill_mode: str = "CONSTANT",
) -> Value:
    if interpolation not in ("NEAREST", "BILINEAR") or fill_mode not in _FILL_MODES:
        raise OpError(f"it cannot interpolate as {interpolation!r} and fill as {fill_mode!r}")
    new_height, new_width = new_lengths(x, size)
    batch, height, width, _ = ops.sizes(x)
    rows, columns, is_void = _projected(_one_for_each(transforms, batch), new_height, new_width)
    height, width = ops.cast(height, F32), ops.cast(width, F32)
    rows, columns = _FILL_MODES[fill_mode](rows, height), _FILL_MODES[fill_mode](columns, width)
    outside = ops.cast(ops.cast(filler or ops.zero_of(F32), dtype), F32)
    inside = _pixels(x, ops.arange(batch, I32))

    def read(row: Value, column: Value) -> Value:
        is_outside = ops.outside(row, height) | ops.outside(column, width)
        return ops.where(is_outside, outside, inside(row, column))

    if interpolation == "NEAREST":
        warped = read(round_half_away(rows), round_half_away(columns))
    else:
        warped = _bilinear(read, rows, columns)
    return ops.cast(ops.where(is_void, outside, warped), dtype)


def _one_for_each(transforms: Value, batch: Value) -> Value:
    problem = "it takes 8 numbers, for all images or for each"
    if transforms.rank != 2:
        raise OpError(problem)
    count = ops.size(transforms, 0)
    ops.check(ops.not_equal(count, 1) & ops.not_equal(count, batch), problem)
    return ops.gather(with_length(transforms, 1, 8, problem), clamped(ops.arange(batch), count))


def _projected(transforms: Value, height: Value, width: Value) -> tuple[Value, Value, Value]:
    """The row and column that each new pixel comes from, and whether they lie at infinity."""
    down = ops.expand_dims(ops.cast(ops.arange(height, I32), F32), (1, 2))
    across = ops.expand_dims(ops.cast(ops.arange(width, I32), F32), 1)
    terms = [ops.expand_to_rank(transforms[:, k], 4) for k in range(8)]

    def linear(a: Value, b: Value, c: Value | int) -> Value:
        return rounded(rounded(a * across) + rounded(b * down)) + c

    depth = linear(terms[6], terms[7], 1)
    columns, rows = (ops.exact_quotient(linear(*terms[k : k + 3]), depth) for k in (0, 3))
    return rows, columns, ops.equal(depth, 0)


def _inside(places: Value, length: Value) -> Value:
    return ops.minimum(ops.Relu(places), length - 1)


def _reflected(places: Value, length: Value) -> Value:
    turn = places - 2 * length * ops.Floor(places / (2 * length))
    return _inside(ops.where(turn >= length, 2 * length - turn - 1, turn), length)


def _wrapped(places: Value, length: Value) -> Value:
    """TensorFlow counts the turns by `length - 1`, but goes back by `length` for each."""
    turns = ops.Floor(ops.exact_quotient(ops.Abs(places), ops.maximum(length - 1, 1)))
    beyond = ops.where(places > length - 1, places - length * turns, places)
    return _inside(ops.where(places < 0, places + length * (turns + 1), beyond), length)


_FILL_MODES: dict[str, Callable[[Value, Value], Value]] = {
    "CONSTANT": lambda places, _: places,
    "NEAREST": _inside,
    "REFLECT": _reflected,
    "WRAP": _wrapped,
}
