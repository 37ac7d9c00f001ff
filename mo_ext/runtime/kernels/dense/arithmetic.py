"""Element-wise arithmetic, comparisons, logic and conversions. Floats are exact, to the bit."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...jit.compiling import inline
from ...jit.spans import Span, read_at
from ...plan.binding import (
    BOOL,
    F32,
    F64,
    I32,
    I64,
    STRING,
    U8,
    Call,
    DType,
    Instruction,
    Register,
    binds,
    require,
)
from ..elementwise import elementwise

_FLOATS, _INTEGERS = (F32, F64), (I32, I64)
_NUMBERS = (*_FLOATS, *_INTEGERS)


@inline
def _floor_quotient(_: Any, a: int, b: int) -> int:
    # The processor would trap on the least integer over -1. A check reports a zero.
    return -a if b == -1 else a // b if b else 0


@inline
def _floor_remainder(_: Any, a: int, b: int) -> int:
    return 0 if b == -1 or not b else a % b


@inline
def same_text(a: Span[int], b: Span[int]) -> bool:
    length = len(a)
    if length != len(b):
        return False
    if length < 8:
        k = 0
        while k < length and a[k] == b[k]:
            k += 1
        return k == length
    at = 0
    while at < length - 8 and read_at(a, at, np.uint64) == read_at(b, at, np.uint64):
        at += 8
    at = min(at, length - 8)
    return read_at(a, at, np.uint64) == read_at(b, at, np.uint64)  # type: ignore[no-any-return]


# For each instruction, its function for each group of types. numpy computes the other types.
_KEEPS_TYPE: dict[str, dict[tuple[DType, ...], Callable[..., Any]]] = {
    "add": {_NUMBERS: lambda _, a, b: a + b},
    "subtract": {_NUMBERS: lambda _, a, b: a - b},
    "multiply": {_NUMBERS: lambda _, a, b: a * b},
    "divide": {_FLOATS: lambda _, a, b: a / b, _INTEGERS: _floor_quotient},
    "divide_no_nan": {_FLOATS: lambda _, a, b: a / b if b != 0 else np.float32(0)},
    "floor_mod": {_INTEGERS: _floor_remainder},
    "maximum": {_NUMBERS: lambda _, a, b: a if (a > b) | (a != a) else b},
    "minimum": {_NUMBERS: lambda _, a, b: a if (a < b) | (a != a) else b},
    "negative": {_NUMBERS: lambda _, x: -x},
    "abs": {_NUMBERS: lambda _, x: abs(x)},
    "floor": {_FLOATS: lambda _, x: np.floor(x)},
    "ceiling": {_FLOATS: lambda _, x: np.ceil(x)},
    "round": {_FLOATS: lambda _, x: np.rint(x)},
    "sqrt": {_FLOATS: lambda _, x: np.sqrt(x)},
    "relu": {_FLOATS: lambda _, x: np.float32(0) if x < 0 else x},
    "logical_and": {(BOOL,): lambda _, a, b: (a != 0) & (b != 0)},
    "logical_or": {(BOOL,): lambda _, a, b: (a | b) != 0},
    "logical_xor": {(BOOL,): lambda _, a, b: (a != 0) != (b != 0)},
    "logical_not": {(BOOL,): lambda _, x: x == 0},
    "bitwise_and": {_INTEGERS: lambda _, a, b: a & b},
    "bitwise_or": {_INTEGERS: lambda _, a, b: a | b},
    "bitwise_xor": {_INTEGERS: lambda _, a, b: a ^ b},
    "bitwise_not": {_INTEGERS: lambda _, x: ~x},
    "left_shift": {_INTEGERS: lambda _, a, b: np.int64(a) << (b & 63)},
    "right_shift": {_INTEGERS: lambda _, a, b: np.int64(a) >> (b & 63)},
}
_TESTS: dict[str, dict[tuple[DType, ...], Callable[..., Any]]] = {
    "equal": {
        (*_NUMBERS, BOOL, U8): lambda _, a, b: a == b,
        (STRING,): lambda _, a, b: same_text(a, b),
    },
    "not_equal": {
        (*_NUMBERS, BOOL, U8): lambda _, a, b: a != b,
        (STRING,): lambda _, a, b: not same_text(a, b),
    },
    "less": {_NUMBERS: lambda _, a, b: a < b},
    "greater_equal": {_NUMBERS: lambda _, a, b: a >= b},
    "is_nan": {_FLOATS: lambda _, x: x != x},
    "is_inf": {_FLOATS: lambda _, x: abs(x) == np.float32(np.inf)},
    "is_finite": {_FLOATS: lambda _, x: abs(x) < np.float32(np.inf)},
}


@binds(*_KEEPS_TYPE, *_TESTS)
def arithmetic(step: Instruction, **operands: Register) -> Call | None:
    (dtype,) = {x.dtype for x in operands.values()}
    choices = _KEEPS_TYPE.get(step.name) or _TESTS[step.name]
    function: Any = next((f for types, f in choices.items() if dtype in types), None)
    if function is None:
        return None
    require(len(operands) + 1 == getattr(function, "py_func", function).__code__.co_argcount)
    is_slow = dtype == STRING or function in (_floor_quotient, _floor_remainder)
    result = BOOL if step.name in _TESTS else dtype
    return elementwise(step, function, step.inputs, result, nanoseconds=2 if is_slow else 0.1)


@inline
def _same(_: Any, x: Any) -> Any:
    return x


@inline
def _is_not_zero(_: Any, x: Any) -> bool:
    return x != 0  # type: ignore[no-any-return]


def _truncation(kind: Any) -> Any:
    least = kind(np.iinfo(kind).min)
    limit = -np.float32(least)

    @inline
    def truncated(_: Any, x: float) -> Any:
        """Whatever does not fit gives the least integer, as it does for TensorFlow on x86."""
        return kind(x) if abs(x) < limit else least

    return truncated


_TRUNCATIONS = {I32: _truncation(np.int32), I64: _truncation(np.int64)}


@binds("convert")
def convert(step: Instruction, x: Register, *, to: DType) -> Call | None:
    if not {x.dtype, to} <= {*_NUMBERS, BOOL, U8} or (x.is_float and to == U8):
        return None
    function = _is_not_zero if to == BOOL else _TRUNCATIONS.get(to, _same) if x.is_float else _same
    return elementwise(step, function, [x], to)


@inline
def _chosen(_: Any, condition: int, if_true: Any, if_false: Any) -> Any:
    return if_true if condition else if_false


@binds("select")
def select(step: Instruction, condition: Register, if_true: Register, if_false: Register) -> Call:
    require(condition.dtype == BOOL, if_true.dtype == if_false.dtype)
    return elementwise(step, _chosen, [condition, if_true, if_false], if_true.dtype)


@inline
def _clamped(_: Any, x: Any, low: Any, high: Any) -> Any:
    return low if x < low else high if x > high else x


@binds("clamp")
def clamp(step: Instruction, x: Register, *, low: float, high: float) -> Call | None:
    if x.dtype not in _NUMBERS:
        return None
    ends = [Register.of(np.array(end, x.dtype)) for end in (low, high)]
    return elementwise(step, _clamped, [x, *ends], x.dtype)
