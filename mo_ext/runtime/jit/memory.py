"""The memory of a call: the results of steps, the bytes of new strings, and temporaries.

Every size is checked here, so a kernel may ask for whatever a request says.
"""

import mmap
from typing import Any

import numpy as np

from mo_ext.limits import KEPT_CALL_BYTES, MAX_CALL_BYTES, MAX_TENSOR_ELEMENTS

from .compiling import inline, subroutine
from .native import atomic_swap, c_function, pause
from .spans import Span, bytes_in, copy, span
from .steps import Arena, Buffer, Rejected, Step, Tensor, Worker

_malloc, _free = c_function("malloc", 1), c_function("free", 1)
_ALIGNMENT = 64
_SMALLEST_BLOCK = 1 << 16
_TOO_MUCH = f"the request needs more than the limit of {MAX_CALL_BYTES >> 30} GiB of memory"
_TOO_LARGE = f"a tensor would pass the limit of {MAX_TENSOR_ELEMENTS:,} elements"


if hasattr(mmap, "MADV_HUGEPAGE"):
    _madvise, _PAGE, _HUGE_PAGES = c_function("madvise", 3), mmap.PAGESIZE, mmap.MADV_HUGEPAGE

    @inline
    def _ask_for_huge_pages(address: int, size: int) -> None:
        """A column of a wide matrix lies in a page for each row, which would overflow the TLB."""
        if size >= 4 << 20:
            _madvise((address + _PAGE) & -_PAGE, size - _PAGE, _HUGE_PAGES)

else:
    _ask_for_huge_pages = inline(lambda address, size: None)


@subroutine
def _new_block(worker: Worker, size: int, previous: int) -> int:
    """A block starts with its size and the block before it. Its room starts at `_room`."""
    if size < 0 or size > MAX_CALL_BYTES - worker.held_bytes:
        raise Rejected(_TOO_MUCH)
    block: int = _malloc(size + 2 * _ALIGNMENT)
    if not block:
        raise Rejected("there is no memory left for the request")
    _ask_for_huge_pages(block, size)
    header = span(block, 2, np.int64)
    header[0], header[1] = size, previous
    worker.held_bytes += size
    return block


@inline
def _room(block: int) -> int:
    return (block + 16 + _ALIGNMENT - 1) & -_ALIGNMENT


@subroutine
def _free_blocks(worker: Worker, block: int) -> None:
    while block:
        header = span(block, 2, np.int64)
        worker.held_bytes -= header[0]
        previous = header[1]
        _free(block)
        block = previous


@subroutine
def _grow(worker: Worker, buffer: Buffer, size: int, kept: int) -> None:
    size += size >> 2 if size < MAX_CALL_BYTES >> 3 else 0  # so that growing by steps stays linear
    block = _new_block(worker, size, 0)
    copy(span(_room(block), kept, np.uint8), span(buffer.address, kept, np.uint8))
    _free_blocks(worker, buffer.block)
    buffer.block, buffer.address, buffer.capacity = block, _room(block), size


@inline
def counted(shape: Span[int]) -> int:
    """The number of elements in a shape that a request may have made up."""
    count, without_zeros = 1, 1.0
    for axis in range(len(shape)):
        if shape[axis] < 0:
            raise Rejected("a size is negative")
        count *= shape[axis]
        without_zeros *= max(shape[axis], 1)
    if without_zeros > (MAX_TENSOR_ELEMENTS if count else 2**62):
        raise Rejected(_TOO_LARGE)
    return count


@subroutine
def extend(step: Step, x: Tensor, kept: int) -> None:
    """`allocate` for a tensor that grows. Its first `kept` elements stay."""
    x.size = counted(x.shape)
    if x.size * x.item_size > x.buffer.capacity:
        _grow(step.worker, x.buffer, x.size * x.item_size, kept * x.item_size)
    x.address = x.buffer.address


@inline
def allocate(step: Step, x: Tensor) -> None:
    """Give an output, whose `shape` the kernel has set, memory for its elements."""
    extend(step, x, np.int64(0))  # type: ignore[arg-type]


@inline
def allocate_as(step: Step, x: Tensor, shape: Any) -> None:
    """`allocate` in a shape that is a span, or a tuple of sizes."""
    for axis in range(len(x.shape)):
        x.shape[axis] = shape[axis]
    allocate(step, x)


@inline
def shorten(x: Tensor, length: int) -> None:
    """Keep only the first `length` rows of an output that was allocated for more."""
    x.shape[0] = length
    x.size = counted(x.shape)


@subroutine
def _take(worker: Worker, arena: Arena, count: int, item_size: int) -> int:
    if count < 0 or count > MAX_CALL_BYTES:
        raise Rejected(_TOO_MUCH)
    size = (count * item_size + 15) & -16
    while worker.is_parallel and atomic_swap(worker.lock, 0, 1):
        pause()
    if size > arena.end - arena.free:
        last = span(arena.block, 2, np.int64)[0] if arena.block else 0
        length = max(size, min(2 * last, KEPT_CALL_BYTES), _SMALLEST_BLOCK)
        is_refused = length > MAX_CALL_BYTES - worker.held_bytes
        if is_refused:
            worker.lock[0] = 0
            raise Rejected(_TOO_MUCH)
        arena.block = _new_block(worker, length, arena.block)
        arena.free = _room(arena.block)
        arena.end = arena.free + length
    address = arena.free
    arena.free += size
    if worker.is_parallel:
        atomic_swap(worker.lock, 0, 0)
    return address


@inline
def temporary(step: Step, count: int, item: Any) -> Span[Any]:
    """Unset items that last until the step ends. Tasks may call it too."""
    address = _take(step.worker, step.worker.temporaries, count, bytes_in(item))
    return span(address, count, item)


@inline
def new_text(step: Step, count: int) -> Span[int]:
    """Bytes for strings, which last until the call ends. A task asks once for many strings."""
    address = _take(step.worker, step.worker.strings, count, bytes_in(np.uint8))
    return span(address, count, np.uint8)


@inline
def fill(target: Span[Any], value: Any) -> None:
    for k in range(len(target)):
        target[k] = value


@inline
def rewind(worker: Worker, arena: Arena) -> None:
    """Take back all pieces. The latest block is kept."""
    if arena.block:
        header = span(arena.block, 2, np.int64)
        if header[1]:
            _free_blocks(worker, header[1])
            header[1] = 0
        arena.free = _room(arena.block)


@subroutine
def release(worker: Worker) -> None:
    """Give all of a worker's memory back."""
    for k in range(len(worker.buffers)):
        buffer = worker.buffers[k]
        _free_blocks(worker, buffer.block)
        buffer.block = buffer.address = buffer.capacity = 0
    for arena in worker.temporaries, worker.strings:
        _free_blocks(worker, arena.block)
        arena.block = arena.free = arena.end = 0
