"""Squeeze without axes, where a size may or may not be one."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext import ConversionError
from mo_ext.testing import convert_function

SPEC = tf.TensorSpec([None, 1, 4])
WEIGHTS = np.arange(8, dtype=np.float32).reshape(4, 2)


def rows(count):
    return np.arange(4 * count, dtype=np.float32).reshape(count, 1, 4)


def called(function):
    return lambda x: tf.function(function, autograph=False)(x)


def interaction(x):
    squeezed = tf.squeeze(x)
    return tf.reshape(tf.concat([squeezed, x[:, 0]], -1), [tf.shape(squeezed)[0], 2, 4])


def beside_relu(x):
    squeezed = tf.squeeze(x)
    return tf.concat([squeezed, tf.nn.relu(squeezed)], 0)


def with_unused_product(x):
    squeezed = tf.squeeze(x)
    tf.matmul(squeezed, WEIGHTS)
    return squeezed + 1


def with_dropped_product(x):
    def both(x):
        squeezed = tf.squeeze(x)
        return squeezed + 1, tf.matmul(squeezed, WEIGHTS)

    return called(both)(x)[0]


RESHAPED = {
    "directly": lambda x: tf.reshape(tf.squeeze(x), [-1, 2]),
    "cast": lambda x: tf.reshape(tf.cast(tf.identity(tf.squeeze(x)), tf.int32), [-1]),
    "complex": lambda x: tf.math.imag(tf.reshape(tf.squeeze(tf.complex(x, -x)), [-1])),
}
FIXED = {
    "matmul": lambda x: tf.matmul(tf.identity(tf.squeeze(x)), WEIGHTS),
    "plain matmul": lambda x: tf.raw_ops.MatMul(a=tf.squeeze(x), b=WEIGHTS),
    "concat": lambda x: tf.concat([tf.squeeze(x), tf.squeeze(x * 2), x[:, 0]], 0),
    "pack": lambda x: tf.stack([tf.cast(tf.squeeze(x), tf.int32), tf.cast(x[:, 0], tf.int32)]),
    "vectors": lambda x: tf.concat([tf.squeeze(x[..., 0]), [1.0]], 0),
    "shape too": interaction,
}
RETURNED = {
    "output": lambda x: tf.squeeze(x),
    "score": lambda x: tf.sigmoid(tf.squeeze(x[..., 0])),
    "reshaped and output": lambda x: (y := tf.squeeze(x), tf.reshape(y, [-1])),
}
OPEN = {
    "sum": lambda x: tf.reduce_sum(tf.squeeze(x), 0),
    "two squeezed": lambda x: tf.concat([tf.squeeze(x), tf.squeeze(x * 2)], 0),
    "batched matmul": lambda x: tf.matmul(tf.squeeze(tf.tile(x, [1, 2, 1])), WEIGHTS),
    "beside itself": beside_relu,
    "unused product": with_unused_product,
    "dropped product": with_dropped_product,
}
ANYWHERE = pytest.mark.parametrize("wrap", [lambda f: f, called], ids=["graph", "function"])


@ANYWHERE
@pytest.mark.parametrize("name", RESHAPED)
def test_a_reshape_takes_any_rank(name, wrap):
    model = convert_function(wrap(RESHAPED[name]), x=SPEC)
    for count in (3, 1, 0):
        model.assert_matches_tensorflow(x=rows(count))


@ANYWHERE
@pytest.mark.parametrize("name", FIXED)
def test_a_reader_that_fixes_the_rank_raises_on_a_lower_one(name, wrap):
    model = convert_function(wrap(FIXED[name]), x=SPEC)
    model.assert_raises_like_tensorflow("Squeeze", x=rows(1))
    for count in (3, 0):
        model.assert_matches_tensorflow(x=rows(count))


@ANYWHERE
@pytest.mark.parametrize("name", RETURNED)
def test_load_gives_an_output_the_rank_that_its_sizes_leave(name, wrap):
    model = convert_function(wrap(RETURNED[name]), x=SPEC)
    assert '--input "x[2..,16]"' in str(model.converted.needs_load)
    for x in map(rows, (3, 1, 0)):
        for got, want in zip(model.run(x=x), model.run_tensorflow(x=x), strict=True):
            np.testing.assert_allclose(got, want, 1e-6, strict=True)


@ANYWHERE
@pytest.mark.parametrize("name", OPEN)
def test_other_readers_are_refused(name, wrap):
    with pytest.raises(ConversionError, match=r'--input "x\[2\.\.,16\]"'):
        convert_function(wrap(OPEN[name]), x=SPEC)


@pytest.mark.parametrize(("sizes", "count"), [("2..", 3), ("1", 1)])
def test_the_remedy_works(sizes, count):
    model = convert_function(RETURNED["output"], {"input": f"x[{sizes},1,4]"}, x=SPEC)
    model.assert_matches_tensorflow(x=rows(count))
