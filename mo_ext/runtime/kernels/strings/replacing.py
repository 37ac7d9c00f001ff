"""Replaces bytes by a table, and matches of the patterns that are only a sequence of classes."""

import numpy as np

from ...jit.compiling import inline
from ...jit.spans import Span
from ...jit.steps import Step, elements, raw_bytes, strings
from ...plan.binding import I32, STRING, Call, Instruction, Register, Stored, binds, require
from ..elementwise import parameters
from .writing import append, byte_table, is_continuation, rewrite, rewriter

_IS_CLOSED, _GROWTH = range(2)


def _room_to_shrink(step: Step, text: Span[int]) -> int:
    return len(text)


def _change_or_drop(step: Step, text: Span[int], room: Span[int]) -> int:
    """An entry of the table is a byte, plus 256 if it is kept."""
    table, used = elements(step.inputs[1], np.int16), 0
    for k in range(len(text)):
        entry = table[text[k]]
        room[used] = entry
        used += entry >> 8
    return used


def _room_for_pieces(step: Step, text: Span[int]) -> int:
    pieces, total = strings(step.inputs[1]), 0
    for k in range(len(text)):
        total += len(pieces[text[k]])
    return total


def _write_pieces(step: Step, text: Span[int], room: Span[int]) -> int:
    pieces, used = strings(step.inputs[1]), 0
    for k in range(len(text)):
        used = append(room, used, pieces[text[k]])
    return used


_SHRINK = rewriter(_room_to_shrink, _change_or_drop)
_EXPAND = rewriter(_room_for_pieces, _write_pieces)


@binds("replace_bytes")
def replace_bytes(step: Instruction, x: Register, *, table: tuple[bytes, ...]) -> Call:
    require(len(table) == 256)
    if max(map(len, table)) <= 1:
        entries = np.array([256 + text[0] if text else 0 for text in table], np.int16)
        return rewrite(step, _SHRINK, x, tables=[Register.of(entries)])
    ends = np.cumsum([*map(len, table)], dtype=I32)
    pieces = Register(STRING, [256], Stored(byte_table(b"".join(table)).array, ends=ends))
    return rewrite(step, _EXPAND, x, tables=[pieces])


@inline
def _member_length(members: Span[int], text: Span[int], at: int) -> int:
    """The bytes of the character at `at` if the class has it, or else zero.

    The table has the length for each first byte. RE2 asks no more of the others than this does.
    """
    length = np.int64(members[text[at]]) if at < len(text) else 0
    for k in range(1, length):
        if at + k >= len(text) or not is_continuation(text[at + k]):
            return 0
    return length  # type: ignore[return-value]


@inline
def _match(step: Step, text: Span[int], start: int) -> tuple[bool, int]:
    """Whether a match begins at `start`, and where the next search does.

    The table ends with the repeated class and the closing one.
    """
    classes, at = raw_bytes(step.inputs[1]), start
    count = len(classes) // 256 - 2
    for k in range(count):
        length = _member_length(classes[256 * k :], text, at)
        if not length:
            return False, start + 1
        at += length
    length = 1
    while length:
        length = _member_length(classes[256 * count :], text, at)
        at += length
    length = _member_length(classes[256 * count + 256 :], text, at)
    if length or not parameters(step)[_IS_CLOSED]:
        return True, at + length
    # A match from any earlier start would fail here too. Skipping them keeps the time linear.
    return False, max(start + 1, at - 4 * count)


def _class_table(*classes: bytes) -> Register:
    lengths = np.zeros((len(classes), 256), np.uint8)
    for row, members in zip(lengths, classes):
        row[[byte for byte in members if byte < 0x80]] = 1
        if 0x80 in members:
            row[0xC2:0xE0], row[0xE0:0xF0], row[0xF0:0xF5] = 2, 3, 4
    return Register.of(lengths)


def _room_for_matches(step: Step, text: Span[int]) -> int:
    """Only a replacement that may be longer than its match makes it count the matches."""
    growth, at, total = parameters(step)[_GROWTH], 0, len(text)
    while growth > 0 and at < len(text):
        is_match, at = _match(step, text, at)
        total += growth * is_match
    return total


def _write_matches(step: Step, text: Span[int], room: Span[int]) -> int:
    first_class, replacement, at, used = raw_bytes(step.inputs[1]), raw_bytes(step.inputs[2]), 0, 0
    while at < len(text):
        if first_class[text[at]]:
            is_match, end = _match(step, text, at)
            at, used = end, append(room, used, replacement if is_match else text[at:end])
        else:
            room[used] = text[at]
            at, used = at + 1, used + 1
    return used


_REPLACE_MATCHES = rewriter(_room_for_matches, _write_matches)


@binds("replace_classes")
def replace_classes(
    step: Instruction,
    x: Register,
    *,
    classes: tuple[bytes, ...],
    repeated: bytes,
    closing: bytes | None,
    text: bytes,
) -> Call:
    tables = [_class_table(*classes, repeated, closing or b""), byte_table(text)]
    own = [closing is not None, len(text) - len(classes)]
    require(classes)  # an empty match would never advance
    return rewrite(step, _REPLACE_MATCHES, x, own, tables)
