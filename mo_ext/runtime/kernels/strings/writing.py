"""What the kernels that make new strings share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...jit.compiling import Compiled, inline
from ...jit.memory import new_text
from ...jit.spans import TEXT, Span, copy
from ...jit.steps import Step, task
from ...plan.binding import STRING, U8, Call, Instruction, Register, require
from ..elementwise import block, elementwise


def byte_table(text: bytes) -> Register:
    """A constant of the kernel's own, which `raw_bytes` reads."""
    return Register.of(np.frombuffer(text, U8))


@inline
def append(room: Span[int], used: int, text: Span[int]) -> int:
    copy(room[used:], text)
    return used + len(text)


@inline
def total_length(texts: Span[Span[int]]) -> int:
    total = 0
    for k in range(len(texts)):
        total += len(texts[k])
    return total


@inline
def is_continuation(byte: int) -> bool:
    """Whether a byte of UTF-8 starts no character."""
    return byte & 0xC0 == 0x80


def rewriter(measure: Callable[..., int], write: Callable[..., int], item: Any = TEXT) -> Compiled:
    """A task for `rewrite`, which makes a new string of each element.

    `measure(step, x)` is the most room that `write(step, x, room)` needs, which gives its length.
    """
    measure, write = inline(measure), inline(write)

    def rewrite_block(step: Step, places: int, count: int) -> None:
        y, x, needed = block(places, 0, count, TEXT), block(places, 1, count, item), 0
        for k in range(count):
            needed += measure(step, x[k])
        room = new_text(step, needed)
        for k in range(count):
            length = write(step, x[k], room)
            y[k], room = room[:length], room[length:]

    return task(rewrite_block)


def rewrite(
    step: Instruction,
    function: Compiled,
    x: Register,
    arguments: Sequence[int] = (),
    tables: Sequence[Register] = (),
) -> Call:
    """A call of a `rewriter` on strings."""
    require(x.dtype == STRING)
    return elementwise(
        step, function, [x], STRING, nanoseconds=60, arguments=arguments, tables=tables
    )
