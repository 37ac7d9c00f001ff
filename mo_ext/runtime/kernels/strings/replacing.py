"""Replaces bytes by a table, and matches of the patterns that are only a sequence of classes."""

import numpy as np

from ...jit.compiling import inline
from ...jit.spans import TEXT, Span
from ...jit.steps import Step, elements, raw_bytes, strings, task
from ...plan.binding import BOOL, I32, STRING, Call, Instruction, Register, Stored, binds, require
from ..elementwise import block, elementwise, parameters
from .writing import append, byte_table, is_continuation, rewrite, rewriter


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
def _match_end(classes: Span[int], text: Span[int], at: int) -> int:
    """-1 if there is no match from `at` on. The last of the classes is the repeated one."""
    last = len(classes) - 256
    for first in range(0, last, 256):
        length = _member_length(classes[first:], text, at)
        if not length:
            return -1
        at += length
    while True:
        length = _member_length(classes[last:], text, at)
        if not length:
            return at
        at += length


def _class_table(classes: tuple[bytes, ...], repeated: bytes) -> Register:
    lengths = np.zeros((len(classes) + 1, 256), np.uint8)
    for row, members in zip(lengths, (*classes, repeated)):
        row[[byte for byte in members if byte < 0x80]] = 1
        if 0x80 in members:
            row[0xC2:0xE0], row[0xE0:0xF0], row[0xF0:0xF5] = 2, 3, 4
    return Register.of(lengths)


@task
def _match_wholly(step: Step, places: int, count: int) -> None:
    y, x = block(places, 0, count, np.uint8), block(places, 1, count, TEXT)
    for k in range(count):
        y[k] = _match_end(raw_bytes(step.inputs[1]), x[k], np.int64(0)) == len(x[k])  # type: ignore[arg-type]


@binds("match_classes")
def match_classes(
    step: Instruction, x: Register, *, classes: tuple[bytes, ...], repeated: bytes
) -> Call:
    require(x.dtype == STRING)
    tables = [_class_table(classes, repeated)]
    return elementwise(step, _match_wholly, [x], BOOL, nanoseconds=15, tables=tables)


def _room_for_matches(step: Step, text: Span[int]) -> int:
    """Only a replacement that may be longer than its match makes it count the matches."""
    classes, growth, at, total = raw_bytes(step.inputs[1]), parameters(step)[0], 0, len(text)
    while growth > 0 and at < len(text):
        end = _match_end(classes, text, at)
        total, at = total + growth * (end > at), max(end, at + 1)
    return total


def _write_matches(step: Step, text: Span[int], room: Span[int]) -> int:
    classes, replacement, at, used = raw_bytes(step.inputs[1]), raw_bytes(step.inputs[2]), 0, 0
    while at < len(text):
        end = _match_end(classes, text, at) if classes[text[at]] else at
        if end > at:
            at, used = end, append(room, used, replacement)
        else:
            room[used] = text[at]
            at, used = at + 1, used + 1
    return used


_REPLACE_MATCHES = rewriter(_room_for_matches, _write_matches)


@binds("replace_classes")
def replace_classes(
    step: Instruction, x: Register, *, classes: tuple[bytes, ...], repeated: bytes, text: bytes
) -> Call:
    tables = [_class_table(classes, repeated), byte_table(text)]
    return rewrite(step, _REPLACE_MATCHES, x, [len(text) - len(classes)], tables)
