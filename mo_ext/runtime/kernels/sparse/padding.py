"""Pads a tensor of any type."""

from ...jit.compiling import inline
from ...jit.memory import allocate
from ...jit.steps import Rejected, Step, integers, kernel, product, raw_bytes
from ...plan.binding import Call, Instruction, Register, binds, require
from .slices import copy_bytes, is_outside, move, repeat_into, slice_bytes

_MODES = "constant", "reflect", "symmetric", "edge"
_CONSTANT, _REFLECT, _SYMMETRIC, _EDGE = range(4)


@inline
def _source(place: int, length: int, mode: int) -> int:
    """The position that a place before or behind the elements repeats."""
    if mode == _EDGE:
        return max(0, min(place, length - 1))
    twice = mode == _SYMMETRIC
    return -place - twice if place < 0 else min(place, 2 * length - 2 + twice - place)


@kernel
def _pad(step: Step) -> None:
    x, y, mode = step.inputs[0], step.outputs[0], step.arguments[0]
    before, after, last = integers(step.inputs[1]), integers(step.inputs[2]), 0
    if len(before) != len(x.shape) or len(after) != len(x.shape):
        raise Rejected("each axis needs its padding")
    for axis in range(len(x.shape)):
        length, most = x.shape[axis], max(before[axis], after[axis])
        if is_outside(before[axis], 2**61) or is_outside(after[axis], 2**61):
            raise Rejected("a padding is negative or too large")
        if most and mode and (not length if mode == _EDGE else most > length - (mode == _REFLECT)):
            raise Rejected("a padding is larger than what it mirrors")
        y.shape[axis] = before[axis] + length + after[axis]
        last = axis if most else last
    allocate(step, y)
    source, padded, width = raw_bytes(x), raw_bytes(y), slice_bytes(x, last + 1)
    if mode == _CONSTANT:
        repeat_into(padded, raw_bytes(step.inputs[3]))
    length, total, front = x.shape[last], y.shape[last], before[last]
    for row in range(product(y.shape[:last]) if x.size else 0):
        own, rest, scale, is_filler = 0, row, length, False
        for axis in range(last - 1, -1, -1):
            rest, place = divmod(rest, y.shape[axis]) if axis else (0, rest)
            place -= before[axis]
            is_filler |= mode == _CONSTANT and is_outside(place, x.shape[axis])
            own += _source(place, x.shape[axis], mode) * scale
            scale *= x.shape[axis]
        if is_filler:
            continue
        start = row * total + front
        copy_bytes(padded[start * width :], source[own * width : (own + length) * width])
        for k in range(total - length if mode else 0):
            place = k - front if k < front else k - front + length
            move(padded, start + place, source, own + _source(place, length, mode), width)


@binds("pad")
def pad(
    step: Instruction,
    x: Register,
    before: Register,
    after: Register,
    filler: Register,
    *,
    mode: str,
) -> Call | None:
    require(mode in _MODES, filler.dtype == x.dtype, not filler.rank)
    step.gives((x.dtype, x.rank))
    call = Call(_pad, [x, before, after, filler], [_MODES.index(mode)])
    return call if x.rank and before.is_index and after.is_index else None
