"""Decoding, encoding and replacing the characters of strings, as changing their case does."""

import numpy as np

from mo_ext.errors import NeedsLoad
from mo_ext.ir import I32, STRING, U8, Array, Value, lowering

from ...core.checks import check
from ...core.constants import const
from ...core.elementwise import assume, cast, where
from ...core.indexing import gather
from ...core.logic import equal
from ...core.movement import arange
from ...core.reductions import CumSum, reduce_any
from ...core.search import Bucketize, NonZero
from ...core.shapes import concat, flatten, size
from ...strings.characters import (
    LAST_CONTROL,
    SINGLE_BYTES,
    ChangeCase,
    DecodeUtf8,
    EncodeUtf8,
    ReplaceBytes,
)
from ...strings.joins import JoinRanges, join_strings
from ...strings.letter_case import CASED, IGNORED, UNCASED, case_mapping, sigma_contexts
from .spans import Marks, Pack, compact, is_one_of, unpack

_SECOND_BYTES = {0xE0: (0xA0, 0xBF), 0xED: (0x80, 0x9F), 0xF0: (0x90, 0xBF), 0xF4: (0x80, 0x8F)}


@lowering(ReplaceBytes)
def _replace_bytes(op: ReplaceBytes) -> Value:
    begins, ends, pool = unpack(op.x)
    data = cast(pool, I32)
    if all(len(entry) == 1 for entry in op.table):
        return Pack(begins, ends, gather(const(list(b"".join(op.table)), U8), data))
    if all(entry in (b"", same) for entry, same in zip(op.table, SINGLE_BYTES)):
        stays = is_one_of(data, b"".join(op.table))
        kept = Marks(stays)
        return Pack(kept.before(begins), kept.before(ends), gather(pool, flatten(NonZero(stays))))
    return JoinRanges(gather(const(op.table, STRING), data), begins, ends, b"")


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


@lowering(DecodeUtf8)
def _decode_utf8(op: DecodeUtf8) -> tuple[Value, Value, Value]:
    if op.replaces_controls and op.errors == "ignore":
        raise NeedsLoad(op.origin, "it cannot ignore control characters")
    spans = compact(unpack(op.x))
    check(equal(spans.bytes_at(spans.begins) & 0xC0, 0x80), "a string is not valid UTF-8")
    data = cast(valid_utf8(spans.pool), I32)
    is_start = ~equal(data & 0xC0, 0x80)
    starts = cast(flatten(NonZero(is_start)), I32)
    edges = concat([const([0], I32), spans.ends])
    points = assume(gather(_code_points(data), starts), 0, 0x10FFFF)
    if op.replaces_controls:
        points = where(points <= LAST_CONTROL, op.replacement, points)
    offsets = starts - gather(edges, Bucketize(starts, spans.ends, True))
    return Marks(is_start).before(edges), points, offsets


@lowering(EncodeUtf8)
def _encode_utf8(op: EncodeUtf8) -> Value:
    points = op.points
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


@lowering(ChangeCase)
def _change_case(op: ChangeCase) -> Value:
    begins, ends, pool = unpack(op.x)
    cut = Pack(begins, Marks(is_one_of(pool, b"\0")).first(begins, ends), pool)
    begins, ends, pool = compact(unpack(join_strings([cut, const(b"\0")])))
    data = cast(valid_utf8(pool), I32)
    points, is_start = _code_points(data), ~equal(data & 0xC0, 0x80)
    mapping = case_mapping(op.case)
    # Each byte picks a piece: itself, nothing, or all that its character becomes.
    pieces = [*SINGLE_BYTES, b"", "ς".encode(), *mapping.values()]
    numbers = np.zeros(max(mapping) + 2, I32)
    numbers[list(mapping)] = np.arange(len(pieces) - len(mapping), len(pieces))
    changed = _look_up(points, numbers)
    if op.case == "lower":
        changed = where(_is_final_sigma(points, is_start), pieces.index("ς".encode()), changed)
    starts = flatten(NonZero(is_start))
    is_changed = gather(changed, gather(starts, CumSum(cast(is_start, I32)) - 1)) > 0
    picks = where(is_changed, where(is_start, changed, pieces.index(b"")), data)
    return JoinRanges(gather(const(pieces, STRING), picks), begins, ends - 1, b"")
