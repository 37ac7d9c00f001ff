"""The hashes of strings, integers and crosses."""

from functools import cache
from typing import Any

import numpy as np

from ...jit.compiling import Compiled, inline, subroutine
from ...jit.memory import allocate_as, temporary
from ...jit.spans import Span, item_type, on_stack, recast
from ...jit.steps import Step, elements, kernel, raw_bytes, strings, task
from ...plan.binding import I32, I64, STRING, U8, Call, DType, Instruction, Register, binds, require
from ..elementwise import block, elementwise, parameters
from .digits import GROUP, ROOM, ZEROS, digit_count, eight_digits, spell
from .fingerprints import (
    as_arguments,
    fingerprint,
    fingerprint_cat,
    modulus,
    murmur,
    of_1_to_3_bytes,
    of_4_to_7_bytes,
    of_8_to_16_bytes,
    of_17_to_32_bytes,
    remainder,
    sip_hash,
    u64,
)

_STRING_HASHES = {
    "fingerprint": lambda own, text: remainder(fingerprint(text), own),
    "murmur": lambda own, text: remainder(murmur(text), own),
    "sip": lambda own, text: remainder(sip_hash(text, u64(own[2]), u64(own[3])), own),
}


@binds("fingerprint", "fingerprint_bucket", "murmur_bucket", "sip_bucket")
def string_hash(
    step: Instruction, x: Register, *, buckets: int | None = None, secret: tuple[int, int] = (0, 0)
) -> Call:
    require(x.dtype == STRING, len(secret) == 2)
    function = _STRING_HASHES[step.name.removesuffix("_bucket")]
    arguments = [*modulus(buckets), *as_arguments(*secret)]
    return elementwise(step, function, [x], I64, nanoseconds=6, arguments=arguments)


def _constant_modulus(buckets: Register | None) -> list[int]:
    return modulus(int(buckets.array.item()) if buckets else None)


@subroutine
def _of_spelled(x: Any) -> Any:
    return fingerprint(spell(x, on_stack(ROOM, np.uint8)))


@inline
def _of_digits(x: Any) -> Any:
    """The digits of a number that is not negative stay in registers."""
    number = u64(x)
    if x < 0:
        return _of_spelled(x)
    if number >= GROUP * GROUP:
        upper = number // GROUP
        middle, last = eight_digits(upper % GROUP) + ZEROS, eight_digits(number % GROUP) + ZEROS
        high = eight_digits(upper // GROUP)
        bits = 8 * digit_count(high)
        first = (high + ZEROS) >> (64 - bits) | middle << bits
        second = middle >> (64 - bits) | last << bits
        return of_17_to_32_bytes(16 + (bits >> 3), first, second, middle, last)
    if number >= GROUP:
        high, last = eight_digits(number // GROUP), eight_digits(number % GROUP) + ZEROS
        count = digit_count(high)
        first = (high + ZEROS) >> (64 - 8 * count) | last << (8 * count - 1) << 1
        return of_8_to_16_bytes(8 + count, first, last)
    digits = eight_digits(number)
    count, padded, byte = digit_count(digits), digits + ZEROS, u64(0xFF)
    text = padded >> (64 - 8 * count)
    if count == 8:
        return of_8_to_16_bytes(count, text, text)
    if count >= 4:
        return of_4_to_7_bytes(count, text & u64(0xFFFF_FFFF), padded >> 32)
    return of_1_to_3_bytes(count, text & byte, text >> 8 * (count >> 1) & byte, padded >> 56)


def _decimal_bucket(own: Span[int], x: int) -> int:
    return remainder(_of_digits(x), own)


@binds("decimal_bucket")
def decimal_bucket(step: Instruction, x: Register, buckets: Register | None) -> Call:
    require(x.is_integer)
    arguments = _constant_modulus(buckets)
    return elementwise(step, _decimal_bucket, [x], I64, nanoseconds=8, arguments=arguments)


@cache
def _id_finder(dtype: DType) -> Compiled:
    item, digest = item_type(dtype), fingerprint if dtype == STRING else _of_digits

    def find_ids(step: Step, places: int, count: int) -> None:
        y, x = block(places, 0, count, np.int64), block(places, 1, count, item)
        positions, ids = block(places, 2, count, np.int32), elements(step.inputs[2], np.int64)
        own = parameters(step)
        for k in range(count):
            if u64(np.int64(positions[k])) < u64(len(ids) - 1):
                y[k] = ids[positions[k]]
            else:
                y[k] = remainder(digest(x[k]), own) + u64(own[2])

    return task(find_ids)


@binds("id_or_bucket")
def id_or_bucket(
    step: Instruction, x: Register, positions: Register, *, ids: Register, buckets: int, first: int
) -> Call:
    require(x.dtype == STRING or x.is_integer, positions.dtype == I32, ids.dtype == I64)
    require(ids.array.size)
    finder, own = _id_finder(x.dtype), [*modulus(buckets), first]
    return elementwise(
        step, finder, [x, positions], I64, nanoseconds=2, arguments=own, tables=[ids]
    )


def _word_fingerprint(_: Span[int], x: int) -> Any:
    return of_4_to_7_bytes(4, u64(np.uint32(x)), u64(np.uint32(x)))


@binds("word_fingerprint")
def word_fingerprint(step: Instruction, x: Register) -> Call:
    require(x.is_integer)
    return elementwise(step, _word_fingerprint, [x], I64, nanoseconds=2)


_CROSSES = (
    lambda own, seed: remainder(u64(seed), own),
    lambda own, seed, a: remainder(fingerprint_cat(seed, a), own),
    lambda own, seed, a, b: remainder(fingerprint_cat(fingerprint_cat(seed, a), b), own),
)


@binds("cross_bucket")
def cross_bucket(
    step: Instruction, seed: Register, features: tuple[Register, ...], buckets: Register | None
) -> Call:
    operands, arguments = [seed, *features], _constant_modulus(buckets)
    require(*(x.is_integer for x in operands))
    function = _CROSSES[len(features)]
    return elementwise(step, function, operands, I64, nanoseconds=4, arguments=arguments)


@kernel
def _row_fingerprint(step: Step) -> None:
    x, rows = step.inputs[0], step.inputs[0].shape[0]
    allocate_as(step, step.outputs[0], (rows, 8))
    data, digests = raw_bytes(x), recast(elements(step.outputs[0], np.uint8), np.uint64)
    is_text = step.arguments[0]
    if is_text:  # a row of several strings has the fingerprint of their fingerprints
        singles = digests if x.size == rows else temporary(step, x.size, np.uint64)
        for k in range(x.size):
            singles[k] = fingerprint(strings(x)[k])
        data = recast(singles, np.uint8)
    if not is_text or x.size != rows:
        width = len(data) // max(rows, 1)
        for row in range(rows):
            digests[row] = fingerprint(data[row * width : (row + 1) * width])


@binds("row_fingerprint")
def row_fingerprint(step: Instruction, x: Register) -> Call:
    require(x.rank)
    step.gives((U8, 2))
    return Call(_row_fingerprint, [x], [x.dtype == STRING])
