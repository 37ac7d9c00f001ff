"""The order of the entries of sparse tensors."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from mo_ext.ir import BOOL, I32, Fact, Op, Value, dims, unknown

from ..core.arithmetic import maximum
from ..core.elementwise import assume, cast, where
from ..core.indexing import gather
from ..core.logic import LogicalOr, equal, not_equal
from ..core.movement import arange
from ..core.reductions import CumSum
from ..core.search import position_bounds
from ..core.shapes import size
from .segments import SegmentCombiner, SegmentReduce


class Coordinates(Op):
    """`x`, which holds coordinates. A runtime that sorts only 32 bits may raise on larger ones."""

    x: Value

    def infer(self) -> Fact:
        return self.x.fact


class MergeEntries(Op, outputs=("left", "right")):
    """Merges two matrices of indices as if they were sorted. Equal ones that meet are one entry.

    Each output has every entry's position in one matrix, or that matrix's length if it is absent.
    """

    a: Value
    b: Value

    def infer(self) -> Sequence[Fact]:
        a, b = self.a.shape[0], self.b.shape[0]
        count = unknown(dims.maximum(a, b), a + b)
        return [Fact(I32, (count,), position_bounds(length + 1)) for length in (a, b)]


class StringRanks(Op):
    """For each string of a vector, how many distinct ones come before it in the order of bytes."""

    x: Value

    def infer(self) -> Fact:
        return Fact(I32, self.x.shape, position_bounds(self.x.size))


def run_starts(keys: Sequence[Value], length: Value) -> Value:
    """Whether each of `length` entries is the first, or differs in a key from the one before."""
    positions = arange(length, I32)
    before = maximum(positions - 1, 0)
    changes = (not_equal(key, gather(key, before)) for key in keys)
    return reduce(LogicalOr, changes, equal(positions, 0))


class EntryRuns(NamedTuple):
    """Stretches of neighbouring entries that belong together."""

    starts: Value
    """Whether each entry is the first of its run."""

    @property
    def ids(self) -> Value:
        """The number of each entry's run."""
        numbers = CumSum(cast(self.starts, I32)) - 1
        return assume(numbers, *position_bounds(self.starts.shape[0]))

    def combine(self, x: Value, combiner: SegmentCombiner) -> Value:
        """For each entry, the combination of `x` over its run."""
        numbers = cast(x, I32) if x.dtype == BOOL else x
        count = size(x, 0)  # there are no more runs than entries
        totals = SegmentReduce(numbers, self.ids, count, combiner, False, True)
        return gather(totals, self.ids)

    @property
    def offsets(self) -> Value:
        """Each entry's position in its run."""
        positions = arange(size(self.starts), I32)
        return positions - self.combine(where(self.starts, positions, 0), "sum")
