"""Runs a function of single elements over tensors that broadcast.

One kernel does the broadcasting and the threading for all of them. It hands blocks of equal length
to a small loop, which is all that is compiled for each function and type.
"""

from collections.abc import Callable, Container, Sequence
from functools import cache
from typing import Any

import numpy as np

from ..jit.compiling import Compiled, inline, subroutine
from ..jit.memory import allocate, counted, temporary
from ..jit.native import call
from ..jit.spans import Span, item_size, item_type, on_stack, span
from ..jit.steps import Step, kernel, task
from ..jit.structs import address_of, struct_at
from ..jit.threads import parallel
from ..plan.binding import Call, DType, Instruction, Register, require
from .dense.strided import MOST_AXES, READERS, broadcast_walk, read_walk

_BLOCK = 512
_MOST_OPERANDS = 3
_ROOM = 2 * _BLOCK * _MOST_OPERANDS  # words, for a block of each operand
_TASK, _LOOP, _OPERANDS, _PICOSECONDS, _READERS = range(5)
_OWN = _READERS + _MOST_OPERANDS


@inline
def parameters(step: Step) -> Span[int]:
    """The `arguments` that were given to `elementwise`."""
    return step.arguments[_OWN:]


@inline
def block(places: int, k: int, count: int, item: Any) -> Span[Any]:
    """For a loop: the block of the result if `k` is 0, or else that of operand `k`."""
    return span(span(places, 4, np.int64)[k], count, item)


@inline
def _spread_block(step: Step, k: int, at: int, count: int, room: Span[int]) -> int:
    """Where a block of an operand that is broadcast now lies."""
    to = room[2 * _BLOCK * k :].address
    walk = span(step.state[2 * k], step.state[2 * k + 1], np.int64)
    read_walk(step, step.arguments[_READERS + k], k, walk, at, count, to)
    return to


@task
def _blocks(step: Step, start: int, stop: int) -> None:
    y, operands = step.outputs[0], step.arguments[_OPERANDS]
    places, room = on_stack(4, np.int64), on_stack(_ROOM, np.int64)
    at = start
    while at < stop:
        count = min(_BLOCK, stop - at)
        places[0] = y.address + at * y.item_size
        for k in range(operands):
            x = step.inputs[k]
            if x.size == y.size:
                places[k + 1] = x.address + at * x.item_size
            elif at == start or x.size != 1:
                places[k + 1] = _spread_block(step, k, at, count, room)
        call(step.arguments[_LOOP], (step, places.address, count))
        at += count


@subroutine
def _prepare(step: Step) -> int:
    """Sets the output's shape and the operands' walks. Returns the nanoseconds that it takes."""
    y, operands = step.outputs[0], step.arguments[_OPERANDS]
    rank = len(y.shape)
    for axis in range(rank):
        y.shape[axis] = 1
    is_plain = True
    for k in range(operands):
        shape = step.inputs[k].shape
        for axis in range(len(shape)):
            place = rank - len(shape) + axis
            if y.shape[place] == 1:
                y.shape[place] = shape[axis]
            is_plain &= shape[axis] == 1 or shape[axis] == y.shape[place]
    y.size = counted(y.shape)
    time = y.size * step.arguments[_PICOSECONDS] // 1000
    for k in range(operands):
        if step.inputs[k].size != y.size or not is_plain:
            walk = broadcast_walk(step, step.inputs[k], y.shape)
            step.state[2 * k], step.state[2 * k + 1] = walk.address, len(walk)
            time += 3 * y.size // max(walk[2], 1) if step.arguments[_PICOSECONDS] else 0
    return time


@kernel
def _elementwise(step: Step) -> None:
    time = _prepare(step)
    allocate(step, step.outputs[0])
    parallel(step, step.arguments[_TASK], step.outputs[0].size, time)


_STEP = Step.kind
_FEWEST_CHAINED = 4096  # smaller tensors stay in the cache anyway
_LINKS, _LINK_WORDS = 2, 4


@task
def _chain_blocks(chain: Step, start: int, stop: int) -> None:
    """Each link's words are where its block lies in `held`, or -1, and then its operands'."""
    places, room = on_stack(4, np.int64), on_stack(_ROOM, np.int64)
    held, size = temporary(chain, chain.arguments[1], np.uint8), chain.state[0]
    for at in range(start, stop, _BLOCK):
        count, step = min(_BLOCK, stop - at), chain
        for link in range(_LINKS, len(chain.arguments), _LINK_WORDS):
            step = struct_at(step.following, _STEP)
            if step.outputs[0].size != size:
                continue
            if not chain.worker.is_parallel:  # so that an error names this link's node
                chain.worker.current = address_of(step)
            for k in range(1 + step.arguments[_OPERANDS]):
                x, own = step.inputs[k - 1] if k else step.outputs[0], chain.arguments[link + k]
                if x.size != size:
                    places[k] = _spread_block(step, k - 1, at, count, room)
                else:
                    places[k] = held[own:].address if own >= 0 else x.address + at * x.item_size
            call(step.arguments[_LOOP], (step, places.address, count))


