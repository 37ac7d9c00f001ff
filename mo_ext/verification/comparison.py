"""When two answers count as the same."""

from __future__ import annotations

import numpy as np

from mo_ext import ops
from mo_ext.ir import STRING, Array, Graph

TOLERANCE = 1e-4
"""How far a float may be off, as a part of the largest one in its tensor."""
_LOSSY_TOLERANCES = {"float16": 1e-2, "int8": 5e-2}
_NOISE = 1e-7  # what rounding leaves of numbers around 1 that cancel


def tolerance_for(flow: Graph) -> float:
    """The tolerance that suits the coarsest of an IR's weights."""
    lossy = (_LOSSY_TOLERANCES[x.dtype.name] for x in ops.compressed_weights(flow))
    return max(lossy, default=TOLERANCE)


def magnitude(array: Array) -> float:
    """The largest float, leaving out the extremes that stand for the maximum of nothing."""
    if array.dtype.kind != "f":
        return 0
    return float(np.abs(array[np.abs(array) < np.finfo(array.dtype).max]).max(initial=0))


def differences(got: Array, want: Array) -> Array:
    """How far apart the elements are. Equal infinities, and two NaNs, are not."""
    if want.dtype.kind != "f":
        return np.where(got == want, 0, np.inf)
    with np.errstate(all="ignore"):
        gaps = np.nan_to_num(np.abs(got.astype(np.float64) - want), nan=np.inf, posinf=np.inf)
    return np.where((got == want) | (np.isnan(got) & np.isnan(want)), 0, gaps)


def mismatch(got: Array, want: Array, scale: float = 0, tolerance: float = TOLERANCE) -> str | None:
    """How the IR's tensor differs from TensorFlow's, if it does. `scale` may raise the largest."""
    if got.shape != want.shape:
        return f"has shape {list(got.shape)}, but {list(want.shape)} in TensorFlow"
    if got.dtype != want.dtype and STRING not in (got.dtype, want.dtype):
        return f"has type {got.dtype}, but {want.dtype} in TensorFlow"
    allowed = 0.0
    if want.dtype.kind == "f":
        tolerance = max(tolerance, 4 * float(np.finfo(want.dtype).eps))
        allowed = tolerance * max(scale, magnitude(want)) + _NOISE
    gaps = differences(got, want)
    if not (wrong := np.count_nonzero(gaps > allowed)):
        return None
    worst = tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
    return (
        f"differs in {wrong:,} of {gaps.size:,} elements: at {list(worst)} it is "
        f"{got[worst]!s:.80}, but {want[worst]!s:.80} in TensorFlow"
    )
