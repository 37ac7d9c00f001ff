"""The kernels of image resampling: the weight of a pixel at a distance that is not negative."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from mo_ext import ops
from mo_ext.ir import Value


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