@kernel
def _chain(chain: Step) -> None:
    """Runs the steps after it block by block, or leaves them to run in turn if they are small."""
    size = 0
    for k in range(len(chain.inputs)):
        size = max(size, chain.inputs[k].size)
    if size < _FEWEST_CHAINED:
        return
    step, time, size, worker = chain, 0, 0, chain.worker
    for _ in range(_LINKS, len(chain.arguments), _LINK_WORDS):
        step = struct_at(step.following, _STEP)
        worker.current = address_of(step)
        time += _prepare(step)
        size = max(size, step.outputs[0].size)
        if not step.outputs[0].size:
            return
    step = chain
    for link in range(_LINKS, len(chain.arguments), _LINK_WORDS):
        step = struct_at(step.following, _STEP)
        worker.current = address_of(step)
        if step.outputs[0].size < size:  # so it reads only what is as small
            call(step.kernel, (step,))
        elif chain.arguments[link] < 0:
            allocate(step, step.outputs[0])
    chain.state[0], worker.following = size, step.following
    parallel(chain, chain.arguments[0], size, time)


def can_chain(call: object) -> bool:
    return (
        isinstance(call, Call)
        and call.kernel is _elementwise
        and bool(call.arguments[_PICOSECONDS])
    )


def chain(links: Sequence[tuple[Call, Register]], inner: Container[Register]) -> Call:
    """A step to put before element-wise ones. Their `inner` results then never leave the cache."""
    places: dict[Register, int] = {}
    words, used = [], 0
    for own, y in links:
        if y in inner:
            places[y], used = used, used + _BLOCK * item_size(y.dtype)
        words += [places.get(x, -1) for x in (y, *own.inputs, y, y)][:_LINK_WORDS]
    made = {y for _, y in links}
    given = dict.fromkeys(x for own, _ in links for x in own.inputs if not (x in made or x.stored))
    return Call(_chain, [*given], [_chain_blocks, used, *words], 1)


@cache
def _loop(function: Any, result: DType, *operands: DType) -> Compiled:
    made, first, second, third = map(item_type, (result, *(operands * 3)[:3]))
    apply = inline(function) if not hasattr(function, "py_func") else function

    def unary(step: Step, places: int, count: int) -> None:
        y, a = block(places, 0, count, made), block(places, 1, count, first)
        own = parameters(step)
        for k in range(count):
            y[k] = apply(own, a[k])

    def binary(step: Step, places: int, count: int) -> None:
        y, a = block(places, 0, count, made), block(places, 1, count, first)
        own, b = parameters(step), block(places, 2, count, second)
        for k in range(count):
            y[k] = apply(own, a[k], b[k])

    def ternary(step: Step, places: int, count: int) -> None:
        y, a = block(places, 0, count, made), block(places, 1, count, first)
        b, c = block(places, 2, count, second), block(places, 3, count, third)
        own = parameters(step)
        for k in range(count):
            y[k] = apply(own, a[k], b[k], c[k])

    return task((unary, binary, ternary)[len(operands) - 1])


def elementwise(
    step: Instruction,
    function: Callable[..., Any] | Compiled,
    operands: Sequence[Register],
    result: DType,
    *,
    nanoseconds: float = 0.1,
    arguments: Sequence[int | Compiled] = (),
    tables: Sequence[Register] = (),
) -> Call:
    """A call that computes each element of a `result` from one element of each of 1 to 3 operands.

    `function(arguments, *elements)` gives one element, in about that many `nanoseconds`. Or it is
    a `task(step, places, count)` that fills a `block`, and finds `tables` in `step.inputs` after
    the operands. Threads may share the work, unless `nanoseconds` is zero.
    """
    rank = max(x.rank for x in operands)
    step.gives((result, rank))
    require(rank <= MOST_AXES)
    if not isinstance(function, Compiled):
        function = _loop(function, result, *(x.dtype for x in operands))
    readers = [READERS[item_size(x.dtype)] if len(operands) > 1 else 0 for x in operands]
    shared = [_blocks, function, len(operands), round(1000 * nanoseconds), *(readers * 3)[:3]]
    return Call(_elementwise, [*operands, *tables], [*shared, *arguments], 2 * len(operands))
