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


def buckets(chains):
    """Each chain leads to a rounding, and is seen in full."""
    return [y for chain in chains for y in (chain, tf.floor(chain))]


def test_longer_chains_match_to_the_bit():
    def chains(x):
        random = np.random.default_rng(0)
        for family in [STEPS[:3], STEPS[3:5]] * 20:
            y = x
            for k in random.integers(len(family), size=random.integers(3, 7)):
                y = family[k](y, random.uniform(1, 9))
            yield y

    model = convert_function(lambda x: [*chains(x)], x=spec(tf.float32, None))

    np.testing.assert_array_equal(model.run(x=X), model.run_tensorflow(x=X))


def test_a_literal_joins_the_second_of_two_operands_before_a_rounding():
    def chains(x, y):
        pairs = [lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b, lambda a, b: a / b]
        for k, (f, g) in enumerate(product(pairs, STEPS)):
            yield g(f(abs(x + k), y), 1.37)
        yield x * y * 0.3 * 1.7
        yield tf.square(x) * 0.3
        yield y * y * 0.3

    specs = dict.fromkeys("xy", spec(tf.float32, None))
    model = convert_function(lambda x, y: buckets(chains(x, y)), **specs)

    for run in model.run, model.run_layers:
        np.testing.assert_array_equal(run(x=X, y=X[::-1]), model.run_tensorflow(x=X, y=X[::-1]))


def test_branches_and_loops_are_regrouped():
    def chains(x, y):
        branch = tf.cond(x[0] > 0, lambda: buckets([x * y * 0.3]), lambda: [x, y])
        loop = tf.while_loop(lambda i, _: i < 3, lambda i, z: (i + 1, z + 0.3 + 1.7), (0, x))
        return *branch, loop[1]

    model = convert_function(chains, **dict.fromkeys("xy", spec(tf.float32, None)))

    np.testing.assert_array_equal(model.run(x=X, y=X[::-1]), model.run_tensorflow(x=X, y=X[::-1]))


def test_a_variable_joins_neither_operand(tmp_path):
    root = tf.Module()
    root.scale = tf.Variable(1.37)
    root.serve = tf.function(
        lambda x, y: {"z": tf.stack(buckets([x * y * root.scale]))}, [spec(tf.float32, None)] * 2
    )
    tf.saved_model.save(root, str(tmp_path), root.serve)

    model = mo_ext.load(mo_ext.convert(tmp_path).save(tmp_path / "model.xml"))

    np.testing.assert_array_equal(model(x=X, y=X[::-1])["z"], root.serve(X, X[::-1])["z"])
