"""Measuring strings and cutting parts out of them."""

from typing import Any

import numpy as np

from ...jit.compiling import inline
from ...jit.memory import allocate_as, fill
from ...jit.spans import Span
from ...jit.steps import Rejected, Step, integers, kernel, raw_bytes, strings
from ...plan.binding import I32, STRING, U8, Call, Instruction, Register, binds, require
from ..elementwise import elementwise
from .writing import append, is_continuation

_OUT_OF_RANGE = "the position is out of range"


def _byte_count(_: Any, text: Span[int]) -> int:
    return len(text)


def _character_count(_: Any, text: Span[int]) -> int:
    count = len(text)
    for k in range(len(text)):
        count -= is_continuation(text[k])
    return count


@binds("string_length")
def string_length(step: Instruction, x: Register, *, counts_characters: bool) -> Call:
    require(x.dtype == STRING)
    function, time = (_character_count, 10) if counts_characters else (_byte_count, 0.3)
    return elementwise(step, function, [x], I32, nanoseconds=time)


@inline
def is_space(byte: int) -> bool:
    return (byte == ord(" ")) | (np.uint8(byte - ord("\t")) < 5)  # type: ignore[return-value]


@inline
def stripped(text: Span[int]) -> Span[int]:
    start, stop = 0, len(text)
    while start < stop and is_space(text[start]):
        start += 1
    while start < stop and is_space(text[stop - 1]):
        stop -= 1
    return text[start:stop]


def _strip(_: Any, text: Span[int]) -> Span[int]:
    return stripped(text)


@binds("strip_string")
def strip_string(step: Instruction, x: Register) -> Call:
    require(x.dtype == STRING)
    return elementwise(step, _strip, [x], STRING, nanoseconds=3)


def _some_bytes(_: Any, text: Span[int], start: int, length: int) -> Span[int]:
    first = start + len(text) if start < 0 else start
    if first < 0 or first > len(text):
        raise Rejected(_OUT_OF_RANGE)
    return text[first : first + length if 0 <= length < len(text) - first else len(text)]


@inline
def _after_characters(text: Span[int], at: int, count: int) -> tuple[int, int]:
    """The position after so many characters, and how many of them the text lacks."""
    while count > 0 and at < len(text):
        at, count = at + 1, count - 1
        while at < len(text) and is_continuation(text[at]):
            at += 1
    return at, count


def _some_characters(_: Any, text: Span[int], start: int, length: int) -> Span[int]:
    """The first byte starts a character even where the text is not valid."""
    first, lacking = _after_characters(text, 0, start)
    if start < 0:
        first = len(text)
        while lacking and first:
            first -= 1
            lacking += not (first and is_continuation(text[first]))
    if lacking or (start < 0 and length < 0):
        raise Rejected(_OUT_OF_RANGE)
    return text[first : _after_characters(text, first, length)[0]]


@binds("substring")
def substring(
    step: Instruction, x: Register, start: Register, length: Register, *, counts_characters: bool
) -> Call:
    require(x.dtype == STRING, start.is_index, length.is_index)
    function, time = (_some_characters, 20) if counts_characters else (_some_bytes, 2)
    return elementwise(step, function, [x, start, length], STRING, nanoseconds=time)


@kernel
def _leading_bytes(step: Step) -> None:
    texts, count = strings(step.inputs[0]), integers(step.inputs[1])[0]
    allocate_as(step, step.outputs[0], (len(texts), count))
    rows = raw_bytes(step.outputs[0])
    for k in range(len(texts)):
        used = append(rows, k * count, texts[k][: min(count, len(texts[k]))])
        fill(rows[used : (k + 1) * count], 0)


@binds("leading_bytes")
def leading_bytes(step: Instruction, x: Register, count: Register) -> Call:
    require(x.dtype == STRING, count.is_index, not count.rank)
    step.gives((U8, 2))
    return Call(_leading_bytes, [x, count])
