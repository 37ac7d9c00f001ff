"""Ops that exporters and graph optimizers put around a model's own."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext import ConversionError
from mo_ext.testing import assert_converts, convert_function

R = tf.raw_ops
MATRIX = np.float32([[0, 1, 0], [2, 0, -3]])
FORMATS = [("NHWC", "NCHW"), ("NCHW", "WHCN"), ("NDHWC", "CWNDH")]


def batched(function):
    return tf.nondifferentiable_batch_function(1, 8, 10, allowed_batch_sizes=[4, 8])(function)


def test_batch_function():
    def model(x, y, weights):
        return batched(lambda a, b: (a @ weights, b + 1))(x, y)

    assert_converts(model, x=MATRIX, y=[1, 2], weights=MATRIX.T)


def test_batch_function_needs_one_batch_size():
    spec = tf.TensorSpec([None])
    model = convert_function(lambda x, y: batched(lambda a, b: (a, b))(x, y), x=spec, y=spec)
    model.assert_raises_like_tensorflow("batch size", x=[1, 2], y=[1])
    assert [result.shape for result in model.run(x=[], y=[])] == [(0,), (0,)]

    model = convert_function(lambda x: batched(lambda a: a[:1])(x), x=spec)
    model.assert_raises_like_tensorflow("batch size", x=[1, 2])


@pytest.mark.parametrize("a", [MATRIX, MATRIX[:0]], ids=["rows", "empty"])
def test_sparse_matmul(a):
    def products(a, b):
        return (
            R.SparseMatMul(a=a, b=b, transpose_b=True, a_is_sparse=True),
            R.SparseMatMul(a=a, b=a, transpose_a=True, b_is_sparse=True),
        )

    assert_converts(products, a=a, b=MATRIX + 1)


@pytest.mark.parametrize("x", [0, 2, -0.0, np.nan, True, b"", b"a", [0], MATRIX[:0]], ids=repr)
def test_to_bool(x):
    assert_converts(lambda x: R.ToBool(input=x), x=x)


def test_ref_identity():
    def scaled(x):
        variable = tf.compat.v1.Variable(MATRIX, use_resource=False)
        return x * R.RefIdentity(input=variable._ref())

    # TensorFlow cannot load the frozen graph, so only the outputs are compared.
    model = convert_function(scaled, x=tf.TensorSpec([None, 3]))
    np.testing.assert_array_equal(model.run(x=MATRIX), model.run_tensorflow(x=MATRIX))


@pytest.mark.parametrize(("source", "target"), FORMATS)
@pytest.mark.parametrize("x", [np.arange(-11, 11), np.int32([[-1], [2]]), np.int32([])], ids=len)
def test_dim_map(source, target, x):
    assert_converts(lambda x: R.DataFormatDimMap(x=x, src_format=source, dst_format=target), x=x)


@pytest.mark.parametrize(("source", "target"), FORMATS)
@pytest.mark.parametrize("row", [(), (2,)], ids=["numbers", "pairs"])
def test_vec_permute(source, target, row):
    def permuted(x):
        return R.DataFormatVecPermute(x=x, src_format=source, dst_format=target)

    def sizes(length):
        return np.arange(np.prod((length, *row)), dtype=np.int32).reshape(length, *row) + 3

    for length in (len(source), len(source) - 2):
        assert_converts(permuted, x=sizes(length))
    model = convert_function(permuted, x=tf.TensorSpec([None, *row], tf.int32))
    for length in (0, len(source) - 1, 7):
        model.assert_raises_like_tensorflow("DataFormatVecPermute", x=sizes(length))


def test_formats_must_be_permutations():
    with pytest.raises(ConversionError, match="permutations"):
        assert_converts(lambda x: R.DataFormatDimMap(x=x, dst_format="NCHH"), x=[0])
