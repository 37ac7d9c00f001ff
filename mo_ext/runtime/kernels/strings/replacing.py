"""Replaces bytes by a table, and matches of the patterns that are only a sequence of classes."""

import numpy as np

from ...jit.compiling import inline
from ...jit.spans import Span
from ...jit.steps import Step, elements, raw_bytes, strings
from ...plan.binding import I32, STRING, Call, Instruction, Register, Stored, binds, require
from ..elementwise import parameters
from .writing import append, byte_table, is_continuation, rewrite, rewriter

_REPEATS_LAST, _GROWTH = range(2)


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
def _match_end(classes: Span[int], repeats_last: int, text: Span[int], start: int) -> int:
    at = start
    for first in range(0, len(classes), 256):
        length = _member_length(classes[first:], text, at)
        if not length:
            return start
        at += length
    while repeats_last:
        length = _member_length(classes[len(classes) - 256 :], text, at)
        if not length:
            break
        at += length
    return at


def _room_for_matches(step: Step, text: Span[int]) -> int:
    """Only a rewrite that may be longer than its match makes it count the matches."""
    classes, own, at, total = raw_bytes(step.inputs[1]), parameters(step), 0, len(text)
    while own[_GROWTH] > 0 and at < len(text):
        end = _match_end(classes, own[_REPEATS_LAST], text, at)
        total, at = total + own[_GROWTH] * (end > at), max(end, at + 1)
    return total


def _write_matches(step: Step, text: Span[int], room: Span[int]) -> int:
    classes, replacement = raw_bytes(step.inputs[1]), raw_bytes(step.inputs[2])
    repeats_last, at, used = parameters(step)[_REPEATS_LAST], 0, 0
    while at < len(text):
        end = _match_end(classes, repeats_last, text, at) if classes[text[at]] else at
        if end > at:
            at, used = end, append(room, used, replacement)
        else:
            room[used] = text[at]
            at, used = at + 1, used + 1
    return used


_REPLACE_MATCHES = rewriter(_room_for_matches, _write_matches)


@binds("replace_classes")
def replace_classes(
    step: Instruction, x: Register, *, classes: tuple[bytes, ...], repeats_last: bool, text: bytes
) -> Call:
    require(classes)
    lengths = np.zeros((len(classes), 256), np.uint8)
    for row, members in zip(lengths, classes):
        row[[byte for byte in members if byte < 0x80]] = 1
        if 0x80 in members:
            row[0xC2:0xE0], row[0xE0:0xF0], row[0xF0:0xF5] = 2, 3, 4
    tables = [Register.of(lengths), byte_table(text)]
    return rewrite(step, _REPLACE_MATCHES, x, [repeats_last, len(text) - len(classes)], tables)
