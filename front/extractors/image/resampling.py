"""What resizing and warping share. A kernel gives the weight of a pixel at some distance."""

import math
from collections.abc import Callable
from functools import partial

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, Value, dims

from ..array.sizes import with_length


def rounded(x: Value) -> Value:
    """`x` as a result that the runtime cannot merge with the next operation."""
    return ops.where(ops.IsNaN(x), 0, x)


def new_lengths(x: Value, size: Value) -> list[Value]:
    """The new height and width."""
    if x.rank != 4 or size.rank != 1:
        raise OpError("it takes images of rank 4, and a vector with their new size")
    size = with_length(size, 0, 2, "the size must have two elements")
    lengths = [ops.cast(size[axis], I64) for axis in range(2)]
    ops.check(ops.vector([*lengths, *ops.sizes(x)[1:3]]) < 1, "a height or width is not positive")
    return [n if dims.lower_bound(n.as_dims()[0]) >= 0 else ops.maximum(n, 1) for n in lengths]


def clamped(positions: Value, length: Value) -> Value:
    """Whole numbers of any type, as positions on an axis of that length."""
    return ops.maximum(ops.minimum(ops.cast(positions, I32), ops.cast(length, I32) - 1), 0)


def cubic(distance: Value, sharpness: float) -> Value:
    """Keys's piecewise cubic, whose slope at distance one is `sharpness`."""
    near = ((sharpness + 2) * distance - (sharpness + 3)) * distance * distance + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * sharpness
    return _piecewise(distance, near, far)


def _mitchell(distance: Value) -> Value:
    near = (7 / 6 * distance - 2) * distance * distance + 8 / 9
    far = ((2 - 7 / 18 * distance) * distance - 10 / 3) * distance + 16 / 9
    return _piecewise(distance, near, far)


def _piecewise(distance: Value, near: Value, far: Value) -> Value:
    return ops.where(distance < 1, near, ops.where(distance < 2, far, 0))


def _lanczos(distance: Value, radius: int) -> Value:
    angle = distance * math.pi
    wave = radius * ops.Sin(angle) * ops.Sin(angle / radius) / (angle * angle)
    return ops.where(distance > radius, 0, ops.where(distance <= 1e-3, 1, wave))


def _gaussian(distance: Value) -> Value:
    return ops.where(distance < 1.5, ops.Exp(-2 * distance * distance), 0)


def _box(distance: Value) -> Value:
    return ops.cast(distance < 0.5, distance.dtype) + ops.cast(distance <= 0.5, distance.dtype)


KERNELS: dict[str, tuple[float, Callable[[Value], Value]]] = {
    **{f"lanczos{radius}": (radius, partial(_lanczos, radius=radius)) for radius in (1, 3, 5)},
    "gaussian": (1.5, _gaussian),
    "box": (1, _box),
    "triangle": (1, lambda distance: ops.Relu(1 - distance)),
    "keyscubic": (2, partial(cubic, sharpness=-0.5)),
    "mitchellcubic": (2, _mitchell),
}
"""The radius and the function of each kernel. Their weights have yet to be normalised."""
