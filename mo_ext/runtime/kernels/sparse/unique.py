"""Finds distinct elements with a hash table, whose hash a request cannot foresee."""

import secrets
from functools import cache
from typing import Any

import numpy as np

from ...jit.compiling import Compiled, inline, subroutine
from ...jit.memory import allocate, allocate_as, fill, shorten, temporary
from ...jit.native import bit_cast, high_product
from ...jit.spans import Span, copy, item_type, read_at
from ...jit.steps import Step, elements, kernel, product
from ...plan.binding import F16, I32, STRING, Call, DType, Instruction, Register, binds, require
from .slices import compare


@inline
def _mixed(state: Any, word: Any, secret: Any) -> Any:
    bits = state ^ np.uint64(word)
    return bits * secret ^ high_product(bits, secret)


@subroutine
def _with_text(state: Any, text: Span[int], secret: Any) -> Any:
    state, whole = _mixed(state, len(text), secret), len(text) & -8
    for at in range(0, whole, 8):
        state = _mixed(state, read_at(text, at, np.uint64), secret)
    rest = 0
    for at in range(whole, len(text)):
        rest = rest << 8 | text[at]
    return _mixed(state, rest, secret)


@inline
def _with_float(state: Any, x: float, secret: Any) -> Any:
    return _mixed(state, bit_cast(np.float64(x) + 0.0, np.uint64), secret)  # -0.0 is 0.0


@inline
def _same_text(a: Span[int], b: Span[int]) -> bool:
    return len(a) == len(b) and not compare(a, b)


@inline
def _same_number(a: float, b: float) -> bool:
    return a == b


@cache
def _finder(dtype: DType) -> Compiled:
    item = item_type(dtype)
    hashed: Any = {"O": _with_text, "f": _with_float}.get(dtype.kind, _mixed)
    is_same: Any = _same_text if dtype == STRING else _same_number
    has_nan = dtype.kind == "f"

    @kernel
    def find_distinct(step: Step) -> None:
        x, made, secret = step.inputs[0], step.outputs, np.uint64(step.arguments[0])
        count, width = x.shape[0], product(x.shape[1:])
        copy(made[0].shape, x.shape)
        allocate(step, made[0])
        for k in range(1, 3):
            allocate_as(step, made[k], (count,))
        given, found = elements(x, item), elements(made[0], item)
        inverse, counts = elements(made[1], np.int32), elements(made[2], np.int32)
        capacity = 4
        while capacity < 2 * count:
            capacity *= 2
        table, distinct = temporary(step, capacity, np.int32), 0
        fill(table, -1)
        for k in range(count):
            own, state, is_alone = given[k * width : (k + 1) * width], secret, False
            for at in range(width):
                state = hashed(state, own[at], secret)
                is_alone |= has_nan and not is_same(own[at], own[at])
            slot = np.int64(high_product(state * secret, np.uint64(capacity)))
            number = -1 if is_alone else table[slot]
            while number >= 0:
                at = 0
                while at < width and is_same(own[at], found[number * width + at]):
                    at += 1
                if at == width:
                    break
                slot = (slot + 1) & (capacity - 1)
                number = table[slot]
            if number < 0:
                number, distinct = distinct, distinct + 1
                counts[number] = 0
                for at in range(width):
                    found[number * width + at] = own[at]
                if not is_alone:
                    table[slot] = number
            inverse[k] = number
            counts[number] += 1
        shorten(made[0], distinct)
        shorten(made[2], distinct)

    return find_distinct


@binds("unique", "unique_slices")
def unique(step: Instruction, x: Register, *, axis: int = 0) -> Call:
    require(x.rank, axis == 0, x.dtype != F16)
    step.gives((x.dtype, x.rank), (I32, 1), (I32, 1))
    is_bits = x.dtype.kind in "biu"
    kind = np.dtype(f"uint{8 * x.dtype.itemsize}") if is_bits else x.dtype
    return Call(_finder(kind), [x], [-secrets.randbits(62) - 2**62 | 1])
