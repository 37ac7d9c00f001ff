"""Writing numbers as strings."""

from collections.abc import Sequence
from math import inf

import numpy as np

from mo_ext.errors import NeedsLoad
from mo_ext.ir import F32, I32, STRING, U8, Value, lowering

from ...core.arithmetic import Abs, Floor, maximum
from ...core.constants import const
from ...core.elementwise import assume, cast, where
from ...core.indexing import gather
from ...core.logic import equal, not_equal
from ...core.movement import arange, pad, zeros_like
from ...core.reductions import reduce_max
from ...core.search import Bucketize
from ...core.shapes import expand_dims, flatten, reshape, shape_of, size, stack
from ...core.special import is_negative
from ...strings.joins import join_strings
from ...strings.numbers import Decimal, FormatFloat, Justify
from ..hashing_digits import DIGIT_GROUP, digit_groups
from ..words import Words
from .spans import Pack, byte_vector, unpack

_MOST_DECIMALS = 9
_FLOAT_GROUPS = 10  # the largest float32 has 39 digits


def _written(groups: Sequence[Value], negative: Value, zero_width: int, plus: bytes) -> Value:
    """A vector of numbers, from their digits in base 10,000 and their signs."""
    digits = expand_dims(stack(groups, 1), 2) // np.array([1000, 100, 10, 1]) % 10
    count = 4 * len(groups)
    width = max(count + 1, zero_width)
    digits = pad(reshape(digits, [-1, count]), [0, width - count], [0, 0])
    places = const(np.arange(width, 0, -1), I32)
    signs = cast(negative, I32) | int(bool(plus))
    lengths = maximum(reduce_max(where(not_equal(digits, 0), places, 1), 1) + signs, zero_width)
    sign = where(negative, const(ord("-"), I32), ord(plus or b"0"))
    is_sign = equal(places, expand_dims(lengths * signs, 1))
    text = where(is_sign, reshape(sign, [-1, 1]), digits + ord("0"))
    ends = (arange(size(digits, 0), I32) + 1) * width
    return Pack(ends - lengths, ends, flatten(cast(text, U8)))


@lowering(Decimal)
def _decimal(op: Decimal) -> Value:
    x = flatten(op.x)
    number, negative = Words.of(x), const(False)
    if x.bounds[0] < 0:
        number, negative = abs(number), number.high < 0
    groups = digit_groups(number, -(-len(str(max(map(abs, x.bounds)))) // 4))
    return reshape(_written(groups, negative, op.zero_width, op.plus), shape_of(op.x))


@lowering(FormatFloat)
def _fixed_point(op: FormatFloat) -> Value:
    if op.x.dtype != F32 or op.notation != "f" or op.precision > _MOST_DECIMALS:
        form = f"in fixed notation with up to {_MOST_DECIMALS} decimals"
        raise NeedsLoad(op.origin, f"it writes only float32, {form}")
    x, has_point = flatten(op.x), bool(op.precision) or op.keeps_point
    negative, is_finite = is_negative(x), Abs(x) < inf
    magnitude = where(is_finite, Abs(x), 0)
    whole = Floor(magnitude)
    is_odd = whole > Floor(whole * 0.5) * 2
    fraction = _rounded(op, magnitude - whole, cast(is_odd, I32))
    carry = cast(equal(fraction, 10**op.precision), I32)
    zero_width = op.zero_width - op.precision - has_point
    parts = [_written(_whole_groups(whole, carry), negative, zero_width, op.plus)]
    parts += [const(b".")] * has_point
    if op.precision:
        rest = assume(fraction * (1 - carry), 0, 10**op.precision - 1)
        parts.append(Decimal(rest, op.precision))
    names = const([op.plus + b"nan", op.plus + b"inf", b"-inf"], STRING)
    name = gather(names, cast(x > 0, I32) + 2 * cast(x < 0, I32))
    return reshape(where(is_finite, join_strings(parts), name), shape_of(op.x))


def _rounded(op: FormatFloat, fraction: Value, is_odd: Value) -> Value:
    """The digits after the point, as an integer."""
    # 64 bits hold each fraction exactly, or else it is so small that it rounds to zero.
    bits = []
    for _ in range(4):
        fraction *= 2**16
        bits.append(cast(Floor(fraction), I32))
        fraction -= Floor(fraction)
    high, low = (
        Words.of_unsigned(a * 2**16 + b) * 10**op.precision for a, b in (bits[:2], bits[2:])
    )
    scaled: Words = high + low.shift_in_zeros(32)
    rest = Words(low.low | (scaled.high & 1 if op.precision else is_odd), scaled.low)
    return scaled.high + cast(Words.of(2**63).is_below(rest), I32)


def _whole_groups(whole: Value, carry: Value) -> list[Value]:
    """The digits in base 10,000 of whole floats plus `carry`, the highest first."""
    shifts = range(105)  # a float32 is a 24-bit integer, shifted
    shift = Bucketize(whole, const([2.0 ** (23 + k) for k in shifts[1:]], F32), True)
    mantissa = assume(
        cast(whole * gather(const([2.0**-k for k in shifts], F32), shift), I32), 0, 2**24
    )
    upper, lower = mantissa >> 12, mantissa & 0xFFF
    groups = []
    for group in range(_FLOAT_GROUPS):
        weights = const([2**k // DIGIT_GROUP**group % DIGIT_GROUP for k in range(105 + 12)], I32)
        total = carry + lower * gather(weights, shift) + upper * gather(weights, shift + 12)
        carry = total // DIGIT_GROUP
        groups.append(assume(total - carry * DIGIT_GROUP, 0, DIGIT_GROUP - 1))
    return groups[::-1]


@lowering(Justify)
def _justify(op: Justify) -> Value:
    missing = maximum(op.width - unpack(op.x).lengths, 0)
    spaces = Pack(zeros_like(missing), missing, byte_vector(b" " * op.width))
    return join_strings([op.x, spaces] if op.to_left else [spaces, op.x])
