"""Decoding, encoding and replacing the characters of strings, as changing their case does."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mo_ext.ir import I32, STRING, U8, Array, Value

from ..core.checks import check
from ..core.constants import const
from ..core.elementwise import assume, cast, where
from ..core.indexing import gather
from ..core.logic import equal
from ..core.movement import arange
from ..core.reductions import CumSum, reduce_any
from ..core.search import Bucketize, NonZero
from ..core.shapes import concat, flatten, size
from ..openvino.strings.spans import Marks, Pack, StringFunction, compact, is_one_of, unpack
from .joins import join_ranges, join_strings
from .letter_case import CASED, IGNORED, UNCASED, Case, case_mapping, sigma_contexts

_SINGLE_BYTES = [bytes([byte]) for byte in range(256)]
_SECOND_BYTES = {0xE0: (0xA0, 0xBF), 0xED: (0x80, 0x9F), 0xF0: (0x90, 0xBF), 0xF4: (0x80, 0x8F)}


class ReplaceBytes(StringFunction):
    """Each string, with the string `table[byte]` for each of its bytes."""

    table: tuple[bytes, ...]

    def lower(self) -> Value:
        begins, ends, pool = unpack(self.x)
        data = cast(pool, I32)
        if all(len(entry) == 1 for entry in self.table):
            return Pack(begins, ends, gather(const(list(b"".join(self.table)), U8), data))
        if all(entry in (b"", same) for entry, same in zip(self.table, _SINGLE_BYTES)):
            stays = is_one_of(data, b"".join(self.table))
            kept = Marks(stays)
            return Pack(
                kept.before(begins), kept.before(ends), gather(pool, flatten(NonZero(stays)))
            )
        return join_ranges(gather(const(self.table, STRING), data), begins, ends, b"")


def replace_bytes(strings: Value, change: Callable[[bytes], bytes]) -> Value:
    """Each string, with `change(byte)` for each of its bytes."""
    return ReplaceBytes(strings, tuple(map(change, _SINGLE_BYTES)))


def _shifted(data: Value, by: int) -> Value:
    """`data[position + by]` for each position, and zero beyond the ends."""
    zeros = const([0] * abs(by), data.dtype)
    return concat([data, zeros])[by:] if by > 0 else concat([zeros, data])[:by]


def valid_utf8(pool: Value) -> Value:
    """`pool`, if it is valid UTF-8. Otherwise the model raises, and this is some ASCII text."""
    data = cast(concat([pool, const([0], U8)]), I32)
    previous = _shifted(data, -1)
    is_expected = (previous >= 0xC0) | (_shifted(data, -2) >= 0xE0) | (_shifted(data, -3) >= 0xF0)
    limits = np.array([_SECOND_BYTES.get(byte, (0, 0xF4)) for byte in range(256)], I32)
    limits[[0xC0, 0xC1]] = 0xFF, 0
    least, most = (gather(const(column.copy()), previous) for column in limits.T)
    is_bad = reduce_any((is_expected ^ equal(data & 0xC0, 0x80)) | (data < least) | (data > most))
    check(is_bad, "a string is not valid UTF-8")
    return cast(cast(pool, I32) & where(is_bad, const(0x7F, I32), 0xFF), U8)


def _code_points(data: Value) -> Value:
    """The character that starts at each byte of valid UTF-8. It means nothing at other bytes."""
    point = data & gather(const([0x7F] * 12 + [0x1F, 0x1F, 0x0F, 0x07], I32), data >> 4)
    for further, least in enumerate((0xC0, 0xE0, 0xF0), 1):
        point = where(data >= least, point * 64 + (_shifted(data, further) & 0x3F), point)
    return point


def decode_utf8(strings: Value) -> tuple[Value, Value, Value]:
    """The row splits of a vector's characters, their code points, and the bytes before each."""
    spans = compact(unpack(strings))
    check(equal(spans.bytes_at(spans.begins) & 0xC0, 0x80), "a string is not valid UTF-8")
    data = cast(valid_utf8(spans.pool), I32)
    is_start = ~equal(data & 0xC0, 0x80)
    starts = cast(flatten(NonZero(is_start)), I32)
    edges = concat([const([0], I32), spans.ends])
    points = assume(gather(_code_points(data), starts), 0, 0x10FFFF)
    offsets = starts - gather(edges, Bucketize(starts, spans.ends, True))
    return Marks(is_start).before(edges), points, offsets


def encode_utf8(points: Value) -> Value:
    """The string of each character in a vector of code points."""
    further = cast(Bucketize(points, const([0x80, 0x800, 0x10000], I32), True), I32)
    # Four bytes for each character, which takes the last of them. Its row says how many.
    marks = [[0, 0, 0, 0], [0, 0, 0xC0, 0x80], [0, 0xE0, 0x80, 0x80], [0xF0, 0x80, 0x80, 0x80]]
    masks = const([[0x7F]] + [[0x3F]] * 3, I32)
    bits = points[:, None] >> const([18, 12, 6, 0], I32)
    data = (bits & gather(masks, further)) | gather(const(marks, I32), further)
    ends = (arange(size(points, 0), I32) + 1) * 4
    return Pack(ends - further - 1, ends, flatten(cast(data, U8)))


def _look_up(points: Value, table: Array) -> Value:
    """`table[points]` for a table with long stretches of one value. The last has no end."""
    changes = np.flatnonzero(np.diff(table)) + 1
    return gather(const(table[[0, *changes]], I32), Bucketize(points, const(changes, I32), True))


def _is_final_sigma(points: Value, is_start: Value) -> Value:
    kinds = where(is_start, _look_up(points, sigma_contexts()), IGNORED)
    counts = kinds > IGNORED
    edge = const([UNCASED], I32)
    neighbours = concat([edge, gather(kinds, flatten(NonZero(counts))), edge])
    own = CumSum(cast(counts, I32))
    before, after = (equal(gather(neighbours, own + step), CASED) for step in (-1, 1))
    return equal(points, ord("Σ")) & before & ~after


def change_case(strings: Value, case: Case) -> Value:
    """UTF-8 strings in lower or upper case. As in TensorFlow, a zero byte ends each."""
    begins, ends, pool = unpack(strings)
    cut = Pack(begins, Marks(is_one_of(pool, b"\0")).first(begins, ends), pool)
    begins, ends, pool = compact(unpack(join_strings([cut, const(b"\0")])))
    data = cast(valid_utf8(pool), I32)
    points, is_start = _code_points(data), ~equal(data & 0xC0, 0x80)
    mapping = case_mapping(case)
    # Each byte picks a piece: itself, nothing, or all that its character becomes.
    pieces = [*_SINGLE_BYTES, b"", "ς".encode(), *mapping.values()]
    numbers = np.zeros(max(mapping) + 2, I32)
    numbers[list(mapping)] = np.arange(len(pieces) - len(mapping), len(pieces))
    changed = _look_up(points, numbers)
    if case == "lower":
        changed = where(_is_final_sigma(points, is_start), pieces.index("ς".encode()), changed)
    starts = flatten(NonZero(is_start))
    is_changed = gather(changed, gather(starts, CumSum(cast(is_start, I32)) - 1)) > 0
    picks = where(is_changed, where(is_start, changed, pieces.index(b"")), data)
    return join_ranges(gather(const(pieces, STRING), picks), begins, ends - 1, b"")
