"""Kernels that rearrange the entries of sparse tensors."""

import numpy as np

from ...jit.compiling import inline
from ...jit.memory import allocate_as, fill, shorten, temporary
from ...jit.spans import copy
from ...jit.steps import Rejected, Step, elements, integers, kernel, raw_bytes
from ...plan.binding import BOOL, I32, I64, Call, Instruction, Register, binds, require
from ..control import view
from .slices import copy_bytes, is_outside, move, note


@inline
def _slot(row: int, rows: int) -> int:
    """Rows that are ignored come before and after all the others."""
    return max(-1, min(row, rows)) + 1


@kernel
def _fill_empty_rows(step: Step) -> None:
    given, made = step.inputs, step.outputs
    count, rank, width = given[0].shape[0], given[0].shape[1], given[1].item_size
    if given[1].size != count:
        raise Rejected("the numbers of indices and values differ")
    if not given[2].size or (count and not rank):
        raise Rejected("the dense shape is empty")
    indices, rows = elements(given[0], np.int64), integers(given[2])[0]
    allocate_as(step, made[2], (rows,))
    starts, is_empty = temporary(step, rows + 2, np.int32), elements(made[2], np.uint8)
    fill(starts, 0)
    is_sorted = True
    for k in range(count):
        is_sorted &= indices[k * rank] >= indices[max(k - 1, 0) * rank]
        if is_outside(indices[k * rank], rows) and step.arguments[0]:
            note(step, indices[k * rank], rows)
            raise Rejected("a row is out of range: {0} is not in [0, {1})")
        starts[_slot(indices[k * rank], rows)] += 1
    total = count
    for row in range(rows):
        is_empty[row] = starts[row + 1] == 0
        total += starts[row + 1] == 0
    allocate_as(step, made[1], (total,))
    allocate_as(step, made[3], (count,))
    values, source, places = raw_bytes(made[1]), raw_bytes(given[1]), elements(made[3], np.int64)
    if is_sorted and total == count:
        copy(made[0].shape, given[0].shape)
        view(made[0], given[0])
        copy_bytes(values, source)
        for k in range(count):
            places[k] = k
        return
    allocate_as(step, made[0], (total, rank))
    filled = elements(made[0], np.int64)
    at = 0
    for slot in range(rows + 2):
        starts[slot], at = at, at + starts[slot]
        if 0 < slot <= rows and is_empty[slot - 1]:
            for axis in range(rank):
                filled[at * rank + axis] = 0 if axis else slot - 1
            move(values, at, raw_bytes(given[3]), 0, width)
            at += 1
    for k in range(count):
        slot = _slot(indices[k * rank], rows)
        places[k] = at = starts[slot]
        starts[slot] = at + 1
        move(raw_bytes(made[0]), at, raw_bytes(given[0]), k, 8 * rank)
        move(values, at, source, k, width)


@binds("fill_empty_rows")
def fill_empty_rows(
    step: Instruction, indices: Register, values: Register, dense_shape: Register, default: Register
) -> Call:
    require(indices.dtype == I64, indices.rank == 2, dense_shape.is_index)
    require(values.dtype == default.dtype, not default.rank)
    step.gives((I64, 2), (values.dtype, 1), (BOOL, 1), (I64, 1))
    raises = not step.plan.ignores_bad_indices
    return Call(_fill_empty_rows, [indices, values, dense_shape, default], [raises], shares=True)


@kernel
def _reshape(step: Step) -> None:
    """As in TensorFlow, positions wrap around in 64 bits and indices are not checked."""
    given, made = step.inputs, step.outputs
    old, wanted, count = integers(given[1]), integers(given[2]), given[0].shape[0]
    if given[0].shape[1] != len(old):
        raise Rejected("the indices do not have the shape's rank")
    allocate_as(step, made[0], (count, len(wanted)))
    allocate_as(step, made[1], (len(wanted),))
    new, total, known, free = elements(made[1], np.int64), 1, 1, -1
    old_estimate = new_estimate = 1.0
    for axis in range(len(old)):
        if old[axis] < 0:
            raise Rejected("a size is negative")
        total, old_estimate = total * old[axis], old_estimate * old[axis]
    for axis in range(len(new)):
        new[axis] = wanted[axis]
        if new[axis] < -1 or (new[axis] < 0 and free >= 0):
            raise Rejected("a size is negative, and only one can be -1")
        free = axis if new[axis] < 0 else free
        known, new_estimate = known * abs(new[axis]), new_estimate * abs(new[axis])
    if max(old_estimate, new_estimate) > 2.0**63 or min(total, known) < 0:
        raise Rejected("the dense tensor has 2^63 elements or more")
    if free >= 0:
        if not known:
            raise Rejected("the size for -1 cannot be inferred beside a size of zero")
        new[free] = total // known
        known *= new[free]
    if known != total:
        raise Rejected("the old and the new number of elements differ")
    is_same = len(old) == len(new)
    for axis in range(min(len(old), len(new))):
        is_same &= old[axis] == new[axis]
    if count and not total and not is_same:
        raise Rejected("an empty tensor has entries")
    indices, moved = integers(given[0]), elements(made[0], np.int64)
    if is_same:
        for k in range(len(moved)):
            moved[k] = indices[k]
        return
    strides = temporary(step, len(new), np.int64)
    for axis in range(len(new) - 1, -1, -1):
        strides[axis] = strides[axis + 1] * new[axis + 1] if axis + 1 < len(new) else 1
    for k in range(count):
        position = 0
        for axis in range(len(old)):
            position = position * old[axis] + indices[k * len(old) + axis]
        sign, rest = -1 if position < 0 else 1, np.uint64(abs(position))
        for axis in range(len(new)):
            stride = np.uint64(strides[axis])
            coordinate = rest if stride == np.uint64(1) else rest // stride
            moved[k * len(new) + axis] = sign * np.int64(coordinate)
            rest -= coordinate * stride


@binds("sparse_reshape")
def sparse_reshape(
    step: Instruction, indices: Register, shape: Register, new_shape: Register
) -> Call:
    require(indices.is_index, indices.rank == 2, shape.is_index, new_shape.is_index)
    step.gives((I64, 2), (I64, 1))
    return Call(_reshape, [indices, shape, new_shape])


@kernel
def _merge(step: Step) -> None:
    a, b, rank = integers(step.inputs[0]), integers(step.inputs[1]), step.inputs[0].shape[1]
    a_count, b_count = step.inputs[0].shape[0], step.inputs[1].shape[0]
    if step.inputs[1].shape[1] != rank:
        raise Rejected("the ranks of the operands differ")
    for k in range(2):
        allocate_as(step, step.outputs[k], (a_count + b_count,))
    left, right = elements(step.outputs[0], np.int32), elements(step.outputs[1], np.int32)
    i = j = at = 0
    while i < a_count or j < b_count:
        takes_a, takes_b = i < a_count, j < b_count
        for axis in range(rank if takes_a and takes_b else 0):
            if a[i * rank + axis] != b[j * rank + axis]:
                takes_a = a[i * rank + axis] < b[j * rank + axis]
                takes_b = not takes_a
                break
        left[at], right[at] = i if takes_a else a_count, j if takes_b else b_count
        i, j, at = i + takes_a, j + takes_b, at + 1
    for k in range(2):
        shorten(step.outputs[k], at)


@binds("merge_entries")
def merge_entries(step: Instruction, a: Register, b: Register) -> Call:
    require(a.is_index, b.is_index, a.rank == b.rank == 2)
    step.gives((I32, 1), (I32, 1))
    return Call(_merge, [a, b])
