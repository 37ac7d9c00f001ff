"""Factors and triangular systems of small matrices, for which a call of LAPACK costs the most."""

import math
from functools import cache

import numpy as np

from ...jit.compiling import Compiled, inline, regrouping
from ...jit.memory import allocate, fill
from ...jit.spans import Span, item_type
from ...jit.steps import Rejected, Step, Tensor, elements, kernel, product, task
from ...jit.threads import parallel
from ...plan.binding import F32, F64, Call, DType, Instruction, Register, binds, require
from ..dense.matmul import matrix_of

_LARGEST_ORDER = 128  # beyond it, LAPACK's blocks pay


@regrouping
def _dot(a: Span[float], b: Span[float], step: int, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += a[k] * b[k * step]
    return total


@inline
def _factor(a: Span[float], y: Span[float], order: int) -> None:
    fill(y, 0)
    for j in range(order):
        for i in range(j, order):  # rows do not wait for one another
            rest = a[i * order + j] - _dot(y[i * order :], y[j * order :], 1, j)
            if j == i and rest <= 0:
                for row in range(order):
                    fill(y[row * order : row * order + row + 1], math.nan)
                return
            y[i * order + j] = math.sqrt(rest) if j == i else rest / y[j * order + j]


@inline
def _substitute(a: Span[float], b: Span[float], y: Span[float], order: int, is_lower: int) -> None:
    sides = len(y) // order
    for k in range(order):
        i, first = (k, 0) if is_lower else (order - 1 - k, order - k)
        for at in range(sides):
            known = _dot(a[i * order + first :], y[min(first * sides + at, len(y)) :], sides, k)
            y[i * sides + at] = (b[i * sides + at] - known) / a[i * order + i]


@inline
def _source(x: Tensor, y: Tensor, matrix: int) -> int:
    """The first element of the matrix of `x` that is broadcast to one of `y`."""
    return matrix_of(x.shape, y.shape, matrix) * product(x.shape[len(x.shape) - 2 :])


@cache
def _solving(dtype: DType) -> Compiled:
    item = item_type(dtype)

    @task
    def solve(step: Step, start: int, stop: int) -> None:
        a, b, y = step.inputs[0], step.inputs[len(step.inputs) - 1], step.outputs[0]
        order, size = a.shape[len(a.shape) - 1], product(y.shape[len(y.shape) - 2 :])
        for k in range(start, stop):
            matrix, made = elements(a, item)[_source(a, y, k) :], elements(y, item)[k * size :]
            if len(step.inputs) == 1:
                _factor(matrix, made[:size], order)
            else:
                right = elements(b, item)[_source(b, y, k) :]
                _substitute(matrix, right, made[:size], order, step.arguments[1])

    return solve


@kernel
def _solve(step: Step) -> None:
    a, b, y = step.inputs[0].shape, step.inputs[len(step.inputs) - 1].shape, step.outputs[0].shape
    order = a[len(a) - 1]
    if not a[len(a) - 2] == order == b[len(b) - 2]:
        raise Rejected("the matrices are not square, or the right sides have other rows")
    y[len(y) - 2], y[len(y) - 1] = order, b[len(b) - 1]
    for axis in range(3, len(y) + 1):
        left = a[len(a) - axis] if axis <= len(a) else np.int64(1)
        right = b[len(b) - axis] if axis <= len(b) else np.int64(1)
        if left != right and left != 1 and right != 1:
            raise Rejected("the batches of matrices do not broadcast")
        y[len(y) - axis] = right if left == 1 else left
    allocate(step, step.outputs[0])
    size = step.outputs[0].size
    parallel(step, step.arguments[0], product(y[: len(y) - 2]) if size else 0, size * (4 + order))


@binds("cholesky", "triangular_solve")
def solve(
    step: Instruction, matrix: Register, right: Register | None = None, *, is_lower: bool = True
) -> Call | None:
    inputs = [matrix, right] if right else [matrix]
    require(*(x.dtype == matrix.dtype and x.rank >= 2 for x in inputs))
    sizes = [size for x in inputs for size in x.shape[-2:]]
    if matrix.dtype not in (F32, F64) or any(not x or x > _LARGEST_ORDER for x in sizes):
        return None
    step.gives((matrix.dtype, max(x.rank for x in inputs)))
    return Call(_solve, inputs, [_solving(matrix.dtype), is_lower])
