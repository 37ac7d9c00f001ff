"""Reads the bits of numbers by arithmetic. Subnormals count as zero, and all NaNs as one."""

from functools import reduce

import numpy as np

from mo_ext.errors import NeedsLoad
from mo_ext.ir import F32, I32, INT32_MIN, DType, Value, lowering, type_name

from ..core.arithmetic import Abs
from ..core.bits import Bitcast
from ..core.constants import const
from ..core.elementwise import cast, where
from ..core.functions import IsFinite, IsNaN
from ..core.indexing import gather
from ..core.logic import BitwiseOr, equal
from ..core.search import Bucketize
from ..core.shapes import flatten, reshape, shape_of, stack
from ..core.special import is_negative

_FRACTION = 1 << 23  # the fraction of a float32 counts in steps of one over this


@lowering(Bitcast)
def _bitcast(op: Bitcast) -> Value:
    x, to = op.x, op.to
    if (x.is_float and x.dtype != F32) or to == np.float64:
        raise NeedsLoad(op.origin, f"it cannot read {type_name(x.dtype)} as {type_name(to)}")
    bits = _bits_of(x) if x.is_float else x
    if to == np.float16:
        halves = np.arange(2**16, dtype=np.uint16)
        return gather(const(halves.view(to)), cast(_regrouped(bits, halves.dtype), I32))
    return _float_with(_regrouped(bits, I32)) if to == F32 else _regrouped(bits, to)


def _regrouped(x: Value, to: DType) -> Value:
    """The same little-endian bytes as integers of another width."""
    old, new = x.dtype.itemsize, to.itemsize
    if old == new:
        return cast(x, to)
    if old > new:
        return stack([cast(x >> 8 * at, to) for at in range(0, old, new)], -1)
    digits = [cast(x[..., k], to) & (1 << 8 * old) - 1 for k in range(new // old)]
    return reduce(BitwiseOr, [digit << 8 * old * k for k, digit in enumerate(digits)])


def _powers() -> Value:
    """For each value of the exponent's bits, the float whose fraction is zero."""
    return const((np.arange(256, dtype=I32) * _FRACTION).view(F32))


def _bits_of(x: Value) -> Value:
    size = Abs(x)
    binade = Bucketize(flatten(size), _powers()[1:], True)
    exponent = where(IsFinite(x), reshape(binade, shape_of(x)), 255)
    fraction = cast(size / gather(_powers(), exponent) * _FRACTION, I32) - _FRACTION
    is_normal = (exponent > 0) & (exponent < 255)
    fraction = where(is_normal, fraction, cast(IsNaN(x), I32) << 22)
    return exponent << 23 | fraction | where(is_negative(x), INT32_MIN, const(0, I32))


def _float_with(bits: Value) -> Value:
    exponent, fraction = bits >> 23 & 255, bits & _FRACTION - 1
    size = cast(fraction + _FRACTION, F32) / _FRACTION * gather(_powers(), exponent)
    size = where(equal(exponent, 255) & (fraction > 0), np.nan, size)
    return size * where(bits < 0, -1, const(1, F32))  # negating would lose the sign of -0
