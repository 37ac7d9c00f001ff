"""Layers that TensorFlow spells out in many ops reach the runtime as one."""

import math

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.testing import convert_function

RNG = np.random.default_rng(0)
X = RNG.standard_normal((2, 5, 8), "float32") * 2
WEIGHTS = RNG.standard_normal((8, 8), "float32")
GAIN, SHIFT = RNG.uniform(0.5, 2, (2, 8)).astype("float32")
ROOT = math.sqrt(2 / math.pi)


def layers_of(function):
    model = convert_function(function, x=tf.TensorSpec([None, None, 8]))
    model.assert_matches_tensorflow(x=X)
    model.assert_matches_tensorflow(x=X[:0])
    return model.converted.stages["lower"].op_counts  # before the workarounds


GELUS = {
    "library": lambda x: tf.nn.gelu(x),
    "library tanh": lambda x: tf.nn.gelu(x, approximate=True),
    "erf": lambda x: x * 0.5 * (1 + tf.math.erf(x / math.sqrt(2))),
    "distribution": lambda x: x * (0.5 + 0.5 * tf.math.erf(x * 0.7071068)),
    "bert": lambda x: x * (0.5 * (1 + tf.tanh(ROOT * (x + 0.044715 * tf.pow(x, 3))))),
    "factored": lambda x: 0.5 * x * (1 + tf.tanh(x * ROOT * (1 + 0.044715 * x * x))),
}


@pytest.mark.parametrize("spelling", GELUS)
def test_gelu(spelling):
    assert layers_of(GELUS[spelling]) == {"Gelu": 1}


def test_swish():
    assert layers_of(lambda x: tf.nn.silu(x)) == {"Swish": 1}


def test_near_misses_stay_as_they_are():
    def almost(x):
        mean, variance = tf.nn.moments(x, -1, keepdims=True)
        return (
            x * 0.5 * (1 + tf.math.erf(x / 1.5)),
            x * 0.5 * (1 + tf.tanh(ROOT * (x + 0.05 * x**3))),
            (x - mean) / tf.sqrt(tf.reduce_mean(x * x, -1, True) + 1e-3),
            (x - tf.reduce_mean(x, [1, 2], True)) / tf.sqrt(variance + 1e-3),
        )

    assert not layers_of(almost).keys() & {"Gelu", "Standardize"}


def by_moments(x):
    return tf.nn.batch_normalization(x, *tf.nn.moments(x, -1, keepdims=True), SHIFT, GAIN, 1e-3)


def by_division(x):
    centred = x - tf.reduce_mean(x, -1, True)
    return GAIN * (centred / tf.sqrt(tf.reduce_mean(centred**2, -1, True) + 1e-3)) + SHIFT


def by_squares(x):
    mean = tf.reduce_mean(x, -1, True)
    variance = tf.maximum(tf.reduce_mean(tf.square(x), -1, True) - tf.square(mean), 0)
    factor = tf.math.rsqrt(variance + 1e-3) * GAIN
    return x * factor + (-mean * factor + SHIFT)


@pytest.mark.parametrize("spelling", [by_moments, by_division, by_squares])
def test_layer_norm(spelling):
    assert layers_of(spelling) == {"Standardize": 1, "Multiply": 1, "Add": 1}


def test_batch_norm_folds_into_the_dense_layer_before_it():
    def normalized(x):
        dense = tf.nn.bias_add(tf.tensordot(x, WEIGHTS, 1), GAIN)
        return tf.nn.relu(tf.nn.batch_normalization(dense, GAIN, SHIFT, SHIFT, GAIN, 1e-3))

    assert layers_of(normalized) == {"MatMul": 1, "Add": 1, "Relu": 1}


def test_a_layer_with_other_readers_is_computed_once():
    def dice(x):
        dense = x @ WEIGHTS + SHIFT
        return dense * tf.sigmoid(dense * GAIN + SHIFT)

    assert layers_of(dice)["MatMul"] == 1


def test_attention_is_two_products_around_a_softmax():
    def attention(x):
        heads = tf.einsum("abc,cde->abde", x, WEIGHTS.reshape(8, 2, 4)) + SHIFT.reshape(2, 4)
        scores = tf.nn.softmax(tf.einsum("btnh,bsnh->bnts", heads, heads) * 0.1)
        return tf.einsum("bnts,bsnh->btnh", scores, heads)

    layers = layers_of(attention)

    assert (layers["MatMul"], layers["Softmax"], layers["Reshape"]) == (3, 1, 1)
