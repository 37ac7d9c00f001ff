import numpy as np
import pytest
import tensorflow as tf
from openvino_alone import Alone
from support import spec

from mo_ext import ConversionError
from mo_ext.testing import convert_function

RNG = np.random.default_rng(0)
MEAN, DEVIATION = np.float32([53.47, 7.1]), np.float32([21.31, 0.37])
AGES = np.arange(18, 418, dtype="float32").reshape(-1, 2)


@pytest.mark.parametrize("batch", [None, 200])
def test_arithmetic_before_a_choice_is_right_to_the_bit(batch):
    def scores(x, y):
        return (x - MEAN) / DEVIATION, x * 0.1 + y, tf.sqrt(x * y + 3) / y, (x + 0.7) * 41 / y

    def choices(x, y, wanted):
        return [tf.equal(score, wanted[k]) for k, score in enumerate(scores(x, y))]

    feeds = {"x": AGES, "y": RNG.uniform(1, 9, AGES.shape)}
    specs = dict.fromkeys(feeds, spec("float32", batch, 2))
    wanted = convert_function(scores, **specs).run_tensorflow(**feeds)
    model = Alone(choices, wanted=spec("float32", 4, batch, 2), **specs)

    model.assert_matches_tensorflow(wanted=wanted, **feeds)


def test_only_a_literal_divisor_becomes_a_reciprocal():
    def wholes(x, y):
        return tf.floor(x / 41.0), tf.floor(x / y), x // 41.0

    model = Alone(wholes, x=spec("float32", None), y=spec("float32"))

    model.assert_matches_tensorflow(x=41 * np.arange(200), y=41)


def test_a_sum_over_zero_is_infinite():
    model = Alone(lambda x: (x + 1) / 0.0, x=spec("float32", None))

    model.assert_matches_tensorflow(x=[-0.5, -3, -1])


def awkward_floats():
    """Ties and their neighbours at every exponent, and the far ends."""
    ties = np.arange(0x00801000, 0x7F800000, 0x1000 * 37, dtype=np.uint32)
    near = np.concatenate([ties - 1, ties, ties + 1]).view("float32")
    return [*near, *-near, 0, 2049, 65519.9, 65520, 3.4e38, 1e-8, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])
def test_casts_to_16_bits_round(dtype):
    def through(x, y):
        product = tf.cast(y, dtype) * tf.cast(y + 1, dtype) - tf.constant(0.3, dtype)
        return tf.cast(tf.cast(x, dtype), tf.float32), tf.cast(product, tf.float32)

    model = Alone(through, x=spec("float32", None), y=spec("float32", None))

    model.assert_matches_tensorflow(x=awkward_floats(), y=RNG.uniform(0, 300, 500))


def test_a_float16_output_overflows():
    model = Alone(lambda x: tf.cast(x, tf.float16), x=spec("float32", None))

    model.assert_matches_tensorflow(x=[2049, 70000, -np.inf, np.nan, 1e-7])


def test_a_mixed_precision_layer_converts():
    weights, bias = RNG.normal(size=(2, 8)).astype("float32"), np.float32([0.3] * 8)

    def layer(x):
        product = tf.cast(x, tf.bfloat16) @ tf.cast(weights, tf.bfloat16)
        return tf.cast(tf.nn.relu(product + tf.cast(bias, tf.bfloat16)), tf.float32)

    Alone(layer, x=spec("float32", None, 2)).assert_matches_tensorflow(2**-7, x=AGES / 100)


def test_the_bits_of_bfloat16_are_refused():
    with pytest.raises(ConversionError, match="bits of bfloat16"):
        convert_function(lambda x: tf.bitcast(tf.cast(x, "bfloat16"), "int16"), x=spec("float32"))
