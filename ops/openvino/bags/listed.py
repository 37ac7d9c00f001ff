"""Sibling bags whose ids come in vectors, as those of sparse and ragged tensors do."""

from collections.abc import Sequence
from functools import cached_property
from math import inf

import numpy as np

from mo_ext.ir import I32, I64, Value, current_scope, dims
from mo_ext.limits import MAX_SPARSE_BATCH

from ...core.arithmetic import Subtract, maximum, minimum
from ...core.checks import check_columns, outside
from ...core.constants import const
from ...core.elementwise import Convert, as_index, assume, cast, where
from ...core.indexing import gather
from ...core.logic import equal, not_equal
from ...core.movement import Slice, arange, broadcast_to, full, transpose
from ...core.reductions import CumSum, reduce_any, reduce_max
from ...core.scatter import ScatterElements, ScatterND
from ...core.search import Bucketize
from ...core.shapes import (
    concat,
    expand_dims,
    expand_to_rank,
    flatten,
    reshape,
    shape_of,
    size,
    stack,
)
from ...sparse.embedding import EmbeddingBag
from ...sparse.ragged import RowIds, splits_of
from ...sparse.siblings import concat_siblings, part_numbers
from .bag_sum import BagSum
from .merged_table import Columns, MergedTable, shared_number


class _EndToEnd(Columns):
    """A vector with the ids of one bag after another's."""

    axis = 0

    def __init__(self, bags: Sequence[EmbeddingBag], table: MergedTable) -> None:
        self.lengths = stack([size(bag.ids) for bag in bags])
        super().__init__(bags, table)
        self._check_lengths([bag.weights or bag.ids for bag in bags])
        self.batch = self._checked_batch()

    def _check_lengths(self, tensors: Sequence[Value]) -> None:
        if any(x.size != bag.ids.size for x, bag in zip(tensors, self.bags)):
            self._report_lengths(not_equal(stack([size(x) for x in tensors]), self.lengths))

    def _report_lengths(self, differ: Value) -> None:
        problem = "the sparse tensor's indices, values and weights differ in length"
        check_columns(differ, [f"{bag.rows_node}: {problem}" for bag in self.bags], False)

    def _checked_batch(self) -> Value:
        given = [bag.dense_shape[0] if bag.dense_shape else size(bag.ids, 0) for bag in self.bags]
        batches = as_index(stack(given), MAX_SPARSE_BATCH)
        is_wrong = outside(batches, MAX_SPARSE_BATCH) | not_equal(batches, batches[0])
        problem = "the number of rows is negative, too large or unlike its siblings'"
        check_columns(is_wrong, [f"{bag.rows_node}: {problem}" for bag in self.bags], False)
        return assume(
            where(outside(batches[0], MAX_SPARSE_BATCH), 0, batches[0]), 0, MAX_SPARSE_BATCH
        )

    @cached_property
    def _bag_numbers(self) -> Value:
        """Which bag each id belongs to."""
        if len(self.bags) == 1:
            return const(0, I32)
        return part_numbers([bag.ids for bag in self.bags], self.ids)

    def arranged(self, x: Value, bag: EmbeddingBag) -> Value:
        return flatten(x)

    def spread(self, numbers: Sequence[int]) -> Value:
        return shared_number(numbers) or gather(const(numbers, I32), self._bag_numbers)

    def check(self, bad: Value, messages: Sequence[str]) -> None:
        if len(messages) > 1 and not bad.is_always(False):
            last = reduce_max(where(bad, self._bag_numbers, -1))
            bad = equal(last, np.arange(len(messages)))
        check_columns(bad, messages)

    def _by_row(self, sums: Value, width: int) -> Value:
        """Sums that come bag by bag, in the order of the rows."""
        count = len(self.bags)
        if count == 1:
            return sums
        return reshape(transpose(reshape(sums, [count, -1, width]), [1, 0, 2]), [-1, width])


