"""Kernels that join, reorder, repeat or cut tensors of any type."""

from collections.abc import Sequence

import numpy as np
from numba import float32

from ...jit.compiling import Compiled, inline
from ...jit.memory import allocate, counted
from ...jit.native import call
from ...jit.spans import Span, copy
from ...jit.steps import Rejected, Step, elements, integers, kernel, product, raw_bytes, task
from ...jit.threads import parallel
from ...jit.vectors import VectorType, load, store, transposed
from ...plan.binding import F32, Call, Instruction, Register, binds, require
from .strided import add_axis, broadcast_walk, copy_walk, new_walk, walk_arguments

_TILE_BYTES = 1 << 14


@task
def _join_rows(step: Step, start: int, stop: int) -> None:
    """Goes tile by tile, so that each line of the result is loaded once."""
    joined, axis = raw_bytes(step.outputs[0]), step.arguments[1]
    width = step.state[0]
    tile = max(1, _TILE_BYTES // max(width, 1))
    for first in range(start, stop, tile):
        offset = 0
        for k in range(len(step.inputs)):
            part = step.inputs[k]
            source, own = raw_bytes(part), product(part.shape[axis:]) * part.item_size
            for row in range(first, min(first + tile, stop)):
                copy(joined[row * width + offset :], source[row * own : (row + 1) * own])
            offset += own


@kernel
def _join(step: Step) -> None:
    y, axis, is_new_axis = step.outputs[0], step.arguments[1], step.arguments[2]
    first, length = step.inputs[0].shape, 0
    for k in range(len(step.inputs)):
        shape = step.inputs[k].shape
        length += 1 if is_new_axis else shape[axis]
        for other in range(len(shape)):
            if shape[other] != first[other] and (is_new_axis or other != axis):
                step.worker.details[0], step.worker.details[1] = first[other], shape[other]
                raise Rejected("the joined tensors differ in size: {0} and {1}")
    for other in range(len(first)):
        y.shape[other + (is_new_axis if other >= axis else 0)] = first[other]
    y.shape[axis] = length
    allocate(step, y)
    if y.size:
        rows = product(y.shape[:axis])
        step.state[0] = y.size * y.item_size // rows
        parallel(step, step.arguments[0], rows, rows * (2 * len(step.inputs) + step.state[0] // 32))


@binds("concat", "stack")
def join(step: Instruction, parts: Sequence[Register], *, axis: int) -> Call:
    ((dtype, rank),) = {(x.dtype, x.rank) for x in parts}
    is_new_axis = step.name == "stack"
    require(0 <= axis < rank + is_new_axis)
    step.gives((dtype, rank + is_new_axis))
    return Call(_join, parts, [_join_rows, axis, is_new_axis], 1)


@inline
def _show_or_copy(step: Step, walk: Span[int]) -> None:
    """A walk in the input's own order needs no copy."""
    x, y = step.inputs[0], step.outputs[0]
    size = counted(y.shape)
    if size and walk[0] == 1 and (walk[3] == 1 or size == 1):
        y.address, y.size = x.address + walk[1] * x.item_size, size
    else:
        allocate(step, y)
        copy_walk(step, walk)


@kernel
def _transpose(step: Step) -> None:
    x, y, order = step.inputs[0], step.outputs[0], step.arguments[2 : 2 + len(step.inputs[0].shape)]
    walk = new_walk(step, len(order))
    for axis in range(len(order) - 1, -1, -1):
        y.shape[axis] = x.shape[order[axis]]
        add_axis(walk, y.shape[axis], product(x.shape[order[axis] + 1 :]))
    _show_or_copy(step, walk)


_SIDE = 8
_ROW = VectorType(float32, _SIDE)


@task
def _turn_blocks(step: Step, start: int, stop: int) -> None:
    """Each unit is eight columns of a matrix. The last blocks overlap those before them."""
    x, y = elements(step.inputs[0], np.float32), elements(step.outputs[0], np.float32)
    rows, columns = step.state[0], step.state[1]
    strips = -(-columns // _SIDE)
    for unit in range(start, stop):
        base, column = unit // strips * rows * columns, min(unit % strips * _SIDE, columns - _SIDE)
        for first in range(0, rows, _SIDE):
            row = min(first, rows - _SIDE)
            source = x[base + row * columns + column :]
            block = (
                load(_ROW, source, 0, None),
                load(_ROW, source, columns, None),
                load(_ROW, source, 2 * columns, None),
                load(_ROW, source, 3 * columns, None),
                load(_ROW, source, 4 * columns, None),
                load(_ROW, source, 5 * columns, None),
                load(_ROW, source, 6 * columns, None),
                load(_ROW, source, 7 * columns, None),
            )
            turned = transposed(block)
            for k in range(_SIDE):
                store(turned[k], y, base + (column + k) * rows + row, None)


@kernel
def _transpose_matrices(step: Step) -> None:
    """Swaps the last two axes in vector registers, if they are long enough."""
    x, y, rank = step.inputs[0], step.outputs[0], len(step.inputs[0].shape)
    rows, columns = x.shape[rank - 2], x.shape[rank - 1]
    if min(rows, columns) < _SIDE:
        call(step.arguments[2 + rank], (step,))
        return
    copy(y.shape, x.shape)
    y.shape[rank - 2], y.shape[rank - 1] = columns, rows
    allocate(step, y)
    step.state[0], step.state[1] = rows, columns
    units = x.size // (rows * columns) * -(-columns // _SIDE)
    parallel(step, step.arguments[3 + rank], units, x.size // 4)


@binds("transpose")
def transpose(step: Instruction, x: Register, *, order: Sequence[int]) -> Call:
    require(sorted(order) == list(range(x.rank)))
    step.gives((x.dtype, x.rank))
    arguments: list[int | Compiled] = [*walk_arguments(x), *order]
    if x.dtype == F32 and list(order) == [*range(x.rank - 2), x.rank - 1, x.rank - 2]:
        arguments += _transpose, _turn_blocks
        return Call(_transpose_matrices, [x], arguments, 2, shares=True)
    return Call(_transpose, [x], arguments, 2, shares=True)


@kernel
def _broadcast(step: Step) -> None:
    y, target = step.outputs[0], integers(step.inputs[1])
    if len(target) != len(y.shape):
        raise Rejected("the shape has another rank than was inferred")
    for axis in range(len(target)):
        y.shape[axis] = target[axis]
    _show_or_copy(step, broadcast_walk(step, step.inputs[0], y.shape))


@binds("broadcast")
def broadcast(step: Instruction, x: Register, target: Register) -> Call | None:
    (y,) = step.outputs
    require(y.dtype == x.dtype, y.rank >= x.rank)
    call = Call(_broadcast, [x, target], walk_arguments(y), 2, shares=True)
    return call if target.is_index else None


@kernel
def _tile(step: Step) -> None:
    x, y, repeats = step.inputs[0], step.outputs[0], integers(step.inputs[1])
    if len(repeats) != len(x.shape):
        raise Rejected("there must be one count for each axis")
    walk, stride = new_walk(step, 2 * len(repeats)), 1
    for axis in range(len(repeats) - 1, -1, -1):
        if not 0 <= repeats[axis] < 2**31:
            raise Rejected("a count is negative or too large")
        y.shape[axis] = x.shape[axis] * repeats[axis]
        add_axis(walk, x.shape[axis], stride)
        add_axis(walk, repeats[axis], 0)
        stride *= x.shape[axis]
    _show_or_copy(step, walk)


@binds("tile")
def tile(step: Instruction, x: Register, repeats: Register) -> Call | None:
    step.gives((x.dtype, x.rank))
    call = Call(_tile, [x, repeats], walk_arguments(x), 2, shares=True)
    return call if repeats.is_index else None


@inline
def _slice_end(position: int, length: int, stride: int) -> int:
    position = position + length if position < 0 else position
    return min(max(position, 0), length) if stride > 0 else min(max(position, -1), length - 1)


@kernel
def _slice(step: Step) -> None:
    x, y, axis, stride = step.inputs[0], step.outputs[0], step.arguments[2], step.arguments[3]
    if step.inputs[1].size != 1 or step.inputs[2].size != 1:
        raise Rejected("a slice takes one start and one stop")
    length, inner = x.shape[axis], product(x.shape[axis + 1 :])
    start = _slice_end(integers(step.inputs[1])[0], length, stride)
    stop = _slice_end(integers(step.inputs[2])[0], length, stride)
    copy(y.shape, x.shape)
    y.shape[axis] = max(0, -((start - stop) // stride))
    walk = new_walk(step, 3)
    walk[1] = start * inner
    add_axis(walk, inner, 1)
    add_axis(walk, y.shape[axis], stride * inner)
    add_axis(walk, product(x.shape[:axis]), length * inner)
    _show_or_copy(step, walk)


@binds("slice")
def slice_axis(
    instruction: Instruction,
    /,
    x: Register,
    start: Register,
    stop: Register,
    *,
    axis: int,
    step: int,
) -> Call:
    require(0 <= axis < x.rank, step, start.is_index, stop.is_index)
    instruction.gives((x.dtype, x.rank))
    stride = max(-(2**31), min(step, 2**31))
    return Call(_slice, [x, start, stop], [*walk_arguments(x), axis, stride], 2, shares=True)
