"""Moves the slices of tensors as bytes, so that one kernel serves every type."""

import numpy as np

from ...jit.compiling import inline, subroutine
from ...jit.spans import Span, copy, read_at, recast
from ...jit.steps import Rejected, Step, Tensor, integers, product

_FILLED_BLOCK = 4096


@inline
def slice_bytes(x: Tensor, axis: int) -> int:
    """The size of the slice that the axes from `axis` on make."""
    return product(x.shape[axis:]) * x.item_size


@subroutine
def copy_bytes(target: Span[int], source: Span[int]) -> None:
    copy(target, source)


@inline
def move(target: Span[int], to: int, source: Span[int], at: int, width: int) -> None:
    """`target[to] = source[at]`, for slices of `width` bytes."""
    if width == 8:
        recast(target, np.uint64)[to] = recast(source, np.uint64)[at]
    elif width == 4:
        recast(target, np.uint32)[to] = recast(source, np.uint32)[at]
    else:
        copy_bytes(target[to * width :], source[at * width : (at + 1) * width])


@inline
def clear(target: Span[int]) -> None:
    """Zero bytes are also false and the empty string."""
    for k in range(len(target)):
        target[k] = 0


@subroutine
def repeat_into(target: Span[int], item: Span[int]) -> None:
    """Fill `target` with copies of `item`."""
    bits = 0
    for k in range(len(item)):
        bits |= item[k]
    if not bits or len(target) < len(item):
        clear(target)
        return
    copy_bytes(target, item)
    done = block = len(item)
    while done < len(target):
        count = min(block, len(target) - done)
        copy_bytes(target[done:], target[:count])
        done += count
        block = done if block < _FILLED_BLOCK else block


@inline
def is_outside(position: int, count: int) -> bool:
    return np.uint64(position) >= np.uint64(count)  # type: ignore[return-value]


@inline
def scalar(x: Tensor) -> int:
    if x.size != 1:
        raise Rejected("a size must be one number")
    return integers(x)[0]


@subroutine
def same_sizes(a: Span[int], b: Span[int]) -> bool:
    is_same = len(a) == len(b)
    for axis in range(min(len(a), len(b))):
        is_same &= a[axis] == b[axis]
    return is_same


@inline
def note(step: Step, first: int, second: int) -> None:
    """Set the numbers that the next `Rejected` shows."""
    step.worker.details[0], step.worker.details[1] = first, second


@subroutine
def compare(a: Span[int], b: Span[int]) -> int:
    """Negative if the bytes `a` come first, and zero if they equal `b`."""
    at, shared = 0, min(len(a), len(b))
    while at + 8 <= shared and read_at(a, at, np.uint64) == read_at(b, at, np.uint64):
        at += 8
    while at < shared and a[at] == b[at]:
        at += 1
    return int(np.int64(a[at]) - np.int64(b[at])) if at < shared else len(a) - len(b)
