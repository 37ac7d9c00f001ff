"""Masked and ragged pooling is one bag of the plan."""

import numpy as np
import pytest
import tensorflow as tf
from support import spec

from mo_ext.testing import convert_function

TABLE = np.cos(np.arange(24, dtype=np.float32)).reshape(6, 4)


def masked_means(ids):
    mask = tf.not_equal(ids, 0)[..., None]
    total = tf.reduce_sum(tf.where(mask, tf.gather(TABLE, ids), 0.0), 1)
    count = tf.reduce_sum(tf.cast(mask, tf.float32), 1)
    return total / count, total / tf.maximum(count, 1e-6)


def test_a_matrix_of_any_width():
    model = convert_function(
        lambda ids: (masked_means(ids), tf.reduce_mean(tf.gather(TABLE, ids), 1)),
        ids=spec(tf.int64, None, None),
    )
    assert model.instruction_counts["PutBag"] == 3 and not model.instruction_counts["ReduceSum"]
    model.assert_matches_tensorflow(ids=[[1, 0, 5], [0, 0, 0]])
    model.assert_matches_tensorflow(ids=np.zeros((2, 0)))
    model.assert_raises_like_tensorflow("Gather", ids=[[6]])


@pytest.mark.parametrize("by_ids", [False, True], ids=["splits", "row_ids"])
def test_ragged_rows_are_not_padded(by_ids):
    def pool(values, rows):
        if by_ids:
            ragged = tf.RaggedTensor.from_value_rowids(values, rows, 4, validate=False)
        else:
            ragged = tf.RaggedTensor.from_row_splits(values, rows, validate=False)
        return masked_means(ragged.to_tensor())

    model = convert_function(pool, values=spec(tf.int64, None), rows=spec(tf.int64, None))
    assert model.instruction_counts["PutBag"] == 2
    assert not model.instruction_counts["RaggedToTensor"]
    model.assert_matches_tensorflow(
        values=[1, 0, 5, 2], rows=[0, 0, 3, 3] if by_ids else [0, 3, 3, 4]
    )
    model.assert_matches_tensorflow(values=[1, 2, 9], rows=[0, 2])
    for rows in [2, 1, 2], [1, 2, 4]:
        model.assert_raises_like_tensorflow("RaggedTensorToTensor", values=[1, 2, 3], rows=rows)


def test_weights_whose_sizes_may_differ_from_those_of_the_ids():
    def pool(ids, weights):
        return tf.reduce_sum(tf.gather(TABLE, ids) * weights[..., None], 1)

    model = convert_function(
        pool, ids=spec(tf.int64, None, None), weights=spec(tf.float32, None, None)
    )
    ids, weights = np.arange(6).reshape(2, 3), np.float32([[1, 0, -2], [3, 4, 5]])

    assert model.instruction_counts["PutBag"] == 1
    for some_ids in ids, ids[:1], ids[:, :1]:
        for some_weights in weights, weights[:1], weights[:, :1]:
            model.assert_matches_tensorflow(ids=some_ids, weights=some_weights)
    model.assert_matches_tensorflow(ids=ids[:0], weights=weights[:1])
    model.assert_raises_like_tensorflow("mul", ids=ids, weights=weights[:, :2])
    model.assert_raises_like_tensorflow("GatherV2", ids=ids + 1, weights=weights * 0)


@pytest.mark.parametrize("combiner", ["sum", "mean", "sqrtn"])
@pytest.mark.parametrize("id_type", [tf.int32, tf.int64])
def test_long_bags_of_skewed_lengths(combiner, id_type):
    def pool(rows, ids, weights):
        indices, shape = tf.stack([rows, tf.zeros_like(rows)], 1), [9, 1]
        ids, weights = (tf.SparseTensor(indices, x, shape) for x in (ids, weights))
        lookup = tf.nn.safe_embedding_lookup_sparse
        return [
            lookup(TABLE, ids, None, combiner, default_id=2),
            tf.nn.embedding_lookup_sparse(
                TABLE, ids.with_values(ids.values % 6), weights, combiner
            ),
        ]

    specs = {"rows": tf.int64, "ids": id_type, "weights": tf.float32}
    model = convert_function(pool, **{name: spec(dtype, None) for name, dtype in specs.items()})
    rows = np.repeat(np.arange(9), [700, 1, 1, 30, 2, 1, 513, 7, 90])
    random = np.random.default_rng(0)

    model.assert_matches_tensorflow(
        1e-4, rows=rows, ids=random.integers(-1, 6, len(rows)), weights=random.random(len(rows))
    )


@pytest.mark.parametrize("batch", [63, 64, 1500])
def test_columns_that_fill_one_matrix(batch):
    def columns(ids, rows, listed, x):
        size = tf.shape(x)[0]
        sums = [
            tf.math.unsorted_segment_sum(tf.gather(TABLE + k, listed, name="listed"), rows, size)
            for k in range(2)
        ]
        padded = tf.reduce_sum(tf.gather(TABLE, ids, name="padded"), 1)
        return tf.concat([x, sums[0], padded, x * 2], 1), tf.add_n([padded + 1, *sums])

    vector = spec(tf.int64, None)
    specs = {"ids": spec(tf.int64, None, 3), "rows": vector, "listed": vector}
    model = convert_function(columns, **specs, x=spec(tf.float32, None, 2))
    random = np.random.default_rng(0)
    rows, ids = random.integers(0, batch, 2 * batch), random.integers(0, 6, (batch, 3))
    feeds = {"ids": ids, "rows": np.sort(rows), "listed": rows % 6, "x": np.ones((batch, 2))}

    model.assert_raises_like_tensorflow("padded", **feeds | {"ids": ids + 1})
    model.assert_raises_like_tensorflow("listed", **feeds | {"listed": rows % 7})
    model.assert_raises_like_tensorflow(**feeds | {"ids": ids[1:]})
    model.assert_matches_tensorflow(ids=[[1, 2, 3]], rows=[0], listed=[5], x=[[1, 2]])
    model.assert_matches_tensorflow(**feeds)
    model.assert_matches_tensorflow(**feeds | {"rows": rows})


def test_rows_that_are_weighted_and_masked():
    def pool(ids, weights, lengths):
        mask = tf.tile(tf.sequence_mask(lengths, 3, tf.float32)[..., None], [1, 1, 4])
        return tf.reduce_sum(tf.gather(TABLE, ids) * weights * mask, 1)

    specs = {"ids": spec(tf.int32, None, 3), "weights": spec(tf.float32, None, 3, 1)}
    model = convert_function(pool, **specs, lengths=spec(tf.int32, None))

    assert not model.instruction_counts["ReduceSum"]
    weights = [[[2], [3], [-1]]]
    model.assert_matches_tensorflow(ids=[[1, 2, 3], [5, 0, 0]], weights=weights, lengths=[3, 1])
