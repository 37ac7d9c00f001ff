"""Finds strings and integers among constant keys, through an index that is built at load.

An index is a table with open addressing. It is never more than half full, so every search ends.
A slot is two words: a key, and its position plus one. The key of a string of up to seven bytes is
those bytes and their number, so finding it needs no text. That of a longer one is a hash.
"""

from functools import cache
from typing import Any

import numpy as np

from ...jit.compiling import Compiled, entry_point, inline
from ...jit.native import high_product
from ...jit.spans import TEXT, Span, item_type, on_stack, prefetch, read_at, span
from ...jit.steps import Step, elements, task
from ...plan.binding import I32, I64, STRING, Call, DType, Instruction, Register, binds, require
from ..dense.arithmetic import same_text
from ..elementwise import block, elementwise, parameters
from .fingerprints import TABLE_SEED, integer_hash, text_hash, u64

_AT_ONCE = 64  # searches whose reads from memory overlap
_CACHED_KEYS = 4096
_DIRECT_SLOTS_PER_KEY, _FREE_DIRECT_SLOTS = 8, 4096


def _empty_slots(keys: int) -> np.ndarray[Any, Any]:
    """An emptier table has fewer branches that are hard to predict, but takes more of the cache."""
    return np.zeros((2 * keys + 6 * min(keys, _CACHED_KEYS) + 1, 2), I64)


@inline
def _home(key: Any, seed: int, slots: Span[int]) -> Any:
    return np.int64(high_product(integer_hash(key, seed), u64(len(slots) >> 1)))


@inline
def _after(slot: int, count: int) -> int:
    return slot + 1 if slot + 1 < count else 0


@inline
def _slot_of_key(key: Any, slot: int, slots: Span[int]) -> int:
    """The first slot from `slot` on that is empty, or has that key."""
    while slots[2 * slot + 1] and slots[2 * slot] != key:
        slot = _after(slot, len(slots) >> 1)
    return slot


@inline
def _key_of(word: Span[int], seed: int) -> Any:
    """It is negative if it is a hash."""
    length, key = len(word), u64(0)
    if length >= 8:
        return np.int64(text_hash(word, seed) | u64(1) << 63)
    if length >= 4:
        first, last = read_at(word, 0, np.uint32), read_at(word, length - 4, np.uint32)
        key = u64(first) | u64(last) << 8 * (length - 4)
    elif length:
        key = u64(word[0]) | u64(word[length >> 1]) << 8 | u64(word[length - 1]) << 16
    return np.int64(key) | length << 56


@inline
def _word_at(text: Span[int], ends: Span[int], position: int) -> Span[int]:
    return text[np.int64(ends[position - 1] if position else 0) : np.int64(ends[position])]


@inline
def _slot_of_word(
    word: Span[int], key: int, slot: int, slots: Span[int], text: Span[int], ends: Span[int]
) -> int:
    while True:
        slot = _slot_of_key(key, slot, slots)
        entry = slots[2 * slot + 1]
        if not entry or key >= 0 or same_text(word, _word_at(text, ends, entry - 1)):
            return slot
        slot = _after(slot, len(slots) >> 1)


def _index_words(
    text_at: int, size: int, ends_at: int, words: int, slots_at: int, length: int, seed: int
) -> None:
    text, ends = span(text_at, size, np.uint8), span(ends_at, words, np.int32)
    slots, keys = span(slots_at, length, np.int64), on_stack(_AT_ONCE, np.int64)
    for start in range(0, words, _AT_ONCE):
        for k in range(min(_AT_ONCE, words - start)):
            keys[k] = _key_of(_word_at(text, ends, start + k), seed)
            prefetch(slots, 2 * _home(keys[k], seed, slots))
        for k in range(min(_AT_ONCE, words - start)):
            word, home = _word_at(text, ends, start + k), _home(keys[k], seed, slots)
            slot = _slot_of_word(word, keys[k], home, slots, text, ends)
            if not slots[2 * slot + 1]:
                slots[2 * slot], slots[2 * slot + 1] = keys[k], start + k + 1


