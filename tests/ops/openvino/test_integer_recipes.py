"""Each undocumented trait of the runtime that exact integers rely on, one at a time."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext import load
from mo_ext.testing import convert_function

RANDOM = np.random.default_rng(0)
A, B = RANDOM.integers(-(2**31), 2**31, (2, 64)).astype(np.int32)
WIDE = RANDOM.integers(-(2**63), 2**63, 64)

# What to compute on large int32 numbers, and a layer that shows the recipe was used.
RECIPES = {
    "equality by xor": (lambda a, b: tf.equal(a, a ^ (b & 1)), "BitwiseXor"),
    "order by maximum": (lambda a, b: a < a + (b & 1), "Maximum"),
    "order by difference": (lambda a, b: (a & 2**30 - 1) < (a & 2**30 - 2) + (b & 1), "Subtract"),
    "choice by product": (lambda a, b: tf.where(a < 0, b + 1, b), "Multiply"),
    "scalar division kernel": (lambda a, b: a // (b % 99 - 100), "SlowDivide"),
    "scalar modulo kernel": (lambda a, b: a % (b | 1), "SlowFloorMod"),
    "two rounded divisions": (lambda a, b: (a // 3, a % 1000), "FloorMod"),
    "sum by running sum": (lambda a, b: tf.reduce_sum(a), "CumSum"),
    "maximum in two parts": (lambda a, b: tf.reduce_max(a | 2**31 - 256), "BitwiseOr"),
    "limits kept apart": (lambda a, b: tf.maximum(tf.minimum(a, 2**24 + 3), -1), "BitwiseNot"),
    "padding by xor": (lambda a, b: tf.pad(a, [[1, 1]], constant_values=2**24 + 1), "BitwiseXor"),
    "wrapping by mask": (lambda a, b: tf.cast(tf.cast(a, tf.int16), tf.int32), "BitwiseAnd"),
    "marked join": (lambda a, b: tf.cast(a, tf.int64) * tf.cast(b, tf.int64), "Unnarrowed"),
}
WIDE_RECIPES = {
    "an input's cast sees all bits": (lambda x: tf.clip_by_value(x, -9, 9), "EdgeConvert"),
    "an input's cast wraps": (lambda x: tf.cast(x, tf.int32), "EdgeConvert"),
    "marked split": (lambda x: tf.cast(x // 2**32, tf.int32), "Unnarrowed"),
    "marked division": (lambda x: x // 1_000_003, "Unnarrowed"),
    "remainder by estimate": (lambda x: x % (2**31 - 1), "Floor"),
}


def assert_recipe(function, layer, **feeds):
    for length in (64, None):
        specs = {name: tf.TensorSpec([length], x.dtype) for name, x in feeds.items()}
        model = convert_function(function, **specs)
        model.assert_matches_tensorflow(**feeds)
        assert model.layer_counts[layer]


@pytest.mark.parametrize("name", RECIPES)
def test_int32_recipe(name):
    assert_recipe(*RECIPES[name], a=A, b=B)


@pytest.mark.parametrize("name", WIDE_RECIPES)
def test_int64_recipe(name):
    assert_recipe(*WIDE_RECIPES[name], x=WIDE)


@pytest.mark.parametrize("repeats", [1, 100_000])
def test_wide_results_that_depend_on_no_input_keep_their_bits(repeats):
    def results(x):
        shifted = tf.bitwise.left_shift(x, 32)
        return shifted, tf.tile(WIDE[:3], [repeats]), np.int64(2**62 + 1) // x

    convert_function(results, x=tf.TensorSpec([64], tf.int64)).assert_matches_tensorflow(
        x=WIDE >> 40
    )


# Each row holds its number in bits, which survive bf16.
TABLE = (np.arange(5000)[:, None] >> np.arange(16) & 1).astype(np.float32)
CHOICES = {
    "ids": lambda ids, x: ids % 5000,
    "clipped ids": lambda ids, x: tf.clip_by_value(tf.concat([ids[:9], ids[9:]], 0), 0, 4999),
    "ids as floats": lambda ids, x: tf.clip_by_value(tf.cast(x * 4999, tf.int32), 0, 4999),
    "buckets": lambda ids, x: tf.raw_ops.Bucketize(input=x * 100, boundaries=list(range(101))),
    "hashes": lambda ids, x: tf.strings.to_hash_bucket_fast(tf.strings.as_string(ids), 5000),
    "checked ids": lambda ids, x: ids,
}


@pytest.mark.parametrize("rows", [500, None])
@pytest.mark.parametrize("name", CHOICES)
def test_choices_are_exact_in_the_default_precision(name, rows, tmp_path):
    def network(ids, x):
        hidden = tf.gather(TABLE, CHOICES[name](ids, x)) @ np.eye(16, dtype=np.float32)[::-1]
        return tf.nn.relu(hidden) @ np.tri(16, dtype=np.float32)

    model = convert_function(
        network, ids=tf.TensorSpec([rows], tf.int64), x=tf.TensorSpec([rows], tf.float32)
    )
    model.converted.save(tmp_path / "model.xml")
    runner = load(tmp_path / "model.xml", config={"EXECUTION_MODE_HINT": "PERFORMANCE"})
    feeds = {"ids": RANDOM.integers(0, 5000, 500), "x": RANDOM.random(500, np.float32)}

    (got,) = runner(
        {spec.name: feeds[spec.name.removesuffix(":0")] for spec in runner.inputs}
    ).values()

    np.testing.assert_array_equal(got, *model.run_tensorflow(**feeds))
