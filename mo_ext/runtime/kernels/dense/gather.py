"""Reading slices by position."""

from typing import Any

import numpy as np

from ...jit.memory import allocate, fill
from ...jit.spans import TEXT, copy, item_size, prefetch, recast
from ...jit.steps import Rejected, Step, elements, integers, kernel, product, task
from ...jit.threads import parallel
from ...plan.binding import Call, Instruction, Register, binds, require

_TASK, _AXIS, _BATCH_DIMS, _WRAPS, _RAISES = range(5)
_AHEAD = 12


def _gatherer(item: Any) -> Any:
    @task
    def gather_slices(step: Step, start: int, stop: int) -> None:
        """Each unit of work is one slice of the result."""
        data, picked = elements(step.inputs[0], item), elements(step.outputs[0], item)
        indices, state = integers(step.inputs[1]), step.state
        length, width, count, between = state[0], state[1], state[2], state[3]
        turn = length if step.arguments[_WRAPS] else 0
        at, outer, first = start, start // count, start % count
        while at < stop:
            last = min(count, first + stop - at)
            own, base = outer // between * count if between else 0, outer * length
            for k in range(own + first, own + last):
                index = indices[k]
                index += turn if index < 0 else 0
                if np.uint64(index) >= np.uint64(length):
                    if step.arguments[_RAISES]:
                        step.worker.details[0], step.worker.details[1] = indices[k], length
                        raise Rejected("an index is out of range: {0} is not in [0, {1})")
                    fill(recast(picked[at * width : (at + 1) * width], np.uint8), 0)
                elif width == 1:
                    picked[at] = data[base + index]
                else:
                    prefetch(data, (base + indices[min(k + _AHEAD, own + last - 1)]) * width)
                    source = (base + index) * width
                    copy(picked[at * width :], data[source : source + width])
                at += 1
            outer, first = outer + 1, 0

    return gather_slices


_GATHERERS = {
    size: _gatherer(item)
    for size, item in {1: np.uint8, 2: np.uint16, 4: np.uint32, 8: np.uint64, 16: TEXT}.items()
}


@kernel
def _gather(step: Step) -> None:
    data, indices, y = step.inputs[0], step.inputs[1], step.outputs[0]
    axis, shared = step.arguments[_AXIS], step.arguments[_BATCH_DIMS]
    for k in range(shared):
        if data.shape[k] != indices.shape[k]:
            raise Rejected("the batch axes of the tensor and the indices differ")
    own = indices.shape[shared:]
    copy(y.shape, data.shape[:axis])
    copy(y.shape[axis:], own)
    copy(y.shape[axis + len(own) :], data.shape[axis + 1 :])
    allocate(step, y)
    if y.size:
        state, width = step.state, product(data.shape[axis + 1 :])
        state[0], state[1], state[2] = data.shape[axis], width, product(own)
        state[3] = product(data.shape[shared:axis]) if shared else 0
        count = y.size // width
        time = count * (1 if data.size < 2**16 else 5) + y.size * y.item_size // 24
        parallel(step, step.arguments[_TASK], count, time)


@binds("gather", "take")
def gather(
    step: Instruction, data: Register, indices: Register, *, axis: int, batch_dims: int
) -> Call:
    """A bad index reads zeros, unless it raises. Only `gather` counts from the end."""
    require(0 <= batch_dims <= axis < data.rank, batch_dims <= indices.rank, indices.is_index)
    step.gives((data.dtype, data.rank - 1 + indices.rank - batch_dims))
    raises = step.name == "take" and not step.plan.ignores_bad_indices
    arguments = [_GATHERERS[item_size(data.dtype)], axis, batch_dims, step.name == "gather", raises]
    return Call(_gather, [data, indices], arguments, 4)
