"""Ops that only a plan has. They do in one step what the neutral graph spells in several."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from mo_ext.ir import I32, DType, Fact, Graph, Op, Value, dims

from ..core.reductions import MatMul
from ..core.search import position_bounds, ranked_facts
from ..sparse.embedding import BagCombiner


class Dense(Op):
    """A matrix product, plus a `bias` for each column, and then ReLU if it `rectifies`."""

    a: Value
    b: Value
    bias: Value | None
    transpose_a: bool
    transpose_b: bool
    rectifies: bool
    window: int = 1
    """How many successive rows of `a` make one row of the left matrix, as in a convolution."""
    stride: int = 1

    def infer(self) -> Fact:
        if self.window > 1:
            stops = dims.maximum((self.a.shape[-2] - self.window) // self.stride + 1, 0)
            return Fact(
                self.a.dtype, (*self.a.shape[:-2], stops, self.b.shape[not self.transpose_b])
            )
        return MatMul(self.a, self.b, self.transpose_a, self.transpose_b).fact


class RankedProducts(Op, outputs=("values", "positions")):
    """`Ranked` of the product of `queries` and a stored matrix, without storing all the scores."""

    queries: Value
    candidates: Value
    k: Value
    transposes: bool

    def infer(self) -> Sequence[Fact]:
        return ranked_facts(
            MatMul(self.queries, self.candidates, False, self.transposes).fact, self.k
        )


class NewMatrix(Op):
    """A matrix whose columns the steps after it fill in place, which saves a concatenation."""

    rows: Value
    of: DType
    width: int
    identity: object
    """Keeps two matrices of one shape apart."""

    def infer(self) -> Fact:
        return Fact(self.of, (*self.rows.as_dims(), self.width))


class PutColumns(Op):
    """`matrix`, with the `width` elements of each row of `part` from `column` on."""

    matrix: Value
    part: Value
    column: int
    width: int

    def infer(self) -> Fact:
        return self.matrix.fact


class PutBag(Op):
    """`matrix`, with the result of an `EmbeddingBag` from `column` on."""

    matrix: Value
    table: Value
    ids: Value
    keep: Value | None
    weights: Value | None
    rows: Value | None
    dense_shape: Value | None
    column: int
    combiner: BagCombiner
    default_id: int | None
    divides_by_zero: bool
    drops_negative_ids: bool
    needs_positive_weights: bool
    checks_dropped_ids: bool
    spares_unweighted_ids: bool
    """Whether an id beyond the table is no error where its weight is zero."""
    rows_node: str
    accumulates: bool
    """Whether it adds to the columns, instead of setting them."""
    ignores_surplus: bool

    def infer(self) -> Fact:
        return self.matrix.fact


class SumOfBags(Op):
    """The total of bags that only add up their rows, as in a linear model."""

    bags: tuple[Value, ...]

    def infer(self) -> Fact:
        return self.bags[0].fact


class OpenVinoPart(Op, outputs=...):
    """Dense work that OpenVINO does, as a model of its own."""

    parts: tuple[Value, ...]
    layers: Part

    def infer(self) -> Sequence[Fact]:
        return self.layers.facts


class Part:
    """The graph of an `OpenVinoPart`, which stages do not take for a body."""

    def __init__(self, graph: Graph, facts: Sequence[Fact]) -> None:
        self.graph, self.facts = graph, facts


class RowWise(NamedTuple):
    """The last steps of a plan, which may run on each tile of the batch's rows apart."""

    steps: Collection[Op]
    rows: Sequence[Value]
    """The earlier tensors that are cut along their first axis."""
    counts: Sequence[Value]
    """The earlier sizes whose first element is in proportion to the rows."""


class ItemRows(Op):
    """For each of `count` items, how many of the sorted `ends` lie at or before it."""

    ends: Value
    count: Value

    def infer(self) -> Fact:
        (count,) = self.count.as_dims()
        return Fact(I32, (dims.maximum(count, 0),), position_bounds(self.ends.size + 1))
