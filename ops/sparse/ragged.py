"""Rows of different lengths that lie end to end."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mo_ext.ir import I32, Array, Fact, Op, Value, unknown

from ..core.arithmetic import maximum
from ..core.checks import check
from ..core.constants import const
from ..core.elementwise import as_index, assume
from ..core.indexing import gather
from ..core.movement import arange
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

    def lower(self) -> Value:
        splits = splits_of(maximum(as_index(self.lengths), 0))
        check(splits < 0, "the rows hold 2^31 items or more")
        total = gather(splits, size(self.lengths, 0, I32))
        return assume(Bucketize(arange(total, I32), splits[1:], True), *self.bounds)


def splits_of(lengths: Value) -> Value:
    """Where each row starts, and then where the last one ends."""
    return CumSum(concat([const([0], lengths.dtype), lengths]))


def starts_of(sizes: Sequence[int] | Array) -> Array:
    """Where each of some runs of known sizes starts."""
    return np.asarray(np.cumsum(sizes) - sizes)


def longest_row(lengths: Value) -> Value:
    """The greatest of some lengths, or zero if there are none."""
    return reduce_max(concat([const([0], lengths.dtype), lengths]))
