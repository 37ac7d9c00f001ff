"""Kernels that read or write a dense tensor at coordinates."""

import numpy as np

from ...jit.compiling import inline, subroutine
from ...jit.memory import allocate, allocate_as, counted, temporary
from ...jit.spans import Span, copy
from ...jit.steps import Rejected, Step, Tensor, integers, kernel, product, raw_bytes, task
from ...jit.threads import parallel
from ...plan.binding import F16, Call, Instruction, Register, binds, require
from ..control import keep
from .combining import COMBINER_STATE, check_order, combine, combiner, flat_positions
from .slices import clear, is_outside, move, repeat_into, same_sizes, scalar, slice_bytes

_UPDATES, _INDICES, _DATA, _SHAPE = range(4)
_COMBINER, _RAISES, _NEEDS_PLACES, _VALIDATES, _IS_SPARSE = range(5)
_TILE_BYTES = 1 << 14


@inline
def _leading(indices: Tensor) -> Span[int]:
    return indices.shape[: len(indices.shape) - 1]


@inline
def _check_places(count: int, extent: Span[int]) -> None:
    if count and not product(extent):
        raise Rejected("there are indices into an empty tensor")


@kernel
def _scatter(step: Step) -> None:
    updates, indices, data = step.inputs[_UPDATES], step.inputs[_INDICES], step.inputs[_DATA]
    y, options, lead = step.outputs[0], step.arguments, _leading(indices)
    if len(step.inputs) > _SHAPE:
        shape = integers(step.inputs[_SHAPE])
        if len(shape) != len(y.shape):
            raise Rejected("the indices do not have the shape's rank")
        for axis in range(len(shape)):
            y.shape[axis] = shape[axis]
        allocate(step, y)
        repeat_into(raw_bytes(y), raw_bytes(data))
    else:
        keep(step, y, data)
    depth, count = len(y.shape), counted(lead)
    if len(updates.shape) or not options[_IS_SPARSE]:
        depth -= len(updates.shape) - len(lead)
        if not same_sizes(lead, updates.shape[: len(lead)]):
            raise Rejected("the numbers of indices and values differ")
        if not same_sizes(y.shape[depth:], updates.shape[len(lead) :]):
            raise Rejected("the updates do not have the shape of the indexed slices")
    if options[_NEEDS_PLACES]:
        _check_places(count, y.shape[:depth])
    positions = flat_positions(step, indices, count, y.shape[:depth], options[_RAISES])
    if options[_VALIDATES]:
        check_order(positions)
    combine(step, positions, product(y.shape[depth:]))


@binds("scatter_at", "scatter_nd")
def scatter_at(
    step: Instruction,
    data: Register,
    indices: Register,
    updates: Register,
    extent: Register | None = None,
    *,
    reduction: str,
    ignores_bad: bool = False,
) -> Call:
    """The checks of `scatter_nd` are steps of their own, so it skips bad indices."""
    (y,) = step.outputs
    require(y.dtype == data.dtype == updates.dtype, indices.is_index, indices.rank)
    require(0 <= updates.rank - indices.rank + 1 <= y.rank)
    require(extent.is_index and not data.rank if extent else data.rank == y.rank)
    checks = step.name == "scatter_at" and not step.plan.ignores_bad_indices
    arguments = [checks and not ignores_bad, checks and ignores_bad, False, False]
    inputs = [updates, indices, data, *filter(None, [extent])]
    return Call(_scatter, inputs, [combiner(y.dtype, reduction), *arguments], COMBINER_STATE)


@binds("sparse_to_dense")
def sparse_to_dense(
    step: Instruction,
    indices: Register,
    dense_shape: Register,
    values: Register,
    default: Register,
    *,
    validate: bool,
) -> Call:
    (y,) = step.outputs
    require(y.dtype == values.dtype == default.dtype, values.rank <= 1, not default.rank)
    require(indices.is_index, indices.rank == 2, dense_shape.is_index)
    raises = not step.plan.ignores_bad_indices
    arguments = [raises, False, raises and validate, True]
    inputs = [values, indices, default, dense_shape]
    return Call(_scatter, inputs, [combiner(y.dtype, "none"), *arguments], COMBINER_STATE)


@kernel
def _gather_nd(step: Step) -> None:
    params, indices, y = step.inputs[0], step.inputs[1], step.outputs[0]
    lead = _leading(indices)
    depth, count = len(params.shape) + len(lead) - len(y.shape), counted(lead)
    copy(y.shape, lead)
    copy(y.shape[len(lead) :], params.shape[depth:])
    allocate(step, y)
    if step.arguments[1]:
        _check_places(count, params.shape[:depth])
    positions = flat_positions(step, indices, count, params.shape[:depth], step.arguments[0])
    _pick(y, params, positions, slice_bytes(params, depth))


@subroutine
def _pick(y: Tensor, data: Tensor, positions: Span[int], width: int) -> None:
    source, picked = raw_bytes(data), raw_bytes(y)
    for k in range(len(positions)):
        if positions[k] < 0:
            clear(picked[k * width : (k + 1) * width])
        else:
            move(picked, k, source, positions[k], width)


