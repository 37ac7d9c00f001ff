"""Splits strings at the characters that a table names. Tokens are views of their strings."""

import numpy as np

from ...jit.steps import Step, elements, kernel, strings
from ...plan.binding import STRING, Call, Instruction, Register, binds, require
from ..strings.unicode import character_at as character_at
from .characters import TOKENS, entry_of, keep_tokens, reserve_tokens, table_entries

_STANDS_ALONE = 2


@kernel
def _split(step: Step) -> None:
    texts, table = strings(step.inputs[0]), elements(step.inputs[1], np.int32)
    reserve_tokens(step)
    tokens, splits = strings(step.outputs[0]), elements(step.outputs[1], np.int64)
    starts, ends = elements(step.outputs[2], np.int64), elements(step.outputs[3], np.int64)
    last_point, cuts_one_byte, count = 0 if step.arguments[0] else -2, step.arguments[1], 0
    for k in range(len(texts)):
        splits[k], text, start, at = count, texts[k], 0, 0
        while at < len(text):
            point, after = character_at(text, at)
            if point == last_point:
                break
            role = entry_of(table, point)
            if role:
                if start < at:
                    end = after - 1 if cuts_one_byte else at
                    tokens[count], starts[count], ends[count] = text[start:end], start, end
                    count += 1
                if role == _STANDS_ALONE:
                    tokens[count], starts[count], ends[count] = text[at:after], at, after
                    count += 1
                start = after
            at = after
        if start < at:
            tokens[count], starts[count], ends[count] = text[start:at], start, at
            count += 1
    splits[len(texts)] = count
    keep_tokens(step, count)


@binds("split_at_characters")
def split_at_characters(
    step: Instruction, text: Register, *, table: Register, ends_at_zero: bool, cuts_one_byte: bool
) -> Call:
    require(text.dtype == STRING)
    table_entries(table)
    step.gives(*TOKENS)
    return Call(_split, [text, table], [ends_at_zero, cuts_one_byte])
