"""What a kernel is given, and the two kinds of function that a step can name."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import int64

from .compiling import Compiled, inline
from .spans import TEXT, Span, integer_span, span
from .structs import Struct


class Rejected(Exception):
    """Raised by a kernel where TensorFlow raises. `{0}` and `{1}` show the worker's `details`."""


class Buffer(Struct):
    """Memory that tensors use in turn. It grows as needed, and is kept from call to call."""

    address: int
    capacity: int
    block: int


class Tensor(Struct):
    """Elements in row-major order. Its type and rank are fixed; its sizes change with each call."""

    address: int
    size: int
    item_size: int
    shape: Span[int]
    buffer: Buffer


class Arena(Struct):
    """Memory that is handed out piece by piece, and taken back at once."""

    free: int
    end: int
    block: int


class Worker(Struct):
    """The state of one call."""

    current: int
    """The step that is running."""
    following: int
    """The step after it, which a jump changes."""
    temporaries: Arena
    strings: Arena
    buffers: Span[Buffer]
    held_bytes: int
    details: Span[int]
    lock: Span[int]
    is_parallel: int
    threads: int
    pool: int


class Step(Struct):
    """One instruction of a plan, bound to its kernel."""

    kernel: int
    following: int
    worker: Worker
    inputs: Span[Tensor]
    outputs: Span[Tensor]
    arguments: Span[int]
    state: Span[int]
    """Words in which a kernel leaves sizes and addresses for its tasks."""


def kernel(function: Callable[[Step], None]) -> Compiled:
    """The function of a step. It must stay inside its tensors whatever their sizes and elements."""
    return Compiled(function, (Step.kind,), no_cpython_wrapper=True)


def task(function: Callable[[Step, int, int], None]) -> Compiled:
    """A function that a kernel calls by its address, as `parallel` does on a range of work."""
    return Compiled(function, (Step.kind, int64, int64), no_cpython_wrapper=True)


@inline
def elements(x: Tensor, item: Any) -> Span[Any]:
    return span(x.address, x.size, item)


@inline
def integers(x: Tensor) -> Span[int]:
    """The elements of an int32 or int64 tensor."""
    return integer_span(x.address, x.size, x.item_size)


@inline
def strings(x: Tensor) -> Span[Span[int]]:
    return span(x.address, x.size, TEXT)


@inline
def raw_bytes(x: Tensor) -> Span[int]:
    """The memory of a tensor, for kernels that move elements of any type."""
    return span(x.address, x.size * x.item_size, np.uint8)


@inline
def product(sizes: Span[int]) -> int:
    total = 1
    for axis in range(len(sizes)):
        total *= sizes[axis]
    return total
