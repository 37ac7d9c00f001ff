"""Embedding bags: for each row of a batch, the combined table rows of its ids."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from mo_ext.ir import I32, Array, Fact, Layer, Op, Value, dims

from ..core.constants import stored_shape
from ..core.elementwise import assume, cast
from ..core.movement import arange
from ..core.reductions import CumSum
from ..core.search import Bucketize
from ..core.shapes import Concat, size, stack

BagCombiner = Literal["sum", "mean", "sqrtn"]


class EmbeddingBag(Op):
    """One embedding column. An id beyond the table, or a row beyond the batch, raises.

    In the padded form, `rows` is `None` and axis 0 of `ids` is the batch. In the listed form, `ids`
    is a vector in any order, `rows` holds each id's row (as a vector, or as the first column of a
    sparse tensor's indices), and the first element of `dense_shape` is the size of the batch.
    """

    table: Value
    """A stored matrix of floats."""
    ids: Value
    keep: Value | None
    """Which of the ids count. The others may be anything."""
    weights: Value | None
    rows: Value | None
    dense_shape: Value | None
    combiner: BagCombiner = "sum"
    default_id: int | None = None
    """The table row that stands for a row without ids. Such a row is zero otherwise."""
    divides_by_zero: bool = False
    """Whether weights or a count that add up to zero give NaN or infinity, rather than zero."""
    lookup_node: str = ""
    rows_node: str = ""
    """The TensorFlow nodes that reject a bad id and a bad row."""
    needs_positive_weights: bool = False
    """Whether, of the ids that `keep` leaves, only those with a weight above zero count."""
    checks_dropped_ids: bool = False
    """Whether an id beyond the table raises even if it does not count."""

    def infer(self) -> Fact:
        rows = self.dense_shape.as_dims()[0] if self.dense_shape else self.ids.shape[0]
        self.require(dims.upper_bound(rows) >= 0, "the number of rows is negative")
        return Fact(self.table.dtype, (rows, self.width))

    @property
    def vocabulary(self) -> int:
        return stored_shape(self.table)[0]

    @property
    def width(self) -> int:
        return stored_shape(self.table)[1]

    def lower(self) -> Value:
        from ..openvino.bags.merged_table import MergedTable  # these build on this class
        from ..openvino.bags.pooling import pool_bags

        return pool_bags([self], MergedTable([self.table]))


class BagSum(Op, opset="opset3"):
    """The runtime's linear-time kernel: row k sums the table rows of the ids from offset k on.

    The ids must be in range, the offsets must not fall, and the last bag must not be empty.
    """

    table: Value
    ids: Value
    offsets: Value

    def infer(self) -> Fact:
        return Fact(self.table.dtype, (self.offsets.shape[0], *self.table.shape[1:]))

    def evaluate(self, table: Array, ids: Array, offsets: Array) -> Array:
        sums = np.zeros((len(offsets), *table.shape[1:]), table.dtype)
        np.add.at(sums, np.searchsorted(offsets, np.arange(len(ids)), "right") - 1, table[ids])
        return sums

    def layer(self) -> Layer:
        return Layer(self.inputs, type="EmbeddingBagOffsetsSum")


class Join(Concat):
    """A concatenation of sibling columns. Rules do the columns' common steps once, after it."""

    def layer(self) -> Layer:
        return Layer(self.inputs, self.attributes, "Concat")


def part_numbers(parts: Sequence[Value], joined: Value) -> Value:
    """For each element of some tensors that are `joined` in a vector, the number of its tensor."""
    ends = CumSum(cast(stack([size(part) for part in parts]), I32))
    numbers = Bucketize(arange(size(joined), I32), ends, counts_equal=True)
    return assume(numbers, 0, len(parts) - 1)


def join(parts: list[Value], axis: int) -> Value:
    return parts[0] if len(parts) == 1 else Join(tuple(parts), axis)
