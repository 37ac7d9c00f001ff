"""Unicode's normal forms, and replacing single characters. The ops describe their tables."""

import numpy as np

from ...jit.compiling import inline, subroutine
from ...jit.memory import allocate_as, new_text, temporary
from ...jit.spans import Span, copy
from ...jit.steps import Step, elements, kernel, raw_bytes, strings
from ...plan.binding import I32, I64, STRING, U8, Call, Instruction, Register, binds, require
from ..strings.unicode import character_at as character_at
from ..strings.unicode import write_character as write_character
from .characters import entry_of, table_entries

_CLASS, _IS_MAPPED, _COMBINES_BACK = 0xFF, 1 << 8, 1 << 9
_POINT = (1 << 21) - 1
_RAW = 0x110000  # plus a byte that is no UTF-8

# A decomposed character is its code point, below the low bits of its entry.


@inline
def _class_of(character: int) -> int:
    return character >> 21 & _CLASS


@subroutine
def _decomposed_length(text: Span[int], table: Span[int]) -> int:
    """At least that of its decomposition, or -1 if normalizing cannot change the text."""
    at, count, entries = 0, len(text), 0
    while at < len(text):
        point, at = character_at(text, at)
        entry = entry_of(table, point)
        count, entries = count + (entry >> 10 & 31), entries | entry
    return count if entries else -1


@subroutine
def _decompose(text: Span[int], table: Span[int], parts: Span[int], room: Span[int]) -> int:
    at = count = 0
    while at < len(text):
        point, after = character_at(text, at)
        entry = entry_of(table, point)
        if point < 0:
            for k in range(at, after):
                room[count], count = _RAW + np.int64(text[k]), count + 1
        elif entry & _IS_MAPPED:
            for k in range(entry >> 15, (entry >> 15) + (entry >> 10 & 31)):
                part = parts[k]
                room[count], count = (entry_of(table, part) & 0x3FF) << 21 | part, count + 1
        else:
            room[count], count = (entry & 0x3FF) << 21 | point, count + 1
        at = after
    return count


@subroutine
def _order_marks(characters: Span[int], spare: Span[int]) -> None:
    """Sorts each run of marks in one pass for each class in it, so no run takes quadratic time."""
    start = 0
    for stop in range(len(characters) + 1):
        if stop < len(characters) and _class_of(characters[stop]):
            continue
        if stop - start > 1:
            count = wanted = 0
            while count < stop - start:
                following = _CLASS
                for k in range(start, stop):
                    found = _class_of(characters[k])
                    if found == wanted:
                        spare[count], count = characters[k], count + 1
                    elif found > wanted:
                        following = min(following, found)
                wanted = following
            copy(characters[start:], spare[:count])
        start = stop + 1


@inline
def _composite(pairs: Span[int], first: int, second: int) -> int:
    key, low, high = (first & _POINT) << 21 | second & _POINT, 0, len(pairs)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if pairs[middle] >> 21 < key else (low, middle)
    return pairs[low] & _POINT if low < len(pairs) and pairs[low] >> 21 == key else -1


@subroutine
def _compose(characters: Span[int], pairs: Span[int]) -> int:
    starter, count = -1, 0
    for k in range(len(characters)):
        own = characters[k]
        may_combine = starter >= 0 and own >> 21 & _COMBINES_BACK
        if may_combine and (
            starter == count - 1 or _class_of(characters[count - 1]) < _class_of(own)
        ):
            composite = _composite(pairs, characters[starter], own)
            if composite >= 0:
                characters[starter] = composite
                continue
        if not _class_of(own):
            starter = count
        characters[count], count = own, count + 1
    return count


@subroutine
def _encoded(step: Step, characters: Span[int]) -> Span[int]:
    most = used = 0
    for k in range(len(characters)):
        most += 1 if characters[k] & _POINT < 0x80 else 4
    room = new_text(step, most)
    for k in range(len(characters)):
        point = characters[k] & _POINT
        if point < 0x80 or point >= _RAW:
            room[used], used = point & 0xFF, used + 1
        else:
            used = write_character(room, used, point)
    return room[:used]


