"""Factors, least squares, and matrices that are too large for OpenVINO alone."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.testing import convert_function

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(("dtype", "batch"), [(tf.float32, (2,)), (tf.float64, ())])
def test_square_matrices_of_any_size(dtype, batch):
    def solve(a, b):
        linalg, both = tf.linalg, (False, True)
        factor = linalg.cholesky(a)
        return (
            [factor, linalg.cholesky_solve(factor, b), linalg.det(a), linalg.slogdet(a)],
            [(linalg.inv(a, adjoint), linalg.solve(a, b, adjoint)) for adjoint in both],
            [linalg.triangular_solve(a, b, lower, adjoint) for lower in both for adjoint in both],
        )

    spec = tf.TensorSpec([None] * (len(batch) + 2), dtype)
    model = convert_function(solve, a=spec, b=spec)
    assert model.converted.needs_load
    for order, sides in (70, 3), (1, 1), (0, 2), (4, 0):
        a = np.eye(order) + RANDOM.normal(0, 0.02, (*batch, order, order))
        b = RANDOM.normal(size=(*batch, order, sides))
        model.assert_matches_tensorflow(1e-5 if batch else 1e-12, a=a, b=b)
    model.assert_raises_like_tensorflow(a=a[..., :3], b=b)
    model.assert_raises_like_tensorflow(a=a * 0, b=b)


@pytest.mark.parametrize("dtype", [tf.float32, tf.float64])
def test_small_matrices_in_batches_that_broadcast(dtype):
    def solve(a, b):
        systems = (a, b), (a[0, 0], b), (a, b[0])
        solved = [tf.linalg.triangular_solve(*x, lower) for x in systems for lower in (False, True)]
        return solved, tf.linalg.cholesky(a), tf.linalg.cholesky(a[0, 0, :1, :1])

    specs = {"a": tf.TensorSpec([None, None, 5, 5], dtype), "b": tf.TensorSpec([None, 5, 3], dtype)}
    model = convert_function(solve, **specs)
    for left, right in ((2, 3), 3), ((4, 1), 2), ((2, 700), 1):
        a = np.eye(5) + RANDOM.normal(0, 0.05, (*left, 5, 5))
        b = RANDOM.normal(size=(right, 5, 3))
        model.assert_matches_tensorflow(1e-5 if dtype == tf.float32 else 1e-12, a=a, b=b)
    assert {step.place for step in model.runner.profile({"a": a, "b": b})} == {"kernel"}
    model.assert_raises_like_tensorflow("TriangularSolve", a=a, b=[b[0]] * 2)


def test_only_the_matrix_without_a_factor_is_nan():
    def factor(a):
        return tf.linalg.band_part(tf.linalg.cholesky(a), -1, 0)  # the rest is then undefined

    model = convert_function(factor, a=tf.TensorSpec([None, 2, 2]))
    model.assert_matches_tensorflow(a=[[[4, 9], [2, 5]], [[1, 2], [2, 1]]])
    model.assert_matches_tensorflow(a=[])


def test_a_zero_on_the_diagonal_of_a_triangle_is_divided_by():
    spec = tf.TensorSpec([2, 2])
    model = convert_function(lambda a, b: tf.linalg.triangular_solve(a, b), a=spec, b=spec)
    model.assert_only_load_matches("not invertible", a=[[1, 0], [1, 0]], b=[[1, 2], [3, 1]])


@pytest.mark.parametrize("dtype", [tf.float32, tf.float64])
def test_least_squares(dtype):
    def solve(a, b, penalty):
        def raw(fast):
            return tf.raw_ops.MatrixSolveLs(matrix=a, rhs=b, l2_regularizer=penalty, fast=fast)

        return raw(True), raw(False), tf.linalg.lstsq(a, b, 0.5)

    spec = tf.TensorSpec([None] * 3, dtype)
    model = convert_function(solve, a=spec, b=spec, penalty=tf.TensorSpec([], tf.float64))
    for shape, penalty in ((2, 9, 3), 0), ((2, 3, 9), 0.1), ((0, 3, 2), 0):
        a, b = RANDOM.normal(size=shape), RANDOM.normal(size=(*shape[:2], 2))
        model.assert_matches_tensorflow(1e-4, a=a, b=b, penalty=penalty)
    a, b = RANDOM.normal(size=(3, 6, 3)), RANDOM.normal(size=(3, 6, 1))
    a[1, :, 2] = 2 * a[1, :, 0]  # one of the batch lacks a rank
    model.assert_matches_tensorflow(1e-4, a=a, b=b, penalty=1)
    deficient, b = [[[1, 0], [2, 0], [3, 0]]], np.ones((1, 3, 1))
    model.assert_matches_tensorflow(1e-4, a=deficient, b=b, penalty=1)
    for penalty in 0, -1:
        model.assert_raises_like_tensorflow("MatrixSolveLs", a=deficient, b=b, penalty=penalty)
