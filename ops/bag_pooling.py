"""Computes any number of sibling embedding bags at once, from one merged table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from math import inf

import numpy as np

from mo_ext.ir import BOOL, I32, I64, Array, Value, current_scope, dims
from mo_ext.limits import MAX_SPARSE_BATCH

from .arithmetic import Sqrt, maximum, minimum
from .checks import check_columns, outside
from .constants import const, join_rows, map_rows, read_rows, stored_shape
from .elementwise import as_index, assume, cast, clamp, where
from .embedding import BagSum, EmbeddingBag, join
from .indexing import gather
from .logic import GreaterEqual, equal, not_equal
from .masks import PairedWeights
from .movement import Range, arange, broadcast_to, full, full_like, transpose
from .reductions import CumSum, MatMul, reduce_any, reduce_max, reduce_sum
from .scatter import ScatterElements, ScatterND
from .search import Bucketize
from .shapes import concat, expand_dims, expand_to_rank, flatten, reshape, shape_of, size, stack


class MergedTable:
    """Tables of one width, one below the other, with a row of zeros above and below each."""

    def __init__(self, tables: Iterable[Value]) -> None:
        self.first_rows: dict[Value, int] = {}
        end = 0
        for table in dict.fromkeys(tables):
            self.first_rows[table] = end + 1
            end += stored_shape(table)[0] + 1

    @cached_property
    def value(self) -> Value:
        first = next(iter(self.first_rows))
        zeros = const(np.zeros((1, stored_shape(first)[1]), first.dtype))
        return join_rows([zeros, *(part for table in self.first_rows for part in (table, zeros))])

    @cached_property
    def vector(self) -> Value:
        """A table of width one as a vector, from which the runtime gathers much faster."""
        return map_rows(np.ravel, self.value)


def pool_bags(bags: Sequence[EmbeddingBag], table: MergedTable) -> Value:
    """The bags' results side by side. They agree in `sibling_key` and in the size of the batch."""
    columns = _Padded(bags, table) if is_padded(bags[0]) else _Listed(bags, table)
    return reshape(columns.combined(), [-1, len(bags) * bags[0].width])


def total_of_bags(bags: Sequence[EmbeddingBag], table: MergedTable) -> Value:
    """The sum of the results of sibling bags, as a linear model needs it."""
    first = bags[0]
    if is_padded(first) and all(map(_is_plain_sum, bags)):
        return _Padded(bags, table).row_sums()
    return reduce_sum(reshape(pool_bags(bags, table), [-1, len(bags), first.width]), 1)


def sibling_key(bag: EmbeddingBag) -> object:
    """Equal for bags that one kernel can serve."""
    has_default = bag.default_id is not None
    return bag.dtype, bag.width, is_padded(bag), bag.weights is None, has_default


def _is_plain_sum(bag: EmbeddingBag) -> bool:
    return bag.combiner == "sum" and bag.default_id is None


def is_padded(bag: EmbeddingBag) -> bool:
    """Whether each row has the same, known number of places for ids."""
    places = dims.product(bag.ids.shape[1:])
    return bag.rows is None and isinstance(places, int) and places > 0


def _drops_only_negatives(bag: EmbeddingBag) -> bool:
    match bag.keep:
        case GreaterEqual(ids, least):
            is_sign = ids is bag.ids and least.is_always(0) and not least.rank
            return is_sign and not bag.checks_dropped_ids
    return bag.keep is None and bag.ids.bounds[0] >= 0


