"""Dense layers take in the arithmetic before them, their siblings and the order of columns."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext import ops
from mo_ext.testing import convert_function

RNG = np.random.default_rng(0)
WIDTH = 18


def normal(*shape):
    return RNG.standard_normal(shape, "float32")


def layers_of(function, x=None):
    x = normal(3, WIDTH) if x is None else x
    model = convert_function(function, x=tf.TensorSpec([None, WIDTH]))
    model.assert_matches_tensorflow(x=x)
    model.assert_matches_tensorflow(x=x[:0])
    return model.converted.stages["lower"].op_counts  # before the workarounds


def test_a_batch_norm_and_the_layers_after_it_are_one_product():
    def experts(x):
        mean, spread, shift = normal(3, WIDTH) / 4
        x = tf.nn.batch_normalization(x, mean, 1 + spread**2, shift, None, 1e-3)
        flipped = tf.matmul(x, normal(3, WIDTH), transpose_b=True) * normal(3)
        return [tf.nn.relu(x @ normal(WIDTH, 4) + normal(4)), flipped, x @ normal(WIDTH, 1) - 2]

    assert layers_of(experts) == {"MatMul": 1, "Add": 1, "Slice": 3, "Relu": 1}


def test_a_large_mean_is_taken_off_before_the_product():
    x = normal(3, WIDTH) + 1e6

    layers = layers_of(lambda x: (x - 1e6) * 2 @ normal(WIDTH, 5), x)

    assert layers == {"Subtract": 1, "MatMul": 1}


def test_large_features_keep_their_weights_in_float16():
    spread = np.where(np.arange(WIDTH) < 4, 1e7, 1).astype("float32")
    model = convert_function(
        lambda x: x / spread @ normal(WIDTH, 32),
        {"compress_to_fp16": True},
        x=tf.TensorSpec([None, WIDTH]),
    )

    assert model.layer_counts["Decompress"] == 1
    model.assert_matches_tensorflow(2e-3, x=normal(3, WIDTH) * spread)


def test_a_tiny_scale_makes_no_subnormal_weights():
    layers_of(lambda x: x * 1e-35 @ (normal(WIDTH, 5) / 1e4), normal(3, WIDTH) * 1e35)


def test_an_infinite_weight_meets_no_shift():
    weights = np.where(np.eye(WIDTH, 2), np.inf, normal(WIDTH, 2))

    layers_of(lambda x: tf.sign((x - 1) @ weights), np.full((1, WIDTH), 2))


def test_a_norm_with_another_reader_stays():
    def residual(x):
        x = x * normal(WIDTH)
        return x + x @ normal(WIDTH, WIDTH)

    assert layers_of(residual)["Multiply"] == 1


def test_arithmetic_between_two_layers_is_folded_once():
    def layers(x):
        return (x @ normal(WIDTH, 6) * normal(6) + normal(6)) @ normal(6, 2)

    assert layers_of(layers) == {"MatMul": 2, "Add": 1}


def crossed(x):
    first = x
    x += first * (x @ normal(WIDTH, 2) @ normal(2, WIDTH))
    x += first * (x @ normal(WIDTH, WIDTH) + normal(WIDTH))
    x += first * (x @ normal(WIDTH, 1))
    return tf.concat([tf.nn.relu(first @ normal(WIDTH, 7)), x], 1) @ normal(WIDTH + 7, 2)


def standardized(x):
    mean, variance = tf.nn.moments(x, 1, keepdims=True)
    return ((x - mean) / tf.sqrt(variance + 1e-3) * normal(WIDTH)) @ normal(WIDTH, 2)


def gated(x):
    gate = tf.sigmoid(tf.matmul(x, normal(WIDTH, WIDTH), transpose_b=True))
    return tf.reduce_sum(x * gate * normal(1, WIDTH), 1)


@pytest.mark.parametrize(
    ("top", "is_reordered"),
    [
        (crossed, True),
        (standardized, True),
        (gated, True),
        (lambda x: [x @ normal(WIDTH, 2), x], False),
        (lambda x: tf.cumsum(x, 1) @ normal(WIDTH, 2), False),
        (lambda x: (x * x[:, ::-1]) @ normal(WIDTH, 2), False),
    ],
)
def test_the_order_of_columns_moves_into_the_weights(top, is_reordered):
    def network(ids):
        rows = [tf.gather(normal(10, 2 + 2 * (k % 2)), ids[:, k]) for k in range(6)]
        return top(tf.concat(rows, 1))

    model = convert_function(network, ids=tf.TensorSpec([None, 6], tf.int32))

    model.assert_matches_tensorflow(ids=RNG.integers(0, 10, (3, 6)))
    joins = (op for op in model.converted.flow.ops if isinstance(op, ops.Concat) and op.is_float)
    parts = [len(op.parts) for op in joins]
    assert parts.count(6) == (not is_reordered)
    assert parts.count(2) <= 2 * is_reordered
