"""The decimal digits of integers, eight at a time."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ...jit.compiling import inline
from ...jit.spans import Span, recast

u64: Any = np.uint64
ZEROS = u64(int.from_bytes(b"0" * 8))
GROUP = u64(10**8)
ROOM = 24
"""The bytes that `spell` writes to."""


@inline
def eight_digits(number: Any) -> Any:
    """A number below 10^8 as one digit in each byte, the first lowest. Add `ZEROS` for text."""
    high = number // u64(10_000)
    halves = high | (number - high * u64(10_000)) << 32
    hundreds = (halves * u64(10486) >> 20) & u64(0x7F_0000_007F)
    pairs = hundreds | (halves - hundreds * u64(100)) << 16
    tens = (pairs * u64(103) >> 10) & u64(0x000F_000F_000F_000F)
    return tens | (pairs - tens * u64(10)) << 8


@inline
def digit_count(digits: Any) -> int:
    """How many of `eight_digits` follow the leading zeros. Zero has one."""
    return 8 - (np.int64(trailing_zeros(digits | u64(1 << 56))) >> 3)  # type: ignore[return-value]


@inline
def spell(x: Any, room: Span[int]) -> Span[int]:
    """An integer's text, which ends where the `ROOM` bytes of `room` do."""
    words, rest = recast(room, np.uint64), u64(0) - u64(np.int64(x)) if x < 0 else u64(x)
    group = 2
    while rest >= GROUP:
        words[group] = eight_digits(rest % GROUP) + ZEROS
        rest, group = rest // GROUP, group - 1
    digits = eight_digits(rest)
    words[group] = digits + ZEROS
    start = 8 * group + 8 - digit_count(digits)
    if x < 0:
        start -= 1
        room[start] = ord("-")
    return room[start:ROOM]
