"""Steps that add masks, scatters, segments, and sparse and ragged tensors to a sketch."""

import tensorflow as tf

from .dense_steps import comparison, ids_from
from .sketch import VOCABULARY, WIDTH

raw = tf.raw_ops


def masking(s):
    a = s.pick(exact=True)
    mask = comparison(s, a).tensor
    for _ in range(s.either(1, 1, 2)):
        where = s.tap(tf.where(mask))
        if mask.shape.rank == 1 and s.chance(0.6):
            kept = tf.gather(a.tensor, tf.reshape(where, [-1]))
        else:
            kept = tf.gather_nd(a.tensor, where)
        dense_shape = tf.shape(a.tensor, tf.int64)
        a = s.add(kept)
        if s.chance(0.3):
            shape = s.usually(dense_shape, dense_shape + 1, dense_shape[::-1])
            values = s.either(kept, kept * 2, s.constant(kept.dtype))
            s.add(raw.SparseToDense(
                sparse_indices=where, output_shape=shape, sparse_values=values,
                default_value=s.constant(kept.dtype),
            ))  # fmt: skip
            return
        if s.chance(0.5):
            mask = s.usually(tf.ones_like(kept, tf.bool), kept[::-1] > 0) & comparison(s, a).tensor
        else:
            mask = comparison(s, a).tensor


def masked_rows(s):
    a = s.pick("fib")
    mask = s.flags(a.rows) if isinstance(a.rows, str) else tf.range(tf.shape(a.tensor)[0]) % 3 > 0
    s.add(tf.boolean_mask(a.tensor, mask), None, a.is_exact)


