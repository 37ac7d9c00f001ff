"""Deals the slices of a tensor out to several, and merges them again."""

from collections.abc import Sequence

import numpy as np

from ...jit.memory import allocate, fill, temporary
from ...jit.spans import copy
from ...jit.steps import Rejected, Step, integers, kernel, raw_bytes
from ...plan.binding import Call, Instruction, Register, binds, require
from .slices import clear, is_outside, move, note, same_sizes, slice_bytes


@kernel
def _partition(step: Step) -> None:
    data, leading, made = step.inputs[0], len(step.inputs[1].shape), step.outputs
    if not same_sizes(data.shape[:leading], step.inputs[1].shape):
        raise Rejected("the partitions do not fit the data")
    partitions, counts = integers(step.inputs[1]), temporary(step, len(made), np.int64)
    fill(counts, 0)
    for k in range(len(partitions)):
        if not is_outside(partitions[k], len(made)):
            counts[partitions[k]] += 1
        elif step.arguments[0]:
            note(step, partitions[k], len(made))
            raise Rejected("a partition is out of range: {0} is not in [0, {1})")
    for part in range(len(made)):
        made[part].shape[0], counts[part] = counts[part], 0
        copy(made[part].shape[1:], data.shape[leading:])
        allocate(step, made[part])
    source, width = raw_bytes(data), slice_bytes(data, leading)
    for k in range(len(partitions)):
        part = partitions[k]
        if not is_outside(part, len(made)):
            move(raw_bytes(made[part]), counts[part], source, k, width)
            counts[part] += 1


@binds("partition")
def partition(step: Instruction, data: Register, partitions: Register, *, count: int) -> Call:
    require(partitions.is_index, partitions.rank <= data.rank, count == len(step.outputs))
    step.gives(*[(data.dtype, data.rank - partitions.rank + 1)] * count)
    return Call(_partition, [data, partitions], [not step.plan.ignores_bad_indices])


@kernel
def _stitch(step: Step) -> None:
    y, parts, last = step.outputs[0], len(step.inputs) // 2, -1
    for part in range(parts):
        indices, data = step.inputs[part], step.inputs[parts + part]
        leading, rows = len(indices.shape), integers(indices)
        if not part:
            copy(y.shape[1:], data.shape[leading:])
        fits = same_sizes(data.shape[:leading], indices.shape)
        if not (fits and same_sizes(data.shape[leading:], y.shape[1:])):
            raise Rejected("the indices do not fit the data")
        for k in range(len(rows)):
            if rows[k] < 0 and step.arguments[0]:
                raise Rejected("an index is negative")
            last = max(last, rows[k])
    y.shape[0] = last + 1
    allocate(step, y)
    stitched, width = raw_bytes(y), slice_bytes(y, 1)
    clear(stitched)
    for part in range(parts):
        rows, source = integers(step.inputs[part]), raw_bytes(step.inputs[parts + part])
        for k in range(len(rows)):
            if rows[k] >= 0:
                move(stitched, rows[k], source, k, width)


@binds("stitch")
def stitch(step: Instruction, indices: Sequence[Register], data: Sequence[Register]) -> Call:
    (y,) = step.outputs
    require(len(indices) == len(data) > 0, y.rank)
    for rows, slices in zip(indices, data):
        require(rows.is_index, slices.dtype == y.dtype, slices.rank - rows.rank == y.rank - 1)
    return Call(_stitch, [*indices, *data], [not step.plan.ignores_bad_indices])
