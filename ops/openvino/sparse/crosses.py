"""Crosses by counting the entries of each row."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from mo_ext.ir import BOOL, F32, I32, I64, INT32_MAX, U8, Value, lowering

from ...core.checks import check, outside
from ...core.constants import const
from ...core.elementwise import as_index, assume, cast, where
from ...core.indexing import gather
from ...core.movement import arange, full, full_like
from ...core.reductions import CumSum, reduce_sum
from ...core.scatter import ScatterElements
from ...core.search import position_bounds
from ...core.shapes import concat, expand_dims, flatten, reshape, size, sizes, stack
from ...sparse.cross import Combinations, LowBytes
from ...sparse.masks import argwhere, compress
from ...sparse.ragged import RowIds, splits_of
from ..strings.spans import Pack
from ..words import Words

_MOST_CROSSES = 2**30


@lowering(Combinations)
def _combinations(op: Combinations) -> Sequence[Value]:
    columns = list(map(_listed, op.rows, op.values))
    counts = [_entries_per_row(rows, op.batch) for rows, _ in columns]
    estimate = reduce_sum(reduce(Value.__mul__, (cast(count, F32) for count in counts)))
    check(estimate > _MOST_CROSSES, "there are more than 2^30 crosses")
    lengths = reduce(Value.__mul__, counts) * cast(estimate <= _MOST_CROSSES, I32)
    lengths = assume(lengths, *op.outputs[0].bounds)
    rows = RowIds(lengths)
    places = arange(size(rows), I32) - gather(splits_of(lengths), rows)
    places = assume(places, *position_bounds(op.outputs[1].shape[0]))
    picked: list[Value] = []
    rest = places
    for (_, values), count in reversed(list(zip(columns, counts))):
        choices = assume(gather(count, rows), 1, INT32_MAX)
        earlier = rest // choices if len(picked) + 1 < len(counts) else const(0, I32)
        at = gather(splits_of(count), rows) + rest - earlier * choices
        picked.append(gather(values, assume(at, *position_bounds(values.shape[0]))))
        rest = earlier
    return lengths, cast(stack([rows, places], 1), I64), *reversed(picked)


def _listed(rows: Value, values: Value) -> tuple[Value, Value]:
    return (argwhere(rows)[:, 0], compress(values, rows)) if rows.dtype == BOOL else (rows, values)


def _entries_per_row(rows: Value, batch: Value) -> Value:
    rows, spare = as_index(rows, batch.as_dims()[0]), cast(batch, I32)
    previous = concat([const([0], I32), rows])[:-1]
    has_ended = CumSum(cast(outside(rows, spare) | (rows < previous), I32)) > 0
    slots = assume(where(has_ended, spare, rows), 0, INT32_MAX)
    return ScatterElements(full([batch + 1], 0, I32), slots, full_like(slots, 1), 0, "sum")[:-1]


@lowering(LowBytes)
def _low_bytes(op: LowBytes) -> Value:
    octets = (expand_dims(Words.of(flatten(op.x)).low, 1) >> np.arange(0, 32, 8)) & 0xFF
    begins = reshape(arange(size(op.x), I32) * 4, sizes(op.x))
    return Pack(begins, begins + 4, flatten(cast(octets, U8)))