def unique(s):
    a = s.pick("i", [1])
    values, inverse, counts = tf.unique_with_counts(a.tensor, s.index_type())
    rows = s.either(values, values // 3, tf.gather(s.table(2), values % VOCABULARY), counts)
    pairs = tf.cast(values[:, None] < values, tf.int32)
    rows = s.usually(rows, tf.cumsum(rows), rows[::-1], rows - tf.reduce_sum(rows, 0), pairs)
    s.add(s.either(values, counts))
    s.add(tf.gather(s.tap(rows), inverse), a.rows)


def scatter(s):
    row = s.either((), (), (3,))
    updates = s.either(s.floats, s.floats, s.ids, s.integers)("entries", *row)
    if s.chance(0.5):
        indices, shape = s.coordinates(False), [s.batch_size(), WIDTH, *row]
        extra = [tf.tensor_scatter_nd_update]  # of repeated indices, any may win
    else:
        indices, shape, extra = s.ids("entries", 1, dtype=tf.int64), [VOCABULARY, *row], []
    function = s.either(
        tf.tensor_scatter_nd_add, tf.tensor_scatter_nd_sub, tf.tensor_scatter_nd_max,
        tf.tensor_scatter_nd_min, lambda _, *entries: tf.scatter_nd(*entries, shape), *extra,
    )  # fmt: skip
    s.add(function(tf.fill(shape, s.constant(updates.dtype)), indices, updates))


def entry_rows(s):
    """A tensor with a row for each entry."""
    if s.chance(0.5):
        return s.either(s.floats, s.integers)("entries", *s.either((), (2,)))
    row = s.either((), (1,), (3,), (3,), (2, 2))
    rows = s.tap(tf.gather(s.table(*row), s.ids("entries")))
    weights = s.usually([1] * len(row), row)
    return rows * s.floats("entries", *weights) if s.chance(0.4) else rows


def segments(s):
    data, kind = entry_rows(s), s.either("sum", "sum", "sum", "max", "min", "mean")
    kind = "sum" if kind == "mean" and data.dtype.is_integer else kind
    if s.chance(0.5):
        s.add(getattr(tf.math, f"segment_{kind}")(data, s.segments()), None, kind != "mean")
        return
    count = s.usually(s.batch_size(), 6, 2)
    result = getattr(tf.math, f"unsorted_segment_{kind}")(data, s.segments(False), count)
    if kind == "sum":
        s.add(result)
    else:
        s.outputs.append(result)  # an empty segment holds the type's extreme


def sparse_segments(s):
    function = s.either(tf.sparse.segment_sum, tf.sparse.segment_mean, tf.sparse.segment_sqrt_n)
    count = s.batch_size(tf.int32) if s.chance(0.5) else None
    table = s.table(*s.either((), (1,), (3,), (2, 2)))
    s.add(function(table, s.ids("entries"), s.segments(), num_segments=count), None, False)


def partition(s):
    a = s.pick("fi", [1, 2], exact=True)
    numbers = tf.range(tf.shape(a.tensor)[0])
    lots = s.ids(a.rows, dtype=tf.int32, limit=2) if isinstance(a.rows, str) else numbers % 2
    first, second = tf.dynamic_partition(a.tensor, lots, 2)
    places = tf.dynamic_partition(numbers, lots, 2)
    s.add(tf.dynamic_stitch(places, [first * 2, s.tap(second)]), a.rows)


def counting(s):
    ids = ids_from(s)
    if s.chance(0.5):
        s.add(tf.one_hot(ids.tensor, s.either(4, VOCABULARY), axis=s.usually(-1, 0)))
    else:
        positions = tf.cast(ids.tensor, tf.int32)
        s.add(tf.math.bincount(positions, minlength=VOCABULARY, maxlength=VOCABULARY))


def sparse_of(s, dense, padding=-1):
    where = tf.where(s.usually(tf.not_equal, tf.greater)(dense, padding))
    return tf.SparseTensor(where, tf.gather_nd(dense, where), tf.shape(dense, tf.int64))


def sparse_input(s, values, is_sorted=True):
    if s.chance(0.4):
        shape = s.input(tf.int64, [2], lambda _, __, sizes: [sizes["batch"], WIDTH])
    else:
        shape = tf.stack([s.batch_size(), WIDTH])
    return tf.SparseTensor(s.coordinates(is_sorted), values, shape)


def inside(x):
    """Entries outside the shape could land on others, which TensorFlow then sorts in any order."""
    return tf.sparse.retain(x, tf.reduce_all((x.indices >= 0) & (x.indices < x.dense_shape), 1))


def sparse_math(s):
    def operand():
        if s.chance(0.5):
            return sparse_input(s, s.floats("entries"))
        return sparse_of(s, s.floats("batch", WIDTH), 0)

    x = operand()
    result = s.either(
        lambda: x,
        lambda: tf.sparse.reshape(x, s.either([-1], [-1, 1], [WIDTH, -1], [-1, 1, WIDTH])),
        lambda: tf.sparse.fill_empty_rows(x, 2.0)[0],
        lambda: tf.sparse.retain(x, x.values > 0),
        lambda: tf.sparse.slice(x, [s.either(0, 1), 1], [3, s.either(2, 9)]),
        lambda: tf.sparse.transpose(x),
        lambda: tf.sparse.concat(s.either(0, 1), [inside(x), inside(operand())]),
        lambda: tf.sparse.add(x, operand()),
        lambda: tf.sparse.reduce_sum(x, s.either(0, 1)),
        lambda: tf.sparse.sparse_dense_matmul(x, s.table(2, rows=WIDTH)),
    )()
    if not isinstance(result, tf.SparseTensor):
        s.add(result)
    elif s.chance(0.6):
        s.add(tf.sparse.to_dense(result, s.either(0.0, 1.5)))
    else:
        s.outputs += result.indices, result.dense_shape
        s.add(result.values)


def ragged(s):
    lengths = s.ids("batch", dtype=tf.int64, limit=4)
    lengths = tf.minimum(lengths, 5)
    if s.chance(0.5):
        x = tf.ragged.range(lengths)
    else:
        splits = tf.concat([[0], tf.cumsum(tf.maximum(lengths, 0))], 0)
        x = tf.RaggedTensor.from_row_splits(tf.range(splits[-1]) % 7, splits, validate=False)
    result = s.either(
        lambda: x.to_tensor(s.either(0, -1), shape=s.either(None, [None, 2])),
        lambda: x.to_sparse().indices,
        lambda: x.value_rowids(),
        lambda: tf.gather(x, s.segments(False)).values,
        lambda: tf.reduce_sum(x.with_values(tf.gather(s.table(2), x.values)), 1),
    )()
    s.add(result)


STEPS = [
    *[masking, segments, scatter, sparse_math] * 2, masked_rows, unique, sparse_segments, partition,
    counting, ragged,
]  # fmt: skip
