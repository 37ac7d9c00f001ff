"""Columns side by side find their keys, and then their values, in one table for all."""

from __future__ import annotations

import numpy as np

from mo_ext import ops
from mo_ext.ir import I32, STRING, Value, dims

from .rewriter import rule
from .siblings import has_fixed_columns, merge_runs, width_of

_LONGEST_MERGED = 2**17  # a table may be stored once for each set of columns that it joins


@rule(ops.Join, stage="columns")
def values_after_joining(op: ops.Join) -> Value | None:
    """join(a[i], b[j]) is concat(a, b)[join(i, j + len(a))], for constant vectors a and b."""
    return merge_runs(op, _reads_short_vector, _from_one_vector) if has_fixed_columns(op) else None


def _reads_short_vector(part: Value) -> bool:
    match part:
        case ops.Gather(table, positions) if table.const is not None and table.rank == 1:
            is_short = table.dtype != STRING and dims.at_most(table.size, _LONGEST_MERGED)
            return is_short and part.is_in_range and positions.bounds[0] >= 0
    return False


def _from_one_vector(lookups: list[ops.Gather]) -> Value:
    tables = {x.data: x.data.constant("a table") for x in lookups}
    starts = dict(zip(tables, np.cumsum([0, *map(len, tables.values())])))
    shifts = np.repeat([starts[x.data] for x in lookups], [*map(width_of, lookups)])
    table = np.concatenate([*tables.values()])
    positions = ops.join([ops.cast(x.indices, I32) for x in lookups], 1) + shifts
    return ops.gather(ops.const(table), ops.assume(positions, 0, len(table) - 1))


@rule(ops.Join, stage="columns")
def keys_after_joining(op: ops.Join) -> Value | None:
    """Finding keys in each column's vocabulary is one search in all of them."""
    return merge_runs(op, _way_to_find, _found_at_once) if has_fixed_columns(op) else None


def _way_to_find(part: Value) -> object:
    if isinstance(part, ops.FindKey) and 0 < part.keys.array.size <= _LONGEST_MERGED:
        return part.x.dtype, ops.way_to_find(part.keys.array)
    return None


def _found_at_once(searches: list[ops.FindKey]) -> Value:
    numbers = {keys: k for k, keys in enumerate(dict.fromkeys(x.keys for x in searches))}
    which = np.repeat([numbers[x.keys] for x in searches], [*map(width_of, searches)])
    queries = ops.join([x.x for x in searches], 1)
    return ops.find_among(queries, [keys.array for keys in numbers], which)
