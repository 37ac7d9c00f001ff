"""Identities that spare a matrix from being cut into columns and put together again."""

import numpy as np

from mo_ext import ops
from mo_ext.ir import I32, Array, Value, dims

from ..rewriter import rule
from .side_by_side import has_fixed_columns, merge_runs, width_of


def as_columns(part: Value) -> tuple[Value, int, int] | None:
    """The matrix of which `part` is a run of columns, and where the run starts and stops."""
    match part:
        case ops.Slice(matrix, start, _, 1, 1) if matrix.rank == 2 and start.const is not None:
            first, width = start.const.item(), part.shape[1]
            if first >= 0 and isinstance(width, int):
                return matrix, first, first + width
    return None


@rule(ops.Concat, stage="columns")
def adjacent_slices(op: ops.Concat) -> Value | None:
    """Neighbouring slices of a matrix, side by side again, are one slice."""
    if op.axis != 1 or op.rank != 2:
        return None
    parts = [op.parts[0]]
    for part in op.parts[1:]:
        left, right = as_columns(parts[-1]), as_columns(part)
        if left and right and left[0] is right[0] and left[2] == right[1]:
            parts[-1] = left[0][:, left[1] : right[2]]
        else:
            parts.append(part)
    if len(parts) == len(op.parts):
        return None
    return op.replace(parts=tuple(parts)) if len(parts) > 1 else parts[0]


@rule(ops.Stack, ops.Concat, stage="columns")
def rows_of_columns(op: ops.Stack | ops.Concat) -> Value | None:
    """Slices concatenated in a tensor of rank 3 are the same slices side by side, reshaped."""
    if op.rank != 3 or not op.is_float or not all(isinstance(dim, int) for dim in op.shape[1:]):
        return None
    is_view = op.axis == 1 or (op.axis == 2 and op.shape[1] == 1)
    if not is_view or 0 in op.shape or sum(bool(as_columns(ops.unviewed(x))) for x in op.parts) < 2:
        return None
    matrices = [ops.reshape(part, [-1, _row_width(part)]) for part in op.parts]
    return ops.reshape(ops.concat(matrices, 1), [-1, *ops.sizes(op)[1:]])


def _row_width(part: Value) -> Value:
    return ops.product_of(ops.sizes(part)[1:])


@rule(ops.SiblingConcat, stage="columns")
def columns_of_one_matrix(op: ops.SiblingConcat) -> Value | None:
    """Columns that are picked from a matrix one by one, and concatenated, are picked at once."""
    if op.axis != 1 or op.rank != 2:
        return None
    return merge_runs(op, lambda part: (run := _picked_columns(part)) and run[0], _picked_at_once)


def _picked_at_once(parts: list[Value]) -> Value:
    runs = [run for part in parts if (run := _picked_columns(part))]
    matrix, numbers = runs[0][0], [k for _, start, stop in runs for k in range(start, stop)]
    first, stop = numbers[0], numbers[0] + len(numbers)
    if numbers != list(range(first, stop)) or not dims.at_most(stop, matrix.shape[1]) or first < 0:
        return ops.gather(matrix, ops.const(numbers, I32), 1)
    return matrix[:, first:stop]


def _picked_columns(part: Value) -> tuple[Value, int, int] | None:
    source = ops.unviewed(part)
    match source:
        case ops.Gather(matrix, column, 1, 0) if matrix.rank == 2 and column.const is not None:
            is_single = not column.rank and part.shape == (matrix.shape[0], 1)
            if is_single and source.is_in_range:
                return matrix, column.const.item(), column.const.item() + 1
    is_columns = source.shape == part.shape and isinstance(part.shape[1], int) and part.shape[1]
    return as_columns(source) if is_columns else None


@rule(ops.SiblingConcat, stage="columns")
def picks_after_joining(op: ops.SiblingConcat) -> Value | None:
    """Columns that are picked from several matrices are picked from those side by side."""
    return merge_runs(op, _is_pick, _picked_from_all) if has_fixed_columns(op) else None


def _is_pick(part: Value) -> bool:
    match part:
        case ops.Gather(matrix, columns, 1, 0) if columns.const is not None and columns.rank == 1:
            return isinstance(matrix.shape[1], int) and part.is_in_range and columns.bounds[0] >= 0
    return False


def _picked_from_all(picks: list[ops.Gather]) -> Value:
    places: dict[Value, Array] = {}
    numbers, end = [], 0
    for pick in picks:
        matrix = pick.data
        sources = matrix.parts if isinstance(matrix, ops.Concat) and matrix.axis == 1 else [matrix]
        for source in sources:
            if source not in places:
                places[source] = end + np.arange(width_of(source))
                end += width_of(source)
        numbers.append(np.concatenate([places[x] for x in sources])[pick.indices.const])
    return ops.gather(
        ops.concat_siblings(list(places), 1), ops.const(np.concatenate(numbers), I32), 1
    )
