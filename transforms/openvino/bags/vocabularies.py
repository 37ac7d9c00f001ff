"""Sibling columns hash their strings, find their keys and read their values all at once."""

import numpy as np

from mo_ext import ops
from mo_ext.ir import I32, I64, INT32_MAX, STRING, Value, dims

from ...columns.side_by_side import can_spread, merge_runs, spreader
from ...rewriter import rule

_LONGEST_MERGED = 2**17  # a table may be stored once for each set of columns that reads it
_FEWEST_MODULI = 5  # a whole fingerprint takes three hashes and a remainder


@rule(ops.SiblingConcat, stage="columns")
def values_after_joining(op: ops.SiblingConcat) -> Value | None:
    """concat(a[i], b[j]) is concat(a, b)[concat(i, j + len(a))], for constant vectors a and b."""
    if not can_spread(op):
        return None
    return merge_runs(op, _reads_short_vector, lambda run: _from_one_vector(run, op.axis))


def _reads_short_vector(part: Value) -> bool:
    match part:
        case ops.Gather(table, positions) if table.const is not None and table.rank == 1:
            is_short = table.dtype != STRING and dims.at_most(table.size, _LONGEST_MERGED)
            return is_short and part.is_in_range and positions.bounds[0] >= 0
    return False


def _from_one_vector(lookups: list[ops.Gather], axis: int) -> Value:
    tables = {x.data: x.data.constant("a table") for x in lookups}
    starts = dict(zip(tables, ops.starts_of([*map(len, tables.values())])))
    table = np.concatenate([*tables.values()])
    positions = ops.concat_siblings([ops.cast(x.indices, I32) for x in lookups], axis)
    positions += spreader(lookups, positions)(np.array([starts[x.data] for x in lookups], I32))
    return ops.gather(ops.const(table), ops.assume(positions, 0, len(table) - 1))


@rule(ops.SiblingConcat, stage="columns")
def keys_after_joining(op: ops.SiblingConcat) -> Value | None:
    """Finding keys in each column's vocabulary is one search in all of them."""
    if not can_spread(op):
        return None
    return merge_runs(op, _way_to_find, lambda run: _found_at_once(run, op.axis))


def _way_to_find(part: Value) -> object:
    if not isinstance(part, ops.FindKey | ops.FindString) or not part.keys.array.size:
        return None
    if part.keys.array.size > _LONGEST_MERGED:
        return None
    return part.x.dtype, isinstance(part, ops.FindKey) and ops.way_to_find(part.keys.array)


def _found_at_once(searches: list[ops.FindKey | ops.FindString], axis: int) -> Value:
    numbers = {keys: k for k, keys in enumerate(dict.fromkeys(x.keys for x in searches))}
    queries, vocabularies = (
        ops.concat_siblings([x.x for x in searches], axis),
        [x.array for x in numbers],
    )
    if queries.dtype == STRING:
        # A string's position among all the keys stands for it.
        known = {key: k for k, key in enumerate(dict.fromkeys(np.concatenate(vocabularies)))}
        queries = ops.find_key(queries, np.array([*known], STRING))
        vocabularies = [np.array([known[key] for key in keys], I32) for keys in vocabularies]
    which, spread = [numbers[x.keys] for x in searches], spreader(searches, queries)
    return ops.find_among(queries, vocabularies, lambda by_vocabulary: spread(by_vocabulary[which]))


@rule(ops.SiblingConcat, stage="concats")
def fingerprints_after_joining(op: ops.SiblingConcat) -> Value | None:
    """Strings that are hashed into different numbers of buckets share their fingerprint."""
    hashes = [x for x in op.parts if _is_narrow_hash(x)]
    if len(hashes) < _FEWEST_MODULI or not can_spread(op):
        return None
    return merge_runs(op, _is_narrow_hash, lambda run: _hashed_at_once(run, op.axis))


def _is_narrow_hash(part: Value) -> bool:
    return isinstance(part, ops.FingerprintBucket) and part.buckets <= INT32_MAX


def _hashed_at_once(hashes: list[ops.FingerprintBucket], axis: int) -> Value:
    strings = ops.concat_siblings([x.x for x in hashes], axis)
    buckets = spreader(hashes, strings)(np.array([x.buckets for x in hashes]))
    return ops.cast(ops.fingerprint(strings).to_value(ops.U64) % ops.cast(buckets, ops.U64), I64)
