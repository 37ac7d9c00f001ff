"""Embedding bags: for each row of a batch, the combined table rows of its ids."""

from typing import Literal

from mo_ext.ir import Fact, Op, Value, dims

from ..core.constants import stored_shape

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
    ignores_surplus: bool = False
    """Whether TensorFlow reads rows and weights only at the ids it keeps, so lengths may differ."""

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
