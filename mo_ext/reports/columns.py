"""Finds a model's embedding columns in the graph that fusion left, and says which became bags."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple, TypeGuard

from mo_ext import ops
from mo_ext.conversion.converted import ConvertedModel
from mo_ext.ir import Graph, Op, Value, bodies_of, postorder
from mo_ext.transforms import LAST_NEUTRAL_STAGE

Lookup = ops.Take | ops.Gather


class Column(NamedTuple):
    name: str
    """The TensorFlow node that reads the table."""
    table: str
    table_shape: list[int]
    combiner: str | None
    weighted: bool
    status: Literal["fused", "not fused", "plain lookup"]
    reason: str = ""


def find_columns(model: ConvertedModel) -> list[Column]:
    variables = model.imported.frame.importer.resources.variable_names()
    by_reader = {x.op.origin: name for x, name in variables.items()}
    is_disabled = "bag_of_segments" in model.source.options.disable
    reasons: dict[str, str] = defaultdict(
        lambda: "the rule bag_of_segments is disabled" * is_disabled
    )
    reasons.update(_declined(model.stages["fuse"]))
    columns = _columns(model.stages[LAST_NEUTRAL_STAGE], reasons)
    return [column._replace(table=by_reader.get(column.table, column.table)) for column in columns]


def _declined(flow: Graph) -> Iterator[tuple[str, str]]:
    """Each node that a rule left as it was, with the rule's reason."""
    for op in flow.ops:
        if reason := flow.graph["declined"].get(op):
            yield op.origin, reason
        for body in bodies_of(op).values():
            yield from _declined(body)


def _columns(flow: Graph, reasons: Mapping[str, str]) -> Iterator[Column]:
    pooled: set[Op] = set()
    for op in flow.ops:
        if isinstance(op, ops.EmbeddingBag):
            yield _fused(op)
        elif isinstance(op, ops.SegmentReduce):
            steps, reason = _steps_behind(op), reasons[op.origin]
            weighted = any(isinstance(step, ops.Multiply) for step in steps)
            for lookup in filter(_is_lookup, steps):
                pooled.add(lookup)
                yield Column(
                    lookup.origin, *_table(lookup.data), op.combiner, weighted, "not fused", reason
                )
        for body in bodies_of(op).values():
            yield from _columns(body, reasons)
    for op in flow.ops:
        if _is_lookup(op) and op not in pooled:
            yield Column(op.origin, *_table(op.data), None, False, "plain lookup")


def _table(table: Value) -> tuple[str, list[int]]:
    return table.op.origin, list(ops.stored_shape(table))


def _fused(bag: ops.EmbeddingBag) -> Column:
    is_filled = bag.rows is not None and ops.fill_of_rows(bag.rows) is not None
    remark = "its empty rows are still filled by a separate op" * is_filled
    weighted = bag.weights is not None
    return Column(bag.lookup_node, *_table(bag.table), bag.combiner, weighted, "fused", remark)


def _is_lookup(op: Op) -> TypeGuard[Lookup]:
    """Whether `op` reads rows of a stored table of floats."""
    return isinstance(op, Lookup) and op.is_float and not op.axis and ops.is_stored(op.data)


def _steps_behind(reduction: ops.SegmentReduce) -> list[Op]:
    """The ops on floats that lead to a reduction, from its lookups on."""

    def sources(op: Op) -> list[Op]:
        is_start = _is_lookup(op) or isinstance(op, ops.SegmentReduce | ops.EmbeddingBag)
        return [] if is_start else [x.op for x in op.inputs if x.is_float]

    return list(postorder([reduction.data.op], sources))
