"""Protobuf's wire format.

A reader takes the bytes, a position and the end of what it may read, and returns the position
after. If the bytes are malformed that is `BROKEN`, which lies past every end.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ...jit.compiling import inline, subroutine
from ...jit.spans import Span, read_at

ZERO: Any = np.int64(0)
"""numba would compile what gets a plain 0 once more, for that literal."""
BROKEN = 1 << 40
LOW_HALF = 0xFFFFFFFF
VARINT, FIXED64, DELIMITED, GROUP, GROUP_END, FIXED32 = range(6)
_CONTINUES = 0x8080808080808080 - 2**64


@subroutine
def _varint_by_bytes(data: Span[int], at: int, end: int) -> tuple[int, int]:
    value = 0
    for k in range(min(end - at, 10)):
        value |= (data[at + k] & 0x7F) << 7 * k
        if data[at + k] < 0x80:
            return value, at + k + 1
    return 0, BROKEN


@inline
def read_size(data: Span[int], at: int, end: int) -> tuple[int, int]:
    """A tag or a length: the low 32 bits of a varint, which is mostly one byte."""
    if at < end and data[at] < 0x80:
        return np.int64(data[at]), at + 1  # type: ignore[return-value]
    value, at = _varint_by_bytes(data, at, end)
    return value & LOW_HALF, at


@inline
def read_varint(data: Span[int], at: int, end: int) -> tuple[int, int]:
    """Reads a word at once, since a branch on each byte would often be guessed wrong."""
    if at + 10 > len(data):
        return _varint_by_bytes(data, at, end)
    word = read_at(data, at, np.int64)
    stops = ~word & _CONTINUES
    bits = word & (stops ^ (stops - 1))
    bits = (bits & 0x007F007F007F007F) | (bits & 0x7F007F007F007F00) >> 1
    bits = (bits & 0x00003FFF00003FFF) | (bits & 0x3FFF00003FFF0000) >> 2
    bits = (bits & 0x000000000FFFFFFF) | (bits & 0x0FFFFFFF00000000) >> 4
    if stops:
        at += (trailing_zeros(stops) >> 3) + 1
    elif data[at + 8] < 0x80:
        bits, at = bits | np.int64(data[at + 8]) << 56, at + 9
    else:
        bits |= (np.int64(data[at + 8]) & 0x7F) << 56 | np.int64(data[at + 9]) << 63
        at = at + 10 if data[at + 9] < 0x80 else BROKEN
    return bits, at if at <= end else BROKEN


@inline
def place_of(start: int, length: int) -> int:
    """One word that says where a string lies in its record."""
    return start << 32 | length


@inline
def text_at(record: Span[int], place: int) -> Span[int]:
    start = place >> 32
    return record[start : start + (place & LOW_HALF)]
