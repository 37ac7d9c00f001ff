"""Tables with an int32 for each code point, and the outputs that tokenizers share."""

from typing import Any

import numpy as np

from ...jit.compiling import inline, subroutine
from ...jit.memory import allocate_as, shorten
from ...jit.spans import Span
from ...jit.steps import Step, strings
from ...plan.binding import I32, I64, STRING, Array, Register, require
from ..strings.writing import total_length

_PAGE = 128
_PAGES = 0x110000 // _PAGE

TOKENS = (STRING, 1), (I64, 1), (I64, 1), (I64, 1)
"""The tokens, their row splits, their starts and their ends."""


def table_entries(table: Register) -> Array:
    """Requires that `entry_of` stays inside the table, and gives all that it can read there."""
    require(table.dtype == I32, table.rank == 1, table.array.size >= _PAGES + _PAGE)
    pages = table.array[:_PAGES]
    require(pages.min() >= _PAGES, pages.max() <= table.array.size - _PAGE)
    return table.array[_PAGES:]


@inline
def entry_of(table: Span[int], point: int) -> Any:
    """Zero for what is no character."""
    return np.int64(table[table[point >> 7] + (point & 127)]) if point >= 0 else np.int64(0)


@subroutine
def reserve_tokens(step: Step) -> None:
    """Room for a token of each byte."""
    texts = strings(step.inputs[0])
    most = total_length(texts) + len(texts)
    for k in range(len(step.outputs)):
        allocate_as(step, step.outputs[k], (len(texts) + 1 if k == 1 else most,))


@subroutine
def keep_tokens(step: Step, count: int) -> None:
    for k in range(len(step.outputs)):
        if k != 1:
            shorten(step.outputs[k], count)
