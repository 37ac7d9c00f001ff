"""Steps that add embedding columns: as TensorFlow spells them, and nearly so."""

import numpy as np
import tensorflow as tf

from .dense_steps import dense_layer
from .sketch import BAD_ROWS, EDGES, VOCABULARY, fitting, quarters
from .sparse_steps import sparse_input, sparse_of

COMBINERS = ("sum", "mean", "sqrtn")


def padded_ids(s, places, padding=0.3):
    """A matrix of ids, prepared in one of the ways of feature columns."""
    match s.either(
        "plain", "plain", "plain", "plain", "modulo", "default", "buckets", "hash", "digits"
    ):
        case "modulo":
            return s.integers("batch", places, dtype=tf.int64) % s.usually(VOCABULARY, 11, 7)
        case "default":
            ids = s.integers("batch", places, dtype=tf.int64)
            return tf.where(
                (ids < 0) | (ids >= VOCABULARY), tf.cast(s.either(0, -1), tf.int64), ids
            )
        case "buckets":
            edges = s.usually([-1, 0, 1], [0.5])
            found = tf.raw_ops.Bucketize(input=s.floats("batch", places), boundaries=edges)
            return tf.cast(found, tf.int64)
        case "hash":
            return tf.strings.to_hash_bucket_fast(s.words("batch", places), VOCABULARY)
        case "digits":
            digits = tf.as_string(s.integers("batch", places))
            return tf.strings.to_hash_bucket_fast(digits, s.usually(VOCABULARY, 7))
    return s.ids("batch", places, dtype=tf.int64, padding=padding)


def sparse_ids(s, is_weighted, is_listed):
    """Sparse ids and their weights."""
    if is_listed:
        ids = s.ids("entries", dtype=tf.int64, padding=s.either(0, 0.2))
        if s.chance(0.2):
            digits = tf.as_string(s.integers("entries", dtype=tf.int64))
            ids = tf.strings.to_hash_bucket_fast(digits, s.either(7, VOCABULARY))
        if s.chance(0.2):
            ids = tf.minimum(ids, s.ids(s.either("one", "entries"), dtype=tf.int64))
        ids = sparse_input(s, ids, is_sorted=s.chance(0.7))
        return ids, ids.with_values(s.floats("entries")) if is_weighted else None
    dense = padded_ids(s, places := s.either(1, 2, 3))
    ids = sparse_of(s, dense, s.usually(-1, 0))
    if not is_weighted:
        return ids, None
    weights = s.floats("batch", places)
    if s.chance(0.5):
        return ids, ids.with_values(tf.gather_nd(weights, ids.indices))
    alike = tf.where(tf.equal(dense, -1), 0.0, tf.where(tf.equal(weights, 0), 1.0, weights))
    return ids, sparse_of(s, s.usually(alike, weights), 0)


def safe_lookup(s, table, ids, weights):
    options = {"default_id": s.usually(None, 0, 3), "max_norm": s.usually(None, 1.5)}
    return tf.nn.safe_embedding_lookup_sparse(table, ids, weights, s.either(*COMBINERS), **options)


def spelled_lookup(s, table, ids, weights):
    """The steps of a safe lookup, any of which may be another."""
    indices, values = ids.indices, ids.values
    given = None if weights is None else weights.values
    if s.chance(0.8):
        kept = tf.reshape(tf.where(values >= s.usually(0, 1, -1)), [-1])
        indices, values = tf.gather(indices, kept), s.tap(tf.gather(values, kept))
        given = None if given is None else tf.gather(given, kept)

    def filled(values, default):
        return tf.raw_ops.SparseFillEmptyRows(
            indices=indices, values=values, dense_shape=ids.dense_shape,
            default_value=tf.constant(default, values.dtype),
        )  # fmt: skip

    all_indices, all_ids, is_empty, _ = filled(values, s.usually(0, 4, VOCABULARY))
    rows = tf.cast(all_indices[:, 0], s.index_type())
    distinct, inverse = tf.unique(s.tap(all_ids))
    found = s.tap(tf.gather(table, distinct))
    found = s.usually(found, found * 2, tf.abs(found) + 1, tf.cumsum(found, 1), tf.cumsum(found))
    if given is None:
        function = s.either(tf.sparse.segment_sum, tf.sparse.segment_mean, tf.sparse.segment_sqrt_n)
        result = function(found, inverse, s.tap(rows))
    else:
        scales = tf.reshape(filled(given, s.usually(1, 0, 2))[1], [-1, 1])
        result = s.tap(tf.math.segment_sum(tf.gather(found, inverse) * scales, rows))
        scales = s.usually(scales, scales * 2)
        if (combiner := s.either(*COMBINERS)) == "mean":
            result = tf.math.divide_no_nan(result, tf.math.segment_sum(scales, rows))
        elif combiner == "sqrtn":
            squares = tf.math.segment_sum(scales ** s.usually(2, 4), rows)
            result = tf.math.divide_no_nan(result, tf.sqrt(squares))
    if s.chance(0.2):
        return result
    is_empty = tf.reshape(s.usually(is_empty, ~is_empty, is_empty[::-1]), [-1, 1])
    return tf.where(is_empty, s.usually(tf.zeros_like, tf.ones_like)(result), s.tap(result))