@kernel
def _normalize(step: Step) -> None:
    texts, table = strings(step.inputs[0]), elements(step.inputs[1], np.int32)
    parts, pairs = elements(step.inputs[2], np.int32), elements(step.inputs[3], np.int64)
    allocate_as(step, step.outputs[0], step.inputs[0].shape)
    results, room = strings(step.outputs[0]), temporary(step, 1024, np.int32)
    for k in range(len(texts)):
        results[k], most = texts[k], _decomposed_length(texts[k], table)
        if most < 0:
            continue
        if 2 * most > len(room):
            room = temporary(step, max(2 * most, 2 * len(room)), np.int32)
        count = _decompose(texts[k], table, parts, room)
        _order_marks(room[:count], room[count:])
        if len(pairs):
            count = _compose(room[:count], pairs)
        results[k] = _encoded(step, room[:count])


@binds("normalize")
def normalize(
    step: Instruction, text: Register, *, table: Register, parts: Register, pairs: Register
) -> Call:
    require((text.dtype, parts.dtype, pairs.dtype) == (STRING, I32, I64))
    entries, points = table_entries(table), parts.array
    require(entries.min() >= 0, ((entries >> 15) + (entries >> 10 & 31)).max() <= points.size)
    require(((points >= 0) & (points < _RAW)).all())
    step.gives((STRING, text.rank))
    return Call(_normalize, [text, table, parts, pairs])


@subroutine
def _replaced_length(text: Span[int], table: Span[int]) -> tuple[int, int]:
    """And whether any character is replaced."""
    at, length, entries = 0, len(text), 0
    while at < len(text):
        point, after = character_at(text, at)
        entry = entry_of(table, point)
        length += (entry & 63) - (after - at) if entry else 0
        at, entries = after, entries | entry
    return length, entries


@kernel
def _replace(step: Step) -> None:
    texts, table = strings(step.inputs[0]), elements(step.inputs[1], np.int32)
    pool, has_origins, total = raw_bytes(step.inputs[2]), step.arguments[0], 0
    allocate_as(step, step.outputs[0], (len(texts),))
    allocate_as(step, step.outputs[2], (len(texts) + 1,))
    results, splits = strings(step.outputs[0]), elements(step.outputs[2], np.int64)
    for k in range(len(texts)):
        length, is_changed = _replaced_length(texts[k], table)
        results[k] = new_text(step, length) if is_changed or has_origins else texts[k]
        splits[k], total = total, total + (length + 1 if has_origins else 0)
    splits[len(texts)] = total
    allocate_as(step, step.outputs[1], (total,))
    for k in range(len(texts)):
        text, room, at, used = texts[k], results[k], 0, 0
        origins = elements(step.outputs[1], np.int64)[splits[k] :]
        while at < len(text) and room.address != text.address:
            point, after = character_at(text, at)
            entry = entry_of(table, point)
            start = entry >> 6 & 0xFFFFFF
            new = pool[start : start + (entry & 63)] if entry else text[at:after]
            for byte in range(len(new)):
                room[used + byte] = new[byte]
                if has_origins:
                    origins[used + byte] = at if entry else at + byte
            at, used = after, used + len(new)
        if has_origins:
            origins[used] = len(text)


@binds("replace_characters")
def replace_characters(
    step: Instruction, text: Register, *, table: Register, pool: Register, has_origins: bool
) -> Call:
    entries = table_entries(table)
    require(text.dtype == STRING, pool.dtype == U8)
    require(((entries >> 6 & 0xFFFFFF) + (entries & 63)).max() <= pool.array.size)
    step.gives((STRING, 1), (I64, 1), (I64, 1))
    return Call(_replace, [text, table, pool], [has_origins])
