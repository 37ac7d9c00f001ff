"""Seeded random ops give TensorFlow's own numbers."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.errors import ConversionError
from mo_ext.testing import convert_function

SEEDS = [[0, 0], [7, -3], [-(2**31), 2**31 - 1]]
FLOATS, INTEGERS = (tf.float16, tf.float32, tf.float64), (tf.int32, tf.int64)


def test_every_distribution_and_type():
    def draw(seed, shape):
        raw, random, wide = tf.raw_ops, tf.random, tf.cast(seed, tf.int64) * 2**31 + 5
        floats = (
            random.stateless_uniform,
            random.stateless_normal,
            random.stateless_truncated_normal,
        )
        first = raw.StatelessRandomUniform, raw.StatelessRandomNormal, raw.StatelessTruncatedNormal
        bits = (*INTEGERS, tf.uint32, tf.uint64)
        return (
            [f(shape, seed, dtype=t) for f in floats for t in FLOATS],
            [f(shape=shape, seed=wide) for f in first],
            [random.stateless_uniform(shape, wide, None, None, t) for t in bits],
            [random.stateless_uniform(shape, seed, -5, 12, t) for t in INTEGERS],
            [random.stateless_uniform(shape, seed, t.min, t.max - 9, t) for t in INTEGERS],
            raw.StatelessRandomUniformInt(shape=shape, seed=seed, minval=1, maxval=7),
            raw.StatelessRandomUniformFullInt(shape=shape, seed=seed),
            raw.StatelessRandomGetKeyCounterAlg(seed=seed),
            raw.StatelessRandomGetAlg(),
            random.stateless_uniform(tf.cast(tf.concat([shape, [2]], 0), tf.int64), seed),
            random.stateless_normal([], seed, alg="philox"),
            random.split(seed, 3),
            random.fold_in(wide, 11),
        )

    pair = tf.TensorSpec([2], tf.int32)
    model = convert_function(draw, seed=pair, shape=pair)
    assert model.converted.needs_load
    for seed, shape in zip(SEEDS * 2, [(1, 1), (3, 7), (0, 4), (70, 91)]):
        model.assert_matches_tensorflow(1e-6, seed=seed, shape=shape)
    model.assert_raises_like_tensorflow("Stateless", seed=[1, 2], shape=[-1, 2])


def test_a_counter_carries_and_bad_arguments_raise():
    def draw(counter, alg, high):
        key = tf.constant([2**63 + 9], tf.uint64)
        return tf.raw_ops.StatelessRandomUniformIntV2(
            shape=[40], key=key, counter=counter, alg=alg, minval=0, maxval=high
        )

    scalar = tf.TensorSpec([], tf.int32)
    model = convert_function(
        draw, counter=tf.TensorSpec([None], tf.uint64), alg=scalar, high=scalar
    )
    for counter in [2**64 - 3, 2**32 - 1], [2**32 - 2, 0, 5]:
        model.assert_matches_tensorflow(counter=counter, alg=3, high=1000)
    for counter, alg, high in ([1], 1, 9), ([1, 2], 2, 9), ([1, 2], 1, 0):
        model.assert_raises_like_tensorflow("IntV2", counter=counter, alg=alg, high=high)


def test_shuffles_samples_and_dropout():
    def draw(seed, x):
        shuffle = tf.random.experimental.stateless_shuffle
        random_classes = tf.random.stateless_categorical
        return (
            [shuffle(y, seed) for y in (x, x[:, 0], tf.size(x), tf.as_string(x > 0))],
            random_classes(tf.cast(x, tf.float64), 2, seed),
            random_classes(tf.cast(x, tf.float16), 0, seed),
            [random_classes(x, 3, seed, t) for t in INTEGERS],
            tf.nn.experimental.stateless_dropout(tf.ones_like(x), 0.3, seed),
        )

    model = convert_function(draw, seed=tf.TensorSpec([2], tf.int64), x=tf.TensorSpec([None, 4]))
    for seed, rows in zip(SEEDS, (9, 1, 0)):
        x = np.random.default_rng(0).normal(size=(rows, 4))
        x[::2, 1] = -np.inf
        model.assert_matches_tensorflow(seed=seed, x=x)


def test_threefry_is_refused():
    with pytest.raises(ConversionError, match="not Philox"):
        convert_function(
            lambda seed: tf.random.stateless_uniform([2], seed, alg="threefry"),
            seed=tf.TensorSpec([2], tf.int32),
        )


def test_the_numbers_of_xla_are_refused():
    draw = tf.function(lambda seed: tf.random.stateless_uniform([3], seed))
    compiled = tf.function(lambda seed: draw(seed) + 1, jit_compile=True)

    with pytest.raises(ConversionError, match="without jit_compile"):
        convert_function(lambda seed: compiled(seed), seed=tf.TensorSpec([2], tf.int32))
