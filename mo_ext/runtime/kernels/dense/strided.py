"""Reads a tensor through strides, as a broadcast, a transpose or a slice does."""

from typing import Any

import numpy as np

from ...jit.compiling import Compiled, inline, subroutine
from ...jit.memory import temporary
from ...jit.native import call
from ...jit.spans import TEXT, Span, bytes_in, copy, item_size, on_stack, recast, span
from ...jit.steps import Rejected, Step, Tensor, raw_bytes, task
from ...jit.threads import parallel
from ...plan.binding import Register, require

MOST_AXES = 64
"""numpy's limit. A walk may have twice the axes of its tensor."""
_MOST_WALKED = 2 * MOST_AXES


@inline
def new_walk(step: Step, rank: int) -> Span[int]:
    """A walk is its number of axes, its first element, and a size and a stride for each axis."""
    walk = temporary(step, 2 * rank + 4, np.int64)
    walk[0], walk[1], walk[2], walk[3] = 1, 0, 1, 0
    return walk


@inline
def add_axis(walk: Span[int], size: int, stride: int) -> None:
    """Axes are added from the innermost on. Those that continue one another become one."""
    at = 2 * walk[0]
    if walk[at] == 1:
        walk[at], walk[at + 1] = size, stride
    elif stride == walk[at] * walk[at + 1]:
        walk[at] *= size
    elif size != 1:
        walk[0] += 1
        walk[at + 2], walk[at + 3] = size, stride


@subroutine
def broadcast_walk(step: Step, x: Tensor, shape: Span[int]) -> Span[int]:
    walk, stride = new_walk(step, len(shape)), 1
    for back in range(1, len(shape) + 1):
        size = shape[len(shape) - back]
        own = x.shape[len(x.shape) - back] if back <= len(x.shape) else 1
        if own != size and own != 1:
            step.worker.details[0], step.worker.details[1] = own, size
            raise Rejected("the sizes {0} and {1} do not broadcast")
        add_axis(walk, size, stride if own == size else 0)
        stride *= own
    return walk


@inline
def _read(target: Span[Any], source: Span[Any], walk: Span[int], start: int) -> None:
    rank, at, length, stride = walk[0], walk[1], walk[2], walk[3]
    counters, first, rest = on_stack(_MOST_WALKED, np.int64), 0, 0
    if start:
        first, rest = start % length, start // length
    for axis in range(1, rank):
        counters[axis] = 0
        if rest:
            counters[axis], rest = rest % walk[2 * axis + 2], rest // walk[2 * axis + 2]
            at += counters[axis] * walk[2 * axis + 3]
    done = 0
    while done < len(target):
        count = min(length - first, len(target) - done)
        if stride == 1:
            copy(target[done:], source[at + first : at + first + count])
        elif stride == 0:
            value = source[at]
            for k in range(done, done + count):
                target[k] = value
        else:
            place = at + first * stride
            k = done
            while k < done + count:
                target[k] = source[place]
                place += stride
                k += 1
        done, first = done + count, 0
        for axis in range(1, rank):
            counters[axis] += 1
            at += walk[2 * axis + 3]
            if counters[axis] < walk[2 * axis + 2]:
                break
            at -= counters[axis] * walk[2 * axis + 3]
            counters[axis] = 0


def _reader(item: Any) -> Any:
    @task
    def read(step: Step, job: int, count: int) -> None:
        words = job_words(job)
        x = step.inputs[words[0]]
        target = span(words[1], count * bytes_in(item), np.uint8)
        walk = span(words[2], words[3], np.int64)
        _read(recast(target, item), recast(raw_bytes(x), item), walk, words[4])

    return read


READERS = {
    size: _reader(item)
    for size, item in {1: np.uint8, 2: np.uint16, 4: np.uint32, 8: np.uint64, 16: TEXT}.items()
}
"""For each size of element, the task that `read_walk` calls."""


@inline
def job_words(address: int) -> Span[int]:
    return span(address, 5, np.int64)


@inline
def read_walk(
    step: Step, reader: int, port: int, walk: Span[int], start: int, count: int, to: int
) -> None:
    """Write `count` elements of a walk over an input, from `start` on, to the address `to`."""
    job = on_stack(5, np.int64)
    job[0], job[1], job[2], job[3], job[4] = port, to, walk.address, len(walk), start
    call(reader, (step, job.address, count))


@task
def _copy_part(step: Step, start: int, stop: int) -> None:
    y, walk = step.outputs[0], span(step.state[0], step.state[1], np.int64)
    part = raw_bytes(y)[start * y.item_size : stop * y.item_size]
    read_walk(step, step.arguments[1], 0, walk, start, stop - start, part.address)


def walk_arguments(x: Register) -> list[Compiled]:
    """The first arguments of a kernel that calls `copy_walk`. It needs two words of state."""
    require(x.rank <= MOST_AXES)
    return [_copy_part, READERS[item_size(x.dtype)]]


@inline
def copy_walk(step: Step, walk: Span[int]) -> None:
    """Fill the first output from a walk over the first input."""
    y = step.outputs[0]
    step.state[0], step.state[1] = walk.address, len(walk)
    time = y.size * y.item_size // 32 + y.size // (max(walk[2], 1) if walk[3] <= 1 else 4) * 3
    parallel(step, step.arguments[0], y.size, time)
