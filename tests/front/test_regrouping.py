"""Successive constants round as they do once TensorFlow's optimizer has combined them."""

from itertools import product

import numpy as np
import tensorflow as tf
from support import spec

import mo_ext
from mo_ext.testing import convert_function

X = np.random.default_rng(0).normal(50, 20, 500).astype("f")
STEPS = [
    *(lambda x, c: x + c, lambda x, c: x - c, lambda x, c: c - x),
    *(lambda x, c: x * c, lambda x, c: x / c, lambda x, c: c / x),
]


def test_every_pair_of_steps_matches_to_the_bit():
    def pairs(x):
        twice = x + 0.3
        chains = [g(f(x, 1.37 + k), 7.3 + k) for k, (f, g) in enumerate(product(STEPS, STEPS))]
        return *chains, twice + 0.7, twice * 2, x * 0.3 * 1.7 + 0.1 - 0.7

    model = convert_function(pairs, x=spec(tf.float32, None))

    np.testing.assert_array_equal(model.run(x=X), model.run_tensorflow(x=X))


def test_variables_are_combined_too(tmp_path):
    root = tf.Module()
    root.shift = tf.Variable(1.37)
    root.serve = tf.function(
        lambda x: {"y": tf.stack([x + root.shift + 7.3, x + 0.9 + root.shift])},
        [spec(tf.float32, None)],
    )
    tf.saved_model.save(root, str(tmp_path), root.serve)

    model = mo_ext.load(mo_ext.convert(tmp_path).save(tmp_path / "model.xml"))

    np.testing.assert_array_equal(model(x=X)["y"], root.serve(X)["y"])
