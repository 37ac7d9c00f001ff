"""The distinct elements of a tensor, in the order in which they first occur."""

from collections.abc import Sequence

from mo_ext.ir import I32, Fact, Op, Value, dims, unknown

from ..core.search import position_bounds


class Unique(Op, outputs=("values", "inverse", "counts")):
    """The distinct `values` of a vector, where `values[inverse]` is `x`, and how often each occurs.

    Each NaN is distinct.
    """

    x: Value

    def infer(self) -> Sequence[Fact]:
        self.require(self.x.rank == 1, "the input must be a vector")
        return _facts(self.x, 0)


class UniqueSlices(Op, outputs=("values", "inverse", "counts")):
    """What `Unique` gives, for the slices of `x` along an axis."""

    x: Value
    axis: int

    def infer(self) -> Sequence[Fact]:
        return _facts(self.x, self.axis)


def _facts(x: Value, axis: int) -> Sequence[Fact]:
    length = x.shape[axis]
    distinct = unknown(int(dims.lower_bound(length) >= 1), length)
    return (
        Fact(x.dtype, (*x.shape[:axis], distinct, *x.shape[axis + 1 :]), x.bounds),
        Fact(I32, (length,), position_bounds(length)),
        Fact(I32, (distinct,), position_bounds(length + 1)),
    )
