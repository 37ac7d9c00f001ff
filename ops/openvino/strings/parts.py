"""Measuring strings and cutting parts out of them, which moves no bytes."""

from mo_ext.ir import I32, INT32_MAX, U8, Value, lowering

from ...core.arithmetic import maximum, minimum
from ...core.checks import check
from ...core.elementwise import as_index, cast, where
from ...core.movement import arange
from ...strings.parts import WHITESPACE, LeadingBytes, StringLength, StripString, Substring
from .spans import Marks, Pack, is_one_of, unpack


def _character_starts(pool: Value) -> Marks:
    return Marks(~is_one_of(pool, range(0x80, 0xC0)))


@lowering(StringLength)
def _string_length(op: StringLength) -> Value:
    spans = unpack(op.x)
    if not op.counts_characters:
        return spans.lengths
    return _character_starts(spans.pool).between(spans.begins, spans.ends)


@lowering(StripString)
def _strip_string(op: StripString) -> Value:
    begins, ends, pool = unpack(op.x)
    solid = Marks(~is_one_of(pool, WHITESPACE))
    first = solid.first(begins, ends)
    return Pack(first, maximum(solid.position(solid.before(ends) - 1) + 1, first), pool)


@lowering(Substring)
def _substring(op: Substring) -> Value:
    spans = unpack(op.x)
    begins, ends, pool = spans
    start, length = as_index(op.start), as_index(op.length)
    if not op.counts_characters:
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


@lowering(LeadingBytes)
def _leading_bytes(op: LeadingBytes) -> Value:
    spans = unpack(op.x)
    positions, ends = spans.begins[:, None] + arange(op.count, I32), spans.ends[:, None]
    return cast(where(positions < ends, spans.bytes_at(minimum(positions, ends)), 0), U8)


def _range(count: Value, start: Value, length: Value) -> tuple[Value, Value]:
    start = where(start < 0, start + count, start)
    check((start < 0) | (start > count), "the position is out of range")
    start = minimum(maximum(start, 0), count)
    return start, start + minimum(length, count - start)
