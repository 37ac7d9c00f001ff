"""Kernels that count, locate or keep the elements that a mask selects."""

import numpy as np

from ...jit.compiling import inline, subroutine
from ...jit.memory import allocate, allocate_as, fill, temporary
from ...jit.spans import Span, copy
from ...jit.steps import Rejected, Step, Tensor, elements, integers, kernel, raw_bytes
from ...plan.binding import BOOL, I32, I64, Call, Instruction, Register, binds, require
from ..control import view
from .slices import clear, compare, move, same_sizes, slice_bytes


@subroutine
def _true_count(mask: Tensor) -> int:
    flags, total = elements(mask, np.uint8), 0
    for k in range(len(flags)):
        total += flags[k] != 0
    return total


@kernel
def _count(step: Step) -> None:
    allocate(step, step.outputs[0])
    elements(step.outputs[0], np.int64)[0] = _true_count(step.inputs[0])


@binds("count")
def count(step: Instruction, mask: Register) -> Call:
    require(mask.dtype == BOOL)
    step.gives((I64, 0))
    return Call(_count, [mask])


_ROWS, _COLUMNS, _RANKS = range(3)


@kernel
def _locate(step: Step) -> None:
    """Each place is written, and kept only if it is true, which leaves no branch to mispredict."""
    mask, y, form = step.inputs[0], step.outputs[0], step.arguments[0]
    flags, total, last = elements(mask, np.uint8), _true_count(mask), len(mask.shape) - 1
    allocate_as(step, y, (last + 1, total) if form == _COLUMNS else (total, last + 1))
    across, along = (total, 1) if form == _COLUMNS else (1, last + 1)
    found, length = integers(y), mask.shape[last]
    outer: Span[int] = temporary(step, last, np.int64)
    fill(outer, 0)
    at = start = 0
    while at < total:
        first, k = at, 0
        while k < length and at < total:
            found[at * along + last * across] = at - first if form == _RANKS else k
            at += flags[start + k] != 0
            k += 1
        for axis in range(last):
            for entry in range(first, at):
                found[entry * along + axis * across] = outer[axis]
        for axis in range(last - 1, -1, -1):
            outer[axis] += 1
            if outer[axis] < mask.shape[axis]:
                break
            outer[axis] = 0
        start += length


@binds("where", "nonzero", "ranks")
def locate(step: Instruction, mask: Register, count: Register | None = None) -> Call | None:
    form = ("where", "nonzero", "ranks").index(step.name)
    require(mask.rank, mask.dtype == BOOL or form == _COLUMNS)
    step.gives((I32 if form == _COLUMNS else I64, 2))
    return Call(_locate, [mask], [form]) if mask.dtype == BOOL else None


@kernel
def _compress(step: Step) -> None:
    data, mask, y = step.inputs[0], step.inputs[1], step.outputs[0]
    leading, flags, total = len(mask.shape), elements(mask, np.uint8), _true_count(mask)
    if not same_sizes(data.shape[:leading], mask.shape):
        raise Rejected("the tensor and its mask differ in size")
    y.shape[0] = total
    copy(y.shape[1:], data.shape[leading:])
    if total == mask.size:
        y.address, y.size = data.address, data.size
        return
    allocate(step, y)
    source, kept, width = raw_bytes(data), raw_bytes(y), slice_bytes(data, leading)
    at = k = 0
    while at < total:
        if width <= 16 or flags[k]:
            move(kept, at, source, k, width)
        at += flags[k] != 0
        k += 1


@binds("compress")
def compress(step: Instruction, data: Register, mask: Register, count: Register) -> Call:
    require(mask.dtype == BOOL, mask.rank <= data.rank)
    step.gives((data.dtype, data.rank - mask.rank + 1))
    return Call(_compress, [data, mask], shares=True)


@kernel
def _spread(step: Step) -> None:
    data, slots, needed, y = step.inputs[0], step.inputs[1], step.inputs[2], step.outputs[0]
    if needed.size != slots.size:
        raise Rejected("the masks differ in size")
    copy(y.shape, slots.shape)
    copy(y.shape[len(slots.shape) :], data.shape[1:])
    allocate(step, y)
    source, target, width = raw_bytes(data), raw_bytes(y), slice_bytes(data, 1)
    flags, is_needed, at = elements(slots, np.uint8), elements(needed, np.uint8), 0
    for k in range(slots.size):
        if at < data.shape[0]:
            move(target, k, source, at, width)
        elif is_needed[k] and step.arguments[0]:
            raise Rejected("an index is out of range")
        else:
            clear(target[k * width : (k + 1) * width])
        at += flags[k] != 0


@binds("spread")
def spread(step: Instruction, data: Register, slots: Register, needed: Register) -> Call:
    require(data.rank, slots.dtype == needed.dtype == BOOL)
    step.gives((data.dtype, slots.rank + data.rank - 1))
    return Call(_spread, [data, slots, needed], [not step.plan.ignores_bad_indices])


@inline
def _partners(slots: Tensor, mask: Tensor, needed: Tensor) -> int:
    wanted, given = _true_count(slots), _true_count(mask)
    if wanted != given and given != 1 and wanted + given > 1:
        is_slot, is_needed = raw_bytes(slots), raw_bytes(needed)
        is_wrong = wanted != 1 or len(is_needed) != len(is_slot)
        for k in range(min(len(is_slot), len(is_needed))):
            is_wrong |= is_slot[k] != 0 and is_needed[k] != 0
        if is_wrong:
            raise Rejected("the numbers of ids and weights differ")
    return given


@kernel
def _paired(step: Step) -> None:
    given = _partners(step.inputs[0], step.inputs[1], step.inputs[2])
    allocate_as(step, step.outputs[0], step.inputs[0].shape)
    fill(raw_bytes(step.outputs[0]), given > 0)


@binds("paired")
def paired(step: Instruction, slots: Register, given: Register, needed: Register) -> Call:
    require(slots.dtype == given.dtype == needed.dtype == BOOL)
    step.gives((BOOL, slots.rank))
    return Call(_paired, [slots, given, needed])


@kernel
def _paired_weights(step: Step) -> None:
    weights, given, slots, needed = step.inputs[0], step.inputs[1], step.inputs[2], step.inputs[3]
    if weights.size != given.size or needed.size != slots.size:
        raise Rejected("the tensor and its mask differ in size")
    is_given, is_slot, is_needed, at = raw_bytes(given), raw_bytes(slots), raw_bytes(needed), 0
    y = step.outputs[0]
    copy(y.shape, slots.shape)
    if not compare(is_given, is_slot):  # requests nearly always pad ids and weights alike
        view(y, weights)
        return
    raises = _partners(slots, given, needed) and step.arguments[0]
    allocate(step, y)
    source, target, width = raw_bytes(weights), raw_bytes(y), y.item_size
    clear(target)
    for k in range(len(is_slot)):
        if is_slot[k]:
            while at < len(is_given) and not is_given[at]:
                at += 1
            if at < len(is_given):
                move(target, k, source, at, width)
                at += 1
            elif raises and is_needed[k]:
                raise Rejected("an index is out of range")


@binds("paired_weights")
def paired_weights(
    step: Instruction, weights: Register, given: Register, slots: Register, needed: Register
) -> Call:
    require(given.dtype == slots.dtype == needed.dtype == BOOL)
    step.gives((weights.dtype, slots.rank))
    inputs = [weights, given, slots, needed]
    return Call(_paired_weights, inputs, [not step.plan.ignores_bad_indices], shares=True)
