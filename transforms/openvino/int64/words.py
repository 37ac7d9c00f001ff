"""What each op does to the words of integers that are wider than 32 bits."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from mo_ext import ops
from mo_ext.ir import F32, I32, INT32_MAX, INT32_MIN, MOST_ITEMS, TYPE_BOUNDS, Op, Parameter, Value
from mo_ext.ops import Words

from ...sparse.lookups import without_casts

WordsOf = Callable[[Value], Words]

_OPERATORS: dict[type[Op], Callable[..., Words]] = {
    ops.Add: operator.add,
    ops.Subtract: operator.sub,
    ops.Multiply: operator.mul,
    ops.Negative: operator.neg,
    ops.BitwiseAnd: operator.and_,
    ops.BitwiseOr: operator.or_,
    ops.BitwiseXor: operator.xor,
    ops.BitwiseNot: operator.invert,
    ops.Assume: Words.of,
}
_OTHERS = (
    *(ops.Abs, ops.Divide, ops.FloorMod, ops.BitwiseLeftShift, ops.BitwiseRightShift),
    *(ops.Maximum, ops.Minimum, ops.Clamp, ops.Convert, ops.WordMarker),
    *(ops.ReduceMax, ops.ReduceMin),
)


def has_words(op: Op) -> bool:
    """Whether `words_of_op` knows the op, whose result is an integer."""
    if isinstance(op, ops.ReduceSum | ops.ReduceProd):
        return len(op.axes) == 1 and op.count in range(1, MOST_ITEMS + 1)
    return bool(op.moves) or not op.inputs or type(op) in _OPERATORS or isinstance(op, _OTHERS)


def words_of_op(op: Op, words: WordsOf) -> Words:
    """The words of the op's result, given those of its inputs."""
    result = _unwrapped(op, words)
    return Words.of_unsigned(result.low) if op.dtype == ops.U32 else result


def _unwrapped(op: Op, words: WordsOf) -> Words:
    if op.moves:
        low = op.map_inputs(lambda x: words(x).low, op.moves)
        return Words(low, op.map_inputs(lambda x: words(x).high, op.moves))
    signed = op.dtype != ops.U64
    match op:
        case Parameter():
            return ops.split_natively(op)
        case ops.JoinWords():
            return op.words
        case ops.HighWord(x):
            return Words.of(words(x).high)
        case ops.Convert(x) if x.is_float:
            return _from_float(x, signed)
        case ops.Convert(x) | ops.LowWord(x):
            return words(x)
        case ops.Abs(x):
            return abs(words(x)) if signed else words(x)
        case ops.Divide(a, b):
            return _divide(words(a), b, words(b), signed or max(a.bounds + b.bounds) < 2**63)
        case ops.FloorMod(a, b):
            return _modulo(words(a), b, words(b), signed)
        case ops.BitwiseLeftShift(a, count):
            return words(a) << words(count).low
        case ops.BitwiseRightShift(a, count):
            bits = words(count).low
            return words(a) >> bits if signed else words(a).shift_in_zeros(bits)
        case ops.Maximum(a, b) | ops.Minimum(a, b):
            return extreme(words(a), words(b), isinstance(op, ops.Maximum), signed)
        case ops.Clamp(x, least, most):
            raised = extreme(words(x), Words.of(int(least)), True, signed)
            return extreme(raised, Words.of(int(most)), False, signed)
        case ops.ReduceMax(x) | ops.ReduceMin(x):
            return _reduce_extreme(op, words(x))
        case ops.ReduceSum(x) | ops.ReduceProd(x):
            return _unroll(op, words(x))
    return _OPERATORS[type(op)](*map(words, op.inputs))


def is_less(a: Words, b: Words, signed: bool) -> Value:
    return a < b if signed else a.is_below(b)


def extreme(a: Words, b: Words, greater: bool, signed: bool) -> Words:
    """The greater or the lesser of two numbers."""
    return a.select(is_less(b, a, signed) if greater else is_less(a, b, signed), b)


