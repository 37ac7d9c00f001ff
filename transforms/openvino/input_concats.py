"""Identities that move a concatenation up to the inputs, so that these can be packed."""

from collections.abc import Sequence

import numpy as np

from mo_ext import ops
from mo_ext.ir import F32, I32, Parameter, Value

from ..columns.side_by_side import merge_runs, source_of
from ..columns.slices import as_columns
from ..rewriter import rule

_MOST_BOUNDARIES = 32  # each number meets every boundary, instead of searching among them


@rule(ops.Stack, stage="concats")
def stacked_inputs_side_by_side(op: ops.Stack) -> Value | None:
    """Vectors that are stacked as columns are those columns, concatenated."""
    is_columns = op.axis == 1 and op.rank == 2
    return op.lower() if is_columns and sum(map(is_prepared_input, op.parts)) > 1 else None


@rule(ops.Concat, stage="concats")
def prepared_inputs_are_siblings(op: ops.Concat) -> Value | None:
    """Inputs or slices that are normalized and then concatenated can share those steps."""
    if type(op) is not ops.Concat or op.axis != 1 or op.rank != 2:
        return None
    steps = [x for x in op.parts if isinstance(x, ops.Elementwise)]
    prepared = [x for x in steps if is_prepared_input(x) or as_columns(source_of(x))]
    return (
        ops.SiblingConcat(op.parts, 1)
        if len(prepared) > 1 and isinstance(op.shape[1], int)
        else None
    )


def is_prepared_input(value: Value) -> bool:
    return isinstance(source_of(value), Parameter)


@rule(ops.SiblingConcat, stage="concats")
def bucketize_after_joining(op: ops.SiblingConcat) -> Value | None:
    """A number's bucket is the count of its column's boundaries, less those above it."""
    return merge_runs(op, _has_few_boundaries, _buckets) if op.axis == 1 and op.rank == 2 else None


def _has_few_boundaries(part: Value) -> bool:
    match part:
        case ops.Bucketize(x, boundaries, True) if x.dtype == boundaries.dtype == F32:
            is_few = boundaries.const is not None and 0 < boundaries.const.size <= _MOST_BOUNDARIES
            return is_few and isinstance(x.shape[1], int)
    return False


def _buckets(parts: Sequence[Value]) -> Value:
    numbers, boundaries = zip(*(part.op.inputs for part in parts))
    counts = np.array([ends.const.size for ends in boundaries])
    table = np.full((len(parts), counts.max()), -np.inf, F32)
    for row, ends in zip(table, boundaries):
        row[: ends.const.size] = ends.const
    widths = [x.shape[1] for x in numbers]
    is_below = ops.expand_dims(ops.concat_siblings(list(numbers), 1), 2) < table.repeat(widths, 0)
    above = ops.cast(ops.reduce_sum(ops.cast(is_below, F32), 2), I32)
    return ops.assume(ops.const(counts.repeat(widths), I32) - above, 0, counts.max())
