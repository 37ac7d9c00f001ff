"""Stable sorting by integer keys, in linear time, and the order of strings."""

from collections.abc import Sequence

import numpy as np

from ...jit.compiling import inline, subroutine
from ...jit.memory import allocate_as, fill, temporary
from ...jit.spans import Span
from ...jit.steps import Rejected, Step, elements, integers, kernel, strings
from ...plan.binding import I32, STRING, Call, Instruction, Register, binds, require
from .slices import compare

_MOST_INSERTED = 24


@inline
def _is_sorted(step: Step, count: int) -> bool:
    for k in range(1, count):
        for port in range(len(step.inputs)):
            key = integers(step.inputs[port])
            if key[k] < key[k - 1]:
                return False
            if key[k] > key[k - 1]:
                break
    return True


@subroutine
def _insertion_sort(order: Span[int], key: Span[int]) -> None:
    for k in range(1, len(order)):
        moved, at = order[k], k
        while at and key[order[at - 1]] > key[moved]:
            order[at] = order[at - 1]
            at -= 1
        order[at] = moved


@subroutine
def _radix_sort(order: Span[int], key: Span[int], spare: Span[int], starts: Span[int]) -> None:
    """Passes only over the digits in which the keys' distances from the least can differ."""
    low = high = key[0]
    for k in range(len(key)):
        low, high = min(low, key[k]), max(high, key[k])
    spread, shift, mask = np.uint64(high - low), np.uint64(0), np.uint64(len(starts) - 1)
    bits = np.uint64(8 if len(starts) == 256 else 11)
    while spread:
        fill(starts, 0)
        for k in range(len(key)):
            starts[(np.uint64(key[k] - low) >> shift) & mask] += 1
            spare[k] = order[k]
        total = 0
        for digit in range(len(starts)):
            starts[digit], total = total, total + starts[digit]
        for k in range(len(key)):
            slot = (np.uint64(key[spare[k]] - low) >> shift) & mask
            order[starts[slot]] = spare[k]
            starts[slot] += 1
        spread, shift = spread >> bits, shift + bits


@kernel
def _stable_order(step: Step) -> None:
    count = step.inputs[0].size
    for port in range(len(step.inputs)):
        if step.inputs[port].size != count:
            raise Rejected("the sort keys differ in length")
    allocate_as(step, step.outputs[0], (count,))
    order = elements(step.outputs[0], np.int32)
    for k in range(count):
        order[k] = k
    if _is_sorted(step, count):
        return
    spare = temporary(step, count, np.int32)
    starts = temporary(step, 256 if count < 2048 else 2048, np.int32)
    for port in range(len(step.inputs) - 1, -1, -1):
        if count <= _MOST_INSERTED:
            _insertion_sort(order, integers(step.inputs[port]))
        else:
            _radix_sort(order, integers(step.inputs[port]), spare, starts)


@binds("stable_order")
def stable_order(step: Instruction, keys: Sequence[Register]) -> Call:
    require(keys, *(key.is_index for key in keys))
    step.gives((I32, 1))
    return Call(_stable_order, keys)


@kernel
def _string_ranks(step: Step) -> None:
    """A merge sort, which reads each string only a logarithmic number of times."""
    x, count = strings(step.inputs[0]), step.inputs[0].size
    order, spare = temporary(step, count, np.int32), temporary(step, count, np.int32)
    for k in range(count):
        order[k] = k
    run = 1
    while run < count:
        for start in range(0, count, 2 * run):
            middle, stop = min(start + run, count), min(start + 2 * run, count)
            i, j = start, middle
            for at in range(start, stop):
                is_left = j == stop or (i < middle and compare(x[order[i]], x[order[j]]) <= 0)
                spare[at] = order[i if is_left else j]
                i, j = i + is_left, j + (not is_left)
        order, spare, run = spare, order, 2 * run
    allocate_as(step, step.outputs[0], (count,))
    ranks, rank = elements(step.outputs[0], np.int32), 0
    for k in range(count):
        rank += k > 0 and compare(x[order[k - 1]], x[order[k]]) != 0
        ranks[order[k]] = rank


@binds("string_ranks")
def string_ranks(step: Instruction, x: Register) -> Call:
    require(x.dtype == STRING)
    step.gives((I32, 1))
    return Call(_string_ranks, [x])
