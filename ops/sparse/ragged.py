"""Rows of different lengths that lie end to end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mo_ext.ir import I32, INT32_MAX, Array, Dim, Fact, Op, Value, dims, unknown

from ..core.constants import common_type, const
from ..core.coordinates import with_spare_row
from ..core.elementwise import assume, hull
from ..core.indexing import gather
from ..core.reductions import CumSum, reduce_max
from ..core.search import Bucketize, position_bounds
from ..core.shapes import concat, size


class RowIds(Op):
    """Each row's number, `lengths[row]` times over, as int32. A negative length counts as zero."""

    lengths: Value

    def infer(self) -> Fact:
        lengths = self.lengths
        self.require(lengths.rank == 1, "the row lengths must be a vector")
        longest = max(lengths.bounds[1], 0)
        total = unknown(at_most=lengths.size * longest if longest < 2**20 else None)
        if lengths.const is not None:
            total = int(lengths.const.clip(0).sum())
        return Fact(I32, (total,), position_bounds(lengths.size))


class RowSplits(Op):
    """`splits` as int32. It raises unless they are sorted and lie among `count` items.

    If it `is_whole`, they also have to cover all the items.
    """

    splits: Value
    count: Value
    is_whole: bool

    def infer(self) -> Fact:
        self.require(self.splits.rank == 1, "row splits must be a vector")
        return Fact(I32, self.splits.shape, (0, max(0, min(self.count.bounds[1], INT32_MAX))))


class RunningMax(Op):
    """The greatest of zero and the integers so far, as TensorFlow reads rows that should rise."""

    x: Value

    def infer(self) -> Fact:
        low, high = self.x.bounds
        return Fact(self.x.dtype, self.x.shape, (max(low, 0), max(high, 0)))


class RaggedToTensor(Op):
    """Ragged rows, cut or padded with `default` to `extent`, in which -1 is the longest row.

    The `partitions` are row splits or row ids, outermost first. Outermost ids have a `row_count`.
    """

    values: Value
    default: Value
    """A scalar, or one slice of the values."""
    extent: Value
    row_count: Value | None
    partitions: tuple[Value, ...]
    are_row_ids: tuple[bool, ...]

    def infer(self) -> Fact:
        values, levels = self.values, len(self.partitions)
        rank = levels + values.rank
        self.require(self.extent.shape == (rank,), f"the shape must have {rank} sizes")
        self.require(all(x.rank == 1 for x in self.partitions), "a row partition must be a vector")
        rows = self.row_count.as_dims()[0] if self.row_count else self.partitions[0].shape[0] - 1
        natural = [dims.maximum(rows, 0), *map(self._longest_row, range(levels))]
        shape = [
            given if dims.lower_bound(given) >= 0 else own if given == -1 else unknown()
            for given, own in zip(self.extent.as_dims(), natural)
        ]
        stored = values, self.default
        return Fact(common_type(stored), (*shape, *values.shape[1:]), hull(stored))

    def _longest_row(self, level: int) -> Dim:
        partition = self.partitions[level]
        if partition.const is not None:
            if self.are_row_ids[level]:
                return int(np.unique_counts(partition.const).counts.max(initial=0))
            return int(np.diff(partition.const).max(initial=0))
        if self.are_row_ids[level]:
            return unknown(at_most=partition.size)
        return unknown(at_most=self.values.shape[0] if level == len(self.partitions) - 1 else None)


class RaggedRows(NamedTuple):
    """Where each row starts and ends among the items below it. Even bad input stays inside them."""

    starts: Value
    ends: Value

    @classmethod
    def from_splits(cls, splits: Value, items: Value, is_whole: bool = False) -> RaggedRows:
        splits = RowSplits(splits, items, is_whole)
        return cls(splits[:-1], splits[1:])

    @property
    def nrows(self) -> Value:
        return size(self.starts, 0, I32)

    @property
    def width(self) -> Value:
        """The length of the longest row."""
        return assume(longest_row(self.ends - self.starts), 0, INT32_MAX)

    def at(self, rows: Value) -> RaggedRows:
        """Some of the rows. The one after the last is empty."""
        starts, ends = (gather(with_spare_row(x), rows) for x in self)
        return RaggedRows(starts, ends)

    def row_of(self, items: Value) -> Value:
        """The row that holds each of these items, or the one after the last."""
        return Bucketize(items, self.ends, True)


def splits_of(lengths: Value) -> Value:
    """Where each row starts, and then where the last one ends."""
    return CumSum(concat([const([0], lengths.dtype), lengths]))


def starts_of(sizes: Sequence[int] | Array) -> Array:
    """Where each of some runs of known sizes starts."""
    return np.asarray(np.cumsum(sizes) - sizes)


def longest_row(lengths: Value) -> Value:
    """The greatest of some lengths, or zero if there are none."""
    return reduce_max(concat([const([0], lengths.dtype), lengths]))
