"""A step that adds chains of layers with constants, which the runtime fuses and reorders."""

import tensorflow as tf

from .sketch import quarters, rankable


def operand(s, x):
    """A constant that broadcasts with `x`: a scalar, one for each channel, or any other."""
    sizes = [size or 1 for size in x.shape.as_list()]
    axis = s.random.randrange(len(sizes) + 1)
    shape = s.either(
        [], [], [1] * s.either(1, len(sizes), len(sizes) + 1), sizes[-1:],
        [size if k == axis else 1 for k, size in enumerate(sizes)], sizes[axis:],
    )  # fmt: skip
    return tf.constant(s.numbers.choice([-2, -1, 1, 1, 2, 3, 0], shape), x.dtype)


def elementwise(s, x):
    other = operand(s, x)
    binary = s.either(tf.add, tf.add, tf.multiply, tf.multiply, tf.subtract, tf.maximum, tf.minimum)
    test = s.either(tf.less, tf.greater_equal, tf.equal)
    return s.either(
        *[lambda: binary(x, other)] * 4,
        lambda: binary(other, x),
        lambda: binary(x, x * other),
        lambda: s.either(tf.abs, tf.negative, tf.nn.relu, tf.sign)(x),
        lambda: tf.clip_by_value(x, s.either(-1, 0), s.either(1, 6)),
        lambda: tf.where(test(x, other), *s.either((x, other), (other, x), (other, -other))),
        lambda: tf.cast(test(x, other), x.dtype),
        lambda: tf.cast(x, s.either(tf.float32, tf.int32, tf.int64)),
        lambda: s.either(tf.math.floordiv, tf.math.floormod)(x, s.either(2, 4)),
    )()


def reducing(s, x):
    axes = s.random.sample(range(x.shape.rank), s.usually(1, x.shape.rank, min(2, x.shape.rank)))
    keeps = s.chance(0.5)
    if None in [x.shape[axis] for axis in axes]:  # the extremes of nothing are not finite
        return tf.reduce_sum(x, axes, keeps)
    return s.either(
        *[lambda: s.either(tf.reduce_sum, tf.reduce_max, tf.reduce_min)(x, axes, keeps)] * 4,
        lambda: tf.cast(s.either(tf.reduce_any, tf.reduce_all)(x > 0, axes, keeps), x.dtype),
        lambda: tf.reduce_prod(tf.clip_by_value(x, -1, 1), axes, keeps),
        lambda: s.either(tf.argmax, tf.argmin)(x, axes[0], s.index_type()),
        lambda: tf.cumsum(x, axes[0], s.chance(0.5), s.chance(0.5)),
        lambda: tf.math.top_k(rankable(x), 1).values,
    )()


def reshaping(s, x):
    rank, sizes = x.shape.rank, x.shape.as_list()
    axis, ones = s.random.randrange(rank), [k for k, size in enumerate(sizes) if size == 1]
    target = [*s.either([], [1], [1, 1]), *(size for size in sizes[axis + 1 :] if size)]
    target.insert(s.random.randrange(len(target) + 1), -1)
    return s.either(
        *[lambda: tf.reshape(x, target)] * 2,
        *[lambda: tf.transpose(x, s.random.sample(range(rank), rank))] * 2,
        lambda: tf.expand_dims(x, s.random.randrange(rank + 1)),
        lambda: tf.squeeze(x, [s.either(*ones)]) if ones else x[..., None],
    )()


def moving(s, x):
    rank = x.shape.rank
    axis = s.random.randrange(rank)
    before, length = (slice(None),) * axis, x.shape[axis]
    if not length:
        return tf.concat([x, x + 1], axis)
    picks = s.numbers.integers(0, length, s.either((), (1,), (length,), (2, 1)))
    return s.either(
        lambda: tf.gather(x, picks, axis=axis),
        lambda: x[(*before, s.either(0, -1, slice(1), slice(-1, None), slice(None, None, -1)))],
        lambda: tf.concat([x, s.either(x, -x, x[(*before, slice(1))])], axis),
        lambda: tf.stack(tf.unstack(x, axis=axis)[:: s.either(1, -1)], s.random.randrange(rank)),
        lambda: tf.concat(tf.split(x, length, axis)[:: s.either(1, -1)], s.either(axis, -1)),
        lambda: tf.pad(
            x,
            [[int(k == axis), s.either(0, 0, 1)] for k in range(rank)],
            "CONSTANT",
            s.either(0, 2),
        ),
        lambda: tf.tile(x, [1 + (k == axis) for k in range(rank)]),
        lambda: tf.broadcast_to(x, tf.concat([[s.either(1, 2)], tf.shape(x)], 0)),
        lambda: tf.gather(s.table(*s.either((), (2,))), tf.cast(x, tf.int32) % 10),
    )()


def multiplying(s, x):
    width = x.shape[-1]
    if not (x.dtype.is_floating and width and x.shape.rank > 1):
        return tf.cast(x, tf.float32)
    weights = tf.round(quarters(s.numbers, (width, s.either(1, 2, width))))
    if x.shape.rank == 4 and s.chance(0.7):
        return s.either(
            lambda: tf.nn.conv2d(x, tf.stack([weights, weights + 1])[None], 1, "SAME"),
            lambda: tf.nn.depthwise_conv2d(x, weights[None, None], [1] * 4, "VALID"),
        )()
    return s.either(
        lambda: x @ weights,
        lambda: x @ weights,
        lambda: tf.matmul(weights, x, transpose_a=True, transpose_b=True),
        lambda: tf.matmul(x, tf.sign(x), transpose_b=True),
    )()


def chain(s):
    shape = "batch", *(s.either(1, 1, 2, 3, 4) for _ in range(s.either(0, 1, 2, 2, 3)))
    x = s.floats(*shape) if s.chance(0.6) else s.ids(*shape) % 7 - 3
    for _ in range(s.either(2, 3, 4, 6)):
        layer = s.either(*[elementwise] * 3, *[reshaping, reducing] * 2, moving, multiplying)
        if x.shape.rank > 5:
            layer = reducing
        x = s.tap(layer(s, x) if x.shape.rank else elementwise(s, x))
    s.outputs.append(x)


def chains(s):
    for _ in range(s.either(1, 4)):
        chain(s)


STEPS = [chains]
