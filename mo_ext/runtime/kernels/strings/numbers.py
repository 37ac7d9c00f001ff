"""Writes integers as strings, and reads numbers from strings."""

from functools import cache
from typing import Any

import numpy as np
from numba import types

from ...jit.compiling import Compiled, inline, subroutine
from ...jit.memory import fill, new_text, temporary
from ...jit.native import bit_cast, high_product
from ...jit.spans import TEXT, Span, item_type, on_stack
from ...jit.steps import Rejected, Step, elements, task
from ...plan.binding import F32, STRING, Call, DType, Instruction, Register, binds, require
from ..elementwise import block, elementwise, parameters
from .digits import ROOM, spell, u64
from .fingerprints import as_arguments
from .parts import stripped
from .writing import append, rewrite, rewriter

_ZERO, _MINUS, _PLUS = b"0-+"
_LOWER = 0x20
_INF, _INFINITY, _NAN = (u64(int.from_bytes(word)) for word in (b"inf", b"infinity", b"nan"))
_EXACT_POWERS = np.array([float(10**k) for k in range(23)])
_GREATEST_EXPONENT = 10**12
_strtod = types.ExternalFunction("strtod", types.float64(types.int64, types.int64))
_strtof = types.ExternalFunction("strtof", types.float32(types.int64, types.int64))


@cache
def _speller(dtype: DType) -> Compiled:
    item = item_type(dtype)

    def write_digits(step: Step, places: int, count: int) -> None:
        y, x = block(places, 0, count, TEXT), block(places, 1, count, item)
        width, plus = parameters(step)[0], parameters(step)[1]
        size = max(width, ROOM)
        room = new_text(step, size * count)
        for k in range(count):
            cell = room[k * size : (k + 1) * size]
            y[k] = spell(x[k], cell[size - ROOM :])
            if width or plus:
                sign, digits = _MINUS if x[k] < 0 else plus, len(y[k]) - (x[k] < 0)
                y[k] = cell[size - max(width, digits + (sign != 0)) :]
                fill(y[k][: len(y[k]) - digits], _ZERO)
                if sign:
                    y[k][0] = sign

    return task(write_digits)


@binds("decimal")
def decimal(step: Instruction, x: Register, *, zero_width: int, plus: bytes) -> Call:
    require(x.is_integer, 0 <= zero_width < 2**31)
    arguments = [zero_width, ord(plus or b"\0")]
    return elementwise(step, _speller(x.dtype), [x], STRING, nanoseconds=6, arguments=arguments)


def _justified_length(step: Step, text: Span[int]) -> int:
    return max(len(text), parameters(step)[0])


def _justify(step: Step, text: Span[int], room: Span[int]) -> int:
    length = max(len(text), parameters(step)[0])
    fill(room[:length], ord(" "))
    append(room, 0 if parameters(step)[1] else length - len(text), text)
    return length


_JUSTIFY = rewriter(_justified_length, _justify)


@binds("justify")
def justify(step: Instruction, x: Register, *, width: int, to_left: bool) -> Call:
    require(width < 2**31)
    return rewrite(step, _JUSTIFY, x, [width, to_left])


@inline
def _without_sign(text: Span[int]) -> tuple[bool, Span[int]]:
    is_signed = len(text) > 0 and (text[0] == _MINUS or text[0] == _PLUS)
    return is_signed and text[0] == _MINUS, text[1:] if is_signed else text


@inline
def _is_digit(byte: int, is_hex: bool) -> bool:
    return np.uint8(byte - _ZERO) < 10 or (is_hex and np.uint8((byte | _LOWER) - ord("a")) < 6)  # type: ignore[return-value]


@inline
def _read_integer(step: Step, text: Span[int]) -> tuple[Any, bool]:
    """The arguments are the greatest number, and whether there are negative ones."""
    is_negative, digits = _without_sign(text)
    number, is_valid = u64(0), len(digits) > 0
    for k in range(len(digits)):
        grown = number * u64(10) + u64(digits[k] - _ZERO)
        is_valid &= _is_digit(digits[k], False) and not high_product(number, u64(10))
        is_valid &= grown >= number * u64(10)
        number = grown
    if is_negative:
        is_valid &= parameters(step)[1] > 0 and number <= u64(parameters(step)[0]) + u64(1)
        return u64(0) - number, is_valid
    return number, is_valid and number <= u64(parameters(step)[0])


