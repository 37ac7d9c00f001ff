"""Rounding float32 to the values of a 16-bit type."""

from typing import Literal

import numpy as np

from mo_ext.ir import F32, Array, Value

from .arithmetic import Abs
from .constants import like
from .elementwise import Unary, cast, where
from .functions import IsFinite, Round
from .special import leading_bits

_HALF_OVERFLOW = 65520  # halfway from the greatest float16 to the next power of two


class RoundToShort(Unary):
    """The nearest value that `precision` holds, still as float32. Ties go to the even one."""

    precision: Literal["float16", "bfloat16"]

    def evaluate(self, x: Array) -> Array:
        if self.precision == "float16":
            with np.errstate(over="ignore"):
                return x.astype(np.float16).astype(F32)
        bits = np.atleast_1d(x).view(np.uint32)
        rounded = (bits + (0x7FFF + (bits >> 16 & 1))) & 0xFFFF0000
        return np.where(np.isnan(x), x, rounded.view(F32).reshape(x.shape))

    def lower(self) -> Value:
        x, size = self.x, Abs(self.x)
        if self.precision == "float16":
            subnormal = Round(x * 2.0**24) * 2.0**-24
            rounded = where(size < 2.0**-14, subnormal, leading_bits(x, 11))
            return where(size < _HALF_OVERFLOW, rounded, x * np.inf)
        is_huge = size > 2.0**100  # it would overflow on the way
        rounded = leading_bits(x * where(is_huge, like(2.0**-32, x), 1), 8)
        return where(IsFinite(x), rounded * where(is_huge, like(2.0**32, x), 1), x)


def as_bfloat16(x: Value) -> Value:
    """How a graph holds bfloat16: as float32, rounded."""
    if isinstance(x, RoundToShort) and x.precision == "bfloat16":
        return x
    return RoundToShort(cast(x, F32), "bfloat16")
