"""Kernels for rows of different lengths that lie end to end."""

from collections.abc import Sequence

import numpy as np

from ...jit.compiling import inline, subroutine
from ...jit.memory import allocate, allocate_as, counted, fill
from ...jit.spans import Span, copy
from ...jit.steps import Rejected, Step, Tensor, elements, integers, kernel, raw_bytes
from ...plan.binding import I32, Call, Instruction, Register, binds, require
from .slices import copy_bytes, is_outside, repeat_into, same_sizes, scalar, slice_bytes


@kernel
def _row_ids(step: Step) -> None:
    lengths, total = integers(step.inputs[0]), 0
    for row in range(len(lengths)):
        total += max(0, min(lengths[row], 2**31))
    if total >= 2**31:
        raise Rejected("the rows hold 2^31 items or more")
    allocate_as(step, step.outputs[0], (total,))
    ids, at = elements(step.outputs[0], np.int32), 0
    for row in range(len(lengths)):
        fill(ids[at : at + max(0, lengths[row])], row)
        at += max(0, lengths[row])


@binds("row_ids")
def row_ids(step: Instruction, lengths: Register) -> Call:
    require(lengths.is_index)
    step.gives((I32, 1))
    return Call(_row_ids, [lengths])


@kernel
def _item_rows(step: Step) -> None:
    ends, count = integers(step.inputs[0]), max(0, scalar(step.inputs[1]))
    allocate_as(step, step.outputs[0], (count,))
    rows, at = elements(step.outputs[0], np.int32), 0
    for row in range(len(ends) + 1):
        end = max(at, min(ends[row], count)) if row < len(ends) else count
        fill(rows[at:end], row)
        at = end


@binds("item_rows")
def item_rows(step: Instruction, ends: Register, count: Register) -> Call:
    require(ends.is_index, count.is_index)
    step.gives((I32, 1))
    return Call(_item_rows, [ends, count])


@kernel
def _running_max(step: Step) -> None:
    x, y = step.inputs[0], step.outputs[0]
    allocate_as(step, y, x.shape)
    given, result, most = integers(x), integers(y), 0
    for k in range(len(given)):
        result[k] = most = max(most, given[k])


@binds("running_max")
def running_max(step: Instruction, x: Register) -> Call:
    require(x.is_index)
    step.gives((x.dtype, x.rank))
    return Call(_running_max, [x])


@subroutine
def _check_splits(splits: Span[int], items: int) -> None:
    if not len(splits):
        raise Rejected("the row splits are empty")
    falls = False
    for k in range(1, len(splits)):
        falls |= splits[k] < splits[k - 1]
    if falls:
        raise Rejected("the row splits are not sorted")
    if splits[0] < 0 or splits[len(splits) - 1] > items:
        raise Rejected("a row split is out of range")


@kernel
def _row_splits(step: Step) -> None:
    splits, items = integers(step.inputs[0]), scalar(step.inputs[1])
    if step.arguments[0] and len(splits):
        if splits[0]:
            raise Rejected("the row splits do not start at zero")
        if splits[len(splits) - 1] != items:
            raise Rejected("the row splits miss some values")
    _check_splits(splits, min(items, 2**31 - 1))
    allocate_as(step, step.outputs[0], (len(splits),))
    narrow = elements(step.outputs[0], np.int32)
    for k in range(len(splits)):
        narrow[k] = splits[k]


@binds("row_splits")
def row_splits(step: Instruction, splits: Register, count: Register, *, is_whole: bool) -> Call:
    require(splits.is_index, count.is_index)
    step.gives((I32, 1))
    return Call(_row_splits, [splits, count], [is_whole])


_VALUES, _DEFAULT, _SHAPE, _ROW_COUNT, _PARTITIONS = range(5)
_TOO_LONG = "a row partition is longer than what it divides"


@inline
def _run_end(ids: Span[int], start: int) -> int:
    end = start + 1
    while end < len(ids) and ids[end] == ids[start]:
        end += 1
    return end


@subroutine
def _widest_row(partition: Span[int], is_row_ids: int) -> int:
    widest = at = 0
    while at < len(partition) - (not is_row_ids):
        end = _run_end(partition, at) if is_row_ids else at + 1
        widest, at = max(widest, end - at if is_row_ids else partition[end] - partition[at]), end
    return widest


