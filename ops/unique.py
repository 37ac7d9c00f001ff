"""The distinct elements of a tensor, in the order in which they first occur."""

from __future__ import annotations

from collections.abc import Sequence

from mo_ext.ir import I32, Fact, Op, Value, dims, unknown

from .search import position_bounds


class Unique(Op, outputs=("values", "inverse", "counts")):
    """The distinct `values` of a vector, where `values[inverse]` is `x`, and how often each occurs.

    Each NaN is distinct.
    """

    x: Value

    def infer(self) -> Sequence[Fact]:
        x = self.x
        self.require(x.rank == 1, "the input must be a vector")
        (length,) = x.shape
        distinct = unknown(int(min(1, dims.lower_bound(length))), length)
        return (
            Fact(x.dtype, (distinct,), x.bounds),
            Fact(I32, x.shape, position_bounds(length)),
            Fact(I32, (distinct,), position_bounds(length + 1)),
        )
