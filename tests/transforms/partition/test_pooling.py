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
