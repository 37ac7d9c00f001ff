"""Philox4x32-10 (Salmon et al., 2011), and the distributions that TensorFlow draws from it.

Each value of the counter gives a block of four 32-bit words, which become 16 bytes of the result.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from ...jit.compiling import Compiled, inline, subroutine
from ...jit.memory import allocate_as
from ...jit.spans import Span, bytes_in, copy, on_stack, recast
from ...jit.steps import Rejected, Step, elements, integers, kernel, raw_bytes, task
from ...jit.threads import parallel
from ...plan.binding import I32, Call, Instruction, Register, binds, require

_U32, _U64 = np.dtype(np.uint32), np.dtype(np.uint64)
_LOW, _HALF = np.uint64(2**32 - 1), np.uint64(32)
_FACTORS = np.uint64(0xD2511F53), np.uint64(0xCD9E8D57)
_KEY_STEPS = np.uint64(0x9E3779B9), np.uint64(0xBB67AE85)
_DISTRIBUTIONS = ("uniform", "normal", "truncated")
_CHUNK = 256  # words that are made at once
_RESERVED_BLOCKS = 64  # for each truncated number, which takes an unknown number of draws


@subroutine
def _fill(step: Step, first: int, words: Span[Any]) -> None:
    """The blocks from the `first` after the counter."""
    key, counter = elements(step.inputs[0], np.uint64)[0], elements(step.inputs[1], np.uint64)
    start, upper = counter[0], counter[1]
    for k in range(len(words) // 4):
        low = start + np.uint64(first + k)
        high = upper + np.uint64(low < start)
        a, b, c, d = low & _LOW, low >> _HALF, high & _LOW, high >> _HALF
        x, y = key & _LOW, key >> _HALF
        for _ in range(10):
            p, q = a * _FACTORS[0], c * _FACTORS[1]
            a, b = (q >> _HALF ^ b ^ x) & _LOW, q & _LOW
            c, d = (p >> _HALF ^ d ^ y) & _LOW, p & _LOW
            x, y = x + _KEY_STEPS[0], y + _KEY_STEPS[1]
        words[4 * k], words[4 * k + 1], words[4 * k + 2], words[4 * k + 3] = a, b, c, d


@inline
def _to_uniform(words: Span[Any], item: Any) -> Span[Any]:
    """Overwrites the words with the floats whose fractions they are."""
    numbers = recast(words, item)
    for k in range(len(numbers)):
        if bytes_in(item) == 4:
            numbers[k] = np.float32(np.int32(words[k] & 0x7FFFFF)) * np.float32(2**-23)
        else:
            fraction = np.int64(words[2 * k] & 0xFFFFF) << 32 | np.int64(words[2 * k + 1])
            numbers[k] = fraction * 2.0**-52
    return numbers


@inline
def _to_normal(numbers: Span[Any], item: Any) -> None:
    """The Box-Muller transform of each pair."""
    for k in range(0, len(numbers), 2):
        radius = math.sqrt(item(-2) * math.log(max(numbers[k], item(1e-7))))
        angle = item(2 * math.pi * numbers[k + 1])
        numbers[k], numbers[k + 1] = radius * math.sin(angle), radius * math.cos(angle)


@inline
def _truncated(step: Step, block: int, words: Span[Any], item: Any) -> None:
    """One block of normal numbers that lie within two deviations."""
    kept, drawn, count = recast(words, item), on_stack(4, np.uint32), 0
    position = block * len(kept) * _RESERVED_BLOCKS
    while count < len(kept):
        _fill(step, position, drawn)
        numbers = _to_uniform(drawn, item)
        _to_normal(numbers, item)
        for k in range(len(numbers)):
            if abs(numbers[k]) < 2 and count < len(kept):
                kept[count] = numbers[k]
                count += 1
        position += 1


@cache
def _drawing(item: Any) -> Compiled:
    @task
    def draw(step: Step, start: int, stop: int) -> None:
        distribution, result = step.arguments[1], raw_bytes(step.outputs[0])
        room = on_stack(_CHUNK, np.uint32)
        for first in range(start, stop, _CHUNK // 4):
            words = room[: min(_CHUNK, 4 * (stop - first))]
            if distribution == 2:
                for k in range(len(words) // 4):
                    _truncated(step, first + k, words[4 * k : 4 * k + 4], item)
            else:
                _fill(step, first, words)
                if distribution >= 0:
                    numbers = _to_uniform(words, item)
                    if distribution == 1:
                        _to_normal(numbers, item)
            rest = result[16 * first :]
            copy(rest, recast(words, np.uint8)[: min(len(rest), 4 * len(words))])

    return draw


@kernel
def _philox(step: Step) -> None:
    y, shape = step.outputs[0], integers(step.inputs[2])
    if step.inputs[0].size != 1 or step.inputs[1].size < 2 or len(shape) != len(y.shape):
        raise Rejected("it takes a key of one number, a counter of two, and a size for each axis")
    allocate_as(step, y, shape)
    blocks = (y.size * y.item_size + 15) // 16
    parallel(step, step.arguments[0], blocks, blocks * (60 if step.arguments[1] > 0 else 8))


@binds("philox")
def philox(
    step: Instruction,
    key_word: Register,
    counter: Register,
    target: Register,
    *,
    distribution: str,
    to: np.dtype[Any],
) -> Call:
    require(key_word.dtype == counter.dtype == _U64, target.is_index, to.itemsize in (4, 8))
    require(to.kind in "iuf", distribution in _DISTRIBUTIONS[: 3 if to.kind == "f" else 1])
    step.gives((to, step.outputs[0].rank))
    code = _DISTRIBUTIONS.index(distribution) if to.kind == "f" else -1  # which keeps the bits
    item = np.float64 if to == np.float64 else np.float32
    return Call(_philox, [key_word, counter, target], [_drawing(item), code])


@kernel
def _permutation(step: Step) -> None:
    draws = elements(step.inputs[0], np.uint32)
    allocate_as(step, step.outputs[0], (len(draws),))
    order = elements(step.outputs[0], np.int32)
    for k in range(len(order)):
        order[k] = k
    for k in range(len(order)):
        other = k + np.int64(draws[k] % np.uint32(len(order) - k))
        order[k], order[other] = order[other], order[k]


@binds("permutation")
def permutation(step: Instruction, draws: Register) -> Call:
    require(draws.dtype == _U32)
    step.gives((I32, 1))
    return Call(_permutation, [draws])
