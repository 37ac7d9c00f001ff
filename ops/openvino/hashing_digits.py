"""The decimal spelling of integers, four characters to a word, as a hash function reads it."""

from typing import NamedTuple

import numpy as np

from mo_ext.ir import I32, Value

from ..core.arithmetic import maximum
from ..core.constants import const
from ..core.elementwise import assume, cast
from ..core.indexing import GatherElements, gather
from ..core.reductions import reduce_max
from ..core.shapes import expand_to_rank, stack
from .words import Words, shift_in_zeros

DIGIT_GROUP = 10_000


class Spelling(NamedTuple):
    """Words hold their first character lowest. Those beyond the text's length hold anything."""

    length: Value
    first: list[Value]
    """The words from the start of the text on, as far as a hash of that length reads them."""
    last: list[Value]
    """The words up to its end."""


def digit_groups(magnitude: Words, count: int) -> list[Value]:
    """The lowest `count` digits of unsigned numbers in base 10,000, the highest first."""
    low, high = magnitude.low, magnitude.high
    halves = low & 0xFFFF, shift_in_zeros(low, 16), high & 0xFFFF, shift_in_zeros(high, 16)
    groups, total = [], const(0, I32)
    # Long multiplication of each half word by its place stays within an int32.
    for group in range(count):
        for place, half in enumerate(halves):
            if weight := 2 ** (16 * place) // DIGIT_GROUP**group % DIGIT_GROUP:
                total += half * weight
        carry = total // DIGIT_GROUP
        groups.append(assume(total - carry * DIGIT_GROUP, 0, DIGIT_GROUP - 1))
        total = carry
    return groups[::-1]


def spell(x: Value) -> Spelling:
    longest = max(len(str(end)) for end in x.bounds)
    count = max(2, -(-longest // 4))
    number = Words.of(x)
    negative = cast(number.high < 0 if x.bounds[0] < 0 else const(False), I32)
    if x.bounds[0] < 0:
        number = Words.of_unsigned(abs(number).low) if number.is_narrow else abs(number)
    groups = stack(digit_groups(number, count))

    numbers = np.arange(DIGIT_GROUP)
    widths = np.where(numbers, np.searchsorted([1, 10, 100, 1000], numbers, "right"), -4 * count)
    later = expand_to_rank(const(4 * np.arange(count)[::-1], I32), groups.rank)
    digits = maximum(reduce_max(gather(const(widths, I32), groups) + later, 0), 1)
    length = assume(digits + negative, 1, longest)

    # The text is padded on the left with zeros, of which the last may become the sign.
    characters = (numbers[:, None] // [1000, 100, 10, 1] % 10 + ord("0")).astype(np.uint8)
    start_word, start_byte = np.divmod(4 * count - np.arange(4 * count + 1), 4)
    lanes = np.arange(count)[:, None]
    signs = (lanes == start_word) * (ord("0") - ord("-") << 8 * start_byte)
    words = gather(const(characters.view("<i4").ravel()), groups)
    if x.bounds[0] < 0:
        words -= gather(const(signs, I32), length * negative, 1)

    # Each aligned word skips one to four bytes of a padded word, and fills up from the next.
    skipped = (start_byte - 1) % 4 + 1
    leading = 4 if longest > 16 else 2
    sources = start_word - skipped // 4 + np.arange(leading + 1)[:, None]
    moved = GatherElements(words, gather(const(sources.clip(0, count - 1), I32), length, 1), 0)
    down = gather(const(np.minimum(8 * skipped, 30), I32), length)  # digits leave two bits clear
    up = gather(const(2 ** (32 - 8 * skipped), I32), length)
    aligned = (moved[:-1] >> down) + moved[1:] * up
    first = [gather(aligned, k) for k in range(leading)]
    return Spelling(length, first, [gather(words, k) for k in range(count)])
