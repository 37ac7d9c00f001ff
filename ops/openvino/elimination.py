"""Determinants and linear systems, by elimination that is written out step by step."""

from typing import NamedTuple

from mo_ext.errors import NeedsLoad
from mo_ext.ir import I32, Value, lowering

from ..core.arithmetic import Abs, DivideNoNan, Log
from ..core.checks import check
from ..core.elementwise import cast, where
from ..core.logic import equal
from ..core.movement import arange, broadcast_to, full
from ..core.reductions import MatMul, ReduceMin, ReduceProd, reduce_max, reduce_over, reduce_sum
from ..core.shapes import concat, expand_dims, product_of, shape_of, sizes, squeeze, stack
from ..math.solvers import SINGULAR, Determinant, LogDeterminant, Solve, TriangularSolve

_LARGEST = 64


class _Elimination(NamedTuple):
    reduced: Value
    """The identity, with the solutions to its right."""
    pivots: list[Value]
    """Their product is the determinant: one that took an exchange of rows is negated."""


def _order(op: Determinant | LogDeterminant | Solve) -> int:
    order = next((dim for dim in op.matrix.shape[-2:] if isinstance(dim, int)), None)
    if order is None or order > _LARGEST:
        raise NeedsLoad(op.origin, f"its matrices need a known size of at most {_LARGEST}")
    return order


def _eliminate(system: Value, order: int) -> _Elimination:
    """Gauss-Jordan elimination, each step with the largest pivot of its column."""
    rows = expand_dims(arange(order, I32), 1)
    pivots = []
    for step in range(order):
        column = Abs(system[..., step:, step : step + 1])
        is_less = column < reduce_max(column, -2, keep_dims=True)
        best = reduce_over(ReduceMin, where(is_less, order - 1, rows[step:]), -2, True)
        is_best = equal(rows, best)
        leading = reduce_sum(where(is_best, system, 0), -2, keep_dims=True)
        system = where(is_best, system[..., step : step + 1, :], system)
        pivot = leading[..., step : step + 1]
        pivots.append(squeeze(where(best > step, -pivot, pivot), (-2, -1)))
        leading = DivideNoNan(leading, pivot)
        cleared = system - system[..., step : step + 1] * leading
        system = where(equal(rows, step), leading, cleared)
    return _Elimination(system, pivots)


def _pivots(op: Determinant | LogDeterminant) -> list[Value]:
    ones = full(sizes(op.matrix)[:-2], 1, op.matrix.dtype)
    return _eliminate(op.matrix, _order(op)).pivots or [ones]


def _solved(matrix: Value, right: Value, order: int) -> Value:
    reduced, pivots = _eliminate(concat([matrix, right], -1), order)
    if pivots:
        check(equal(stack(pivots), 0), SINGULAR)
    return reduced[..., order:]


@lowering(Determinant)
def _determinant(op: Determinant) -> Value:
    return product_of(_pivots(op))


@lowering(LogDeterminant)
def _log_determinant(op: LogDeterminant) -> tuple[Value, Value]:
    pivots = stack(_pivots(op), -1)
    signs = cast(pivots > 0, pivots.dtype) - cast(pivots < 0, pivots.dtype)
    return reduce_over(ReduceProd, signs, -1), reduce_sum(Log(Abs(pivots)), -1)


@lowering(Solve)
def _solve(op: Solve) -> Value:
    return _solved(op.matrix, op.right, _order(op))


@lowering(TriangularSolve)
def _triangular_solve(op: TriangularSolve) -> Value:
    order = _order(op)
    columns = arange(order, I32)
    rows = expand_dims(columns, 1)
    triangle = where(columns <= rows if op.is_lower else columns >= rows, op.matrix, 0)
    identity = broadcast_to(cast(equal(rows, columns), op.dtype), shape_of(triangle))
    return MatMul(_solved(triangle, identity, order), op.right)
