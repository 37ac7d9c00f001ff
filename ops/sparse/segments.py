"""Combining the rows of a tensor that share a segment id."""

from typing import Literal

from mo_ext.ir import (
    I32,
    I64,
    INT32_MAX,
    Bounds,
    Fact,
    Op,
    Value,
    dims,
    unknown,
)

from ..core.checks import check, check_index, check_same_size, outside
from ..core.constants import const
from ..core.coordinates import scatter_rows
from ..core.elementwise import as_index, assume, sum_bounds, where
from ..core.movement import broadcast_to, full_like
from ..core.scatter import Combiner
from ..core.shapes import flatten, product_of, reshape, size, sizes
from .sparse_tensors import fill_of_rows

SegmentCombiner = Literal["sum", "mean", "sqrtn", "max", "min", "prod"]


class SegmentCount(Op):
    """The last of some sorted ids plus one, as an int64 scalar. It is never negative."""

    segment_ids: Value

    def infer(self) -> Fact:
        self.require(self.segment_ids.rank == 1, "the segment ids must be a vector")
        most = max(0, min(self.segment_ids.bounds[1] + 1, INT32_MAX))
        return Fact(I64, (), (0, most), (unknown(at_most=most),))


class SegmentReduce(Op):
    """Row k combines the slices of `data` whose id is k. The ids span the leading axes of `data`.

    Without a `count`, the last id is that of the last row. An id beyond the last row raises. So do
    negative or falling ids if `is_sorted`; otherwise, slices with negative ids are left out.
    """

    data: Value
    segment_ids: Value
    count: Value | None
    combiner: SegmentCombiner
    is_sorted: bool
    empty_is_zero: bool = False
    """Whether the maximum or minimum of nothing is zero, rather than the type's far end."""

    def infer(self) -> Fact:
        data, ids, count = self.data, self.segment_ids, self.row_count
        self.require(data.is_float or data.is_integer, "the data must be real numbers")
        self.require(ids.is_integer, "the segment ids must be integers")
        self.require(ids.rank == 1 or not self.is_sorted, "the segment ids must be a vector")
        self.require(count.rank == 0, "the number of segments must be a scalar")
        self.require(count.bounds[1] >= 0, "the number of segments is negative")
        self.same_shape(data.shape[: ids.rank], ids.shape, "the data and the segment ids")
        rows = dims.maximum(count.as_dims()[0], 0)
        return Fact(data.dtype, (rows, *data.shape[ids.rank :]), self._span())

    @property
    def row_count(self) -> Value:
        return self.count or segment_count(self.segment_ids)

    def _span(self) -> Bounds | None:
        if self.combiner != "sum":
            return None
        return sum_bounds(self.data, self.segment_ids.size)


def segment_count(segment_ids: Value) -> Value:
    """How many segments sorted ids stand for: the last one plus one."""
    fill = fill_of_rows(segment_ids)  # which leaves no row without an entry
    return size(fill.outputs[2], 0) if fill else SegmentCount(segment_ids)


def check_sorted_segments(segment_ids: Value, count: Value | None) -> None:
    """Raise unless a vector of ids never falls and lies in `0..count-1`."""
    ids = as_index(segment_ids)
    check(ids[1:] < ids[:-1], "the segment ids are not sorted")
    limit = as_index(count or segment_count(segment_ids))
    check_index(outside(ids, limit), "a segment id is out of range")


def checked_size(count: Value, role: str) -> Value:
    """A scalar that sizes a tensor, as an int32 that is safe to allocate. `role` names it."""
    narrow = as_index(count)
    if count.within(0, INT32_MAX):
        return narrow
    bad = outside(narrow, INT32_MAX)
    check(bad, f"{role} is negative or too large")
    return assume(where(bad, 0, narrow), 0, max(count.bounds[1], 0))


def as_rows(ids: Value, data: Value, problem: str) -> tuple[Value, Value]:
    """`ids` as a vector, and `data`, whose leading axes they span, with one row for each."""
    for axis in range(ids.rank):
        check_same_size(ids, axis, data, axis, problem)
    if ids.rank != 1:
        leading = product_of(sizes(data)[: ids.rank])
        ids, data = flatten(ids), reshape(data, [leading, *sizes(data)[ids.rank :]])
    if ids.shape[0] != data.shape[0]:
        # The runtime must not meet two lengths, even on a call that is going to raise.
        ids, data = ids[: size(data, 0)], data[: size(ids, 0)]
    return ids, data


def combine_rows(rows: Value, ids: Value, count: Value, start: Value, reduction: Combiner) -> Value:
    """`count` rows that hold `start`, into which each of `rows` is combined at its id.

    The ids and the count are int32. Rows whose id is out of range are left out.
    """
    bad = outside(ids, count)
    needs_spare = not bad.is_always(False)
    if needs_spare:
        ids = assume(where(bad, count, ids), 0, count.bounds[1])
    background = broadcast_to(start, [count + 1 if needs_spare else count, *sizes(rows)[1:]])
    combined = scatter_rows(background, ids, rows, reduction)
    return combined[:count] if needs_spare else combined


def count_ids(ids: Value, count: Value) -> Value:
    """How often each of `0..count-1` occurs in a vector. All are int32."""
    return combine_rows(full_like(ids, 1), ids, count, const(0, I32), "sum")
