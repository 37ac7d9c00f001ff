"""Sibling bags whose ids come in matrices."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mo_ext.ir import I32, Value, dims

from ...core.checks import check_columns
from ...core.constants import const
from ...core.indexing import gather
from ...core.movement import Range, arange
from ...core.reductions import MatMul, reduce_sum
from ...core.shapes import expand_dims, flatten, reshape, size
from ...sparse.embedding import EmbeddingBag
from ...sparse.ragged import starts_of
from .bag_sum import BagSum
from .merged_table import Columns, MergedTable, shared_number


def is_padded(bag: EmbeddingBag) -> bool:
    """Whether each row has the same, known number of places for ids."""
    places = dims.product(bag.ids.shape[1:])
    return bag.rows is None and isinstance(places, int) and places > 0


class PaddedColumns(Columns):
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
        return shared_number(numbers) or const(np.repeat(numbers, self.places), I32)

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
        return flatten(expand_dims(self._row_starts, 1) + starts_of(self.places))

    @cached_property
    def _row_starts(self) -> Value:
        step = const(self.places.sum(), I32)
        return Range(const(0, I32), size(self.slots, 0, I32) * step, step)
