"""Measuring strings and cutting parts out of them, which moves no bytes."""

from __future__ import annotations

from mo_ext.ir import I32, INT32_MAX, STRING, Fact, Value

from ..core.arithmetic import maximum, minimum
from ..core.checks import check
from ..core.elementwise import Elementwise, as_index, cast, where
from ..openvino.strings.spans import WHITESPACE, Marks, Pack, StringFunction, is_one_of, unpack


def _character_starts(pool: Value) -> Marks:
    return Marks(~is_one_of(pool, range(0x80, 0xC0)))


class StringLength(Elementwise):
    """How many bytes each string has, or how many UTF-8 characters."""

    x: Value
    counts_characters: bool = False

    def infer(self) -> Fact:
        self.require(self.x.dtype == STRING, "it takes strings")
        return Fact(I32, self.x.shape, (0, INT32_MAX))

    def lower(self) -> Value:
        spans = unpack(self.x)
        if not self.counts_characters:
            return spans.lengths
        return _character_starts(spans.pool).between(spans.begins, spans.ends)


class StripString(StringFunction):
    """Each string without the ASCII whitespace at its ends."""

    def lower(self) -> Value:
        begins, ends, pool = unpack(self.x)
        solid = Marks(~is_one_of(pool, WHITESPACE))
        first = solid.first(begins, ends)
        return Pack(first, maximum(solid.position(solid.before(ends) - 1) + 1, first), pool)


def substring(strings: Value, start: Value, length: Value, counts_characters: bool) -> Value:
    """TensorFlow's Substr. A negative `start` counts from the end."""
    spans = unpack(strings)
    begins, ends, pool = spans
    start, length = as_index(start), as_index(length)
    if not counts_characters:
        first, last = _range(spans.lengths, start, where(length < 0, INT32_MAX, length))
        return Pack(begins + first, begins + last, pool)
    check((start < 0) & (length < 0), "the position is out of range")
    # The first byte starts a character even where the text is not valid.
    starts, second = _character_starts(pool), minimum(begins + 1, ends)
    count = starts.between(second, ends) + cast(begins < ends, I32)
    first, last = (
        where(
            number > 0, minimum(starts.position(starts.before(second) + number - 1), ends), begins
        )
        for number in _range(count, start, maximum(length, 0))
    )
    return Pack(first, last, pool)


def _range(count: Value, start: Value, length: Value) -> tuple[Value, Value]:
    start = where(start < 0, start + count, start)
    check((start < 0) | (start > count), "the position is out of range")
    start = minimum(maximum(start, 0), count)
    return start, start + minimum(length, count - start)
