"""What the extractors of sparse ops share: the three tensors as one object, and runs of entries."""

from collections.abc import Sequence
from typing import NamedTuple

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, Value, dims

SORT_LIMIT = "On OpenVINO alone, coordinates beyond 32 bits raise, and so do over 2^24 entries."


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
        """The same tensor, marked for a runtime that sorts and moves fewer bits faster."""
        return self._replace(indices=ops.Coordinates(self.indices))

    def keys(self, axes: Sequence[int] | None = None) -> list[Value]:
        """The coordinates on some axes or all, as vectors."""
        chosen = range(self.rank) if axes is None else axes
        return [ops.gather(self.narrowed().indices, axis, 1) for axis in chosen]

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
