"""Kernels that combine or count what shares a segment or a bin."""

from functools import cache

import numpy as np

from ...jit.compiling import Compiled, inline
from ...jit.memory import allocate, allocate_as, fill, temporary
from ...jit.native import call
from ...jit.spans import copy, item_type, span
from ...jit.steps import Rejected, Step, elements, integers, kernel, product, raw_bytes, task
from ...jit.threads import parallel
from ...plan.binding import F16, I64, Call, DType, Instruction, Register, binds, require
from .combining import COMBINER_STATE, combine, combiner
from .slices import clear, is_outside, note, repeat_into, same_sizes, scalar

_IS_SORTED, _RAISES, _CLEARS_EMPTY, _DIVIDE = range(1, 5)


@kernel
def _segment_count(step: Step) -> None:
    ids = integers(step.inputs[0])
    last = ids[len(ids) - 1] if len(ids) else -1
    if last >= 2**31 - 1:
        raise Rejected("a segment id is out of range")
    allocate(step, step.outputs[0])
    elements(step.outputs[0], np.int64)[0] = max(last + 1, 0)


@binds("segment_count")
def segment_count(step: Instruction, segment_ids: Register) -> Call:
    require(segment_ids.is_index)
    step.gives((I64, 0))
    return Call(_segment_count, [segment_ids])


@cache
def _divider(dtype: DType, takes_root: bool) -> Compiled:
    item, is_float = item_type(dtype), dtype.kind == "f"

    @task
    def divide(step: Step, address: int, count: int) -> None:
        y, members = elements(step.outputs[0], item), span(address, count, np.int64)
        width = step.state[0]
        for row in range(count):
            divisor = max(members[row], 1)
            scale = item(np.sqrt(divisor) if takes_root else divisor)
            for k in range(row * width, (row + 1) * width):
                if is_float:
                    y[k] = y[k] / scale
                else:
                    y[k] = y[k] // scale + ((y[k] < 0) & (y[k] % scale != 0))

    return divide


@kernel
def _segment_reduce(step: Step) -> None:
    data, ids, y, options = step.inputs[0], step.inputs[1], step.outputs[0], step.arguments
    if not same_sizes(data.shape[: len(ids.shape)], ids.shape):
        raise Rejected("the segment ids do not match the data")
    y.shape[0] = count = scalar(step.inputs[2])
    if count < 0:
        raise Rejected("the number of segments is negative")
    copy(y.shape[1:], data.shape[len(ids.shape) :])
    allocate(step, y)
    given, positions = integers(ids), temporary(step, ids.size, np.int64)
    for k in range(len(given)):
        if options[_IS_SORTED] and k and given[k] < given[k - 1]:
            raise Rejected("the segment ids are not sorted")
        positions[k] = given[k]
        if is_outside(given[k], count):
            if options[_RAISES] and (options[_IS_SORTED] or given[k] >= 0):
                note(step, given[k], count)
                raise Rejected("a segment id is out of range: {0} is not in [0, {1})")
            positions[k] = -1
    if not y.size:
        return
    width, result = y.size // count, raw_bytes(y)
    repeat_into(result, raw_bytes(step.inputs[3]))
    combine(step, positions, width)
    if options[_CLEARS_EMPTY] or options[_DIVIDE]:
        members = temporary(step, count, np.int64)
        fill(members, 0)
        for k in range(len(positions)):
            if positions[k] >= 0:
                members[positions[k]] += 1
        for row in range(count):
            if not members[row]:
                clear(result[row * width * y.item_size : (row + 1) * width * y.item_size])
        if options[_DIVIDE]:
            call(options[_DIVIDE], (step, members.address, count))


def _start(dtype: DType, reduction: str, empty_is_zero: bool) -> Register:
    """What a segment holds before its first element."""
    start: float = reduction == "prod"
    if reduction in ("max", "min"):
        limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        is_open = dtype.kind == "f" and empty_is_zero
        start = ((-np.inf, np.inf) if is_open else (limits.min, limits.max))[reduction == "min"]
    return Register.of(np.array(start, dtype))


@binds("segment_reduce")
def segment_reduce(
    step: Instruction,
    data: Register,
    segment_ids: Register,
    count: Register,
    *,
    is_sorted: bool,
    empty_is_zero: bool,
    **attributes: str,
) -> Call:
    dtype, reduction = data.dtype, attributes["combiner"]
    require(data.is_float or data.is_integer, segment_ids.is_index, count.is_index)
    require(segment_ids.rank <= data.rank, reduction != "none")
    step.gives((dtype, data.rank - segment_ids.rank + 1))
    divides = reduction in ("mean", "sqrtn")
    arguments: list[int | Compiled] = [
        combiner(dtype, "sum" if divides else reduction),
        is_sorted,
        not step.plan.ignores_bad_indices,
        empty_is_zero and reduction in ("max", "min"),
        divides and _divider(dtype, reduction == "sqrtn"),
    ]
    inputs = [data, segment_ids, count, _start(dtype, reduction, empty_is_zero)]
    return Call(_segment_reduce, inputs, arguments, COMBINER_STATE)


