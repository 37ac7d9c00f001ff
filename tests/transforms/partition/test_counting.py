"""Indicator columns are one step of the plan."""

import numpy as np
import pytest
import tensorflow as tf
from support import spec

from mo_ext.testing import convert_function


def test_one_hot_rows_are_counted():
    def count(ids, sequences):
        return (
            tf.reduce_sum(tf.one_hot(ids, 5), 1),
            tf.reduce_max(tf.one_hot(ids, 6), 1, keepdims=True),
            tf.minimum(tf.reduce_sum(tf.one_hot(ids, 7), 1), 1),
            tf.reduce_sum(tf.cast(tf.one_hot(sequences, 4, 1, 0), tf.float32), -2),
        )

    model = convert_function(
        count, ids=spec(tf.int64, None, None), sequences=spec(tf.int32, None, 2, None)
    )
    assert model.instruction_counts["Bincount"] == 4
    assert not {"OneHot", "Minimum"} & {*model.instruction_counts}
    for rows, width in (3, 4), (2, 0), (0, 2), (3000, 9):
        ids = np.random.default_rng(0).integers(-2, 8, (rows, 2, width))
        model.assert_matches_tensorflow(ids=ids[:, 0], sequences=ids)


def test_a_sparse_tensor_is_counted_without_its_padding():
    def count(indices, ids, shape):
        dense = tf.sparse.to_dense(tf.SparseTensor(indices, ids, shape), -1)
        return tf.reduce_sum(tf.one_hot(dense, 4), -2)

    model = convert_function(
        count, indices=spec(tf.int64, None, 2), ids=spec(tf.int64, None), shape=spec(tf.int64, 2)
    )
    assert model.instruction_counts == {"Bincount": 1}
    entries = {"indices": [[0, 0], [0, 1], [0, 2], [2, 1]], "ids": [3, 3, 9, 0]}
    model.assert_matches_tensorflow(**entries, shape=[4, 3])
    (counts,) = model.run(**entries, shape=[3, 2**40])
    assert counts.tolist() == [[0, 0, 0, 2], [0, 0, 0, 0], [1, 0, 0, 0]]
    for indices in [[0, 1], [0, 0]], [[1, 1], [1, 1]], [[0, 0], [0, 3]], [[0, 0], [4, 0]], [[0, 0]]:
        model.assert_raises_like_tensorflow(
            "SparseToDense", indices=indices, ids=[1, 2], shape=[4, 3]
        )


def test_a_weighted_indicator_column_is_not_sorted():
    def indicate(indices, ids, weights, shape):
        columns = tf.compat.v1.feature_column
        column = columns.categorical_column_with_vocabulary_list("ids", [3, 4, 5])
        column = columns.indicator_column(columns.weighted_categorical_column(column, "weights"))
        given = {"ids": ids, "weights": weights}
        features = {name: tf.SparseTensor(indices, x, shape) for name, x in given.items()}
        return columns.input_layer(features, [column])

    model = convert_function(
        indicate,
        indices=spec(tf.int64, None, 2),
        ids=spec(tf.int64, None),
        weights=spec(tf.float32, None),
        shape=spec(tf.int64, 2),
    )
    assert model.instruction_counts["Bincount"] == 1 and not model.instruction_counts["StableOrder"]
    entries = {"indices": [[2, 0], [0, 1], [2, 2], [0, 0], [7, 0]], "ids": [5, 9, 5, 3, 4]}
    model.assert_matches_tensorflow(**entries, weights=[1, 2, 4, 8, 16], shape=[3, 3])
    model.assert_raises_like_tensorflow("SparseReorder", **entries, weights=[], shape=[3, 3])


@pytest.mark.parametrize("ids", [[0, 1, 2], [4, 0, 9]])
def test_a_vocabulary_with_another_default(ids):
    def look_up(words):
        entries = tf.lookup.KeyValueTensorInitializer(["a", "b", "c"], np.int64(ids))
        found = tf.lookup.StaticHashTable(entries, -1).lookup(words)
        return tf.where(tf.not_equal(found, -1), found, 3)

    model = convert_function(look_up, words=tf.TensorSpec([None], tf.string))

    model.assert_matches_tensorflow(words=["c", "", "a", "z"])
    assert not model.instruction_counts["Select"]
    assert model.instruction_counts["Gather"] == (ids != [0, 1, 2])


@pytest.mark.parametrize("is_binary", [False, True])
def test_counts_as_floats(is_binary):
    def counts(ids):
        found = tf.math.bincount(
            ids, minlength=5, maxlength=5, dtype=tf.int64, axis=-1, binary_output=is_binary
        )
        return tf.cast(found, tf.float32)

    model = convert_function(counts, ids=tf.TensorSpec([None, 3], tf.int32))

    model.assert_matches_tensorflow(ids=[[1, 1, 7], [0, 4, 2]])


def test_hashes_of_integers_of_every_length():
    model = convert_function(
        lambda ids: tf.strings.to_hash_bucket_fast(tf.as_string(ids), 2**31 - 1),
        ids=tf.TensorSpec([None], tf.int64),
    )
    ids = [(2**63 - 1) // 10**k for k in range(20)] + [10**k for k in range(19)]

    model.assert_matches_tensorflow(ids=np.int64([*ids, *(-x for x in ids)]))
