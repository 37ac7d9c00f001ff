"""Inverses, determinants, factors and linear systems."""

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, Value

from ...control_flow.flow import branch
from ...extractor import extractor
from ..array.sizes import check_same_length
from .matrices import matrix_sizes

_LIMITS = "On OpenVINO alone, the matrices must have a known size of at most 64."


def _square(matrix: Value) -> Value:
    matrix_sizes(matrix)
    check_same_length(matrix, -2, matrix, -1, "the matrices must be square")
    return matrix


def _adjoint(matrix: Value) -> Value:
    return ops.transpose(matrix, [*range(matrix.rank - 2), matrix.rank - 1, matrix.rank - 2])


def _identity(matrix: Value) -> Value:
    known = next((dim for dim in matrix.shape[-2:] if isinstance(dim, int)), None)
    places = ops.arange(ops.size(matrix, -1, I32) if known is None else known, I32)
    return ops.cast(ops.equal(ops.expand_dims(places, 1), places), matrix.dtype)


def _check_system(matrix: Value, right: Value) -> None:
    problem = "the matrices and the right sides differ in number or in rows"
    if matrix.rank != right.rank or matrix.rank < 2:
        raise OpError("it takes two batches of matrices of one rank")
    for axis in range(matrix.rank - 1):
        check_same_length(matrix, axis, right, axis, problem)


@extractor("MatrixDeterminant", limits=_LIMITS)
def determinant(matrix: Value) -> Value:
    return ops.Determinant(_square(matrix))


@extractor("LogMatrixDeterminant", limits=_LIMITS)
def log_determinant(matrix: Value) -> dict[str, Value]:
    sign, logarithm = ops.LogDeterminant(_square(matrix)).outputs
    return {"sign": sign, "log_abs_determinant": logarithm}


@extractor("MatrixSolve", limits=_LIMITS)
def solve(matrix: Value, right: Value, *, adjoint: bool = False) -> Value:
    _check_system(_square(matrix), right)
    return ops.Solve(_adjoint(matrix) if adjoint else matrix, right)


@extractor("MatrixInverse", limits=_LIMITS)
def inverse(matrix: Value, *, adjoint: bool = False) -> Value:
    identity = ops.broadcast_to(_identity(_square(matrix)), ops.shape_of(matrix))
    return ops.Solve(_adjoint(matrix) if adjoint else matrix, identity)


@extractor("MatrixTriangularSolve", limits=_LIMITS)
def triangular_solve(
    matrix: Value, right: Value, *, lower: bool = True, adjoint: bool = False
) -> Value:
    matrix_sizes(right)
    check_same_length(_square(matrix), -1, right, -2, "the right sides have other rows")
    return ops.TriangularSolve(_adjoint(matrix) if adjoint else matrix, right, lower != adjoint)


@extractor("Cholesky", limits="Needs `load`.")
def cholesky(matrix: Value) -> Value:
    return ops.Cholesky(_square(matrix))


@extractor("MatrixSolveLs", limits="Needs `load`.")
def least_squares(matrix: Value, right: Value, penalty: Value, *, fast: bool = True) -> Value:
    _check_system(matrix, right)
    if penalty.rank:
        raise OpError("the regularizer must be a scalar")
    ops.check(penalty < 0, "the regularizer is negative")
    if not fast:
        return ops.LeastSquares(matrix, right)

    def solved(gram: Value, side: Value) -> Value:
        factor = ops.Cholesky(gram + _identity(gram) * ops.cast(penalty, gram.dtype))
        has_failed = ops.reduce_any(ops.IsNaN(factor), (-2, -1))
        is_finite = ops.reduce_all(ops.IsFinite(gram), (-2, -1))
        has_work = (ops.size(matrix) > 0) & (ops.size(right) > 0)
        ops.check(has_failed & is_finite & has_work, "a matrix is rank deficient")
        return ops.TriangularSolve(_adjoint(factor), ops.TriangularSolve(factor, side, True), False)

    def tall() -> list[Value]:
        return [solved(ops.MatMul(matrix, matrix, True), ops.MatMul(matrix, right, True))]

    def wide() -> list[Value]:
        return [ops.MatMul(matrix, solved(ops.MatMul(matrix, matrix, False, True), right), True)]

    rows, columns = matrix_sizes(matrix)
    solution: Value = branch(rows >= columns, tall, wide)[0]
    return solution
