"""Integers that are written as strings only to be hashed, compared or looked up need no strings."""

import re
from collections.abc import Callable

import numpy as np

from mo_ext import ops
from mo_ext.ir import I32, STRING, TYPE_BOUNDS, Value, current_scope

from ..rewriter import rule

_DEEPEST = 32
_EMPTY_FINGERPRINT = 0x9AE16A3B2F90404F


def on_integers(
    strings: Value, function: Callable[[Value], Value], of_empty: Callable[[], Value]
) -> Value | None:
    """`function` of the integers that `strings` spell, if they are only moved after that.

    Empty strings may be mixed in as fillers, and give `of_empty`.
    """
    done: dict[Value, Value | None] = {}

    def visit(value: Value, depth: int) -> Value | None:
        match value:
            case ops.Decimal(x, 0, b""):
                return function(x)
            case ops.Take() if current_scope().ignores_bad_indices:
                return None  # a bad index has to read "", and would read zero
        if value.const is not None:
            return of_empty() if not value.rank and value.const.item() == b"" else None
        if not value.op.moves or depth == _DEEPEST:
            return None
        results = {}
        for moved in value.op.moved_inputs:
            if moved not in done:
                done[moved] = visit(moved, depth + 1)
            if (result := done[moved]) is None:
                return None
            results[moved] = result
        return value.op.map_inputs(results.__getitem__, value.op.moves).outputs[value.index]

    return visit(strings, 0)


def _spelled_by(text: bytes, x: Value) -> int | None:
    """The number of the type of `x` that is written exactly so."""
    if not re.fullmatch(rb"0|-?[1-9]\d{0,19}", text):
        return None
    low, high = TYPE_BOUNDS[x.dtype]
    return int(text) if low <= int(text) <= high else None


@rule(ops.FingerprintBucket, ops.StringFingerprint)
def hash_of_digits(op: ops.FingerprintBucket | ops.StringFingerprint) -> Value | None:
    """The hash of an integer's digits follows from the integer."""
    if isinstance(op, ops.StringFingerprint):
        buckets, of_empty = None, _EMPTY_FINGERPRINT - 2**64
    else:
        buckets, of_empty = ops.const(op.buckets), _EMPTY_FINGERPRINT % op.buckets
    return on_integers(op.x, lambda x: ops.DecimalBucket(x, buckets), lambda: ops.const(of_empty))


@rule(ops.Equal, ops.NotEqual)
def comparison_of_digits(op: ops.Equal | ops.NotEqual) -> Value | None:
    """An integer's digits equal a text only if that text spells the integer."""
    strings, other = (op.right, op.left) if op.right.const is None else (op.left, op.right)
    if other.dtype != STRING or other.const is None or other.rank:
        return None
    text, if_different = other.const.item(), isinstance(op, ops.NotEqual)

    def compare(x: Value) -> Value:
        if (number := _spelled_by(text, x)) is None:
            return ops.full_like(x, if_different, op.dtype)
        return type(op)(x, ops.const(number, x.dtype))

    return on_integers(strings, compare, lambda: ops.const(bool(text) == if_different))


@rule(ops.FindString)
def lookup_of_digits(op: ops.FindString) -> Value | None:
    """An integer's digits are found only among the keys that spell integers."""
    keys = op.keys.array

    def find(x: Value) -> Value:
        positions = {_spelled_by(keys[at], x): at for at in reversed(range(keys.size))}
        positions.pop(None, None)
        found = ops.find_key(x, np.array(list(positions), x.dtype))
        return ops.gather(ops.const([*positions.values(), keys.size], I32), found)

    return on_integers(op.x, find, lambda: ops.const(np.append(keys == b"", True).argmax(), I32))
