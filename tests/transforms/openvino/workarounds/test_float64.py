import numpy as np
import pytest
import tensorflow as tf
from openvino_alone import Alone
from support import spec

from mo_ext import ops
from mo_ext.ir import F64
from mo_ext.testing import convert_function

SPECS = {"x": spec("float64", None), "y": spec("float32", None)}
FEEDS = {"x": [0.1, -1e9 - 1, 2**24 + 1, np.nan, 1e38, 1e-60], "y": [0.1, 41, 3, 1, 2, 7]}


def test_float64_that_float32_cannot_change_runs_alone():
    def harmless(x, y):
        wide = tf.cast(y, tf.float64)
        narrowed = (tf.cast(z, tf.float32) for z in (x, tf.maximum(-x[::-1], 0.3), wide * wide))
        return *narrowed, tf.math.is_nan(x), wide > 3, tf.floor(wide)

    model = Alone(harmless, **SPECS)

    with pytest.raises(RuntimeError, match="beyond the range of float32"):
        model.run(x=[np.inf], y=[1])
    model.assert_matches_tensorflow(**FEEDS)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.cast(tf.subtract(x, 1e9, "culprit"), tf.float32),
        lambda x: tf.greater(x, 0.5, "culprit"),
        lambda x: tf.cast(x, tf.int64, "culprit"),
        lambda x: tf.truediv(tf.cast(tf.cast(x, tf.float32), tf.int64), 86400, "culprit"),
    ],
)
def test_other_float64_needs_load(function):
    model = convert_function(function, x=SPECS["x"])

    assert "culprit" in model.converted.needs_load.node
    assert "--float64_as_float32" in model.converted.needs_load.reason
    model.assert_matches_tensorflow(1e-12, x=[1e9 + 5, 0.5 + 1e-12])


def test_the_flag_keeps_the_types_of_inputs_and_outputs():
    def doubles(x, y):
        loop = tf.while_loop(lambda z: z[0] < 9, lambda z: [z * 1.5 + x], [x])
        return loop, tf.math.lgamma(x) + tf.cast(y, tf.float64)

    model = Alone(doubles, {"float64_as_float32": True}, **SPECS)

    model.assert_matches_tensorflow(1e-5, x=[0.3, 2.5], y=[1, 2])
    neutral = model.tested.converted.stages["bags"]
    assert not any(isinstance(op, ops.Binary) and op.dtype == F64 for op in neutral.ops)


def test_an_integer_that_is_rounded_as_a_float64_stays_an_integer():
    model = convert_function(
        lambda n: tf.cast(tf.math.ceil(n / 1), tf.int64), n=spec("int64", None)
    )

    model.assert_matches_tensorflow(n=[0, -7, 2**24 + 1, 2**53, -(2**53)])
    model.assert_only_load_matches("cannot round an integer to float64", n=[2**53 + 1])
