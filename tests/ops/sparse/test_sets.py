"""The set operations."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.testing import assert_converts, convert_function

A = np.random.default_rng(0).integers(-3, 4, (2, 3, 4))
B = np.random.default_rng(1).integers(-3, 4, (2, 3, 5))


def sparse(dense):
    return tf.sparse.from_dense(dense)


@pytest.mark.parametrize("scale", [np.int32(1), np.int64(2**40 + 2**31)])
def test_each_operation_on_dense_and_sparse_sets(scale):
    def operations(a, b):
        return (
            tf.sets.union(a, b),
            tf.sets.intersection(a, sparse(b)),
            tf.sets.difference(sparse(a), sparse(b)),
            tf.sets.difference(a, b, aminusb=False),
            tf.sets.size(sparse(a)),
        )

    assert_converts(operations, a=A.astype(scale.dtype) * scale, b=B.astype(scale.dtype) * scale)


def test_empty_sets_and_bad_input():
    spec = tf.TensorSpec([None, None], tf.int32)
    model = convert_function(lambda a, b: tf.sets.intersection(a, sparse(b)), a=spec, b=spec)
    model.assert_raises_like_tensorflow("numbers of sets", a=A[0], b=B[0, :2])
    model.assert_matches_tensorflow(a=A[0], b=0 * B[0])
    model.assert_matches_tensorflow(a=A[0, :, :0], b=B[0])


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([5, 1, 5, 2, 9], [2, 7, 2]),
        ([1.0, np.nan, -0.0], [np.nan, 0.0]),
        ([b"a", b"", b"bc"], [b""]),
        ([3, 3], np.zeros(0, np.int32)),
    ],
)
def test_list_diff(x, y):
    assert_converts(lambda x, y: tuple(tf.raw_ops.ListDiff(x=x, y=y, out_idx=tf.int64)), x=x, y=y)


def test_sets_of_strings():
    def operations(a, b):
        return (
            tf.sets.union(a, b),
            tf.sets.intersection(a[0], sparse(b[0])),
            [tf.sets.difference(sparse(a), sparse(b), aminusb) for aminusb in (True, False)],
            tf.sets.size(sparse(a)),
        )

    words = np.array(
        [b"", b"a", b"ab", b"\xff", b"a\0", b"long common end", b"long common"], object
    )
    spec = tf.TensorSpec([None, None, None], tf.string)
    model = convert_function(operations, a=spec, b=spec)
    assert model.converted.needs_load
    for a, b in (A, B), (A, 0 * B), (A[..., :0], B), (A[..., :0], B[..., :0]):
        model.assert_matches_tensorflow(a=words[a], b=words[b])


def test_sets_out_of_order_are_read_as_tensorflow_reads_them():
    def operations(indices, values):
        a, b = (tf.SparseTensor(indices[k:], values[k:] + k, [3, 4]) for k in (0, 1))
        return (
            tf.sets.size(a, False),
            tf.sets.union(a, b, False),
            tf.sets.intersection(A[0], a, False),
        )

    indices, values = tf.TensorSpec([None, 2], tf.int64), tf.TensorSpec([None], tf.int64)
    model = convert_function(operations, indices=indices, values=values)
    values = [*A[0, 0, :3], *A[0, 1, :2]]
    model.assert_matches_tensorflow(
        indices=[[0, 3], [0, -1], [0, 0], [2, 0], [2, 0]], values=values
    )
    for rows in [1, 0, 0, 1, 2], [0, 0, 2, 1, 1]:
        model.assert_only_load_matches("not sorted", indices=np.c_[rows, rows], values=values)
