"""Identities that spare a matrix from being cut into columns and put together again."""

from __future__ import annotations

from itertools import groupby

from mo_ext import ops
from mo_ext.ir import I32, Value

from .rewriter import rule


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
    return ops.concat(parts, 1) if len(parts) < len(op.parts) else None


@rule(ops.Stack, ops.Concat, stage="columns")
def rows_of_columns(op: ops.Stack | ops.Concat) -> Value | None:
    """Slices joined in a tensor of rank 3 are the same slices side by side, reshaped."""
    if op.rank != 3 or not op.is_float or not all(isinstance(dim, int) for dim in op.shape[1:]):
        return None
    is_view = op.axis == 1 or (op.axis == 2 and op.shape[1] == 1)
    if not is_view or 0 in op.shape or sum(bool(as_columns(ops.unviewed(x))) for x in op.parts) < 2:
        return None
    matrices = [ops.reshape(part, [-1, _row_width(part)]) for part in op.parts]
    return ops.reshape(ops.concat(matrices, 1), [-1, *ops.sizes(op)[1:]])


def _row_width(part: Value) -> Value:
    return ops.product_of(ops.sizes(part)[1:])


@rule(ops.Join, stage="columns")
def columns_of_one_matrix(op: ops.Join) -> Value | None:
    """Columns that are picked from a matrix one by one, and joined, are picked at once."""
    if op.axis != 1 or op.rank != 2:
        return None
    parts: list[Value] = []
    picks = zip(op.parts, map(_picked_columns, op.parts))
    for matrix, run in groupby(picks, lambda pair: pair[1] and pair[1][0]):
        originals, alike = zip(*run)
        if matrix and len(alike) > 1:
            numbers = [k for _, start, stop in alike for k in range(start, stop)]
            is_whole = len(numbers) == matrix.shape[1] and numbers == list(range(len(numbers)))
            parts.append(matrix if is_whole else ops.gather(matrix, ops.const(numbers, I32), 1))
        else:
            parts += originals
    return ops.join(parts, 1) if len(parts) < len(op.parts) else None


def _picked_columns(part: Value) -> tuple[Value, int, int] | None:
    source = ops.unviewed(part)
    match source:
        case ops.Gather(matrix, column, 1, 0) if matrix.rank == 2 and column.const is not None:
            is_single = not column.rank and part.shape == (matrix.shape[0], 1)
            if is_single and source.is_in_range:
                return matrix, column.const.item(), column.const.item() + 1
    is_columns = source.shape == part.shape and isinstance(part.shape[1], int) and part.shape[1]
    return as_columns(source) if is_columns else None
