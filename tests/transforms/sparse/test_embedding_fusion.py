"""Embedding lookups fuse into bags, and the bags give TensorFlow's answers."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.testing import convert_function

RNG = np.random.default_rng(0)
TABLE = RNG.standard_normal((10, 4), "float32")
OTHER = RNG.standard_normal((7, 4), "float32")
SLOW_STEPS = {"Unique", "SparseFillEmptyRows", "SegmentReduce", "Where", "Take"}

SPARSE = {
    "indices": tf.TensorSpec([None, 2], tf.int64),
    "ids": tf.TensorSpec([None], tf.int64),
    "weights": tf.TensorSpec([None]),
    "shape": tf.TensorSpec([2], tf.int64),
}


def sparse(rows, ids, batch, weights=None):
    return {
        "indices": [[row, column] for column, row in enumerate(rows)],
        "ids": ids,
        "weights": np.linspace(0.5, 2, len(ids)) if weights is None else weights,
        "shape": [batch, 9],
    }


REQUESTS = [
    sparse([0, 0, 2, 2, 2], [1, 9, 3, 3, 0], 4),
    sparse([3, 0, 3, 1], [1, 2, 3, 4], 4),
    sparse([0, 1, 1, 2], [-1, -(2**40), 5, -7], 3),
    sparse([0, 1, 1, 2], [1, 2, 3, 4], 3, weights=[0, -1, 2, -3]),
    sparse([], [], 2),
    sparse([], [], 0),
    sparse([0], [4], 1),
]


def safe_lookups(indices, ids, weights, shape, table=TABLE, **options):
    ids, weights = (tf.SparseTensor(indices, x, shape) for x in (ids, weights))
    return [
        tf.nn.safe_embedding_lookup_sparse(table, ids, given, combiner, **options)
        for given in (None, weights)
        for combiner in ("sum", "mean", "sqrtn")
    ]


@pytest.mark.parametrize(
    "options", [{}, {"default_id": 3}, {"max_norm": 1.5}], ids=["plain", "default", "max_norm"]
)
@pytest.mark.parametrize("joined", [False, True], ids=["apart", "concatenated"])
def test_safe_lookups_become_bags(options, joined):
    def lookups(**parts):
        results = safe_lookups(**parts, **options)
        return tf.concat(results, 1) if joined else results

    model = convert_function(lookups, **SPARSE)

    assert model.op_counts["EmbeddingBag"] == 6
    assert not any(name in model.op_counts for name in SLOW_STEPS)
    assert "NonZero" not in model.layer_counts
    for request in REQUESTS:
        model.assert_matches_tensorflow(**request)


@pytest.mark.parametrize("shape", [(10,), (10, 1)])
def test_tables_of_other_shapes(shape):
    table = RNG.standard_normal(shape, "float32")

    def lookup(indices, ids, weights, shape):
        return tf.sparse.segment_mean(table, ids, indices[:, 0])

    model = convert_function(lookup, **SPARSE)

    assert model.op_counts["EmbeddingBag"] == 1
    model.assert_matches_tensorflow(**REQUESTS[0])


def test_bad_ids_and_rows_raise_by_name():
    def lookups(indices, ids, weights, shape):
        ids = tf.SparseTensor(indices, ids, shape)
        long = tf.nn.safe_embedding_lookup_sparse(TABLE, ids, name="long")
        return tf.concat([long, tf.nn.safe_embedding_lookup_sparse(OTHER, ids, name="short")], 1)

    model = convert_function(lookups, **SPARSE)

    model.assert_raises_like_tensorflow("short", **sparse([0, 1], [7, 0], 2))
    model.assert_raises_like_tensorflow("out of range", **sparse([0], [2**32 + 1], 2))
    model.assert_raises_like_tensorflow("SparseFillEmptyRows", **sparse([2], [1], 2))
    model.assert_raises_like_tensorflow("SparseFillEmptyRows", **sparse([-1], [1], 2))
    model.assert_raises_like_tensorflow("SparseFillEmptyRows", **sparse([0], [1], 0))
    model.assert_raises_like_tensorflow("SparseFillEmptyRows", **sparse([], [], -1))
    model.assert_matches_tensorflow(**sparse([0, 5], [6, -1], 2))


def test_ignored_bad_ids_read_zeros_and_bad_rows_are_skipped():
    def lookup(**parts):
        return safe_lookups(**parts)[0]

    model = convert_function(lookup, {"bad_indices": "ignore"}, **SPARSE)

    (result,) = model.run(**sparse([0, 0, 1, 2, -1], [1, 10, 2**40, 3, 4], 2))

    np.testing.assert_array_equal(result, [TABLE[1], np.zeros(4)])


def test_lookups_without_filling():
    def lookups(indices, ids, weights, shape):
        ids, weights = (tf.SparseTensor(indices, x, shape) for x in (ids, weights))
        return [
            tf.nn.embedding_lookup_sparse(TABLE, ids, given, combiner)
            for given in (None, weights)
            for combiner in ("sum", "mean", "sqrtn")
        ]

    model = convert_function(lookups, **SPARSE)

    assert "Unique" not in model.op_counts
    assert model.op_counts["EmbeddingBag"] == 6
    for request in (REQUESTS[0], REQUESTS[4], REQUESTS[6]):
        model.assert_matches_tensorflow(**request)
    model.assert_raises_like_tensorflow("sorted", **REQUESTS[1])
    model.assert_raises_like_tensorflow("embedding_lookup", **REQUESTS[0] | {"weights": [2.0]})
    model.assert_raises_like_tensorflow("out of range", **sparse([0], [-1], 1))


def test_unsorted_segments_drop_negative_rows_but_check_their_ids():
    def lookup(indices, ids, weights, shape):
        return tf.math.unsorted_segment_sum(tf.gather(TABLE, ids), indices[:, 0], shape[0])

    model = convert_function(lookup, **SPARSE)

    assert model.op_counts["EmbeddingBag"] == 1
    model.assert_matches_tensorflow(**sparse([2, -1, 0, 2], [1, 2, 3, 4], 4))
    model.assert_raises_like_tensorflow("Gather", **sparse([-1], [10], 1))


def test_ids_of_rank_three():
    def lookup(indices, ids, shape):
        return tf.nn.safe_embedding_lookup_sparse(TABLE, tf.SparseTensor(indices, ids, shape))

    model = convert_function(
        lookup,
        indices=tf.TensorSpec([None, 3], tf.int64),
        ids=SPARSE["ids"],
        shape=tf.TensorSpec([3], tf.int64),
    )

    assert model.op_counts["EmbeddingBag"] == 1
    indices = [[0, 1, 0], [0, 1, 1], [1, 2, 0]]
    model.assert_matches_tensorflow(indices=indices, ids=[1, 2, 3], shape=[2, 3, 2])


def test_a_near_miss_stays_right():
    """The filled ids are used twice, and empty rows get ones instead of zeros."""

    def lookup(indices, ids, weights, shape):
        filled, empty = tf.sparse.fill_empty_rows(tf.SparseTensor(indices, ids, shape), 2)
        pooled = tf.sparse.segment_sum(TABLE, filled.values, filled.indices[:, 0])
        return tf.where(empty[:, None], 1.0, pooled), filled.values

    model = convert_function(lookup, **SPARSE)

    for request in REQUESTS[:2]:
        model.assert_matches_tensorflow(**request)


@pytest.mark.parametrize("width", [3, None])
def test_dense_pooling_becomes_bags(width):
    def pool(ids):
        rows = tf.gather(TABLE, ids)
        masked = rows * tf.cast(ids > 0, tf.float32)[..., None]
        return tf.concat([tf.reduce_sum(rows, 1), tf.reduce_sum(masked, 1)], 1)

    model = convert_function(pool, ids=tf.TensorSpec([None, width], tf.int32))

    assert model.converted.stages["bags"].op_counts["EmbeddingBag"] == 2
    model.assert_matches_tensorflow(ids=[[1, 0, 9], [0, 0, 0]])
    model.assert_matches_tensorflow(ids=np.zeros((0, 3)))
    model.assert_raises_like_tensorflow("Gather", ids=[[1, -1, 2]])


def test_weights_that_widen_the_rows():
    def pool(ids, weights):
        spread = tf.broadcast_to(weights[..., None], [2, 2, 3])
        return tf.reduce_sum(tf.gather(TABLE[:, :1], ids) * spread, 1)

    model = convert_function(
        pool, ids=tf.TensorSpec([2, 2], tf.int32), weights=tf.TensorSpec([2, 2])
    )

    model.assert_matches_tensorflow(ids=[[1, 2], [3, 4]], weights=[[1, 2], [3, 4]])


def test_a_plain_sum_over_weights_is_no_mean():
    def pool(ids, weights):
        places, shape = tf.where(ids >= 0), tf.shape(ids, tf.int64)
        ids, weights = (
            tf.sparse.fill_empty_rows(tf.SparseTensor(places, values, shape), 1)[0]
            for values in (tf.gather_nd(ids, places), weights)
        )
        rows = ids.indices[:, 0]
        total = tf.math.segment_sum(tf.gather(TABLE, ids.values), rows)
        return total / tf.math.segment_sum(weights.values[:, None], rows)

    model = convert_function(
        pool, ids=tf.TensorSpec([None, 2], tf.int64), weights=SPARSE["weights"]
    )

    model.assert_matches_tensorflow(ids=[[1, 2], [3, -1]], weights=[2, 3, 4])


@pytest.mark.parametrize("padding_row", [1.0, np.nan])
def test_a_masked_mean_needs_no_weights_unless_a_nan_would_spread(padding_row):
    table = np.concatenate([np.full((1, 4), padding_row, "float32"), TABLE])

    def pool(ids):
        mask = tf.cast(ids > 0, tf.float32)[..., None]
        total = tf.reduce_sum(tf.gather(table, ids) * mask, 1)
        return tf.math.divide_no_nan(total, tf.reduce_sum(mask, 1))

    model = convert_function(pool, ids=tf.TensorSpec([None, 3], tf.int64))

    assert ("DivideNoNan" in model.converted.stages["bags"].op_counts) == np.isnan(padding_row)
    model.assert_matches_tensorflow(ids=[[1, 0, 9], [0, 0, 0], [2, 2, 10]])
    model.assert_raises_like_tensorflow("Gather", ids=[[1, -1, 2]])


def test_columns_of_alternating_widths_keep_their_order():
    def lookups(ids):
        return tf.concat([tf.gather(TABLE[:, : 2 + k % 2] + k, ids[:, k]) for k in range(18)], 1)

    model = convert_function(lookups, ids=tf.TensorSpec([None, 18], tf.int32))

    assert model.layer_counts["Gather"] == 4  # the ids and the rows of each width
    model.assert_matches_tensorflow(ids=RNG.integers(0, 10, (3, 18)))
    model.assert_matches_tensorflow(ids=[])


@pytest.mark.parametrize("rows", [None, 3])
def test_columns_are_reordered_through_a_batch_norm(rows):
    scale, shift, weights = (RNG.standard_normal(n, np.float32) for n in [15, (1, 15), (15, 4)])

    def layer(ids):
        x = tf.concat([tf.gather(TABLE[:, : 2 + k % 2] + k, ids[:, k]) for k in range(6)], 1)
        return tf.nn.relu(shift - x * scale) * 2 @ weights

    model = convert_function(layer, ids=tf.TensorSpec([rows, 6], tf.int32))

    model.assert_matches_tensorflow(ids=RNG.integers(0, 10, (3, 6)))
    assert not model.layer_counts["Slice"]


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, -2], [1, 1]])
def test_columns_of_one_matrix_are_picked_at_once(order):
    def lookups(ids):
        picked = [ids[:, k] if k else ids[:, :1] for k in order]
        rows = [tf.gather(TABLE + number, x) for number, x in enumerate(picked)]
        return tf.concat([tf.reshape(x, [-1, TABLE.shape[1]]) for x in rows], 1)

    model = convert_function(lookups, ids=tf.TensorSpec([None, 3], tf.int64))

    model.assert_matches_tensorflow(ids=RNG.integers(0, 10, (4, 3)))
    model.assert_matches_tensorflow(ids=[])
    model.assert_raises_like_tensorflow("GatherV2", ids=[[0, 2**32, 0]])
    assert not model.layer_counts["SiblingConcat"]


def test_no_size_is_read_from_a_64_bit_input():
    model = convert_function(lambda **parts: tf.concat(safe_lookups(**parts)[:3], 1), **SPARSE)

    read = [op.x for op in model.converted.flow.ops if type(op).__name__ == "ShapeOf"]

    assert read and not any(x in model.converted.flow.parameters for x in read)


def test_sorted_and_unsorted_requests_alternate():
    def lookups(indices, ids, weights, shape):
        ids = tf.SparseTensor(indices, ids, shape)
        return tf.concat([tf.nn.safe_embedding_lookup_sparse(x, ids) for x in (TABLE, OTHER)], 1)

    model = convert_function(lookups, **SPARSE)

    assert model.layer_counts["BagSum"] == 1
    for count in (300, 300, 40, 2):
        rows, ids = RNG.integers(0, 50, count), RNG.integers(-1, 7, count)
        for order in (np.sort(rows), rows, np.sort(rows)[::-1]):
            model.assert_matches_tensorflow(**sparse(order, ids, 52) | {"shape": [52, count]})


@pytest.mark.parametrize("tables", [[TABLE], [TABLE, OTHER]], ids=["one", "two"])
def test_more_or_fewer_rows_than_ids(tables):
    def lookups(indices, ids, weights, shape):
        ids = tf.SparseTensor(indices, ids, shape)
        return tf.concat(
            [tf.nn.safe_embedding_lookup_sparse(x, ids, None, "sum") for x in tables], 1
        )

    model = convert_function(lookups, **SPARSE)

    for rows, ids in [(1, 0), (0, 1), (60, 1), (1, 60), (5000, 1), (3, 60), (0, 60)]:
        for order in (np.arange(rows), np.arange(rows)[::-1]):
            request = sparse(order, [], 5000) | {"ids": np.ones(ids)}
            if rows > ids:
                model.assert_only_load_matches("embedding_lookup", **request)
            else:
                model.assert_raises_like_tensorflow("embedding_lookup", **request)
        model.assert_matches_tensorflow(**REQUESTS[0] | {"ids": [1, 6, 3, 3, 0]})


def test_only_load_ignores_the_surplus_that_tensorflow_never_reads():
    model = convert_function(safe_lookups, **SPARSE)
    two = sparse([0, 1], [3, 4], 2)

    for ids, weights in ([3], [2]), ([3, -1], [2]), ([3, 4, -1], [1, 2, 3]), ([-1], [1, 2]):
        model.assert_only_load_matches("embedding_lookup", **two | {"ids": ids, "weights": weights})
    for ids, weights in ([3, 4], [2]), ([3, 4, 5], [1, 2, 0]), ([3], [1, 2]), ([3, -1], [1, 2, 3]):
        model.assert_raises_like_tensorflow(
            "embedding_lookup", **two | {"ids": ids, "weights": weights}
        )
