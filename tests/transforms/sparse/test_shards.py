"""Lookups in partitioned tables become one lookup."""

import numpy as np
import pytest
import tensorflow as tf
from support import sparse_where
from tensorflow.python.ops import embedding_ops

from mo_ext import ops
from mo_ext.testing import convert_function

TABLE = np.random.default_rng(0).normal(size=(11, 3)).astype(np.float32)
lookup = tf.compat.v1.nn.embedding_lookup


def shards(*lengths):
    return [tf.constant(part) for part in np.split(TABLE, np.cumsum(lengths))[:-1]]


def tables_of(model):
    return [op for op in model.converted.flow.ops if isinstance(op, ops.Streamed)]


@pytest.mark.parametrize("strategy", ["mod", "div"])
@pytest.mark.parametrize(
    "lengths, dtype", [((4, 4, 3), tf.int64), ((5, 5), tf.int32), ((3, 2, 2), tf.int32)]
)
def test_shards_become_one_table(strategy, lengths, dtype):
    model = convert_function(
        lambda ids: lookup(shards(*lengths), ids, strategy, max_norm=1.0),
        ids=tf.TensorSpec([None, None], dtype),
    )

    assert "DynamicPartition" not in model.op_counts
    for bad in (-1, sum(lengths)):
        model.assert_raises_like_tensorflow("embedding_lookup", ids=[[0, bad]])
    model.assert_matches_tensorflow(ids=[range(sum(lengths))[::-1]] * 2)
    model.assert_matches_tensorflow(ids=np.zeros((2, 0)))


@pytest.mark.parametrize("strategy", ["mod", "div"])
@pytest.mark.parametrize(
    "prepare",
    [lambda x: x % 10, lambda x: tf.boolean_mask(x, x > 0), lambda x: tf.unique(x)[0]],
    ids=["bounded", "masked", "unique"],
)
def test_prepared_ids_of_a_static_shape(strategy, prepare):
    model = convert_function(
        lambda ids: lookup(shards(5, 5), prepare(ids), strategy), ids=tf.TensorSpec([4], tf.int32)
    )

    assert "DynamicPartition" not in model.op_counts
    model.assert_matches_tensorflow(ids=[9, 0, 4, 9])


def test_clipping_inside_the_branches():
    def clipped(ids):
        return embedding_ops._embedding_lookup_and_transform(
            shards(6, 5), ids, max_norm=1.0, transform_fn=tf.tanh
        )

    model = convert_function(clipped, ids=tf.TensorSpec([None], tf.int32))

    assert "DynamicPartition" not in model.op_counts
    model.assert_matches_tensorflow(ids=range(11))


def test_shared_shards_are_saved_once():
    def two_lookups(a, b):
        parts = shards(6, 5)
        return lookup(parts, a), lookup(parts, b)

    vector = tf.TensorSpec([None], tf.int32)
    model = convert_function(two_lookups, a=vector, b=vector)

    (table,) = tables_of(model)
    (whole,) = model.run_tensorflow(a=range(11), b=[])[:1]
    for start, stop in ((0, 11), (3, 4), (5, 10)):
        np.testing.assert_array_equal(ops.read_rows(table, start, stop), whole[start:stop])


def test_uneven_shards_stay_apart():
    model = convert_function(
        lambda ids: lookup(shards(3, 8), ids), ids=tf.TensorSpec([None], tf.int32)
    )

    assert not tables_of(model)
    model.assert_matches_tensorflow(ids=[15, 0, 4, 1])
    model.assert_raises_like_tensorflow("GatherV2", ids=[6])


@pytest.mark.parametrize("strategy", ["mod", "div"])
def test_pruned_and_filled_bags(strategy):
    def bags(ids):
        sparse = sparse_where(ids, tf.not_equal(ids, -1))
        return tf.compat.v1.nn.safe_embedding_lookup_sparse(
            shards(4, 4, 3), sparse, partition_strategy=strategy, max_norm=1.0
        )

    model = convert_function(bags, ids=tf.TensorSpec([None, 3], tf.int64))

    assert "DynamicPartition" not in model.op_counts and "Unique" not in model.op_counts
    model.assert_raises_like_tensorflow("embedding_lookup", ids=[[0, 11, -1]])
    model.assert_matches_tensorflow(ids=[[10, 3, 10], [-1, -1, -1], [-5, 4, 8]])
