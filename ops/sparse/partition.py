"""Dealing the slices of a tensor out to several, and merging them again."""

from collections.abc import Sequence

from mo_ext.ir import INT32_MAX, Fact, Op, Value, unknown

from ..core.constants import common_type
from ..core.elementwise import hull, or_zero
from ..core.logic import equal
from ..core.shapes import flatten
from .masks import Count


class DynamicPartition(Op, outputs=...):
    """Output k holds the slices of `data` at which `partitions` is k, in order."""

    data: Value
    partitions: Value
    count: int

    def infer(self) -> Sequence[Fact]:
        data, partitions = self.data, self.partitions
        self.require(self.count > 0, "it needs at least one partition")
        self.same_shape(data.shape[: partitions.rank], partitions.shape, "the data and partitions")
        lengths = [Count(equal(flatten(partitions), k)).as_dims() for k in range(self.count)]
        row = data.shape[partitions.rank :]
        return [Fact(data.dtype, (*length, *row), data.bounds) for length in lengths]


class DynamicStitch(Op):
    """The slices of each `data` at the rows that its `indices` name. The last of repeats wins.

    The greatest index is that of the last row, and rows that no index names are zero.
    """

    indices: tuple[Value, ...]
    data: tuple[Value, ...]

    def infer(self) -> Fact:
        self.require(0 < len(self.indices) == len(self.data), "each tensor needs its indices")
        row = self.data[0].shape[self.indices[0].rank :]
        for indices, data in zip(self.indices, self.data):
            self.same_shape(data.shape[: indices.rank], indices.shape, "the data and the indices")
            row = self.same_shape(row, data.shape[indices.rank :], "the stitched slices")
        count = unknown(at_most=max(0, min(hull(self.indices)[1] + 1, INT32_MAX)))
        if all(indices.const is not None for indices in self.indices):
            count = max(int(x.constant("an index").max(initial=-1)) for x in self.indices) + 1
        return Fact(common_type(self.data), (count, *row), or_zero(hull(self.data)))
