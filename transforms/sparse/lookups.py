"""Identities of lookups: `Unique` around one cancels, and row functions move into the table."""

from collections.abc import Callable

import numpy as np

from mo_ext import ops
from mo_ext.ir import Array, Op, Port, Value, current_scope

from ..rewriter import rule

_LONGEST_ROW_FUNCTION = 64


def without_casts(value: Value) -> Value:
    """Integers as they were before any casts that kept their values."""
    while isinstance(value, ops.Convert) and value.x.is_integer and value.bounds == value.x.bounds:
        value = value.x
    return value


def row_function(result: Value, is_source: Callable[[Value], bool]) -> list[Op] | None:
    """The ops, in order, by which each row of `result` follows from that row of its sources."""
    order: dict[Op, None] = {}
    by_row: set[Value] = set()

    def visit(value: Value, depth: int) -> bool:
        by_row.add(value)
        if is_source(value) or value.op in order:
            return True
        inputs = _row_inputs(value.op) if depth < _LONGEST_ROW_FUNCTION else None
        if not inputs or not all(visit(x, depth + 1) for x in inputs):
            return False
        order[value.op] = None
        return True

    def reads_rows_whole(op: Op) -> bool:
        return sum(x in by_row for x in op.inputs) > len(_row_inputs(op) or ())

    return list(order) if visit(result, 0) and not any(map(reads_rows_whole, order)) else None


def _row_inputs(op: Op) -> list[Value] | None:
    """The inputs whose rows `op` maps one by one. Its other inputs are the same for every row."""
    match op:
        case ops.Elementwise() if op.rank:
            rows = [x for x in op.inputs if x.rank == op.rank and x.shape[0] != 1]
            return rows if all(x.shape[0] == op.shape[0] for x in rows) else None
        case ops.Take(_, indices, 0) | ops.Gather(_, indices, 0) if indices.rank:
            return [indices]
        case ops.Reduction(x, axes) | ops.Unsqueeze(x, axes) | ops.Squeeze(x, axes):
            return None if 0 in axes else [x]
        case ops.Reshape(x, target) if target.const is not None and target.const[:1] == -1:
            return [x] if x.shape[:1] == op.shape[:1] else None
    return None


@rule(ops.Take, ops.Gather, stage="fuse")
def skip_unique(op: ops.Take | ops.Gather) -> Value | None:
    """f(values)[inverse] is f(ids), where values, inverse = unique(ids) and f maps rows."""
    match without_casts(op.indices):
        case Port(ops.Unique(ids) as unique, "inverse") if op.axis == 0:
            values = unique.outputs[0]
            if (steps := row_function(op.data, lambda value: value is values)) is not None:
                rebuilt = {values: ids}
                for step in steps:
                    rebuilt[step] = _under_own_name(step, rebuilt)
                return rebuilt[op.data]
    return None


def _under_own_name(step: Op, rebuilt: dict[Value, Value]) -> Value:
    current_scope().origin = step.origin  # a lookup's error names its node
    return step.map_inputs(lambda value: rebuilt.get(value, value))


def is_table_lookup(value: Value) -> bool:
    """Whether `value` is rows of a stored table of floats."""
    if not isinstance(value, ops.Take | ops.Gather) or value.axis or not value.is_float:
        return False
    # An unchecked gather counts negative ids from the end.
    is_checked = isinstance(value, ops.Take) or value.is_in_range
    return is_checked and ops.is_stored(value.data) and value.data.size != 0


def as_lookup(rows: Value) -> tuple[Value, ops.Take | ops.Gather] | None:
    """A table, and a lookup whose ids pick `rows` from it. A function such as a norm's limit that
    the model applies to each row it has looked up is applied to the table instead."""
    lookups: set[Value] = set()

    def is_source(value: Value) -> bool:
        if is_table_lookup(value):
            lookups.add(value)
        return value in lookups

    steps = row_function(rows, is_source)
    if steps is None or len(lookups) != 1:
        return None
    (lookup,) = lookups
    assert isinstance(lookup, ops.Take | ops.Gather)
    if not steps:
        return lookup.data, lookup
    known = {lookup, *steps}
    computable = all(
        type(step).evaluate is not Op.evaluate
        and all(x in known or x.const is not None for x in step.inputs)
        for step in steps
    )
    if not computable or lookup.indices.rank != 1 or not rows.is_float:
        return None

    def evaluate(piece: Array) -> Array:
        arrays: dict[Value, Array] = {lookup: piece}
        with np.errstate(all="ignore"):
            for step in steps:
                inputs = (arrays.get(x, x.const) for x in step.inputs)
                arrays[step] = np.asarray(step.evaluate(*inputs), step.dtype)
        return arrays[rows]

    return ops.map_rows(evaluate, lookup.data), lookup