class _Columns:
    """The ids of several bags in one tensor, checked and turned into rows of the merged table."""

    axis: int

    def __init__(self, bags: Sequence[EmbeddingBag], table: MergedTable) -> None:
        self.bags = bags
        self.table = table
        self.dtype = bags[0].dtype
        largest = max(bag.vocabulary for bag in bags)
        ids = self.ids = self.joined([cast(clamp(bag.ids, -1, largest), I32) for bag in bags])
        vocabulary = self.spread([bag.vocabulary for bag in bags])
        inside = ids if vocabulary.is_always(largest) else minimum(ids, vocabulary)
        given = [bag.weights for bag in bags if bag.weights]
        weights = self.joined(given) if given else None
        if weights is None and all(map(_drops_only_negatives, bags)):
            self.kept, bad = ids >= 0, ids >= vocabulary
        else:
            self.kept = self._kept(weights)
            checks_all = not_equal(self.spread([bag.checks_dropped_ids for bag in bags]), 0)
            bad = outside(ids, vocabulary)
            if not checks_all.is_always(True):
                bad &= self.kept | checks_all
            are_paired = [isinstance(bag.weights, PairedWeights) for bag in bags]
            if weights and any(are_paired):
                bad &= equal(self.spread(are_paired), 0) | not_equal(weights, 0)
            inside = where(self.kept, inside, -1)
        self.check(bad, [f"{bag.lookup_node}: an id is out of range" for bag in bags])
        # Whatever is no row of its table now lies just above or below it, on zeros.
        self.slots = inside + self.spread([table.first_rows[bag.table] for bag in bags])
        self.weights = weights and where(self.kept, weights, 0)

    def _kept(self, weights: Value | None) -> Value:
        bags = self.bags
        if all(map(_drops_only_negatives, bags)):
            kept = self.ids >= 0
        elif any(bag.keep for bag in bags):
            kept = self.joined([bag.keep or full_like(bag.ids, True, BOOL) for bag in bags])
        else:
            kept = full_like(self.ids, True, BOOL)
        if weights is None:
            return kept
        takes_any = equal(self.spread([bag.needs_positive_weights for bag in bags]), 0)
        return kept & (takes_any | (weights > 0))

    def arranged(self, x: Value, bag: EmbeddingBag) -> Value:
        """One of a bag's tensors that has an element for each id, ready to be joined."""
        raise NotImplementedError

    def spread(self, numbers: Sequence[int]) -> Value:
        """One number for each bag, at each of its ids."""
        raise NotImplementedError

    def check(self, bad: Value, messages: Sequence[str]) -> None:
        raise NotImplementedError

    def sums(self) -> Value:
        """For each row of the batch and each bag in turn, the weighted sum of its table rows."""
        raise NotImplementedError

    def totals(self, x: Value) -> Value:
        """The sums of one float for each id, as a matrix of rows and bags."""
        raise NotImplementedError

    def joined(self, tensors: Sequence[Value]) -> Value:
        return join([self.arranged(x, bag) for x, bag in zip(tensors, self.bags)], self.axis)

    def weighted(self, x: Value) -> Value:
        if self.weights is None:
            return x
        return x * (self.weights if x.rank == self.weights.rank else expand_dims(self.weights, -1))

    def combined(self) -> Value:
        bags, result = self.bags, self.sums()
        if any(bag.combiner != "sum" for bag in bags):
            result = result * reshape(self._scales(), [-1, 1])
        if bags[0].default_id is None:
            return result
        defaults = [read_rows(bag.table, at := bag.default_id or 0, at + 1)[0] for bag in bags]
        is_empty = expand_dims(equal(self._counts, 0), 2)
        by_bag = reshape(result, [-1, len(bags), bags[0].width])
        return where(is_empty, np.stack(defaults), by_bag)

    @cached_property
    def _counts(self) -> Value:
        # The runtime runs a choice in one kernel with its condition, but not a conversion.
        return self.totals(where(self.kept, const(1, self.dtype), 0))

    def _scales(self) -> Value:
        """What each sum is multiplied by, to give the mean or the sqrtn."""
        bags = self.bags
        takes_root = np.array([bag.combiner == "sqrtn" for bag in bags])
        is_sum = np.array([bag.combiner == "sum" for bag in bags])
        if self.weights is None:  # the sum of no rows is zero, whatever scales it
            total = clamp(self._counts * ~is_sum if is_sum.any() else self._counts, 1, 2**31)
            return 1 / _by_bag(takes_root, Sqrt(total), total)
        squared = not_equal(self.spread(takes_root.tolist()), 0)
        total = self.totals(where(squared, self.weights * self.weights, self.weights))
        divisor = _by_bag(takes_root, Sqrt(total), total)
        unguarded = np.array([bag.divides_by_zero for bag in bags])
        scales = where(equal(_by_bag(unguarded, self._counts, divisor), 0), 0, 1 / divisor)
        return _by_bag(is_sum, const(1, self.dtype), scales)


def _by_bag(choice: Array, if_true: Value, if_false: Value) -> Value:
    if choice.all() or not choice.any():
        return if_true if choice.all() else if_false
    return where(const(choice), if_true, if_false)


def _shared(numbers: Sequence[int]) -> Value | None:
    return const(numbers[0], I32) if len(set(numbers)) == 1 else None