def _scalar(x: Value) -> int | None:
    return int(x.const) if x.const is not None and not x.rank else None


def _divide(a: Words, divisor: Value, b: Words, signed: bool) -> Words:
    if (known := _scalar(divisor)) and known > 0 and known.bit_count() == 1:
        count = known.bit_length() - 1
        return a >> count if signed else a.shift_in_zeros(count)
    return ops.divide_natively(a, b) if signed else a.unsigned_divide(b)


def _modulo(a: Words, divisor: Value, b: Words, signed: bool) -> Words:
    if (moduli := divisor.const) is not None and divisor.within(1, INT32_MAX):

        def remainder(low: Value, high: Value) -> Value:
            return Words(low, high).remainder(moduli, signed=signed)

        if divisor.rank or int(moduli).bit_count() == 1:
            return Words.of(remainder(a.low, a.high))
        return Words.of(ops.on_vectors(remainder, a.low, a.high))
    match without_casts(divisor):
        case ops.Gather(table, at) if table.const is not None and table.rank == 1:
            if table.within(1, INT32_MAX) and at.dtype == I32:
                return Words.of(a.remainder(table.const, signed=signed, at=at))
    if (known := _scalar(divisor)) and known > 0 and known.bit_count() == 1:
        return a & (known - 1)
    return a - _divide(a, divisor, b, signed) * b


def _reduce_extreme(op: ops.ReduceMax | ops.ReduceMin, x: Words) -> Words:
    """The extreme high word first, then the extreme among the low words that go with it."""
    if x.is_narrow:
        found = Words.of(op.replace(x=x.low))
    else:
        flip = INT32_MIN if op.dtype == ops.U64 else 0
        high = x.high ^ flip
        best = op.replace(x=high, keep_dims=True)
        loser = INT32_MIN if isinstance(op, ops.ReduceMax) else INT32_MAX
        low = op.replace(x=ops.where(ops.equal(high, best), x.low ^ INT32_MIN, loser))
        found = Words(
            low ^ INT32_MIN, (best if op.keep_dims else ops.squeeze(best, op.axes)) ^ flip
        )
    count = reduce(operator.mul, (ops.size(x.low, axis) for axis in op.axes))
    return found.select(count > 0, TYPE_BOUNDS[op.dtype][isinstance(op, ops.ReduceMin)])


def _unroll(op: ops.ReduceSum | ops.ReduceProd, x: Words) -> Words:
    (axis,), count = op.axes, op.count
    assert isinstance(count, int)
    places: list[Any] = [[at] if op.keep_dims else at for at in range(count)]
    terms = [Words(*(ops.gather(w, ops.const(at), axis) for w in (x.low, x.high))) for at in places]
    return reduce(operator.add if isinstance(op, ops.ReduceSum) else operator.mul, terms)


def truncated(x: Value, signed: bool) -> Value:
    """A float's whole part. What 64 bits cannot hold becomes 2^63, signed or not, as on x86."""
    x = ops.cast(x, F32)
    whole = ops.Floor(ops.Abs(x))
    if not signed:
        return ops.where(whole < 2.0**64, whole, 2.0**63)
    return ops.where(whole < 2.0**63, ops.where(x <= -1, -whole, whole), -(2.0**63))


def _from_float(x: Value, signed: bool) -> Words:
    whole = truncated(x, signed)
    high = ops.Floor(ops.Abs(whole) * 2.0**-32)
    parts = ops.Abs(whole) - high * 2.0**32, high
    magnitude = Words(*(ops.cast(ops.where(w < 2.0**31, w, w - 2.0**32), I32) for w in parts))
    return (-magnitude).select(whole < 0, magnitude)


def to_float(x: Words, signed: bool) -> Value:
    """The number as a float32, to within one rounding more than a cast has."""
    high = ops.cast(x.high, F32) + ops.cast(x.low < 0, F32)
    if not signed:
        high = ops.where(x.high < 0, high + 2.0**32, high)
    return high * 2.0**32 + ops.cast(x.low, F32)
