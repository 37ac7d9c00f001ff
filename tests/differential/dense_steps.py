"""Steps that add element-wise ops, moves and reductions to a sketch."""

import tensorflow as tf

from .sketch import VOCABULARY, quarters, rankable

bits = tf.bitwise


def arithmetic(s):
    a = s.pick()
    choices = [tf.add, tf.subtract, tf.multiply, tf.maximum, tf.minimum]
    if a.tensor.dtype.is_integer:
        choices += [tf.math.floordiv, tf.math.floormod, tf.truncatediv, tf.truncatemod] * 2
        choices += [bits.bitwise_and, bits.bitwise_or, bits.bitwise_xor]
        choices += [bits.left_shift, bits.right_shift]
    b = s.partner(a)
    operands = s.usually((a.tensor, b.tensor), (b.tensor, a.tensor))
    s.add(s.either(*choices)(*operands), a.rows, a.is_exact and b.is_exact)


def unary(s):
    a = s.pick(exact=True)
    choices = [tf.negative, tf.abs, tf.sign, tf.square, tf.zeros_like, tf.ones_like]
    choices += [bits.invert] if a.tensor.dtype.is_integer else [tf.floor, tf.round, tf.nn.relu]
    s.add(s.either(*choices)(a.tensor), a.rows)


def smooth(s):
    a = s.pick("f")
    function = s.either(tf.tanh, tf.sigmoid, tf.nn.softplus, tf.nn.elu, tf.nn.softmax, tf.nn.relu)
    s.add(function(a.tensor), a.rows, False)


def quotient(s):
    a = s.pick("f", exact=True)
    function = s.either(tf.divide, tf.math.divide_no_nan, tf.math.floordiv, tf.math.floormod)
    b = s.partner(a, exact=True)
    s.outputs.append(function(a.tensor, b.tensor if b.rows else b.tensor + 0.125))


def comparison(s, a=None):
    a = a or s.pick(exact=True)
    function = s.either(
        tf.less, tf.less_equal, tf.greater, tf.greater_equal, tf.equal, tf.not_equal
    )
    return s.add(function(a.tensor, s.partner(a, exact=True).tensor), a.rows)


def logic(s):
    a = s.pick("b")
    function = s.either(tf.logical_and, tf.logical_or, tf.not_equal, lambda x, y: ~x & y)
    s.add(function(a.tensor, s.partner(a).tensor), a.rows)


def choice(s):
    a = s.pick(exact=True)
    s.add(tf.where(comparison(s, a).tensor, a.tensor, s.partner(a, exact=True).tensor), a.rows)


def cast(s):
    a = s.pick("fib", exact=True)
    dtype = s.either(tf.int32, tf.int64, tf.int64, tf.float32, tf.bool)
    if dtype.is_floating and a.tensor.dtype.is_integer:
        s.outputs.append(tf.cast(a.tensor, dtype))
        s.add(tf.cast(a.tensor % 9, dtype), a.rows)
    else:
        s.add(tf.cast(a.tensor, dtype), a.rows)


def reduction(s):
    a = s.pick("fib", exact=True)
    x = a.tensor
    axes = s.either(*range(-1, x.shape.rank), None, [0, x.shape.rank - 1][: x.shape.rank])
    choices = [tf.reduce_sum, tf.reduce_sum, tf.reduce_max, tf.reduce_min]
    choices += [tf.reduce_mean if x.dtype.is_floating else tf.reduce_prod]
    function = s.either(*([tf.reduce_any, tf.reduce_all] if x.dtype.is_bool else choices))
    result = function(x, axes, keepdims=s.chance(0.4))
    if x.dtype.is_floating and function is not tf.reduce_sum:
        s.outputs.append(result)  # of nothing, it is not finite
    else:
        s.add(result, a.rows if isinstance(axes, int) and axes % x.shape.rank else None)


def scan(s):
    a = s.pick(exact=True)
    axis = s.random.randrange(a.tensor.shape.rank)
    s.add(tf.cumsum(a.tensor, axis, s.chance(0.5), s.chance(0.3)), a.rows)


def ranking(s):
    x = s.pick("f", exact=True).tensor + 0.125  # both zeros are equal, but not in every sort
    function = s.either(
        lambda: tf.argmax(x, s.either(0, -1), s.index_type()),
        lambda: tf.math.top_k(rankable(x), s.either(1, 2))[s.either(0, 1)],
        lambda: tf.raw_ops.Bucketize(input=x, boundaries=[-1, 0.125, 0.125, 1.5]),
    )
    s.add(function())


def slicing(s):
    a = s.pick("fib")

    def part():
        ends = (s.either(None, None, 0, 1, 2, -1, -2, 9) for _ in range(2))
        cut = slice(*ends, s.either(None, None, None, 2, -1))
        return s.either(slice(None), slice(None), cut, cut, cut, 0, -1, None)

    key = tuple(part() for _ in range(a.tensor.shape.rank))
    s.add(a.tensor[key], a.rows if key[0] == slice(None) else None, a.is_exact)


