"""The Cartesian product, row by row, of several lists of features."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from mo_ext.ir import BOOL, F32, I32, I64, INT32_MAX, Fact, Op, Value, dims, unknown

from ..core.checks import check, outside
from ..core.constants import const
from ..core.elementwise import as_index, assume, cast, where
from ..core.indexing import gather
from ..core.movement import arange, full, full_like
from ..core.reductions import CumSum, reduce_sum
from ..core.scatter import ScatterElements
from ..core.search import position_bounds
from ..core.shapes import concat, size, stack
from .masks import argwhere, compress
from .ragged import RowIds, splits_of

_MOST_CROSSES = 2**30


class Combinations(Op, outputs=...):
    """Every way to take one entry of each column from the same row, the last varying fastest.

    A column is a vector of `values` and one of their `rows`. It ends where its rows first fall or
    leave the batch. Or it is a matrix of `values`, with a mask in the place of its rows. The
    outputs are the number of combinations in each row, their indices, and each column's values.
    """

    rows: tuple[Value, ...]
    values: tuple[Value, ...]
    batch: Value

    def infer(self) -> Sequence[Fact]:
        (batch,) = self.batch.as_dims()
        most = dims.product(x.size for x in self.values)
        count = unknown(at_most=most if dims.upper_bound(most) <= INT32_MAX else None)
        return (
            Fact(I32, (batch,), position_bounds(count + 1)),
            Fact(I64, (count, 2), max(position_bounds(batch), position_bounds(count))),
            *(Fact(x.dtype, (count,), x.bounds) for x in self.values),
        )

    def lower(self) -> Sequence[Value]:
        columns = list(map(_listed, self.rows, self.values))
        counts = [_entries_per_row(rows, self.batch) for rows, _ in columns]
        estimate = reduce_sum(reduce(Value.__mul__, (cast(count, F32) for count in counts)))
        check(estimate > _MOST_CROSSES, "there are more than 2^30 crosses")
        lengths = reduce(Value.__mul__, counts) * cast(estimate <= _MOST_CROSSES, I32)
        lengths = assume(lengths, *self.outputs[0].bounds)
        rows = RowIds(lengths)
        places = arange(size(rows), I32) - gather(splits_of(lengths), rows)
        places = assume(places, *position_bounds(self.outputs[1].shape[0]))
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
