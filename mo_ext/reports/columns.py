"""Finds a model's embedding columns in the graph that fusion left, and says which became bags."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeGuard

from mo_ext import ops
from mo_ext.conversion.pipeline import ConvertedModel
from mo_ext.ir import Graph, Op, Value, bodies_of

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
    columns = _columns(model.stages["bags"], model.source.options.disable)
    return [column._replace(table=by_reader.get(column.table, column.table)) for column in columns]


def _columns(flow: Graph, disabled: Sequence[str]) -> Iterator[Column]:
    pooled: set[Op] = set()
    for op in flow.ops:
        if isinstance(op, ops.EmbeddingBag):
            yield _fused(op)
        elif isinstance(op, ops.SegmentReduce):
            for lookup, steps in _lookups_behind(op):
                pooled.add(lookup)
                weighted = any(isinstance(step, ops.Multiply) for step in steps)
                reason = _obstacle(op, lookup, steps, disabled)
                yield Column(
                    lookup.origin, *_table(lookup.data), op.combiner, weighted, "not fused", reason
                )
        for body in bodies_of(op).values():
            yield from _columns(body, disabled)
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


def _lookups_behind(reduction: ops.SegmentReduce) -> Iterator[tuple[Lookup, list[Op]]]:
    """The lookups whose rows reach a reduction, each with the ops on the way."""
    seen: set[Op] = set()
    pending: list[tuple[Op, list[Op]]] = [(reduction.data.op, [])]
    while pending:
        op, steps = pending.pop()
        if op in seen or isinstance(op, ops.SegmentReduce | ops.EmbeddingBag):
            continue
        seen.add(op)
        if _is_lookup(op):
            yield op, steps
        else:
            pending += [(x.op, [op, *steps]) for x in op.inputs if x.is_float]


def _obstacle(
    reduction: ops.SegmentReduce, lookup: Lookup, steps: Sequence[Op], disabled: Sequence[str]
) -> str:
    if "bag_of_segments" in disabled:
        return "the rule bag_of_segments is disabled"
    if reduction.combiner not in ("sum", "mean", "sqrtn"):
        return f"a bag takes the sum, mean or sqrtn of its rows, not the {reduction.combiner}"
    if reduction.segment_ids.rank != 1 or lookup.indices.rank != 1:
        return "its ids or its segment ids are not a vector"
    if steps:
        kinds = ", ".join(dict.fromkeys(type(step).__name__ for step in steps))
        return (
            f"its rows pass through {kinds} before they are combined, from '{steps[0].origin}' on"
        )
    return "its lookup counts negative ids from the end of the table, or the table is empty"