def dense_lookup(s, table, is_weighted):
    places = s.either(1, 2, 3)
    rows = s.tap(tf.gather(table, padded_ids(s, places, 0)))
    if places == 1 and not is_weighted and s.chance(0.7):
        return tf.reshape(rows, [-1, table.shape[1]])
    if is_weighted:
        rows *= s.floats("batch", *s.usually((places, 1), (1, 1), (places, table.shape[1])))
    return s.usually(s.either(tf.reduce_sum, tf.reduce_mean), tf.reduce_max)(rows, 1)


def ragged_lookup(s, table, is_weighted):
    def splits(random, shape, sizes):
        return np.sort(random.integers(0, sizes["entries"] + 1, shape))

    ids, inner = s.ids("entries"), s.input(tf.int64, ["batch"], splits, BAD_ROWS)
    edges = tf.concat([[0], inner, tf.shape(ids, tf.int64)], 0)
    rows = s.tap(tf.gather(table, ids))
    if is_weighted:
        rows *= s.floats("entries")[:, None]
    ragged = tf.RaggedTensor.from_row_splits(rows, edges, validate=False)
    return s.usually(s.either(tf.reduce_sum, tf.reduce_mean), tf.reduce_max)(ragged, 1)


def indicator(s, depth):
    if s.chance(0.3):
        ids = s.ids("batch", s.either(1, 3))
        is_inside = (tf.reduce_max(ids) < s.usually(VOCABULARY, 9)) & (tf.reduce_min(ids) >= 0)
        with tf.control_dependencies([tf.Assert(is_inside, [ids])] * s.chance(0.7)):
            ids = tf.identity(ids)
        return tf.raw_ops.DenseBincount(
            input=ids,
            size=tf.cast(depth, ids.dtype),
            weights=tf.zeros(0),
            binary_output=s.chance(0.5),
        )
    hot = tf.one_hot(padded_ids(s, s.either(1, 3)), depth, s.usually(1.0, 2.0), s.usually(0.0, 0.5))
    return tf.reduce_sum(hot, 1)


def sharded_lookup(s):
    sizes = s.usually(s.either((4, 3, 3), (5, 5)), (3, 3, 4), (6, 4))
    shards = [s.table(2, rows=size) for size in sizes]
    ids = s.ids("batch", *s.either((), (2,)))
    strategy = s.either("mod", "div")
    s.add(tf.compat.v1.nn.embedding_lookup(shards, ids, strategy), "batch")


def columns(s, count=None):
    """Sibling columns, most of them alike, and the layer that joins them."""
    forms = ["dense"] * 4 + ["spelled"] * 3 + ["safe", "indicator", "indicator"]
    common = {"form": s.either(*forms), "weighted": s.chance(0.35), "listed": s.chance(0.4)}
    width = s.either(1, 2, 3)
    table, parts = s.table(width), []
    for _ in range(count or s.either(2, 2, 2, 3, 4)):
        form = s.usually(common["form"], *forms)
        is_weighted = s.usually(common["weighted"], not common["weighted"])
        if s.chance(0.7):
            table = s.table(s.usually(width, 4), rows=s.either(VOCABULARY, VOCABULARY + 1))
        if form == "dense":
            parts.append(dense_lookup(s, table, is_weighted))
        elif form == "indicator":
            parts.append(indicator(s, s.either(100, 100, VOCABULARY, 4)))
        else:
            ids = sparse_ids(s, is_weighted, s.usually(common["listed"], not common["listed"]))
            parts.append((safe_lookup if form == "safe" else spelled_lookup)(s, table, *ids))
        s.tap(parts[-1])
    s.random.shuffle(parts)
    parts += s.usually([], parts[:1], [s.floats("batch", width)] if s.chance(0.2) else [])
    how = s.either("concat", "concat", "sum", "stack", "products")
    if how == "products" and all(part.shape[1] for part in parts):
        parts = [part @ quarters(s.numbers, (part.shape[1], 2)) for part in parts]
    if how == "concat" or len({part.shape[1] for part in parts}) > 1:
        joined = s.add(tf.concat(parts, 1), "batch", False)
        if s.chance(0.5):
            dense_layer(s, joined)
    elif how == "stack":
        axis = s.usually(1, 0, 2)
        s.add(tf.stack(parts, axis), "batch" if axis else None, False)
    else:
        s.add(tf.add_n(parts), "batch", False)


def fields(s):
    """Single ids of mixed widths, from one matrix or from inputs, normalized before a layer."""
    matrix, parts = s.ids("batch", 3), []
    for _ in range(s.either(2, 3, 5)):
        k = s.either(0, 1, 2, -2)
        ids = s.either(matrix[:, k], matrix[:, k], matrix[:, k : k + 1], s.ids("batch"))
        table = s.table(width := s.either(1, 2))
        parts.append(tf.reshape(tf.gather(table, s.tap(ids)), [-1, width]))
    x = tf.concat(parts, 1)
    for _ in range(s.either(0, 1, 2, 3)):
        shape = s.usually(x.shape[1:], (), (1,), (1, x.shape[1]))
        other = s.usually(s.constant(tf.float32, shape), x, s.floats("one", x.shape[1]))
        x = s.tap(s.either(tf.add, tf.multiply, tf.subtract, tf.maximum)(other, x))
    dense_layer(s, s.add(x, "batch", False))


