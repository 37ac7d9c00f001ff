"""Integers that are written as strings only to be hashed or compared need no strings."""

from __future__ import annotations

import re
from collections.abc import Callable

from mo_ext import ops
from mo_ext.ir import STRING, TYPE_BOUNDS, Value, current_scope

from .rewriter import rule

_DEEPEST = 32


def _on_integers(
    strings: Value, function: Callable[[Value], Value], depth: int = _DEEPEST
) -> Value | None:
    """`function` of the integers that `strings` spell, if they are only moved after that."""
    match strings:
        case ops.Decimal(x, 0, b""):
            return function(x)
        case ops.Take() if current_scope().ignores_bad_indices:
            return None  # a bad index reads "", which no integer spells
    op = strings.op
    if not op.moves or not depth:
        return None
    results = {}
    for moved in dict.fromkeys(op.moved_inputs):
        if (result := _on_integers(moved, function, depth - 1)) is None:
            return None
        results[moved] = result
    return op.map_inputs(results.__getitem__, op.moves).outputs[strings.index]


@rule(ops.FingerprintBucket)
def hash_of_digits(op: ops.FingerprintBucket) -> Value | None:
    """The hash of an integer's digits follows from the integer."""
    return _on_integers(op.x, lambda x: ops.DecimalBucket(x, op.buckets))


@rule(ops.FingerprintWord)
def fingerprint_of_digits(op: ops.FingerprintWord) -> Value | None:
    """So does their fingerprint."""

    def word(x: Value) -> Value:
        words = ops.fingerprint_decimal(x)
        return words.high if op.is_high else words.low

    return _on_integers(op.x, word)


def _spelled_by(text: bytes, x: Value) -> int | None:
    """The number of the type of `x` that is written exactly so."""
    if not re.fullmatch(rb"0|-?[1-9]\d{0,19}", text):
        return None
    low, high = TYPE_BOUNDS[x.dtype]
    return int(text) if low <= int(text) <= high else None


@rule(ops.Equal, ops.NotEqual)
def comparison_of_digits(op: ops.Equal | ops.NotEqual) -> Value | None:
    """An integer's digits equal a text only if that text spells the integer."""
    strings, other = (op.right, op.left) if op.right.const is None else (op.left, op.right)
    if other.dtype != STRING or other.const is None or other.rank:
        return None
    text = other.const.item()

    def compare(x: Value) -> Value:
        if (number := _spelled_by(text, x)) is None:
            return ops.full_like(x, isinstance(op, ops.NotEqual), op.dtype)
        return type(op)(x, ops.const(number, x.dtype))

    return _on_integers(strings, compare)
