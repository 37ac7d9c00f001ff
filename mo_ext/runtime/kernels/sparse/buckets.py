"""Finds the place of numbers among sorted boundaries."""

from functools import cache

import numpy as np

from ...jit.compiling import Compiled, inline
from ...jit.memory import fill
from ...jit.spans import item_type
from ...jit.steps import Step, elements, task
from ...plan.binding import F16, I32, Call, DType, Instruction, Register, binds, require
from ..elementwise import block, elementwise

_MOST_SCANNED = 48  # boundaries. Comparing whole vectors with each beats a search up to here.


@cache
def _bucketizer(dtype: DType, bound_type: DType, counts_equal: bool) -> Compiled:
    item, bound = item_type(dtype), item_type(bound_type)

    @inline
    def passes(x: float, boundary: float) -> bool:
        """As in C++'s `upper_bound` and `lower_bound`, NaN passes all boundaries or none."""
        return not x < boundary if counts_equal else boundary < x

    @task
    def bucketize(step: Step, places: int, count: int) -> None:
        y, x = block(places, 0, count, np.int32), block(places, 1, count, item)
        boundaries = elements(step.inputs[1], bound)
        if not len(boundaries) or (len(boundaries) <= _MOST_SCANNED and count >= 32):
            fill(y, 0)
            for at in range(len(boundaries)):
                boundary = boundaries[at]
                for k in range(count):
                    y[k] += passes(x[k], boundary)
            return
        for k in range(count):
            low, length = 0, len(boundaries)
            while length > 1:
                half = length >> 1
                low += half * passes(x[k], boundaries[low + half - 1])
                length -= half
            y[k] = low + passes(x[k], boundaries[low])

    return bucketize


@binds("bucketize")
def bucketize(
    step: Instruction, x: Register, boundaries: Register, *, counts_equal: bool
) -> Call | None:
    require(x.is_float or x.is_integer, boundaries.is_float or boundaries.is_integer)
    if F16 in (x.dtype, boundaries.dtype):
        return None
    loop = _bucketizer(x.dtype, boundaries.dtype, bool(counts_equal))
    time = min((boundaries.shape[0] or 100) / 8, 12)
    return elementwise(step, loop, [x], I32, nanoseconds=time + 0.2, tables=[boundaries])
