"""The steps that branches and loops are made of, and the checks."""

from collections.abc import Sequence

import numpy as np

from ..jit.compiling import inline, subroutine
from ..jit.memory import allocate, allocate_as, counted, extend
from ..jit.spans import copy
from ..jit.steps import Rejected, Step, Tensor, elements, integers, kernel, raw_bytes
from ..plan.binding import BOOL, Call, Instruction, Register, binds, require


@inline
def view(y: Tensor, x: Tensor) -> None:
    """Make `y`, whose shape is set, show the elements of `x`."""
    y.address, y.size = x.address, x.size


@subroutine
def keep(step: Step, y: Tensor, x: Tensor) -> None:
    """Give `y` a copy of `x`, which may be `y` itself, in its own buffer."""
    source = raw_bytes(x)
    allocate_as(step, y, x.shape)
    copy(raw_bytes(y), source)


@inline
def _is_set(flag: Tensor) -> bool:
    return flag.size > 0 and elements(flag, np.uint8)[0] != 0


@kernel
def alias(step: Step) -> None:
    for k in range(len(step.outputs)):
        x, y = step.inputs[k], step.outputs[k]
        copy(y.shape, x.shape)
        view(y, x)


@kernel
def assign(step: Step) -> None:
    keep(step, step.outputs[0], step.inputs[0])


@kernel
def jump(step: Step) -> None:
    step.worker.following = step.arguments[0]


@kernel
def jump_unless(step: Step) -> None:
    if not _is_set(step.inputs[0]):
        step.worker.following = step.arguments[0]


@kernel
def set_flag(step: Step) -> None:
    elements(step.outputs[0], np.uint8)[0] = _is_set(step.inputs[0])


@kernel
def start_loop(step: Step) -> None:
    number, goes_on, sizes = step.outputs[0], step.outputs[1], step.arguments
    allocate(step, number)
    elements(number, np.int32)[0] = -1
    for axis in range(len(goes_on.shape)):
        goes_on.shape[axis] = 1
    allocate(step, goes_on)
    elements(goes_on, np.uint8)[0] = _is_set(step.inputs[0])
    for k in range(2, len(step.outputs)):
        rows = step.outputs[k]
        copy(rows.shape, sizes[: len(rows.shape)])
        rows.shape[0], sizes = 0, sizes[len(rows.shape) :]
        allocate(step, rows)


@kernel
def next_trip(step: Step) -> None:
    number, given = elements(step.outputs[0], np.int32), integers(step.inputs[0])
    number[0] += 1
    trips = given[0] if len(given) else 0
    if not _is_set(step.inputs[1]) or (trips != -1 and number[0] >= trips):
        step.worker.following = step.arguments[0]


@kernel
def hand_over(step: Step) -> None:
    """The output takes the input's elements, and the input gets the output's buffer."""
    x, y = step.inputs[0], step.outputs[0]
    copy(y.shape, x.shape)
    view(y, x)
    a, b = x.buffer, y.buffer
    a.address, b.address = b.address, a.address
    a.capacity, b.capacity = b.capacity, a.capacity
    a.block, b.block = b.block, a.block


@kernel
def append_rows(step: Step) -> None:
    row, rows = step.inputs[0], step.outputs[0]
    for axis in range(1, len(row.shape)):
        if rows.shape[0] and rows.shape[axis] != row.shape[axis]:
            raise Rejected("the steps of the loop give results of different shapes")
        rows.shape[axis] = row.shape[axis]
    kept = counted(rows.shape)
    rows.shape[0] += row.shape[0]
    extend(step, rows, kept)
    copy(raw_bytes(rows)[kept * rows.item_size :], raw_bytes(row))


@kernel
def check_sizes(step: Step) -> None:
    """The arguments are `Feeds.size_limits`."""
    limits = step.arguments
    for at in range(0, len(limits), 6):
        size = step.inputs[limits[at]].shape[limits[at + 1]]
        namesake = step.inputs[limits[at + 4]].shape[limits[at + 5]]
        if size < limits[at + 2] or size >= limits[at + 3] or size != namesake:
            raise Rejected("")


@kernel
def _check(step: Step) -> None:
    flags, found = elements(step.inputs[0], np.uint8), np.uint8(0)
    for k in range(len(flags)):
        found = np.uint8(found | flags[k])
    if found:
        for k in range(len(flags)):
            if flags[k]:
                step.worker.details[0] = k
                raise Rejected("")


@binds("check")
def check(step: Instruction, violation: Register, *, messages: Sequence[str]) -> Call:
    require(violation.dtype == BOOL, messages, not step.outputs)
    return Call(_check, [violation], explain=lambda _, k, __: messages[k % len(messages)])