@inline
def _set_shape(step: Step, y: Tensor, rows: int) -> None:
    values, wanted = step.inputs[_VALUES], integers(step.inputs[_SHAPE])
    levels = len(step.arguments)
    if len(wanted) != len(y.shape):
        raise Rejected("the shape does not fit the values")
    copy(y.shape[levels + 1 :], values.shape[1:])
    for axis in range(len(wanted)):
        if wanted[axis] < -1:
            raise Rejected("a size is negative")
        if axis > levels:
            if wanted[axis] != -1 and wanted[axis] != y.shape[axis]:
                raise Rejected("the shape does not fit the values")
        elif wanted[axis] >= 0 or not axis:
            y.shape[axis] = rows if wanted[axis] < 0 else wanted[axis]
        else:
            partition = integers(step.inputs[_PARTITIONS + axis - 1])
            y.shape[axis] = _widest_row(partition, step.arguments[axis - 1])


@inline
def _check_partitions(step: Step, rows: int) -> None:
    for level in range(len(step.arguments)):
        partition = integers(step.inputs[_PARTITIONS + level])
        if step.arguments[level]:
            for k in range(len(partition)):
                if is_outside(partition[k], rows) or partition[k] < partition[max(k - 1, 0)]:
                    raise Rejected("the row ids are not sorted, or one is out of range")
            rows = len(partition)
            continue
        _check_splits(partition, 2**62)
        if partition[0]:
            raise Rejected("the row splits do not start at zero")
        if len(partition) - 1 > rows:
            raise Rejected(_TOO_LONG)
        rows = partition[len(partition) - 1]
    if rows > step.inputs[_VALUES].shape[0]:
        raise Rejected(_TOO_LONG)


@inline
def _count_below(ascending: Span[int], limit: int) -> int:
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ascending[middle] < limit else (low, middle)
    return low


@inline
def _place_of(step: Step, row: int) -> int:
    """The number of an innermost row among those of the result, or -1 if it is cut off."""
    shape, place, scale = step.outputs[0].shape, 0, 1
    for level in range(len(step.arguments) - 2, -1, -1):
        partition, by_ids = integers(step.inputs[_PARTITIONS + level]), step.arguments[level]
        parent = partition[row] if by_ids else _count_below(partition, row + 1) - 1
        offset = row - (_count_below(partition, parent) if by_ids else partition[parent])
        if offset >= shape[level + 1]:
            return -1
        row, place, scale = parent, place + offset * scale, scale * shape[level + 1]
    return place + row * scale if row < shape[0] else -1


@kernel
def _to_tensor(step: Step) -> None:
    values, y, levels = step.inputs[_VALUES], step.outputs[0], len(step.arguments)
    by_ids, first = step.arguments[0], step.inputs[_PARTITIONS]
    rows = scalar(step.inputs[_ROW_COUNT]) if by_ids else first.size - 1
    _set_shape(step, y, rows)
    if counted(y.shape):
        _check_partitions(step, rows)  # before a made-up width takes its memory
    allocate(step, y)
    if not y.size:
        return
    default = step.inputs[_DEFAULT]
    if len(default.shape) and not same_sizes(default.shape, values.shape[1:]):
        raise Rejected("the default value does not fit the values")
    result, source, size = raw_bytes(y), raw_bytes(values), slice_bytes(values, 1)
    repeat_into(result, raw_bytes(default))
    partition, by_ids = integers(step.inputs[_PARTITIONS + levels - 1]), step.arguments[levels - 1]
    at, row, width = 0, -1, y.shape[levels]
    while at < (len(partition) if by_ids else partition[len(partition) - 1]):
        row = partition[at] if by_ids else row + 1
        end = _run_end(partition, at) if by_ids else partition[row + 1]
        place, kept = _place_of(step, row), min(end - at, width)
        if place >= 0:
            copy_bytes(result[place * width * size :], source[at * size : (at + kept) * size])
        at = end


@binds("ragged_to_tensor")
def ragged_to_tensor(
    step: Instruction,
    values: Register,
    default: Register,
    extent: Register,
    row_count: Register | None,
    partitions: Sequence[Register],
    *,
    are_row_ids: Sequence[bool],
) -> Call:
    require(values.rank, default.dtype == values.dtype, len(partitions) == len(are_row_ids) > 0)
    require(bool(row_count) == are_row_ids[0])
    step.gives((values.dtype, values.rank + len(partitions)))
    indexes = [extent, row_count or extent, *partitions]
    require(*(x.is_index for x in indexes))
    return Call(_to_tensor, [values, default, *indexes], are_row_ids)
