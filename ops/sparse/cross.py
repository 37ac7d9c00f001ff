"""The Cartesian product, row by row, of several lists of features."""

from collections.abc import Sequence

from mo_ext.ir import I32, I64, INT32_MAX, STRING, Fact, Op, Value, dims, unknown

from ..core.search import position_bounds


class Combinations(Op, outputs=...):
    """Every way to take one entry of each column from the same row, the last varying fastest.

    A column is a vector of `values` and one of their `rows`. It ends where its rows first fall or
    leave the batch. Or it is a matrix of `values`, with a mask in the place of its rows. The
    outputs are the number of combinations in each row, their indices, and each column's values.
    """

    rows: tuple[Value, ...]
    values: tuple[Value, ...]
    batch: Value

    def infer(self) -> Sequence[Fact]:
        (batch,) = self.batch.as_dims()
        most = dims.product(x.size for x in self.values)
        count = unknown(at_most=most if dims.upper_bound(most) <= INT32_MAX else None)
        return (
            Fact(I32, (batch,), position_bounds(count + 1)),
            Fact(I64, (count, 2), max(position_bounds(batch), position_bounds(count))),
            *(Fact(x.dtype, (count,), x.bounds) for x in self.values),
        )


class LowBytes(Op):
    """The four lowest bytes of each integer, as a string."""

    x: Value

    def infer(self) -> Fact:
        return Fact(STRING, self.x.shape)
