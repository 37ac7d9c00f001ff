"""Steps whose answers depend on every bit: float64, timestamps, and values on boundaries."""

import numpy as np
import tensorflow as tf

from .sketch import NOT_FINITE, rankable

EPOCH = 1_700_000_000


def measured(s, dtype, *shape):
    """Floats that round, from a few values so that boundaries can lie on them."""
    values = s.numbers.normal(s.either(0, 50, EPOCH), 20, 12).astype(dtype.as_numpy_dtype)
    x = s.input(dtype, shape, lambda random, shape, _: random.choice(values, shape), NOT_FINITE)
    return x, values


def times(s, *shape):
    def fill(random, shape, _):
        return EPOCH * 1000 + random.integers(-(10**9), 10**9, shape)

    return s.input(tf.int64, shape, fill, [2**63 - 1, -(2**63), 0])


def arithmetic_then_choice(s):
    s.needs_optimizer = True
    x, values = measured(s, s.either(tf.float32, tf.float32, tf.float64), "batch", 2)
    for _ in range(s.either(1, 2, 3)):
        number = values.dtype.type(s.numbers.normal(0, 30))
        step = s.either(np.add, np.subtract, np.multiply, np.divide)
        x, values = getattr(tf, step.__name__)(x, number), step(values, number)
    boundaries = np.unique(values.astype("f"))[::2].tolist()
    s.add(
        s.either(
            lambda: tf.raw_ops.Bucketize(input=x, boundaries=boundaries),
            lambda: x >= values[0],
            lambda: tf.cast(tf.math.floormod(tf.floor(tf.sqrt(tf.abs(x))), 7) > 3, tf.int32),
        )(),
        "batch",
    )


def doubles(s):
    s.needs_optimizer = True
    x = s.either(
        lambda: measured(s, tf.float64, "batch", 3)[0],
        lambda: times(s, "batch", 3) / s.either(1000, 86_400_000),
    )()
    result = s.either(
        lambda: x - x[:, :1],
        lambda: tf.round(x * 100) / 100,
        lambda: tf.reduce_max(x, 1) - tf.reduce_min(x, 1),
        lambda: tf.where(x > EPOCH, x, -x),
    )()
    s.outputs.append(result)
    if s.chance(0.5):
        s.outputs.append(tf.cast(result, s.either(tf.float32, tf.float16)))


def timestamps(s):
    x = times(s, "batch", 3)
    s.add(
        s.either(
            lambda: tf.sort(x),
            lambda: tf.math.top_k(rankable(x), 2)[s.either(0, 1)],
            lambda: tf.cumsum(x, 1),
            lambda: tf.argmax(x, 1),
            lambda: tf.math.unsorted_segment_max(times(s, "entries"), s.segments(False), 6),
            lambda: tf.math.segment_sum(times(s, "entries"), s.segments()),
        )()
    )


def missing_values(s):
    """A model's own fallback for a NaN that has passed a layer."""
    hidden = s.either(tf.nn.relu, tf.nn.relu6, tf.tanh)(s.floats("batch", 3) @ s.table(2, rows=3))
    s.add(tf.where(tf.math.is_nan(hidden), 0.5, hidden), "batch", False)


def one_user(s):
    """A user's features, repeated for each candidate."""
    count, ids = s.batch_size(), s.ids("one", 2, dtype=tf.int64)
    repeat = s.either(
        lambda x: tf.tile(x, [count, 1]),
        lambda x: tf.broadcast_to(x, [count, x.shape[1]]),
        lambda x: tf.repeat(x, tf.cast(count, tf.int32), 0),
    )
    rows = tf.gather(s.table(4), s.either(ids, ids % 10) if s.chance(0.1) else repeat(ids))
    rows = s.either(tf.reduce_sum(rows, 1), rows[:, 0], tf.reshape(rows, [-1, 8]))
    joined = tf.concat([rows, repeat(s.floats("one", 5)) * 2, s.floats("batch", 2)], 1)
    s.add(joined @ s.table(2, rows=joined.shape[1]) + 0.25, "batch")


STEPS = [arithmetic_then_choice, doubles, timestamps, missing_values, one_user]
