"""When two answers count as the same."""

from collections.abc import Callable

import numpy as np

from mo_ext import ops
from mo_ext.conversion.pipeline import Conversion
from mo_ext.ir import F32, STRING, Array, Graph, Op, bodies_of

TOLERANCE = 1e-4
"""How far a float may be off, as a part of its size."""
_DOUBLE_TOLERANCE = 1e-10
_LOSSY_TOLERANCES = {"float16": 1e-2, "int8": 5e-2}
_SHORT_TOLERANCE = 2e-2  # A last bit of float32 decides the last bit of a 16-bit float.
_NOISE = 1e-3  # times the tolerance: what rounding leaves of numbers around 1 that cancel


def tolerances(model: Conversion) -> list[float]:
    """For each output, the tolerance that suits the coarsest floats on the way to it."""
    flow = model.imported.flow
    finest = TOLERANCE if model.source.options.float64_as_float32 else _DOUBLE_TOLERANCE
    finest = max(finest, weight_tolerance(model))
    singles, shorts = results_after(flow, _is_single), results_after(flow, _is_short)
    return [
        max(finest, TOLERANCE * is_single, _SHORT_TOLERANCE * is_short)
        for is_single, is_short in zip(singles, shorts)
    ]


def weight_tolerance(model: Conversion) -> float:
    lossy = (_LOSSY_TOLERANCES[x.dtype.name] for x in ops.compressed_weights(model.flow))
    return max(lossy, default=0)


def results_after(flow: Graph, condition: Callable[[Op], bool]) -> list[bool]:
    """For each output, whether it depends on an op that meets the condition."""

    def holds(op: Op) -> bool:
        return condition(op) or any(holds(x) for body in bodies_of(op).values() for x in body.ops)

    tainted: set[Op] = set()
    for op in flow.ops:
        if any(value.op in tainted for value in op.inputs) or holds(op):
            tainted.add(op)
    return [result in tainted for result in flow.results]


def _is_single(op: Op) -> bool:
    return bool(op.inputs) and any(y.dtype == F32 for y in op.outputs)


def _is_short(op: Op) -> bool:
    """Whether it rounds to 16 bits what another op has computed."""
    rounds = isinstance(op, ops.RoundToShort) or any(y.dtype == np.float16 for y in op.outputs)
    return rounds and any(x.is_float and x.op.inputs for x in op.inputs)


def magnitude(array: Array) -> float:
    """The largest float, leaving out the extremes that stand for the maximum of nothing."""
    if array.dtype.kind != "f":
        return 0
    return float(np.abs(array[np.abs(array) < np.finfo(array.dtype).max]).max(initial=0))


def scale_of(array: Array, tolerance: float) -> float:
    """The size at which an element that is near zero is judged, since its terms may cancel.

    It is the lower quartile, which a few times among scores do not move. Weights and floats of few
    bits leave errors in proportion to the largest element.
    """
    if array.dtype.kind != "f" or tolerance > TOLERANCE:
        return magnitude(array)
    sizes = np.abs(array[(array != 0) & (np.abs(array) < np.finfo(array.dtype).max)])
    return float(np.quantile(sizes, 0.25, method="lower")) if sizes.size else 0


def differences(got: Array, want: Array) -> Array:
    """How far apart the elements are. Equal infinities, and two NaNs, are not."""
    if want.dtype.kind != "f":
        return np.where(got == want, 0, np.inf)
    with np.errstate(all="ignore"):
        gaps = np.nan_to_num(np.abs(got.astype(np.float64) - want), nan=np.inf, posinf=np.inf)
    return np.where((got == want) | (np.isnan(got) & np.isnan(want)), 0, gaps)


def _allowed(want: Array, scale: float, tolerance: float) -> Array:
    scale = max(scale, scale_of(want, tolerance), _NOISE)
    sizes = np.nan_to_num(np.abs(want, dtype=np.float64), posinf=0)
    if want.ndim > 1:  # One example may hold far larger numbers than the others.
        rows = [scale_of(row, tolerance) for row in want]
        sizes = np.maximum(sizes, np.reshape(rows, (-1, *[1] * (want.ndim - 1))))
    return np.asarray(tolerance * np.maximum(sizes, scale))


def mismatch(got: Array, want: Array, scale: float = 0, tolerance: float = TOLERANCE) -> str | None:
    """How a tensor differs from TensorFlow's, if it does. `scale` is from its other runs."""
    if got.shape != want.shape:
        return f"has shape {list(got.shape)}, but {list(want.shape)} in TensorFlow"
    if got.dtype != want.dtype and STRING not in (got.dtype, want.dtype):
        return f"has type {got.dtype}, but {want.dtype} in TensorFlow"
    gaps = differences(got, want)
    if want.dtype.kind == "f" and gaps.any():
        gaps = np.where(gaps > _allowed(want, scale, tolerance), gaps, 0)
    if not (wrong := np.count_nonzero(gaps)):
        return None
    worst = tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
    return (
        f"differs in {wrong:,} of {gaps.size:,} elements: at {list(worst)} it is "
        f"{got[worst]!s:.80}, but {want[worst]!s:.80} in TensorFlow"
    )