class _Padded(_Columns):
    """A matrix with the places of all bags side by side. Padding reads a row of zeros."""

    axis = 1

    def __init__(self, bags: Sequence[EmbeddingBag], table: MergedTable) -> None:
        self.places = np.array([dims.product(bag.ids.shape[1:]) for bag in bags], I32)
        super().__init__(bags, table)

    def arranged(self, x: Value, bag: EmbeddingBag) -> Value:
        places = dims.product(bag.ids.shape[1:])
        assert isinstance(places, int)
        return x if x.shape == (bag.ids.shape[0], places) else reshape(x, [-1, places])

    def spread(self, numbers: Sequence[int]) -> Value:
        return _shared(numbers) or const(np.repeat(numbers, self.places), I32)

    def check(self, bad: Value, messages: Sequence[str]) -> None:
        check_columns(bad, np.repeat(messages, self.places).tolist())

    def sums(self) -> Value:
        if self.weights is None and self.places.max() > 1:
            return BagSum(self.table.value, flatten(self.slots), self._offsets)
        # The runtime's kernel takes no weights when shapes are dynamic.
        return self._sum_by_bag(self.weighted(gather(self.table.value, self.slots)))

    def row_sums(self) -> Value:
        """The sum over all bags."""
        table, slots = self.table, self.slots
        if self.bags[0].width == 1:
            return reduce_sum(self.weighted(gather(table.vector, slots)), 1, keep_dims=True)
        if self.weights is not None:
            return reduce_sum(self.weighted(gather(table.value, slots)), 1)
        return BagSum(table.value, flatten(slots), self._row_starts)

    def totals(self, x: Value) -> Value:
        if self.places.max() == 1:
            return x
        if self.weights is not None:  # a product would spread one bag's infinity to all
            return reshape(self._sum_by_bag(expand_dims(x, 2)), [-1, len(self.bags)])
        return MatMul(x, const(np.eye(len(self.bags), dtype=x.dtype).repeat(self.places, axis=0)))

    def _sum_by_bag(self, x: Value) -> Value:
        width = x.shape[2]
        assert isinstance(width, int)
        rows = reshape(x, [-1, width])
        if self.places.max() == 1:
            return rows
        return BagSum(rows, arange(size(self.slots), I32), self._offsets)

    @cached_property
    def _offsets(self) -> Value:
        return flatten(expand_dims(self._row_starts, 1) + (self.places.cumsum() - self.places))

    @cached_property
    def _row_starts(self) -> Value:
        step = const(self.places.sum(), I32)
        return Range(const(0, I32), size(self.slots, 0, I32) * step, step)


class _Listed(_Columns):
    """A vector with the ids of one bag after another's. Their rows may come in any order."""

    axis = 0

    def __init__(self, bags: Sequence[EmbeddingBag], table: MergedTable) -> None:
        self.lengths = stack([size(bag.ids) for bag in bags])
        super().__init__(bags, table)
        self._check_lengths([_rows_of(bag) for bag in bags])
        self._check_lengths([bag.weights or bag.ids for bag in bags])
        self.batch = self._checked_batch()
        rows = self.joined([self._narrow_rows(_rows_of(bag)) for bag in bags])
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

    def _check_lengths(self, tensors: Sequence[Value]) -> None:
        if any(x.size != bag.ids.size for x, bag in zip(tensors, self.bags)):
            problem = "the sparse tensor's indices, values and weights differ in length"
            differ = not_equal(stack([size(x) for x in tensors]), self.lengths)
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
        ends = CumSum(cast(self.lengths, I32))
        numbers = Bucketize(arange(size(self.ids), I32), ends, counts_equal=True)
        return assume(numbers, 0, len(self.bags) - 1)

    def arranged(self, x: Value, bag: EmbeddingBag) -> Value:
        return flatten(x)

    def spread(self, numbers: Sequence[int]) -> Value:
        return _shared(numbers) or gather(const(numbers, I32), self._bag_numbers)

    def check(self, bad: Value, messages: Sequence[str]) -> None:
        if len(messages) > 1 and not bad.is_always(False):
            last = reduce_max(where(bad, self._bag_numbers, -1))
            bad = equal(last, np.arange(len(messages)))
        check_columns(bad, messages)

    def sums(self) -> Value:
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
        # The runtime gathers from a vector several times as fast as it slices one.
        before = gather(runs, maximum(arange(size(self.ids), I32) - 1, 0))
        is_unsorted = cast(reduce_any(runs < before), I32)
        starts = Bucketize(arange(self.batch * count, I32), runs, counts_equal=False)
        in_order = concat([self.slots * (1 - is_unsorted), const([0], I32)])
        scattered = arange(cast(size(self.ids), I32) * is_unsorted, I32)
        places, rows = gather(runs, scattered), gather(table, gather(self.slots, scattered))
        sums = ScatterND(BagSum(table, in_order, starts), expand_dims(places, 1), rows, "sum")
        if count == 1:
            return sums
        return reshape(transpose(reshape(sums, [count, -1, width]), [1, 0, 2]), [-1, width])

    def totals(self, x: Value) -> Value:
        zeros = full([self.batch * len(self.bags)], 0, x.dtype)
        return reshape(ScatterElements(zeros, self.places, x, 0, "sum"), [-1, len(self.bags)])


def _rows_of(bag: EmbeddingBag) -> Value:
    if bag.rows is not None:
        return bag.rows if bag.rows.rank == 1 else gather(bag.rows, 0, 1)
    numbers = expand_to_rank(arange(size(bag.ids, 0), I32), bag.ids.rank)
    return broadcast_to(numbers, shape_of(bag.ids))
