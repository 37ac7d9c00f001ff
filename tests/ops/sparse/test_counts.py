"""Counts of each row's distinct values, as a sparse tensor."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.testing import assert_converts, convert_function

R = tf.raw_ops
NO_WEIGHTS = np.int64([])
SETTINGS = [{}, {"minlength": 9}, {"maxlength": 3, "minlength": 9}, {"maxlength": 0}]
VECTOR, MATRIX = tf.TensorSpec([None], tf.int64), tf.TensorSpec([None, None], tf.int64)


@pytest.mark.parametrize(
    "x",
    [np.int32([3, 1, 3, 0]), np.int64([[7, 2, 7], [2, 2, 0]]), np.int32([]), np.int32([[], []])],
    ids=["vector", "matrix", "empty", "empty rows"],
)
def test_dense(x):
    def counts(x, weights):
        return [
            *(
                R.DenseCountSparseOutput(values=x, weights=weights, binary_output=False, **lengths)
                for lengths in SETTINGS
            ),
            R.DenseCountSparseOutput(values=x, weights=weights, binary_output=True),
            R.DenseCountSparseOutput(values=x, weights=NO_WEIGHTS, binary_output=False),
        ]

    assert_converts(counts, x=x, weights=np.linspace(-1, 2, x.size, dtype="f").reshape(x.shape))


def test_dense_with_wide_values_and_bad_input():
    def counts(x, weights):
        return R.DenseCountSparseOutput(values=x, weights=weights, binary_output=False)

    model = convert_function(counts, x=MATRIX, weights=MATRIX)
    for x, weights in ([[1, -1]], []), ([[1, 2]], [[1], [2]]), (np.zeros((0, 2)), []):
        model.assert_raises_like_tensorflow("DenseCountSparseOutput", x=x, weights=weights)
    model.assert_matches_tensorflow(x=[[2**40, 5, 2**31, 2**40, 2**32 + 5]], weights=[])
    model.assert_matches_tensorflow(x=[[1, 1]], weights=[[2**24, 3]])


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_sparse(rank):
    def counts(indices, x, shape):
        return R.SparseCountSparseOutput(
            indices=indices, values=x, dense_shape=shape, weights=x, binary_output=False
        )

    indices, shape = np.int64([[2, 0, 1], [0, 1, 1], [2, 1, 0]])[:, :rank], np.int64([4] * rank)
    assert_converts(counts, indices=indices, x=[5, 1, 5], shape=shape)
    model = convert_function(counts, indices=MATRIX, x=VECTOR, shape=tf.TensorSpec([rank], "int64"))
    good = {"indices": indices, "x": [5, 1, 5], "shape": shape}
    for bad in {"x": [5, 1]}, {"x": [5, -1, 5]}, {"shape": shape - 2}, {"indices": [[0] * 4] * 3}:
        model.assert_raises_like_tensorflow("SparseCountSparseOutput", **good | bad)
    model.assert_matches_tensorflow(indices=indices[:0], x=[], shape=shape)


def test_ragged():
    def counts(splits, x):
        return R.RaggedCountSparseOutput(
            splits=splits, values=x, weights=NO_WEIGHTS, binary_output=False, minlength=3
        )

    assert_converts(counts, splits=np.int64([0, 1, 1, 4, 4]), x=[2, 4, 0, 4])
    model = convert_function(counts, splits=VECTOR, x=VECTOR)
    for splits, x in ([0], []), ([1, 2], [0, 0]), ([0, 1], [0, 0]), ([0, 1], [-1]):
        model.assert_raises_like_tensorflow("RaggedCountSparseOutput", splits=splits, x=x)
    model.assert_matches_tensorflow(splits=[0, 0], x=[])
