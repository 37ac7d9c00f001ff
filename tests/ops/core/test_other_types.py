"""The composite ops, on types other than float32 and int32."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.testing import assert_converts

MATRIX = np.random.default_rng(0).uniform(-3, 3, (3, 4))


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_other_floats(dtype):
    def mixed(x):
        return (
            tf.math.erfc(x),
            tf.math.log1p(tf.abs(x)),
            tf.math.expm1(x),
            tf.math.lgamma(tf.abs(x)),
            x % 0.75,
            x // 0.75,
            tf.nn.leaky_relu(x),
            tf.nn.selu(x),
            tf.nn.relu6(x * 3),
            tf.reduce_max(x, 0),
            tf.reduce_mean(x, 1),
            tf.argmin(x, 1),
            tf.maximum(x, 0.5),
        )

    assert_converts(mixed, x=MATRIX.astype(dtype))


def test_special_functions_have_the_digits_of_float64():
    names = "erfc", "log1p", "lgamma", "digamma", "erfinv", "ndtri"
    x = np.linspace(0.01, 0.99, 50)
    assert_converts(lambda x: [getattr(tf.math, name)(x) for name in names], 1e-13, x=x)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64"])
def test_other_integers(dtype):
    def mixed(x):
        return (
            tf.reduce_mean(tf.bitwise.right_shift(x, 8 * x.dtype.size // 4), 1),
            tf.argmax(x, 1),
            tf.raw_ops.TruncateDiv(x=x, y=tf.constant(7, dtype)),
            tf.bitwise.left_shift(x, 3),
            tf.bitwise.invert(x),
            tf.raw_ops.PopulationCount(x=x),
            tf.pad(x, [[1, 0], [0, 2]], constant_values=x[0, 0]),
            tf.linalg.diag_part(x),
        )

    assert_converts(mixed, x=(MATRIX * 2**40).astype("int64").astype(dtype))


def test_strings_are_rearranged():
    def moved(x):
        padded = tf.pad(x, [[0, 1], [1, 0]], constant_values="-")
        return padded, tf.reverse(x, [1]), tf.split(x, 2), tf.unstack(x, 2), tf.roll(x, 1, 1)

    assert_converts(moved, x=[["a", "", "bc"], ["d", "ef", "g"]])


def test_scalars():
    def mixed(x):
        moved = tf.transpose(x), tf.tile(x, tf.zeros([0], tf.int32)), tf.broadcast_to(x, [2])
        return moved, tf.reduce_max(x), tf.nn.leaky_relu(x), tf.nn.gelu(x), tf.bitcast(x, tf.int32)

    assert_converts(mixed, x=-1.5)
