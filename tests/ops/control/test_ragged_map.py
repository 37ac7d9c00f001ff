"""`tf.map_fn` over ragged tensors, which travel through its loop as variants."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext import ConversionError
from mo_ext.testing import assert_converts, convert_function

VALUES = np.arange(10, dtype=np.float32).reshape(5, 2)
SPLITS = np.int64([0, 2, 2, 5, 5])
SPECS = {"values": tf.TensorSpec([None, 2]), "splits": tf.TensorSpec([None], tf.int64)}


def ragged_spec(shape, ragged_rank):
    return tf.RaggedTensorSpec(shape, tf.float32, ragged_rank)


def nested(rows):
    return tf.RaggedTensor.from_row_lengths(rows, [1, rows.nrows() - 1])


def either(row):
    return tf.cond(tf.shape(row)[0] > 2, lambda: row[1:], lambda: tf.concat([row, row], 0))


MAPS = {
    "to dense": lambda x: tf.map_fn(
        lambda row: tf.reduce_sum(row, 0), x, fn_output_signature=tf.TensorSpec([2])
    ),
    "to ragged": lambda x: tf.map_fn(tf.cumsum, x),
    "other lengths": lambda x: tf.map_fn(either, x),
    "from dense": lambda x: tf.map_fn(
        lambda n: tf.range(tf.cast(n, tf.float32)),
        x.row_lengths(),
        fn_output_signature=ragged_spec([None], 0),
    ),
    "two ragged axes": lambda x: tf.map_fn(lambda rows: rows[:, :2] * 2, nested(x)),
    "nested maps": lambda x: tf.map_fn(lambda rows: tf.map_fn(tf.cumsum, rows), nested(x)),
}


def mapping(name):
    return lambda values, splits: MAPS[name](tf.RaggedTensor.from_row_splits(values, splits))


@pytest.mark.parametrize("name", MAPS)
def test_map_fn(name):
    assert_converts(mapping(name), values=VALUES, splits=SPLITS)
    model = convert_function(mapping(name), **SPECS)
    model.assert_matches_tensorflow(values=VALUES, splits=[0, 1, 5])
    model.assert_matches_tensorflow(values=[], splits=[0, 0, 0])


@pytest.mark.parametrize("name", ["to dense", "from dense"])
def test_map_fn_over_no_rows(name):
    convert_function(mapping(name), **SPECS).assert_matches_tensorflow(values=[], splits=[0])


def round_trip(values, splits, is_batched=True, rank=1):
    encoded = tf.raw_ops.RaggedTensorToVariant(
        rt_nested_splits=[splits], rt_dense_values=values, batched_input=is_batched
    )
    return tf.raw_ops.RaggedTensorFromVariant(
        encoded_ragged=encoded, input_ragged_rank=-1, output_ragged_rank=rank, Tvalues=tf.float32
    )


@pytest.mark.parametrize("is_batched", [True, False])
def test_round_trip(is_batched):
    assert_converts(
        lambda **x: round_trip(**x, is_batched=is_batched), values=VALUES, splits=SPLITS
    )


def test_shape_n_of_encoded_ragged_tensors():
    def shapes(values, splits):
        rows, whole = (
            tf.raw_ops.RaggedTensorToVariant(
                rt_nested_splits=[splits], rt_dense_values=values, batched_input=is_batch
            )
            for is_batch in (True, False)
        )
        return tf.shape_n([rows, whole])

    assert_converts(shapes, values=[1.0, 2.0, 3.0], splits=np.int64([0, 1, 3]))


def test_splits_beyond_the_values_raise():
    model = convert_function(round_trip, **SPECS)
    model.assert_raises_like_tensorflow("RaggedTensorToVariant", values=VALUES, splits=[0, 2, 9])


def test_another_ragged_rank_is_refused():
    with pytest.raises(ConversionError, match="ragged rank 0"):
        convert_function(lambda **x: round_trip(**x, rank=2), **SPECS)
