"""Brings hashes into the forms that their kernels take, and spares those that nothing reads."""

import numpy as np

from mo_ext import ops
from mo_ext.ir import I64, Const, Value

from ..rewriter import rule

_MOST_FEATURES = 2


@rule(ops.CrossBucket, stage="kernels", is_needed=True)
def cross_in_steps(op: ops.CrossBucket) -> Value | None:
    """The hash of a cross's first features is the seed for the rest."""
    if len(op.features) <= _MOST_FEATURES:
        return None
    first, rest = op.features[:_MOST_FEATURES], op.features[_MOST_FEATURES:]
    return ops.CrossBucket(ops.CrossBucket(op.seed, first, None), rest, op.buckets)


@rule(ops.Select, stage="kernels")
def hash_only_unknown_keys(op: ops.Select) -> Value | None:
    """Where a vocabulary's default stands for no key, only the keys that it lacks need a bucket."""
    match op.inputs:
        case (ops.NotEqual(tested, default), found, other) | (
            ops.Equal(tested, default),
            other,
            found,
        ) if tested is found and op.dtype == I64 and (mark := _number(default)) is not None:
            pass
        case _:
            return None
    match found:
        case ops.Gather(table, ops.FindString() | ops.FindKey() as positions) if table.rank == 1:
            ids = table.const
        case _:
            return None
    if ids is None or not 0 < positions.keys.array.size == ids.size - 1:
        return None
    first = 0
    if isinstance(other, ops.Add) and (offset := _number(other.right)) is not None:
        other, first = other.left, offset
    if not isinstance(other, ops.FingerprintBucket | ops.DecimalBucket):
        return None
    buckets = other.buckets if isinstance(other, ops.FingerprintBucket) else _number(other.buckets)
    if not buckets or ids[-1] != mark or mark in ids[:-1]:
        return None
    return ops.IdOrBucket(other.x, positions, Const(ids), buckets, first)


@rule(ops.Select, stage="kernels")
def other_default_id(op: ops.Select) -> Value | None:
    """Replacing one of a vocabulary's ids by a constant can be done in the vocabulary."""
    match op.inputs:
        case (ops.NotEqual(tested, old), found, new) | (ops.Equal(tested, old), new, found):
            pass
        case _:
            return None
    match tested:
        case ops.Gather(table, ops.FindString() | ops.FindKey() as positions) if table.rank == 1:
            ids = table.const
        case _:
            return None
    if tested is not found or op.dtype != I64 or ids is None:
        return None
    if (mark := _number(old)) is None or (default := _number(new)) is None:
        return None
    return ops.gather(Const(np.where(ids == mark, default, ids)), positions)


@rule(ops.Gather, stage="instructions")
def ids_that_are_positions(op: ops.Gather) -> Value | None:
    """A vocabulary whose ids count its keys needs no table of them."""
    ids = op.data.const
    if not isinstance(op.indices, ops.FindString | ops.FindKey) or ids is None:
        return None
    counts = op.is_integer and op.indices.within(0, ids.size - 1)
    return (
        ops.cast(op.indices, op.dtype)
        if counts and np.array_equal(ids, np.arange(ids.size))
        else None
    )


def _number(x: Value | None) -> int | None:
    return None if x is None or x.const is None or x.rank else int(x.const)
