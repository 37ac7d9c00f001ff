"""Making strings from several others."""

import numpy as np

from ...jit.compiling import inline
from ...jit.memory import allocate_as, fill, new_text, temporary
from ...jit.spans import TEXT, Span, span
from ...jit.steps import Rejected, Step, integers, kernel, raw_bytes, strings, task
from ...jit.threads import parallel
from ...plan.binding import STRING, Call, Instruction, Register, binds, require
from ..dense.strided import MOST_AXES, READERS, broadcast_walk, read_walk
from .writing import append, byte_table, total_length

_TASK, _READER = range(2)


@inline
def _piece(step: Step, part: int, k: int) -> Span[int]:
    """The state has the address of each part's strings, and their step: zero for a single one."""
    address = step.state[2 * part] + 16 * k * step.state[2 * part + 1]
    return span(address, 1, TEXT)[0]  # type: ignore[no-any-return]


@task
def _join_places(step: Step, start: int, stop: int) -> None:
    y, parts, needed = strings(step.outputs[0]), len(step.inputs), 0
    for part in range(parts):
        for k in range(start, stop):
            needed += len(_piece(step, part, k))
    room, used = new_text(step, needed), 0
    for k in range(start, stop):
        first = used
        for part in range(parts):
            used = append(room, used, _piece(step, part, k))
        y[k] = room[first:used]


@kernel
def _join_strings(step: Step) -> None:
    y, parts = step.outputs[0], len(step.inputs)
    shape = temporary(step, len(y.shape), np.int64)
    fill(shape, 1)
    for part in range(parts):
        own = step.inputs[part].shape
        for back in range(1, len(own) + 1):
            if own[len(own) - back] != 1:
                shape[len(shape) - back] = own[len(own) - back]
    allocate_as(step, y, shape)
    for part in range(parts):
        x = step.inputs[part]
        walk, address = broadcast_walk(step, x, shape), x.address
        if y.size and x.size != 1 and x.size != y.size:
            address = temporary(step, y.size, TEXT).address
            read_walk(step, step.arguments[_READER], part, walk, 0, y.size, address)
        step.state[2 * part], step.state[2 * part + 1] = address, x.size != 1
    parallel(step, step.arguments[_TASK], y.size, 5 * parts * y.size)


@binds("join_strings")
def join_strings(step: Instruction, parts: tuple[Register, ...]) -> Call:
    rank = max(x.rank for x in parts)
    require(rank <= MOST_AXES, *(x.dtype == STRING for x in parts))
    step.gives((STRING, rank))
    return Call(_join_strings, parts, [_join_places, READERS[16]], 2 * len(parts))


@task
def _join_some_ranges(step: Step, start: int, stop: int) -> None:
    texts, separator, y = strings(step.inputs[0]), raw_bytes(step.inputs[3]), step.outputs[0]
    firsts, stops, needed = integers(step.inputs[1]), integers(step.inputs[2]), 0
    for k in range(start, stop):
        if not 0 <= firsts[k] <= stops[k] <= len(texts):
            raise Rejected("a range lies outside the strings")
        needed += total_length(texts[firsts[k] : stops[k]])
        needed = min(needed + (stops[k] - firsts[k]) * len(separator), 2**62)
    room, used, keeps_empty = new_text(step, needed), 0, not step.arguments[1]
    for k in range(start, stop):
        first = used
        for at in range(firsts[k], stops[k]):
            if used > first or (keeps_empty and at > firsts[k]):
                used = append(room, used, separator)
            used = append(room, used, texts[at])
        strings(y)[k] = room[first:used]


@kernel
def _join_ranges(step: Step) -> None:
    firsts, y = step.inputs[1], step.outputs[0]
    if firsts.size != step.inputs[2].size:
        raise Rejected("the ranges have more or fewer ends than starts")
    allocate_as(step, y, firsts.shape)
    parallel(step, step.arguments[_TASK], y.size, 5 * (y.size + step.inputs[0].size))


@binds("join_ranges")
def join_ranges(
    step: Instruction,
    x: Register,
    firsts: Register,
    stops: Register,
    *,
    separator: bytes,
    skips_leading_empty: bool,
) -> Call:
    require(x.dtype == STRING, firsts.is_index, stops.is_index)
    step.gives((STRING, firsts.rank))
    inputs = [x, firsts, stops, byte_table(separator)]
    return Call(_join_ranges, inputs, [_join_some_ranges, skips_leading_empty])