class ListedColumns(_EndToEnd):
    """Each id has the number of its row. They may come in any order."""

    def __init__(self, bags: Sequence[EmbeddingBag], table: MergedTable) -> None:
        super().__init__(bags, table)
        self._check_lengths([_rows_of(bag) for bag in bags])
        rows = self.merged([self._narrow_rows(_rows_of(bag)) for bag in bags])
        messages = [f"{bag.rows_node}: a row is out of range" for bag in bags]
        is_outside = outside(rows, self.batch)
        self.check(self.kept & is_outside, messages)
        if current_scope().ignores_bad_indices:
            self.kept = self.kept & ~is_outside
            self.slots = where(is_outside, 0, self.slots)
            self.weights = self.weights and where(is_outside, 0, self.weights)
        self.rows = maximum(minimum(rows, self.batch - 1), 0)
        self.places = self.rows * len(bags) + self._bag_numbers

    def _narrow_rows(self, rows: Value) -> Value:
        # The runtime would move a clamp with constant ends onto all coordinates, and be slow there.
        if rows.dtype == I64:
            return cast(maximum(minimum(rows, cast(self.batch, I64)), -1), I32)
        return as_index(rows, MAX_SPARSE_BATCH)

    def sums(self) -> Value:
        if self.bags[0].width == 1:
            numbers = self.weighted(gather(self.table.vector, self.slots))
            return reshape(self.totals(numbers), [-1, 1])
        # Where sizes are bounded they may become static, and then no way can be skipped.
        if self.weights is None and dims.upper_bound(self.ids.size) == inf:
            return self._sums_of_runs()
        rows = self.weighted(gather(self.table.value, self.slots))
        zeros = full([self.batch * len(self.bags), self.bags[0].width], 0, self.dtype)
        return ScatterND(zeros, expand_dims(self.places, 1), rows, "sum")

    def _sums_of_runs(self) -> Value:
        """Rows that are sorted, as they nearly always are, suit the runtime's bag.

        In any other order it reads zeros, and the scatter gets all ids instead of none.
        """
        count, width, table = len(self.bags), self.bags[0].width, self.table.value
        runs = self._bag_numbers * self.batch + self.rows
        # These differ only in a request that raises, but until then nothing may read too far.
        run_count, id_count = size(runs, 0, I32), size(self.slots, 0, I32)
        # The runtime gathers from a vector several times as fast as it slices one.
        before = gather(runs, maximum(arange(run_count, I32) - 1, 0))
        is_unsorted = cast(reduce_any(runs < before), I32)
        starts = Bucketize(arange(self.batch * count, I32), runs, counts_equal=False)
        in_order = concat([self.slots * (1 - is_unsorted), const([0], I32)])
        in_bags = BagSum(table, in_order, minimum(starts, id_count))
        scattered = arange(minimum(run_count, id_count) * is_unsorted, I32)
        places, rows = gather(runs, scattered), gather(table, gather(self.slots, scattered))
        return self._by_row(ScatterND(in_bags, expand_dims(places, 1), rows, "sum"), width)

    def totals(self, x: Value) -> Value:
        zeros = full([self.batch * len(self.bags)], 0, x.dtype)
        return reshape(ScatterElements(zeros, self.places, x, 0, "sum"), [-1, len(self.bags)])


def _rows_of(bag: EmbeddingBag) -> Value:
    if bag.rows is not None:
        return bag.rows if bag.rows.rank == 1 else gather(bag.rows, 0, 1)
    numbers = expand_to_rank(arange(size(bag.ids, 0), I32), bag.ids.rank)
    return broadcast_to(numbers, shape_of(bag.ids))


def row_splits(bag: EmbeddingBag) -> Value | None:
    """The row splits of a ragged tensor, if the bag's rows follow from them."""
    rows = bag.rows.x if isinstance(bag.rows, Convert) and bag.rows.to == I64 else bag.rows
    if not isinstance(rows, RowIds) or rows.lengths.dtype != I32:
        return None
    match rows.lengths.x if isinstance(rows.lengths, Convert) else rows.lengths:
        case Subtract(Slice(splits, start, _, 0, 1) as ends, Slice(same, first, _, 0, 1) as begins):
            count = dims.maximum(splits.shape[0] - 1, 0)
            is_whole = ends.shape == begins.shape == (count,) == (dims.maximum(bag.shape[0], 0),)
            if is_whole and same is splits and start.is_always(1) and first.is_always(0):
                return splits if splits.dtype in (I32, I64) else None
    return None


class RaggedColumns(_EndToEnd):
    """Row splits tell where the ids of each row start, which is what the runtime's bag takes."""

    def __init__(self, bags: Sequence[EmbeddingBag], table: MergedTable) -> None:
        super().__init__(bags, table)
        splits = concat_siblings([cast(x, I32) for bag in bags if (x := row_splits(bag))], 0)
        # Unequal batches raise, and until then no position may lie outside the splits.
        step, last = self.batch + 1, size(splits, 0, I32)
        firsts = flatten(expand_dims(arange(len(bags), I32) * step, 1) + arange(self.batch, I32))
        spare = concat([splits, const([0], I32)])
        begins, ends = (gather(spare, minimum(firsts + k, last)) for k in (0, 1))
        edges = splits_of(maximum(ends - begins, 0))
        bag_ends = gather(edges, (arange(len(bags), I32) + 1) * self.batch)
        differ = not_equal(bag_ends, CumSum(cast(self.lengths, I32))) | reduce_any(edges < 0)
        self._report_lengths(differ & (CumSum(cast(differ, I32)) < 2))  # the first shifts the rest
        is_sound = 1 - cast(reduce_any(differ), I32)
        self._starts = gather(edges, arange(size(firsts), I32)) * is_sound

    def sums(self) -> Value:
        if self.weights is not None:
            return self._summed(self.weighted(gather(self.table.value, self.slots)))
        sums = BagSum(self.table.value, concat([self.slots, const([0], I32)]), self._starts)
        return self._by_row(sums, self.bags[0].width)

    def totals(self, x: Value) -> Value:
        return reshape(self._summed(expand_dims(x, 1)), [-1, len(self.bags)])

    def _summed(self, rows: Value) -> Value:
        width = rows.shape[1]
        assert isinstance(width, int)
        longer = concat([rows, full([1, width], 0, rows.dtype)])
        return self._by_row(BagSum(longer, arange(size(longer, 0), I32), self._starts), width)
