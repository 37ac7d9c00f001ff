"""Decodes and encodes UTF-8, and changes the case of its letters."""

from typing import Any

import numpy as np

from ...jit.compiling import inline, subroutine
from ...jit.memory import allocate_as, shorten
from ...jit.spans import Span
from ...jit.steps import Rejected, Step, elements, kernel, raw_bytes, strings
from ...plan.binding import I32, STRING, Call, Instruction, Register, binds, require
from ..elementwise import elementwise, parameters
from .writing import append, byte_table, rewrite, rewriter, total_length

_INVALID, _REPLACEMENT = -1, 0xFFFD
_SIGMA, _FINAL_SIGMA = ord("Σ"), ord("ς")
_IGNORED, _CASED = range(2)
_MOST_GROWTH = 3  # in bytes, by a change of case or by a replacement


@inline
def character_at(text: Span[int], at: int) -> tuple[int, int]:
    """A code point, and the position after it. What is not valid ends at its first wrong byte."""
    first: Any = np.int64(text[at])
    if first < 0x80:
        return first, at + 1
    if first < 0xC2 or first > 0xF4:
        return _INVALID, at + 1
    length = 2 + (first >= 0xE0) + (first >= 0xF0)
    least = 0xA0 if first == 0xE0 else 0x90 if first == 0xF0 else 0x80
    most = 0x9F if first == 0xED else 0x8F if first == 0xF4 else 0xBF
    point = first & 0x7F >> length
    for k in range(at + 1, at + length):
        if k == len(text) or not least <= text[k] <= most:
            return _INVALID, k
        point, least, most = point << 6 | text[k] & 0x3F, 0x80, 0xBF
    return point, at + length


@subroutine
def write_character(room: Span[int], used: int, point: int) -> int:
    further = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
    room[used] = point >> 6 * further | (0xFF80 >> further if further else 0)
    for k in range(1, further + 1):
        room[used + k] = 0x80 | point >> 6 * (further - k) & 0x3F
    return used + further + 1


@kernel
def _decode(step: Step) -> None:
    texts, own = strings(step.inputs[0]), step.arguments
    raises, ignores, replacement, least = own[0], own[1], own[2], own[3]
    allocate_as(step, step.outputs[0], (len(texts) + 1,))
    for k in range(1, 3):
        allocate_as(step, step.outputs[k], (total_length(texts),))
    splits, points = elements(step.outputs[0], np.int32), elements(step.outputs[1], np.int32)
    offsets, count = elements(step.outputs[2], np.int32), 0
    for k in range(len(texts)):
        splits[k], at = count, 0
        while at < len(texts[k]):
            offsets[count] = at
            point, at = character_at(texts[k], at)
            if point == _INVALID and raises:
                step.worker.details[0] = k
                raise Rejected("string {0} is not valid UTF-8")
            points[count] = point if point >= least else replacement
            count += point >= least or not ignores
    splits[len(texts)] = count
    for k in range(1, 3):
        shorten(step.outputs[k], count)


@binds("decode_utf8")
def decode_utf8(
    step: Instruction, x: Register, *, errors: str, replacement: int, replaces_controls: bool
) -> Call:
    require(x.dtype == STRING)
    step.gives(*[(I32, 1)] * 3)
    least = ord(" ") if replaces_controls else 0
    return Call(_decode, [x], [errors == "strict", errors == "ignore", replacement, least])


_ENCODE = rewriter(
    lambda step, point: 4,
    lambda step, point, room: write_character(room, np.int64(0), np.int64(point)),  # type: ignore[arg-type]
    np.int32,
)


@binds("encode_utf8")
def encode_utf8(step: Instruction, points: Register) -> Call:
    require(points.dtype == I32)
    return elementwise(step, _ENCODE, [points], STRING, nanoseconds=3)


@inline
def _context(step: Step, point: int) -> int:
    contexts = raw_bytes(step.inputs[3])
    return contexts[min(point, len(contexts) - 1)]


@inline
def _readable_at(text: Span[int], at: int) -> tuple[int, int]:
    point, after = character_at(text, at)
    return _REPLACEMENT if point == _INVALID else point, after


@subroutine
def _is_final(step: Step, text: Span[int], start: int, at: int) -> bool:
    """Of the sigma at `at`. It reads from `start`, which is the sigma before it or the front."""
    before = after = _IGNORED
    while start < at:
        point, start = _readable_at(text, start)
        before = _context(step, point) or before
    at += 2
    while at < len(text) and after == _IGNORED:
        point, at = _readable_at(text, at)
        after = _context(step, point)
    return before == _CASED and after != _CASED


def _room_for_case(step: Step, text: Span[int]) -> int:
    total = len(text)
    for k in range(len(text)):
        total += (text[k] >= 0x80) * (_MOST_GROWTH - 1)
    return total


def _write_in_case(step: Step, text: Span[int], room: Span[int]) -> int:
    """The table has where each code point's new text starts. One without any stays as it is."""
    starts, pieces = elements(step.inputs[1], np.int32), raw_bytes(step.inputs[2])
    first_letter, at, used, last_sigma = parameters(step)[0], 0, 0, 0
    while at < len(text) and text[at]:
        if text[at] < 0x80:
            room[used] = text[at] ^ (np.uint8(text[at] - first_letter) < 26) << 5
            at, used = at + 1, used + 1
            continue
        point, after = _readable_at(text, at)
        if point == _SIGMA and first_letter == ord("A"):
            point = _FINAL_SIGMA if _is_final(step, text, last_sigma, at) else point
            last_sigma = at
        if point + 1 < len(starts) and starts[point] < starts[point + 1]:
            used = append(room, used, pieces[starts[point] : starts[point + 1]])
        else:
            used = write_character(room, used, point)
        at = after
    return used


_CHANGE_CASE = rewriter(_room_for_case, _write_in_case)


def _case_tables(case: Any) -> list[Register]:
    from mo_ext import ops  # most plans never need the converter's ops

    mapping = ops.case_mapping(case)
    lengths = np.zeros(max(mapping) + 2, I32)
    lengths[1:][[*mapping]] = [*map(len, mapping.values())]
    starts, pieces = lengths.cumsum(dtype=I32), b"".join(mapping.values())
    return [Register.of(starts), byte_table(pieces), Register.of(ops.sigma_contexts())]


@binds("change_case")
def change_case(step: Instruction, x: Register, *, case: str) -> Call:
    first_letter = {"lower": "A", "upper": "a"}[case]
    tables = step.plan.once(("case", case), lambda: _case_tables(case))
    return rewrite(step, _CHANGE_CASE, x, [ord(first_letter)], tables)