def move(s):
    a = s.pick("fib")
    x, rank = a.tensor, a.tensor.shape.rank
    axis = s.random.randrange(rank)
    keeps_rows, function = s.either(
        (False, lambda: tf.reshape(x, s.either([-1], [-1, 1], [1, -1], [-1, 2]))),
        (
            True,
            lambda: tf.reshape(x, [tf.shape(x)[0], s.either(-1, tf.reduce_prod(tf.shape(x)[1:]))]),
        ),
        (True, lambda: tf.expand_dims(x, axis + 1)),
        (False, lambda: tf.transpose(x, s.random.sample(range(rank), rank))),
        (True, lambda: tf.reverse(x, [axis])),
        (True, lambda: tf.roll(x, s.either(1, -2), axis)),
        (False, lambda: tf.tile(x, [s.either(1, 1, 2, 0) for _ in range(rank)])),
        (False, lambda: tf.pad(x, [[s.either(0, 1), s.either(0, 2)] for _ in range(rank)])),
        (False, lambda: tf.broadcast_to(x, tf.concat([[2], tf.shape(x)], 0))),
        (False, lambda: tf.repeat(x, s.either(1, 2), axis)),
        (False, lambda: s.either(*tf.split(x, [1, -1], axis))),
    )
    s.add(function(), a.rows if keeps_rows else None, a.is_exact)


def join(s):
    a = s.pick("fib")
    parts = [a, *(s.partner(a, broadcasts=False) for _ in range(s.either(1, 1, 2, 4)))]
    axis = s.random.randrange(a.tensor.shape.rank)
    joined = s.either(tf.concat, tf.concat, tf.stack)([part.tensor for part in parts], axis)
    s.add(joined, a.rows if axis else None, all(part.is_exact for part in parts))


def sizes(s):
    a = s.pick("fib")
    size = tf.shape(a.tensor, s.index_type())[s.either(0, 0, -1)]
    size = s.either(size, size * 3, size - 2, size // 2, (size + 1) % 3, tf.maximum(size, 2) - size)
    function = s.either(
        lambda: size,
        lambda: tf.range(size),
        lambda: tf.range(size, s.either(0, 2), s.either(-1, -2, 1)),
        lambda: tf.fill([size, 2], s.constant(a.tensor.dtype)),
        lambda: a.tensor[s.either(slice(size), slice(size, None))],
    )
    s.add(function(), None, a.is_exact)


def ids_from(s, ranks=(1, 2)):
    a = s.pick("i", ranks)
    return a._replace(tensor=a.tensor % VOCABULARY if s.chance(0.6) else a.tensor)


def gather(s):
    ids = ids_from(s)
    if s.chance(0.6):
        table = s.either(s.table(), s.table(3), s.constant(s.index_type(), [VOCABULARY]))
        s.add(tf.gather(table, ids.tensor), ids.rows)
    else:
        a = s.pick("fib")
        axis = s.random.randrange(a.tensor.shape.rank)
        limit = tf.maximum(tf.shape(a.tensor, ids.tensor.dtype)[axis], 1)
        positions = s.usually(ids.tensor % limit, ids.tensor)
        s.add(tf.gather(a.tensor, positions, axis=axis), None, a.is_exact)


def gather_by_row(s):
    a = s.pick("fib", [2, 3])
    rows, width = tf.unstack(tf.shape(a.tensor)[:2])
    places = s.usually(tf.range(rows) * 3 % tf.maximum(width, 1), tf.range(rows))
    function = s.either(
        lambda: tf.gather(a.tensor, places, batch_dims=1),
        lambda: tf.gather(a.tensor, tf.stack([places, places[::-1]], 1), batch_dims=1),
        lambda: tf.gather_nd(a.tensor, tf.stack([tf.range(rows), places], 1)),
        lambda: tf.reverse_sequence(a.tensor, places, 1, 0),
        lambda: tf.sequence_mask(places, s.either(None, 3)),
    )
    s.add(function(), a.rows, a.is_exact)


def branch(s):
    a = s.pick(exact=True)
    condition, x = tf.reduce_any(comparison(s, a).tensor), a.tensor
    other = s.either(lambda: x * 2, lambda: x[:1], lambda: tf.gather(x, [1, 0]))
    s.add(tf.cond(condition, lambda: x + 1, other))


def dense_layer(s, a=None):
    a = a or s.pick("f", [2])
    if width := a.tensor.shape[1]:
        flipped = s.usually(False, True)
        weights = quarters(s.numbers, (2, width) if flipped else (width, 2))
        product = tf.matmul(a.tensor, weights, transpose_b=flipped)
        s.add(product + s.constant(tf.float32, [2]), a.rows, a.is_exact)


STEPS = [
    *[arithmetic] * 4, *[move, slicing, reduction, cast] * 2, unary, smooth, quotient, comparison,
    logic, choice, scan, ranking, join, sizes, gather, gather_by_row, branch, dense_layer,
]  # fmt: skip