@subroutine
def _read_name(text: Span[int]) -> tuple[float, bool]:
    """`inf`, `infinity`, `nan` or `nan(name)`, in any case."""
    word, length = u64(0), len(text)
    if length > 4 and text[3] == ord("(") and text[length - 1] == ord(")"):
        for k in range(4, length - 1):
            is_letter = np.uint8((text[k] | _LOWER) - ord("a")) < 26
            if not (is_letter or _is_digit(text[k], False) or text[k] == ord("_")):
                return 0.0, False
        length = 3
    for k in range(length):
        word = word << 8 | u64(text[k] | _LOWER)
    if word == _NAN:
        return np.nan, True
    return np.inf, length == len(text) and length <= 8 and word == (
        _INF if length == 3 else _INFINITY
    )


@subroutine
def _rounded_by_c(step: Step, mantissa: Span[int], exponent: int, is_hex: bool) -> float:
    """The text that C reads has no point, which would depend on the locale."""
    room, used = temporary(step, len(mantissa) + ROOM + 2, np.uint8), 0
    for k in range(len(mantissa)):
        room[used] = mantissa[k]
        used += mantissa[k] != ord(".")
    room[used] = ord("p") if is_hex else ord("e")
    room[append(room, used + 1, spell(exponent, on_stack(ROOM, np.uint8)))] = 0
    return _strtof(room.address, 0) if parameters(step)[0] else _strtod(room.address, 0)  # type: ignore[no-any-return]


@inline
def _read_magnitude(step: Step, text: Span[int]) -> tuple[float, bool]:
    """The argument says whether it is for a float32."""
    is_hex = len(text) > 2 and text[0] == _ZERO and text[1] | _LOWER == ord("x")
    at, count, point, digits = 2 * is_hex, 0, -1, u64(0)
    while at < len(text):
        if _is_digit(text[at], is_hex):
            digits, count = digits * u64(10) + u64(text[at] - _ZERO), count + 1
        elif text[at] == ord(".") and point < 0:
            point = count
        else:
            break
        at += 1
    if not count:
        return _read_name(text)
    exponent = 0
    if at < len(text):
        is_negative, power = _without_sign(text[at + 1 :])
        if text[at] | _LOWER != (ord("p") if is_hex else ord("e")) or not len(power):
            return 0.0, False
        for k in range(len(power)):
            if not _is_digit(power[k], False):
                return 0.0, False
            exponent = min(10 * exponent + (power[k] & 0xF), _GREATEST_EXPONENT)
        exponent = -exponent if is_negative else exponent
    if point >= 0:
        exponent -= (count - point) * (4 if is_hex else 1)
    powers = elements(step.inputs[1], np.float64)
    if not is_hex and count < 20 and digits < u64(2**53) and abs(exponent) < len(powers):
        # Both numbers are exact, so this rounds once. Rounding again is safe but at a tie.
        number = digits * powers[exponent] if exponent >= 0 else digits / powers[-exponent]
        if bit_cast(number, np.int64) & 0x1FFF_FFFF != 0x1000_0000:
            return number, True
    return _rounded_by_c(step, text[:at], exponent, is_hex), True


@inline
def _read_float(step: Step, text: Span[int]) -> tuple[float, bool]:
    is_negative, rest = _without_sign(text)
    number, is_valid = _read_magnitude(step, rest)
    return -number if is_negative else number, is_valid


@cache
def _parser(dtype: DType) -> Compiled:
    item, read = item_type(dtype), _read_float if dtype.kind == "f" else _read_integer

    def read_numbers(step: Step, places: int, count: int) -> None:
        y, x = block(places, 0, count, item), block(places, 1, count, TEXT)
        for k in range(count):
            y[k], is_valid = read(step, stripped(x[k]))
            if not is_valid:
                raise Rejected("a string is not a number of the wanted type")

    return task(read_numbers)


@binds("parse_number")
def parse_number(step: Instruction, x: Register, *, to: DType) -> Call:
    require(x.dtype == STRING, to.kind in "iuf", to.itemsize >= 4)
    own = [to == F32] if to.kind == "f" else as_arguments(np.iinfo(to).max, to.kind == "i")
    tables = [Register.of(_EXACT_POWERS)]
    return elementwise(step, _parser(to), [x], to, nanoseconds=15, arguments=own, tables=tables)