@binds("gather_nd")
def gather_nd(step: Instruction, params: Register, indices: Register, *, ignores_bad: bool) -> Call:
    (y,) = step.outputs
    require(y.dtype == params.dtype, indices.is_index, indices.rank)
    require(0 <= y.rank - indices.rank + 1 <= params.rank)
    checks = not step.plan.ignores_bad_indices
    return Call(_gather_nd, [params, indices], [checks and not ignores_bad, checks and ignores_bad])


@subroutine
def _positions_along(step: Step, indices: Tensor, shape: Span[int], axis: int) -> Span[int]:
    """The position in `shape` of each index's own place, with the index for that on `axis`."""
    given, positions = integers(indices), temporary(step, indices.size, np.int64)
    for other in range(len(shape)):
        if other != axis and indices.shape[other] > shape[other]:
            raise Rejected("the indices are larger than the tensor")
    if not indices.size:
        return positions
    last, stride = len(shape) - 1, product(shape[axis + 1 :])
    length = indices.shape[last]
    for row in range(indices.size // length):
        start, rest, scale = 0, row, shape[last]
        for other in range(last - 1, -1, -1):
            rest, place = divmod(rest, indices.shape[other]) if other else (0, rest)
            start += 0 if other == axis else place * scale
            scale *= shape[other]
        for k in range(length):
            index = given[row * length + k]
            position = start + index * stride + (0 if axis == last else k)
            positions[row * length + k] = -1 if is_outside(index, shape[axis]) else position
    return positions


@kernel
def _gather_elements(step: Step) -> None:
    data, indices, y = step.inputs[0], step.inputs[1], step.outputs[0]
    allocate_as(step, y, indices.shape)
    _pick(y, data, _positions_along(step, indices, data.shape, step.arguments[0]), y.item_size)


@binds("gather_elements")
def gather_elements(step: Instruction, data: Register, indices: Register, *, axis: int) -> Call:
    require(indices.is_index, indices.rank == data.rank, -data.rank <= axis < data.rank)
    step.gives((data.dtype, data.rank))
    return Call(_gather_elements, [data, indices], [axis % data.rank])


@kernel
def _scatter_elements(step: Step) -> None:
    indices, y = step.inputs[_INDICES], step.outputs[0]
    if not same_sizes(indices.shape, step.inputs[_UPDATES].shape):
        raise Rejected("the numbers of indices and values differ")
    keep(step, y, step.inputs[_DATA])
    combine(step, _positions_along(step, indices, y.shape, step.arguments[1]), 1)


@binds("scatter_elements")
def scatter_elements(
    step: Instruction,
    data: Register,
    indices: Register,
    updates: Register,
    *,
    axis: int,
    reduction: str,
) -> Call | None:
    require(indices.is_index, indices.rank == data.rank, -data.rank <= axis < data.rank)
    require(updates.dtype == data.dtype)
    step.gives((data.dtype, data.rank))
    if data.dtype == F16 and reduction != "none":
        return None
    update = combiner(data.dtype, reduction)
    inputs = [updates, indices, data]
    return Call(_scatter_elements, inputs, [update, axis % data.rank], COMBINER_STATE)


@task
def _mark(step: Step, start: int, stop: int) -> None:
    """Goes tile by tile, so that each line of the result is loaded once."""
    indices, on, off = integers(step.inputs[0]), step.inputs[2], step.inputs[3]
    y, axis = step.outputs[0], step.arguments[1]
    marked, depth, inner = raw_bytes(y), y.shape[axis], product(y.shape[axis + 1 :])
    width = depth * inner * y.item_size
    tile = max(1, _TILE_BYTES // width)
    for first in range(start, stop, tile):
        last = min(first + tile, stop)
        repeat_into(marked[first * width : last * width], raw_bytes(off))
        for row in range(first, last):
            for k in range(inner):
                index = indices[row * inner + k]
                if not is_outside(index, depth):
                    move(marked, (row * depth + index) * inner + k, raw_bytes(on), 0, y.item_size)


@kernel
def _one_hot(step: Step) -> None:
    indices, y, axis = step.inputs[0], step.outputs[0], step.arguments[1]
    copy(y.shape, indices.shape[:axis])
    copy(y.shape[axis + 1 :], indices.shape[axis:])
    y.shape[axis] = scalar(step.inputs[1])
    if y.shape[axis] < 0:
        raise Rejected("the depth is negative")
    allocate(step, y)
    if y.size:
        time = 2 * indices.size + y.size * y.item_size // 24
        parallel(step, step.arguments[0], product(y.shape[:axis]), time)


@binds("one_hot")
def one_hot(
    step: Instruction, indices: Register, depth: Register, on: Register, off: Register, *, axis: int
) -> Call:
    require(indices.is_index, depth.is_index, on.dtype == off.dtype, not on.rank, not off.rank)
    require(0 <= axis <= indices.rank)
    step.gives((on.dtype, indices.rank + 1))
    return Call(_one_hot, [indices, depth, on, off], [_mark, axis])