_BINS, _WIDTH, _WEIGHTS, _ROWS, _DENSE_SHAPE = range(5)
_TASK, _IS_BINARY, _IS_LISTED, _VALIDATES = range(4)
_TILE_BYTES = 1 << 14


@cache
def _counter(dtype: DType) -> Compiled:
    item = item_type(dtype)

    @inline
    def add(step: Step, row: int, k: int, width: int) -> None:
        y, weights = elements(step.outputs[0], item), elements(step.inputs[_WEIGHTS], item)
        column = integers(step.inputs[_BINS])[k]
        if not is_outside(column, width):
            total = y[row * width + column] + (weights[k] if len(weights) else item(1))
            y[row * width + column] = item(1) if step.arguments[_IS_BINARY] else total

    @task
    def count(step: Step, start: int, stop: int) -> None:
        """Padded rows go tile by tile, so that each line of the result is loaded once."""
        y, is_listed = step.outputs[0], step.arguments[_IS_LISTED]
        width, stride = y.shape[len(y.shape) - 1], step.state[0]
        tile = max(1, _TILE_BYTES // (width * y.item_size))
        for first in range(start, stop, tile):
            last = min(first + tile, stop)
            fill(elements(y, item)[first * width : last * width], 0)
            for row in range(first, first if is_listed else last):
                for k in range(row * stride, (row + 1) * stride):
                    add(step, row, k, width)
        rows = integers(step.inputs[_ROWS])
        for k in range(step.inputs[_BINS].size if is_listed else 0):
            if not is_outside(rows[k * stride] - start, stop - start):
                add(step, rows[k * stride], k, width)

    return count


@inline
def _validate(step: Step) -> None:
    """What `SparseToDense` demands of the indices of a matrix."""
    indices, shape = integers(step.inputs[_ROWS]), integers(step.inputs[_DENSE_SHAPE])
    if step.state[0] != 2 or len(shape) != 2:
        raise Rejected("the indices do not have the shape's rank")
    if shape[1] < 0:
        raise Rejected("a size is negative")
    last_row = last_column = -1
    for at in range(0, len(indices), 2):
        row, column = indices[at], indices[at + 1]
        if is_outside(row, shape[0]) | is_outside(column, shape[1]):
            raise Rejected("an index is out of range")
        if (row < last_row) | ((row == last_row) & (column <= last_column)):
            raise Rejected("an index is out of order or repeated")
        last_row, last_column = row, column


@kernel
def _bincount(step: Step) -> None:
    given, y, last = step.inputs, step.outputs[0], len(step.outputs[0].shape) - 1
    bins, rows = given[_BINS], given[_ROWS]
    if given[_WEIGHTS].size and given[_WEIGHTS].size != bins.size:
        raise Rejected("the weights do not match the input")
    if step.arguments[_IS_LISTED]:
        step.state[0] = product(rows.shape[1:])
        if rows.shape[0] != bins.size or not step.state[0] or not given[_DENSE_SHAPE].size:
            raise Rejected("the numbers of indices and values differ")
        allocate_as(step, y, (integers(given[_DENSE_SHAPE])[0], scalar(given[_WIDTH])))
        if step.arguments[_VALIDATES]:
            _validate(step)
    else:
        copy(y.shape, bins.shape)
        step.state[0], y.shape[last] = bins.shape[last], scalar(given[_WIDTH])
        allocate(step, y)
    if y.size:
        # Each share of the rows goes through all listed entries, so only clearing gains by threads.
        clearing, is_listed = y.size * y.item_size // 24, step.arguments[_IS_LISTED]
        time = 0 if is_listed and clearing < 16 * bins.size else clearing + 2 * bins.size
        parallel(step, step.arguments[_TASK], y.size // y.shape[last], time)


@binds("bincount")
def bincount(
    step: Instruction,
    bins: Register,
    width: Register,
    weights: Register | None,
    rows: Register | None,
    dense_shape: Register | None,
    *,
    of: DType,
    is_binary: bool,
    validates: bool,
) -> Call:
    require(bins.is_index, bins.rank, width.is_index, of.kind in "iuf", of != F16)
    require(not weights or weights.dtype == of)
    require(not rows or (rows.is_index and rows.rank and dense_shape and dense_shape.is_index))
    step.gives((of, 2 if rows else bins.rank))
    weights = weights or Register.of(np.zeros(0, of))
    validates = validates and not step.plan.ignores_bad_indices
    inputs = [bins, width, weights, rows or bins, dense_shape or bins]
    return Call(_bincount, inputs, [_counter(of), is_binary, rows is not None, validates], 1)
