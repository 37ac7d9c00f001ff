"""Sizes, and other shapes for the same elements."""

from collections.abc import Sequence

import numpy as np

from ...jit.memory import allocate, allocate_as, counted
from ...jit.spans import copy
from ...jit.steps import Rejected, Step, elements, integers, kernel
from ...plan.binding import I64, Call, Instruction, Register, binds, require
from ..control import view


@kernel
def _sizes(step: Step) -> None:
    y, first, count = step.outputs[0], step.arguments[0], step.arguments[1]
    allocate_as(step, y, (count,))
    copy(elements(y, np.int64), step.inputs[0].shape[first : first + count])


@binds("size")
def size(step: Instruction, x: Register, *, axis: int) -> Call:
    require(0 <= axis < x.rank)
    step.gives((I64, 0))
    return Call(_sizes, [x], [axis, 1])


@binds("shape_of")
def shape_of(step: Instruction, x: Register) -> Call:
    step.gives((I64, 1))
    return Call(_sizes, [x], [0, x.rank])


@kernel
def _reshape(step: Step) -> None:
    x, target, y = step.inputs[0], integers(step.inputs[1]), step.outputs[0]
    if len(target) != len(y.shape):
        raise Rejected("the new shape has another rank than was inferred")
    free, has_zero = -1, False
    for axis in range(len(target)):
        y.shape[axis] = target[axis]
        if target[axis] == 0 and step.arguments[0] and axis < len(x.shape):
            y.shape[axis] = x.shape[axis]
        elif target[axis] == -1 and free < 0:
            free, y.shape[axis] = axis, 1
        has_zero |= y.shape[axis] == 0
    count = counted(y.shape)
    if free >= 0:
        # TensorFlow leaves out the zeros on both sides, if the new shape has one.
        total, known = 1, 1
        for axis in range(len(x.shape)):
            total *= max(x.shape[axis], 1) if has_zero else x.shape[axis]
        for axis in range(len(target)):
            known *= max(y.shape[axis], 1)
        y.shape[free] = total // known
        count *= y.shape[free]
    if count != x.size:
        step.worker.details[0] = x.size
        raise Rejected("{0} elements do not fit the new shape")
    view(y, x)


@binds("reshape")
def reshape(step: Instruction, x: Register, target: Register, *, copies_zeros: bool) -> Call | None:
    step.gives((x.dtype, step.outputs[0].rank))
    return Call(_reshape, [x, target], [copies_zeros], shares=True) if target.is_index else None


@kernel
def _pick_axes(step: Step) -> None:
    """Each argument is the input's axis that an axis of the output is, or -1 for a new one."""
    x, y = step.inputs[0], step.outputs[0]
    for axis in range(len(y.shape)):
        y.shape[axis] = 1 if step.arguments[axis] < 0 else x.shape[step.arguments[axis]]
    if counted(y.shape) != x.size:
        raise Rejected("a squeezed axis does not have length one")
    view(y, x)


@binds("squeeze", "unsqueeze")
def change_rank(step: Instruction, x: Register, *, axes: Sequence[int]) -> Call:
    picked = [axis for axis in range(x.rank) if step.name == "unsqueeze" or axis not in axes]
    for axis in axes if step.name == "unsqueeze" else ():
        picked.insert(axis, -1)
    step.gives((x.dtype, len(picked)))
    return Call(_pick_axes, [x], picked, shares=True)


@kernel
def _range(step: Step) -> None:
    y = step.outputs[0]
    for k in range(3):
        if step.inputs[k].size != 1:
            raise Rejected("the limits must be scalars")
    start, stop = integers(step.inputs[0])[0], integers(step.inputs[1])[0]
    stride = integers(step.inputs[2])[0]
    y.shape[0] = 0
    if (stride > 0 and start < stop) or (stride < 0 and start > stop):
        distance = np.uint64(stop - start if stride > 0 else start - stop)
        y.shape[0] = (distance - np.uint64(1)) // np.uint64(abs(stride)) + np.uint64(1)
    allocate(step, y)
    numbers = integers(y)
    for k in range(y.size):
        numbers[k] = start + k * stride


@binds("range")
def arange(
    instruction: Instruction, /, start: Register, stop: Register, step: Register
) -> Call | None:
    instruction.gives((start.dtype, 1))
    return (
        Call(_range, [start, stop, step]) if all(x.is_index for x in instruction.inputs) else None
    )
