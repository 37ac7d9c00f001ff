"""Finds the feature that a key names.

Records list different subsets of the keys, so guessing from their order fails too often. A key of
up to 16 bytes is two words here, which one product hashes and two comparisons confirm.
"""

import numpy as np

from ...jit.compiling import inline, subroutine
from ...jit.spans import Span, read_at
from .wire import ZERO

_HEAD, _TAIL, _LENGTH, _NUMBER = range(4)
_SLOT_WORDS = 4
_MIX = 0x9E3779B97F4A7C15 - 2**64


def index_words(count: int) -> int:
    """The size of the index for that many keys. It is sparse, so that few keys collide."""
    return _SLOT_WORDS * 8 << count.bit_length()


@subroutine
def _short_word(key: Span[int]) -> int:
    word = 0
    for k in range(len(key)):
        word |= np.int64(key[k]) << 8 * k  # type: ignore[assignment]
    return word


@inline
def _probe(
    index: Span[int], keys: Span[Span[int]], data: Span[int], start: int, length: int, group: int
) -> tuple[int, int, int]:
    """The slot that holds this key or is free for it, and the key's first and last words."""
    key = data[start : start + length]
    if length >= 8:
        head, tail = read_at(key, 0, np.int64), read_at(key, length - 8, np.int64)
    elif start + 8 <= len(data):
        head, tail = read_at(data, start, np.int64) & ((1 << 8 * length) - 1), 0
    else:
        head, tail = _short_word(key), 0
    mixed = (head ^ head >> 29) * _MIX + tail
    for k in range(8, length - 8, 8):
        mixed = (mixed ^ mixed >> 29) * _MIX + read_at(key, k, np.int64)
    slot = (mixed ^ mixed >> 29) * _MIX >> 36
    while True:
        slot &= len(index) - _SLOT_WORDS
        if not index[slot + _NUMBER]:
            return slot, head, tail
        differs = index[slot + _HEAD] ^ head | index[slot + _TAIL] ^ tail
        if not differs | index[slot + _LENGTH] ^ (2 * length + group):
            for k in range(8, length - 8, 8):
                known = keys[index[slot + _NUMBER] - 1]
                differs |= read_at(known, k, np.int64) ^ read_at(key, k, np.int64)
            if not differs:
                return slot, head, tail
        slot += _SLOT_WORDS


@subroutine
def add_key(index: Span[int], keys: Span[Span[int]], number: int, group: int) -> None:
    """Enter `keys[number]` in an index that started as zeros. `group` is 0 or 1."""
    key = keys[number]
    slot, head, tail = _probe(index, keys, key, ZERO, len(key), group)
    index[slot + _HEAD], index[slot + _TAIL] = head, tail
    index[slot + _LENGTH], index[slot + _NUMBER] = 2 * len(key) + group, number + 1


@inline
def find_key(
    index: Span[int], keys: Span[Span[int]], data: Span[int], start: int, length: int, group: int
) -> int:
    """The number of the key at `data[start]` in that group, or -1."""
    return index[_probe(index, keys, data, start, length, group)[0] + _NUMBER] - 1
