"""Updates the slices of a step's output at flat positions: the core of scatters and segments."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ...jit.compiling import Compiled, inline, subroutine
from ...jit.memory import fill, new_text, temporary
from ...jit.native import call
from ...jit.spans import Span, item_type, span
from ...jit.steps import Rejected, Step, Tensor, elements, integers, raw_bytes, strings, task
from ...plan.binding import BOOL, F16, STRING, DType, require
from .slices import copy_bytes, is_outside, move, note

COMBINER_STATE = 1

_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "sum": lambda a, b: a + b,
    "prod": lambda a, b: a * b,
    "max": lambda a, b: a if (a > b) | (a != a) else b,
    "min": lambda a, b: a if (a < b) | (a != a) else b,
}


@inline
def combine(step: Step, positions: Span[int], width: int) -> None:
    """Combine slice k of the first input into the first output at `positions[k]`, in order.

    Slices have `width` elements, and negative positions are skipped. The step's first argument is
    the `combiner`.
    """
    step.state[0] = width
    call(step.arguments[0], (step, positions.address, len(positions)))


@task
def _overwrite(step: Step, address: int, count: int) -> None:
    updates, positions = step.inputs[0], span(address, count, np.int64)
    source, target = raw_bytes(updates), raw_bytes(step.outputs[0])
    width, stride = step.state[0] * updates.item_size, 1 if len(updates.shape) else 0
    for k in range(count):
        if positions[k] >= 0:
            move(target, positions[k], source, k * stride, width)


@task
def _append(step: Step, address: int, count: int) -> None:
    """The sum of strings joins them."""
    updates, y, width = strings(step.inputs[0]), strings(step.outputs[0]), step.state[0]
    positions, lengths = span(address, count, np.int64), temporary(step, len(y), np.int64)
    fill(lengths, 0)
    for k in range(count):
        for at in range(width if positions[k] >= 0 else 0):
            lengths[positions[k] * width + at] += len(updates[k * width + at])
    for at in range(len(y)):
        if lengths[at]:
            room = new_text(step, len(y[at]) + lengths[at])
            copy_bytes(room, y[at])
            y[at] = room[: len(y[at])]
    for k in range(count):
        for at in range(width if positions[k] >= 0 else 0):
            text, part = y[positions[k] * width + at], updates[k * width + at]
            longer = span(text.address, len(text) + len(part), np.uint8)
            copy_bytes(longer[len(text) :], part)
            y[positions[k] * width + at] = longer


@cache
def _arithmetic(dtype: DType, reduction: str) -> Compiled:
    item, function = item_type(dtype), inline(_FUNCTIONS[reduction])

    @task
    def update(step: Step, address: int, count: int) -> None:
        updates, y = elements(step.inputs[0], item), elements(step.outputs[0], item)
        positions, width = span(address, count, np.int64), step.state[0]
        for k in range(count):
            at = positions[k]
            if at < 0:
                continue
            if width == 1:
                y[at] = function(y[at], updates[k])
                continue
            for column in range(width):
                place = at * width + column
                y[place] = function(y[place], updates[k * width + column])

    return update


def combiner(dtype: DType, reduction: str) -> Compiled:
    """The task that `combine` calls."""
    if reduction == "none":
        return _overwrite
    require(reduction in _FUNCTIONS, dtype != F16, dtype != STRING or reduction == "sum")
    if dtype == STRING:
        return _append
    return _arithmetic(dtype, "max" if (dtype, reduction) == (BOOL, "sum") else reduction)


@subroutine
def flat_positions(
    step: Step, indices: Tensor, count: int, extent: Span[int], raises: int
) -> Span[int]:
    """The position in a tensor of that `extent` of `count` indices, or -1 for a bad one."""
    given, depth = integers(indices), len(extent)
    if indices.shape[len(indices.shape) - 1] != depth:
        raise Rejected("an index has the wrong length")
    positions = temporary(step, count, np.int64)
    for k in range(count):
        position, is_bad = 0, False
        for axis in range(depth):
            coordinate = given[k * depth + axis]
            if is_outside(coordinate, extent[axis]):
                if raises:
                    note(step, coordinate, extent[axis])
                    raise Rejected("an index is out of range: {0} is not in [0, {1})")
                is_bad = True
            position = position * extent[axis] + coordinate
        positions[k] = -1 if is_bad else position
    return positions


@inline
def check_order(positions: Span[int]) -> None:
    for k in range(1, len(positions)):
        if positions[k] <= positions[k - 1]:
            raise Rejected("an index is out of order or repeated")