def crossed_fields(s):
    """Columns of mixed kinds under crosses, gates and layers that share their input."""
    kinds = [lambda: dense_lookup(s, s.table(s.either(2, 3)), False)] * 3
    kinds += [lambda: s.floats("batch", 2), lambda: indicator(s, s.either(2, 3))]
    x = first = tf.concat([s.either(*kinds)() for _ in range(s.either(3, 4, 6))], 1)
    width = x.shape[1]

    def layer(x, units):
        product = x @ (quarters(s.numbers, (x.shape[1], units)) / 4)
        return s.tap(product + s.constant(tf.float32, s.either((), [units])))

    for _ in range(s.either(0, 1, 2)):
        x = s.either(
            lambda x: x * s.constant(tf.float32, [width]) - s.constant(tf.float32, [width]),
            lambda x: x + first * layer(s.either(x, layer(x, 2)), s.usually(width, 1)),
            lambda x: x - s.either(tf.reduce_max, tf.reduce_sum)(x, s.usually(1, 0), True),
            lambda x: tf.nn.relu(x) + s.usually(first, first[:, ::-1]),
        )(s.tap(x))
    if s.chance(0.3):
        x = tf.concat([layer(first, 2), x], 1)
    s.outputs += [layer(x, s.either(1, 2)) for _ in range(s.either(1, 2, 3))]


def weighted_columns(s):
    """Ids and weights that lose their padding apart, and are then paired in order."""
    parts = []
    for _ in range(s.either(1, 1, 2)):
        places = s.either(1, 2, 3)
        ids, weights = (
            s.ids("batch", places, dtype=tf.int64, padding=0.3),
            s.floats("batch", places),
        )
        alike = tf.where(tf.equal(ids, -1), 0.0, weights + 0.125)
        weights = s.either(alike, alike, alike[:, ::-1], weights)
        parts.append(safe_lookup(s, s.table(2), sparse_of(s, ids), sparse_of(s, weights, 0)))
    s.add(tf.concat(parts, 1), "batch", False)


def numeric_columns(s):
    width = s.either((), (1,), (2,))

    def prepared():
        x = s.floats("batch", *width)
        return s.either(
            lambda: x,
            lambda: (x - s.constant(tf.float32, s.either((), width))) * 0.5,
            lambda: tf.maximum(x, s.constant(tf.float32)),
        )()

    parts = [prepared() for _ in range(s.either(2, 3, 4))]
    s.add(tf.concat(parts, 1) if width else tf.stack(parts, 1), "batch")


def vocabulary(s):
    """Wide integers, their digits or their cross become ids."""
    keys = s.integers("batch", 2, dtype=tf.int64)
    match s.either("hash", "cross", "table"):
        case "hash":
            s.add(
                tf.strings.to_hash_bucket_fast(tf.as_string(keys), s.either(7, 2**31 - 1)), "batch"
            )
        case "cross":
            crossed = [sparse_of(s, keys), s.ids("batch", s.either(1, 2), dtype=tf.int64)]
            ids = tf.sparse.cross_hashed(crossed, VOCABULARY)
            s.add(spelled_lookup(s, s.table(2), ids, None), "batch", False)
        case _:
            known = tf.constant([sorted(set(fitting(EDGES, tf.int64)))[::3]], tf.int64)
            side = s.either("left", "right")
            s.add(tf.searchsorted(known, tf.reshape(keys, [1, -1]), side))


def ragged_columns(s):
    is_weighted, width = s.chance(0.25), s.either(1, 2)
    tables = [s.table(s.usually(width, 3)) for _ in range(s.either(1, 2, 4))]
    s.outputs.append(tf.concat([ragged_lookup(s, x, is_weighted) for x in tables], 1))


def indicators(s):
    s.add(tf.concat([indicator(s, s.either(4, 40)) for _ in range(s.either(4, 6))], 1), "batch")


def crossed_columns(s):
    """Columns and their crosses, under one sum or side by side."""
    widths = [s.either(1, 2) for _ in range(3)]
    plain = [sparse_of(s, padded_ids(s, places), s.usually(-1, 0)) for places in widths]
    crosses = [
        tf.sparse.cross_hashed(s.random.sample(plain, s.usually(2, 3)), s.either(7, VOCABULARY))
        for _ in range(2)
    ]
    parts = [spelled_lookup(s, s.table(2), ids, None) for ids in [*crosses, plain[0]]]
    s.add(s.either(tf.add_n, lambda parts: tf.concat(parts, 1))(parts), "batch", False)


def column(s):
    columns(s, 1)


STEPS = [
    *[column, columns] * 3, column, fields, weighted_columns, numeric_columns, vocabulary,
    sharded_lookup, crossed_fields, crossed_fields, crossed_columns, ragged_columns, indicators,
]  # fmt: skip