@task
def _find_words(step: Step, places: int, count: int) -> None:
    """Each pass over some words fetches what the next one reads."""
    found, words = block(places, 0, count, np.int32), block(places, 1, count, TEXT)
    slots, text = elements(step.inputs[1], np.int64), elements(step.inputs[2], np.uint8)
    ends, seed = elements(step.inputs[3], np.int32), parameters(step)[0]
    keys, tried = on_stack(_AT_ONCE, np.int64), on_stack(_AT_ONCE, np.int64)
    unsure = on_stack(_AT_ONCE, np.int64)
    for start in range(0, count, _AT_ONCE):
        some, doubts = min(_AT_ONCE, count - start), 0
        for k in range(some):
            keys[k] = _key_of(words[start + k], seed)
            tried[k] = _home(keys[k], seed, slots)
            prefetch(slots, 2 * tried[k])
        for k in range(some):
            tried[k] = _slot_of_key(keys[k], tried[k], slots)
            entry = slots[2 * tried[k] + 1]
            found[start + k], unsure[doubts] = entry - 1 if entry else len(ends), k
            doubts += (keys[k] < 0) & (entry > 0)
        if len(ends) > _CACHED_KEYS:
            for doubt in range(doubts):
                prefetch(ends, found[start + unsure[doubt]])
            for doubt in range(doubts):
                prefetch(text, ends[found[start + unsure[doubt]]] - 1)
        for doubt in range(doubts):
            k = unsure[doubt]
            slot = _slot_of_word(words[start + k], keys[k], tried[k], slots, text, ends)
            found[start + k] = slots[2 * slot + 1] - 1 if slots[2 * slot + 1] else len(ends)


_INDEX_WORDS = entry_point(_index_words, nogil=True)


def _word_index(keys: Register) -> list[Register]:
    assert keys.stored and keys.stored.ends is not None
    text, ends = keys.stored.array, keys.stored.ends
    slots = _empty_slots(ends.size)
    places = [number for x in (text, ends, slots) for number in (x.ctypes.data, x.size)]
    _INDEX_WORDS.callable(*places, TABLE_SEED)
    return [*map(Register.of, (slots, text, ends))]


@binds("find_string")
def find_string(step: Instruction, x: Register, *, keys: Register) -> Call:
    require(x.dtype == keys.dtype == STRING, keys.stored)
    tables = step.plan.once(("index", keys), lambda: _word_index(keys))
    return elementwise(
        step, _find_words, [x], I32, nanoseconds=15, arguments=[TABLE_SEED], tables=tables
    )


def _index_keys(keys_at: int, size: int, slots_at: int, count: int, seed: int) -> None:
    keys, slots = span(keys_at, size, np.int64), span(slots_at, 2 * count, np.int64)
    for k in range(size):
        prefetch(slots, 2 * _home(keys[min(k + 16, size - 1)], seed, slots))
        slot = _slot_of_key(keys[k], _home(keys[k], seed, slots), slots)
        if not slots[2 * slot + 1]:
            slots[2 * slot], slots[2 * slot + 1] = keys[k], k + 1


_INDEX_KEYS = entry_point(_index_keys, nogil=True)


@cache
def _key_finder(dtype: DType, is_direct: bool) -> Compiled:
    item = item_type(dtype)

    def read_table(step: Step, places: int, count: int) -> None:
        found, x = block(places, 0, count, np.int32), block(places, 1, count, item)
        table, first = elements(step.inputs[1], np.int32), u64(parameters(step)[0])
        for k in range(count):
            found[k] = table[min(u64(np.int64(x[k])) - first, u64(len(table) - 1))]

    def search(step: Step, places: int, count: int) -> None:
        found, x = block(places, 0, count, np.int32), block(places, 1, count, item)
        slots, own = elements(step.inputs[1], np.int64), parameters(step)
        seed, missing, homes = own[0], own[1], on_stack(_AT_ONCE, np.int64)
        for start in range(0, count, _AT_ONCE):
            some = min(_AT_ONCE, count - start)
            for k in range(some):
                homes[k] = _home(np.int64(x[start + k]), seed, slots)
                prefetch(slots, 2 * homes[k])
            for k in range(some):
                entry = slots[2 * _slot_of_key(np.int64(x[start + k]), homes[k], slots) + 1]
                found[start + k] = entry - 1 if entry else missing

    return task(read_table if is_direct else search)


def _key_index(register: Register) -> tuple[Register, list[int]]:
    """A direct table of int32 where the keys lie close together, and otherwise slots."""
    keys = np.require(register.array.ravel(), I64, "C")
    first, last = (int(keys.min()), int(keys.max())) if keys.size else (0, 0)
    if last - first < _DIRECT_SLOTS_PER_KEY * keys.size + _FREE_DIRECT_SLOTS:
        table = np.full(last - first + 2, keys.size, I32)
        table[keys - first] = np.arange(keys.size, dtype=I32)
        return Register.of(table), [first]
    slots = _empty_slots(keys.size)
    _INDEX_KEYS.callable(keys.ctypes.data, keys.size, slots.ctypes.data, len(slots), TABLE_SEED)
    return Register.of(slots), [TABLE_SEED, keys.size]


@binds("find_key")
def find_key(step: Instruction, x: Register, *, keys: Register) -> Call:
    require(x.is_integer, keys.is_integer)
    table, arguments = step.plan.once(("index", keys), lambda: _key_index(keys))
    is_direct = table.dtype == I32
    finder, time = _key_finder(x.dtype, is_direct), 1 if is_direct else 6
    return elementwise(
        step, finder, [x], I32, nanoseconds=time, arguments=arguments, tables=[table]
    )
