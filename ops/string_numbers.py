"""Writing integers as strings."""

from __future__ import annotations

import numpy as np

from mo_ext.ir import I32, STRING, U8, Fact, Value

from .arithmetic import maximum
from .constants import const
from .elementwise import Elementwise, assume, cast, where
from .logic import equal, not_equal
from .movement import arange, pad, zeros_like
from .reductions import reduce_max
from .shapes import expand_dims, flatten, reshape, size, stack
from .string_joins import join_strings
from .strings import Pack, Spans, byte_vector, unpack
from .words import Words, shift_in_zeros

_GROUP = 10_000


def _decimal_digits(magnitude: Words, most: int) -> Value:
    """At least `most` digits of each number of a vector, the highest first."""
    low, high = magnitude.low, magnitude.high
    halves = low & 0xFFFF, shift_in_zeros(low, 16), high & 0xFFFF, shift_in_zeros(high, 16)
    groups, total = [], const(0, I32)
    # Long multiplication in base 10,000 of each half word by its place stays within an int32.
    for group in range(-(-most // 4)):
        for place, half in enumerate(halves):
            if (weight := 2 ** (16 * place) // _GROUP**group % _GROUP) and 2 ** (
                16 * place
            ) < 10**most:
                total += half * weight
        carry = total // _GROUP
        groups.append(assume(total - carry * _GROUP, 0, _GROUP - 1))
        total = carry
    digits = expand_dims(stack(groups[::-1], 1), 2) // np.array([1000, 100, 10, 1]) % 10
    return reshape(digits, [-1, 4 * len(groups)])


class Decimal(Elementwise):
    """Each integer in decimal digits."""

    x: Value
    zero_width: int = 0
    """The length that zeros after the sign fill up to."""
    plus: bytes = b""
    """The sign of a number that is not negative."""

    def infer(self) -> Fact:
        self.require(self.x.is_integer, "it takes integers")
        return Fact(STRING, self.x.shape)

    def lower(self) -> Value:
        x = flatten(self.x)
        number, is_signed = Words.of(x), x.bounds[0] < 0
        negative = number.high < 0 if is_signed else const(False)
        most = len(str(max(map(abs, x.bounds))))
        digits = _decimal_digits(abs(number) if is_signed else number, most)
        width = max(-(-most // 4) * 4 + 1, self.zero_width)
        digits = pad(digits, [0, width - size(digits, 1)], [0, 0])
        places = const(np.arange(width, 0, -1), I32)
        signs = cast(negative, I32) | int(bool(self.plus))
        shown = reduce_max(where(not_equal(digits, 0), places, 1), 1)
        lengths = maximum(shown + signs, self.zero_width)
        sign = where(negative, const(ord("-"), I32), ord(self.plus or b"0"))
        is_sign = equal(places, expand_dims(lengths * signs, 1))
        text = where(is_sign, reshape(sign, [-1, 1]), digits + ord("0"))
        ends = (arange(size(x, 0), I32) + 1) * width
        return Pack(*Spans(ends - lengths, ends, flatten(cast(text, U8))).shaped_like(self.x))


def as_string(integers: Value) -> Value:
    """Each integer in decimal digits. Strings stay as they are."""
    return integers if integers.dtype == STRING else Decimal(integers)


def justify_strings(strings: Value, width: int, to_left: bool) -> Value:
    """Each string, with spaces that make it at least `width` bytes long."""
    missing = maximum(width - unpack(strings).lengths, 0)
    spaces = Pack(zeros_like(missing), missing, byte_vector(b" " * width))
    return join_strings([strings, spaces] if to_left else [spaces, strings])
