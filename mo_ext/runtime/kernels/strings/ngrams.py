"""Joins neighbouring tokens. Each row is written once, and its n-grams are parts of that text."""

import numpy as np

from mo_ext.limits import MAX_TENSOR_ELEMENTS

from ...jit.compiling import inline
from ...jit.memory import allocate_as, new_text, temporary
from ...jit.steps import Rejected, Step, elements, integers, kernel, raw_bytes, strings, task
from ...jit.threads import parallel
from ...plan.binding import I32, STRING, Call, Instruction, Register, binds, require
from .writing import append, byte_table, total_length

_TASK, _MARGIN, _PAD_WIDTH, _KEEPS_SHORT, _WIDTHS = range(5)
_WIDEST = 2**20


@inline
def _padding(step: Step, width: int) -> int:
    return (
        width - 1 if step.arguments[_PAD_WIDTH] < 0 else min(step.arguments[_PAD_WIDTH], width - 1)
    )


@inline
def _count(step: Step, width: int, length: int) -> int:
    return max(length + 2 * _padding(step, width) - width + 1, 0)


@task
def _join_rows(step: Step, start: int, stop: int) -> None:
    tokens, splits = strings(step.inputs[0]), integers(step.inputs[1])
    separator = raw_bytes(step.inputs[2])
    left, right = raw_bytes(step.inputs[3]), raw_bytes(step.inputs[4])
    grams, made = strings(step.outputs[0]), elements(step.outputs[1], np.int32)
    margin, widths, longest = step.arguments[_MARGIN], step.arguments[_WIDTHS:], 0
    needed = total_length(tokens[splits[start] : splits[stop]])
    for row in range(start, stop):
        padded = splits[row + 1] - splits[row] + 2 * margin
        longest = max(longest, padded)
        needed = min(needed + margin * (len(left) + len(right)) + padded * len(separator), 2**62)
    room, edges, used = new_text(step, needed), temporary(step, longest + 1, np.int64), 0
    for row in range(start, stop):
        first, length, at = splits[row], splits[row + 1] - splits[row], np.int64(made[row])
        for k in range(-margin, length + margin):
            edges[k + margin] = used
            token = left if k < 0 else right if k >= length else tokens[first + k]
            used = append(room, append(room, used, token), separator)
        edges[length + 2 * margin] = used
        for number in range(len(widths)):
            width = widths[number]
            skipped = margin - _padding(step, width)
            for k in range(skipped, skipped + _count(step, width, length)):
                grams[at] = room[edges[k] : edges[k + width] - len(separator)]
                at += 1
        if at < made[row + 1]:  # a short row is kept whole
            grams[at] = room[edges[0] : used - len(separator)]


@kernel
def _ngrams(step: Step) -> None:
    size, splits, widths = step.inputs[0].size, integers(step.inputs[1]), step.arguments[_WIDTHS:]
    allocate_as(step, step.outputs[1], (len(splits),))
    made, total, rows = elements(step.outputs[1], np.int32), 0, max(len(splits) - 1, 0)
    if len(splits):
        if splits[0] != 0 or splits[rows] != size:
            raise Rejected("the splits must start at zero and end at the number of tokens")
        made[0] = 0
    for row in range(rows):
        if splits[row + 1] < splits[row] or splits[row + 1] > size:
            raise Rejected("the splits are not sorted")
        length, count = splits[row + 1] - splits[row], 0
        for number in range(len(widths) if size else 0):
            count += _count(step, widths[number], length)
        if step.arguments[_KEEPS_SHORT] and length and not count:
            if step.arguments[_PAD_WIDTH] < 0:
                raise Rejected("a short row cannot be kept without widths or a pad width")
            count = 1
        total = min(total + count, MAX_TENSOR_ELEMENTS + 1)
        made[row + 1] = total
    allocate_as(step, step.outputs[0], (total,))
    parallel(step, step.arguments[_TASK], rows if total else 0, 8 * size + 2 * total)


@binds("ngrams")
def ngrams(
    step: Instruction,
    tokens: Register,
    splits: Register,
    *,
    widths: tuple[int, ...],
    separator: bytes,
    pads: tuple[bytes, bytes],
    pad_width: int,
    keeps_short: bool,
) -> Call:
    require(tokens.dtype == STRING, splits.is_index, len(pads) == 2, pad_width < _WIDEST)
    require(*(type(width) is int and 0 < width < _WIDEST for width in widths))
    step.gives((STRING, 1), (I32, 1))
    widest = max(widths, default=1) - 1
    margin = widest if pad_width < 0 else pad_width if keeps_short else min(pad_width, widest)
    inputs = [tokens, splits, *map(byte_table, (separator, *pads))]
    return Call(_ngrams, inputs, [_join_rows, margin, pad_width, keeps_short, *widths])
