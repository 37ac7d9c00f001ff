"""Inverses, determinants and linear systems, by elimination that is written out step by step."""

from __future__ import annotations

from typing import NamedTuple

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, Value, dims

from ...extractor import extractor
from .matrices import band_part, matrix_sizes
from .reductions import first_extreme

_LARGEST = 64
_LIMITS = f"The matrices must have a known size of at most {_LARGEST}."


class _Elimination(NamedTuple):
    reduced: Value
    """The identity, with the solutions to its right."""
    pivots: list[Value]
    """Their product is the determinant: one that took an exchange of rows is negated."""


def _order(matrix: Value) -> int:
    rows, columns = matrix_sizes(matrix)
    order = next((dim for dim in matrix.shape[-2:] if isinstance(dim, int)), None)
    if order is None or order > _LARGEST:
        raise OpError(f"the matrices need a size of at most {_LARGEST}; fix it with --input")
    if dims.differ(*matrix.shape[-2:]):
        raise OpError("the matrices must be square")
    ops.check(ops.not_equal(rows, columns), "the matrices must be square")
    return order


def _eliminate(system: Value, order: int) -> _Elimination:
    """Gauss-Jordan elimination, each step with the largest pivot of its column."""
    rows = ops.expand_dims(ops.arange(order, I32), 1)
    pivots = []
    for step in range(order):
        sizes = ops.Abs(system[..., step:, step : step + 1])
        best = ops.expand_dims(first_extreme(sizes, sizes.rank - 2, ops.ReduceMax), -1) + step
        is_best = ops.equal(rows, best)
        leading = ops.reduce_sum(ops.where(is_best, system, 0), -2, keep_dims=True)
        system = ops.where(is_best, system[..., step : step + 1, :], system)
        pivot = leading[..., step : step + 1]
        pivots.append(ops.squeeze(ops.where(best > step, -pivot, pivot), (-2, -1)))
        leading = ops.DivideNoNan(leading, pivot)
        cleared = system - system[..., step : step + 1] * leading
        system = ops.where(ops.equal(rows, step), leading, cleared)
    return _Elimination(system, pivots)


def _pivots(matrix: Value) -> list[Value]:
    ones = ops.full(ops.sizes(matrix)[:-2], 1, matrix.dtype)
    return _eliminate(matrix, _order(matrix)).pivots or [ones]


@extractor("MatrixDeterminant", limits=_LIMITS)
def determinant(matrix: Value) -> Value:
    return ops.product_of(_pivots(matrix))


@extractor("LogMatrixDeterminant", limits=_LIMITS)
def log_determinant(matrix: Value) -> dict[str, Value]:
    pivots = ops.stack(_pivots(matrix), -1)
    signs = ops.cast(pivots > 0, matrix.dtype) - ops.cast(pivots < 0, matrix.dtype)
    return {
        "sign": ops.reduce_over(ops.ReduceProd, signs, -1),
        "log_abs_determinant": ops.reduce_sum(ops.Log(ops.Abs(pivots)), -1),
    }


def _solve(matrix: Value, right: Value, adjoint: bool) -> Value:
    order = _order(matrix)
    if adjoint:
        matrix = ops.transpose(matrix, [*range(matrix.rank - 2), matrix.rank - 1, matrix.rank - 2])
    reduced, pivots = _eliminate(ops.concat([matrix, right], -1), order)
    if pivots:
        ops.check(ops.equal(ops.stack(pivots), 0), "a matrix is not invertible")
    return reduced[..., order:]


@extractor("MatrixSolve", limits=_LIMITS)
def solve(matrix: Value, right: Value, *, adjoint: bool = False) -> Value:
    return _solve(matrix, right, adjoint)


@extractor("MatrixInverse", limits=_LIMITS)
def inverse(matrix: Value, *, adjoint: bool = False) -> Value:
    places = ops.arange(_order(matrix), I32)
    identity = ops.cast(ops.equal(ops.expand_dims(places, 1), places), matrix.dtype)
    return _solve(matrix, ops.broadcast_to(identity, ops.shape_of(matrix)), adjoint)


@extractor("MatrixTriangularSolve", limits=_LIMITS)
def triangular_solve(
    matrix: Value, right: Value, *, lower: bool = True, adjoint: bool = False
) -> Value:
    below, above = (ops.const(width, I32) for width in ((-1, 0) if lower else (0, -1)))
    return ops.MatMul(inverse(band_part(matrix, below, above)), right, adjoint)
