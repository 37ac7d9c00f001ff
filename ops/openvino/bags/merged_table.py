"""What all forms of sibling bags share: one table, the checks of ids, and the combiners."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from mo_ext.ir import BOOL, I32, Array, Value

from ...core.arithmetic import Sqrt, minimum
from ...core.checks import outside
from ...core.constants import Recoding, const, join_rows, map_rows, read_rows, stored_shape
from ...core.elementwise import cast, clamp, where
from ...core.logic import GreaterEqual, equal, not_equal
from ...core.movement import full_like
from ...core.shapes import expand_dims, reshape
from ...sparse.embedding import EmbeddingBag
from ...sparse.masks import PairedWeights
from ...sparse.siblings import concat_siblings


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
        return map_rows(np.ravel, self.value, made_from=Recoding(self.value))


def _drops_only_negatives(bag: EmbeddingBag) -> bool:
    match bag.keep:
        case GreaterEqual(ids, least):
            is_sign = ids is bag.ids and least.is_always(0) and not least.rank
            return is_sign and not bag.checks_dropped_ids
    return bag.keep is None and bag.ids.bounds[0] >= 0


class Columns:
    """The ids of several bags in one tensor, checked and turned into rows of the merged table."""

    axis: int

    def __init__(self, bags: Sequence[EmbeddingBag], table: MergedTable) -> None:
        self.bags = bags
        self.table = table
        self.dtype = bags[0].dtype
        largest = max(bag.vocabulary for bag in bags)
        ids = self.ids = self.merged([cast(clamp(bag.ids, -1, largest), I32) for bag in bags])
        vocabulary = self.spread([bag.vocabulary for bag in bags])
        inside = ids if vocabulary.is_always(largest) else minimum(ids, vocabulary)
        given = [bag.weights for bag in bags if bag.weights]
        weights = self.merged(given) if given else None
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
            kept = self.merged([bag.keep or full_like(bag.ids, True, BOOL) for bag in bags])
        else:
            kept = full_like(self.ids, True, BOOL)
        if weights is None:
            return kept
        takes_any = equal(self.spread([bag.needs_positive_weights for bag in bags]), 0)
        return kept & (takes_any | (weights > 0))

    def arranged(self, x: Value, bag: EmbeddingBag) -> Value:
        """One of a bag's tensors that has an element for each id, ready to be merged."""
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

    def merged(self, tensors: Sequence[Value]) -> Value:
        return concat_siblings(
            [self.arranged(x, bag) for x, bag in zip(tensors, self.bags)], self.axis
        )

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
        unguarded = np.array([bag.divides_by_zero for bag in bags])
        if self.weights is None:  # the sum of no rows is zero, whatever scales it
            total = clamp(self._counts * ~is_sum if is_sum.any() else self._counts, 1, 2**31)
            total = _by_bag(unguarded, self._counts, total)
            return 1 / _by_bag(takes_root, Sqrt(total), total)
        squared = not_equal(self.spread(takes_root.tolist()), 0)
        total = self.totals(where(squared, self.weights * self.weights, self.weights))
        divisor = _by_bag(takes_root, Sqrt(total), total)
        scales = where(equal(_by_bag(unguarded, self._counts, divisor), 0), 0, 1 / divisor)
        return _by_bag(is_sum, const(1, self.dtype), scales)


def _by_bag(choice: Array, if_true: Value, if_false: Value) -> Value:
    if choice.all() or not choice.any():
        return if_true if choice.all() else if_false
    return where(const(choice), if_true, if_false)


def shared_number(numbers: Sequence[int]) -> Value | None:
    return const(numbers[0], I32) if len(set(numbers)) == 1 else None
