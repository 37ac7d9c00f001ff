"""Determinants, factors and linear systems of batches of matrices."""

from contextlib import suppress

import numpy as np

from mo_ext.errors import OpError
from mo_ext.ir import Array, Dim, Fact, Op, Value

from ..core.elementwise import broadcast_shapes

SINGULAR = "a matrix is not invertible"


class _OnSquares(Op):
    matrix: Value

    def _order(self) -> Dim:
        return self.same(self.matrix.shape[-2], self.matrix.shape[-1], "the sides of the matrices")


class Determinant(_OnSquares):
    def infer(self) -> Fact:
        self._order()
        return Fact(self.matrix.dtype, self.matrix.shape[:-2])

    def evaluate(self, matrix: Array) -> Array:
        return np.asarray(np.linalg.det(_widened(matrix)), matrix.dtype)


class LogDeterminant(_OnSquares, outputs=("sign", "logarithm")):
    def infer(self) -> list[Fact]:
        self._order()
        return [Fact(self.matrix.dtype, self.matrix.shape[:-2])] * 2

    def evaluate(self, matrix: Array) -> list[Array]:
        return [np.asarray(x, matrix.dtype) for x in np.linalg.slogdet(_widened(matrix))]


class Cholesky(_OnSquares):
    """The lower factor of a matrix's lower triangle. One that has no factor gives NaN."""

    def infer(self) -> Fact:
        return Fact(self.matrix.dtype, (*self.matrix.shape[:-2], self._order(), self._order()))

    def evaluate(self, matrix: Array) -> Array:
        with suppress(np.linalg.LinAlgError):
            return np.linalg.cholesky(_widened(matrix)).astype(matrix.dtype, copy=False)
        if matrix.ndim == 2:
            return np.tril(np.full_like(matrix, np.nan))
        return np.stack([*map(self.evaluate, matrix)])


class Solve(_OnSquares):
    """The `x` of `matrix @ x == right`. It raises on a singular matrix."""

    right: Value

    def infer(self) -> Fact:
        rows = self.same(self._order(), self.right.shape[-2], "the numbers of equations")
        batch = broadcast_shapes(self.matrix.shape[:-2], self.right.shape[:-2])
        return Fact(self.matrix.dtype, (*batch, rows, self.right.shape[-1]))

    def evaluate(self, matrix: Array, right: Array) -> Array:
        try:
            solution = np.linalg.solve(_widened(matrix), _widened(right))
        except np.linalg.LinAlgError:
            raise OpError(SINGULAR) from None
        return solution.astype(matrix.dtype, copy=False)


class TriangularSolve(Solve):
    """`Solve` with one triangle of the matrix. A zero on the diagonal is divided by."""

    is_lower: bool

    def evaluate(self, matrix: Array, right: Array) -> Array:
        order = matrix.shape[-1]
        batch = np.broadcast_shapes(matrix.shape[:-2], right.shape[:-2])
        x = np.broadcast_to(right, batch + right.shape[-2:]).copy()
        for k in range(order) if self.is_lower else reversed(range(order)):
            known = slice(k) if self.is_lower else slice(k + 1, order)
            row = x[..., k, :]
            row -= np.vecmat(matrix[..., k, known], x[..., known, :])
            row /= matrix[..., k, k, None]
        return x


class LeastSquares(Op):
    """The shortest `x` among those for which `matrix @ x` is nearest to `right`."""

    matrix: Value
    right: Value

    def infer(self) -> Fact:
        *batch, _, columns = self.matrix.shape
        return Fact(self.matrix.dtype, (*batch, columns, self.right.shape[-1]))

    def evaluate(self, matrix: Array, right: Array) -> Array:
        negligible = np.finfo(matrix.dtype).eps * min(matrix.shape[-2:])
        # The decomposition would not converge on a matrix that is not finite.
        is_finite = np.isfinite(matrix).all((-2, -1), keepdims=True)
        inverse = _pseudo_inverse(_widened(np.where(is_finite, matrix, 0)), negligible)
        return np.where(is_finite, inverse @ right, np.nan).astype(matrix.dtype)


def _pseudo_inverse(matrix: Array, negligible: float) -> Array:
    """Singular values are slow to find, and matter only where the rank is in doubt."""
    if matrix.shape[-2] < matrix.shape[-1]:
        return _pseudo_inverse(matrix.mT, negligible).mT
    # The normal equations square the condition, for which float64 has room if it is small.
    wide = matrix.astype(np.float64)
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        inverse = np.linalg.inv(gram := wide.mT @ wide)
        condition = np.linalg.matrix_norm(gram) * np.linalg.matrix_norm(inverse)
        in_doubt = ~(condition < (1e7 if matrix.dtype == np.float32 else 1e3))
        found: Array = inverse @ wide.mT
        if in_doubt.any():
            found[in_doubt] = np.linalg.pinv(matrix[in_doubt], negligible)
        return found
    return np.linalg.pinv(matrix, negligible)


def _widened(x: Array) -> Array:
    """LAPACK has no float16."""
    return x.astype(np.promote_types(x.dtype, np.float32), copy=False)
