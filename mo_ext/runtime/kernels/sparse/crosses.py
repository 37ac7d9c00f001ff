"""The Cartesian product, row by row, of several columns."""

from collections.abc import Sequence

import numpy as np

from ...jit.compiling import inline
from ...jit.memory import allocate_as, fill, new_text, temporary
from ...jit.spans import Span, recast
from ...jit.steps import Rejected, Step, Tensor, elements, integers, kernel, raw_bytes, strings
from ...plan.binding import BOOL, I32, I64, STRING, Call, Instruction, Register, binds, require
from .slices import move, same_sizes, scalar

_MOST_CROSSES = 2**30


@inline
def _find_rows(starts: Span[int], rows: Tensor, values: Tensor) -> None:
    """Where each row starts among a column's entries, or among the true elements of its mask."""
    at, batch = 0, len(starts) - 1
    starts[0] = 0
    if len(rows.shape) == 2:
        if rows.shape[0] != batch or not same_sizes(rows.shape, values.shape):
            raise Rejected("the inputs differ in their number of rows")
        mask, width = elements(rows, np.uint8), rows.shape[1]
        for row in range(batch):
            for k in range(row * width, (row + 1) * width):
                at += mask[k] != 0
            starts[row + 1] = at
        return
    if rows.size != values.size:
        raise Rejected("the numbers of indices and values differ")
    given = integers(rows)
    for row in range(batch):
        while at < len(given) and given[at] == row:
            at += 1
        starts[row + 1] = at


@inline
def _selected(step: Step, mask: Tensor, values: Tensor) -> Span[int]:
    kept, flags, at = temporary(step, values.size * values.item_size, np.uint8), raw_bytes(mask), 0
    for k in range(len(flags)):
        move(kept, at, raw_bytes(values), k, values.item_size)
        at += flags[k] != 0
    return kept


@kernel
def _combinations(step: Step) -> None:
    given, made, columns = step.inputs, step.outputs, len(step.outputs) - 2
    batch = scalar(given[2 * columns])
    allocate_as(step, made[0], (batch,))
    lengths, stride = elements(made[0], np.int32), batch + 1
    fill(lengths, 1)
    all_starts = temporary(step, columns * stride, np.int64)
    for column in range(columns):
        starts = all_starts[column * stride : (column + 1) * stride]
        _find_rows(starts, given[column], given[columns + column])
        for row in range(batch):
            lengths[row] = min(lengths[row] * (starts[row + 1] - starts[row]), _MOST_CROSSES + 1)
    total = 0
    for row in range(batch):
        total += lengths[row]
    if total > _MOST_CROSSES:
        raise Rejected("there are more than 2^30 crosses")
    allocate_as(step, made[1], (total, 2))
    indices, at = elements(made[1], np.int64), 0
    for row in range(batch):
        for place in range(lengths[row]):
            indices[at], indices[at + 1] = row, place
            at += 2
    repeats = temporary(step, batch, np.int64)
    fill(repeats, 1)
    for column in range(columns - 1, -1, -1):
        rows, values, y = given[column], given[columns + column], made[2 + column]
        source = _selected(step, rows, values) if len(rows.shape) == 2 else raw_bytes(values)
        allocate_as(step, y, (total,))
        starts, picked, width, at = all_starts[column * stride :], raw_bytes(y), y.item_size, 0
        for row in range(batch):
            first, last = starts[row], starts[row + 1]
            entry, left = first, repeats[row]
            for _ in range(lengths[row]):
                move(picked, at, source, entry, width)
                at, left = at + 1, left - 1
                if not left:
                    entry, left = entry + 1 if entry + 1 < last else first, repeats[row]
            repeats[row] *= last - first


@binds("combinations")
def combinations(
    step: Instruction, rows: Sequence[Register], values: Sequence[Register], batch: Register
) -> Call:
    require(len(rows) == len(values) > 0, batch.is_index)
    require(*((x.is_index and x.rank == 1) or (x.dtype, x.rank) == (BOOL, 2) for x in rows))
    step.gives((I32, 1), (I64, 2), *((x.dtype, 1) for x in values))
    return Call(_combinations, [*rows, *values, batch])


@kernel
def _low_bytes(step: Step) -> None:
    x, y = integers(step.inputs[0]), step.outputs[0]
    allocate_as(step, y, step.inputs[0].shape)
    text = new_text(step, 4 * len(x))
    for k in range(len(x)):
        recast(text, np.int32)[k] = x[k]
        strings(y)[k] = text[4 * k : 4 * k + 4]


@binds("low_bytes")
def low_bytes(step: Instruction, x: Register) -> Call:
    require(x.is_index)
    step.gives((STRING, x.rank))
    return Call(_low_bytes, [x])
