"""Ranges and quotients at the ends of their types."""

import numpy as np
import tensorflow as tf

from mo_ext.testing import convert_function


def test_unseeded_integers_cover_a_range_beyond_63_bits():
    limit = tf.TensorSpec([], tf.int64)
    model = convert_function(
        lambda a, b: tf.random.uniform([999], a, b, tf.int64), a=limit, b=limit
    )
    for a, b in (-(2**63), 2**63 - 1), (-(2**62), 2**62 + 2**61):
        for run in model.run, model.run_layers:
            (drawn,) = run(a=a, b=b)
            margin = (b - a) // 20
            assert a <= drawn.min() < a + margin and b - margin < drawn.max() < b


def test_float_remainders_of_huge_quotients():
    spec = tf.TensorSpec([2])
    model = convert_function(lambda x, y: x % y, x=spec, y=spec)
    feeds = {"x": [1e30, -3e25], "y": [7, 0.3]}
    np.testing.assert_array_equal(model.run(**feeds), model.run_tensorflow(**feeds))
