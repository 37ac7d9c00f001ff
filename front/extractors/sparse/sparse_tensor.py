"""What the extractors of sparse ops share: the three tensors as one object, and runs of entries."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import BOOL, I32, I64, INT32_MAX, INT32_MIN, Value, dims

SORT_LIMIT = "Coordinates beyond 32 bits raise, and so do more than 2^24 entries."


def with_rank(indices: Value, *shapes: Value) -> tuple[Value, ...]:
    """The indices and some shapes of a sparse tensor, all with the rank that any of them knows."""
    if indices.rank != 2 or any(shape.rank != 1 for shape in shapes):
        raise OpError("the indices must be a matrix and the shape a vector")
    ranks = [indices.shape[1], *(shape.shape[0] for shape in shapes)]
    rank = next((rank for rank in ranks if isinstance(rank, int)), None)
    if rank is None:
        raise OpError("the sparse tensor's rank is unknown; give its shape a size with --input")
    if any(dims.differ(other, rank) for other in ranks):
        raise OpError("the ranks of the indices and the shape differ")
    return tuple(_with_width(x, rank) for x in (indices, *shapes))


def _with_width(x: Value, width: int) -> Value:
    return x if x.shape[-1] == width else ops.reshape(x, [*ops.sizes(x)[:-1], width])


class SparseTensor(NamedTuple):
    """A sparse tensor of known rank, whose indices and values have one length."""

    indices: Value
    values: Value
    shape: Value

    @staticmethod
    def of(indices: Value, values: Value, shape: Value) -> SparseTensor:
        if values.rank != 1:
            raise OpError("the values must be a vector")
        indices, shape = with_rank(indices, shape)
        return SparseTensor(indices, ops.one_for_each(indices, values), shape)

    @property
    def rank(self) -> int:
        return len(self.shape.as_dims())

    @property
    def length(self) -> Value:
        """The number of entries, as an int32 scalar."""
        return ops.size(self.values, 0, I32)

    @property
    def outputs(self) -> dict[str, Value]:
        """The tensor under the names that most sparse ops give their outputs."""
        return dict(zip(("output_indices", "output_values", "output_shape"), self))

    def narrowed(self) -> SparseTensor:
        """The tensor with coordinates of 32 bits, which move faster. Any beyond those raise."""
        narrow = ops.as_index(self.indices)
        is_wide = ops.equal(narrow, INT32_MAX) | ops.equal(narrow, INT32_MIN)
        ops.check(is_wide, "a coordinate does not fit in 32 bits")
        inside = ops.clamp(narrow, INT32_MIN + 1, INT32_MAX - 1)
        return self._replace(indices=ops.cast(inside, I64))

    def keys(self, axes: Sequence[int] | None = None) -> list[Value]:
        """The coordinates on some axes or all, as int32 vectors."""
        narrow = ops.cast(self.narrowed().indices, I32)
        chosen = range(self.rank) if axes is None else axes
        return [ops.gather(narrow, axis, 1) for axis in chosen]

    def at(self, positions: Value) -> SparseTensor:
        """The entries at these positions."""
        indices, values = (ops.gather(x, positions) for x in (self.indices, self.values))
        return SparseTensor(indices, values, self.shape)

    def where(self, mask: Value) -> SparseTensor:
        """The entries that `mask` selects."""
        indices, values = (ops.compress(x, mask) for x in (self.indices, self.values))
        return SparseTensor(indices, values, self.shape)

    def followed_by(self, other: SparseTensor) -> SparseTensor:
        """The entries of both tensors."""
        indices = ops.concat([self.indices, other.indices])
        return SparseTensor(indices, ops.concat([self.values, other.values]), self.shape)

    def sorted(self, axes: Sequence[int] | None = None) -> SparseTensor:
        """The entries in the order of their coordinates on some axes or all."""
        narrow = self.narrowed()
        keys = narrow.keys(axes)
        return narrow.at(ops.stable_order(*keys)) if keys else narrow

    def check_in_range(self) -> Value:
        """Raise on an index outside the shape, and return which coordinates are."""
        bad = ops.outside(self.indices, self.shape)
        ops.check_index(bad, "an index is out of range")
        return bad


def check_same_extent(a: Value, b: Value, problem: str) -> None:
    """Raise unless two vectors of sizes, whose lengths are known, are equal."""
    if a.shape != b.shape or any(map(dims.differ, a.as_dims(), b.as_dims())):
        raise OpError(problem)
    if a.items is None or a.items != b.items:
        ops.check(ops.not_equal(a, b), problem)


def sort_keys(values: Value) -> list[Value]:
    """int32 vectors that sort as these integers do."""
    words = ops.Words.of(values)
    return [words.low] if words.is_narrow else [words.high, words.low ^ INT32_MIN]


def run_starts(keys: Sequence[Value], length: Value) -> Value:
    """Whether each of `length` entries is the first, or differs in a key from the one before."""
    positions = ops.arange(length, I32)
    before = ops.maximum(positions - 1, 0)
    changes = (ops.not_equal(key, ops.gather(key, before)) for key in keys)
    return reduce(ops.LogicalOr, changes, ops.equal(positions, 0))


class Runs(NamedTuple):
    """Stretches of neighbouring entries that belong together."""

    starts: Value
    """Whether each entry is the first of its run."""

    @property
    def ids(self) -> Value:
        """The number of each entry's run."""
        numbers = ops.CumSum(ops.cast(self.starts, I32)) - 1
        return ops.assume(numbers, *ops.position_bounds(self.starts.shape[0]))

    def combine(self, x: Value, combiner: ops.SegmentCombiner) -> Value:
        """For each entry, the combination of `x` over its run."""
        numbers = ops.cast(x, I32) if x.dtype == BOOL else x
        count = ops.size(x, 0)  # there are no more runs than entries
        totals = ops.SegmentReduce(numbers, self.ids, count, combiner, False, True)
        return ops.gather(totals, self.ids)

    @property
    def offsets(self) -> Value:
        """Each entry's position in its run."""
        positions = ops.arange(ops.size(self.starts), I32)
        return positions - self.combine(ops.where(self.starts, positions, 0), "sum")
