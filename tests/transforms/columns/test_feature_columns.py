"""Feature columns fuse into a few kernels, whatever their mix."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext import InferenceError
from mo_ext.testing import convert_function

columns = tf.compat.v1.feature_column
RNG = np.random.default_rng(0)


def padded(batch, width, vocabulary=10):
    ids = RNG.integers(0, vocabulary, (batch, width))
    return np.where(RNG.random((batch, width)) < 0.4, -1, ids)


def randomised_layers(features, deep=(), wide=()):
    with tf.compat.v1.variable_scope("model"):
        outputs = [columns.input_layer(features, deep)] if deep else []
        outputs += [columns.linear_model(features, wide)] if wide else []
    for variable in tf.compat.v1.global_variables():  # linear models start at zero
        values = RNG.standard_normal(variable.shape, "float32")
        variable.initializer._update_input(1, tf.constant(values))
    return outputs


def identity(key, vocabulary=10, **options):
    return columns.categorical_column_with_identity(key, vocabulary, **options)


def wide_and_deep(count):
    widths = {f"c{k:02}": 1 + k % 4 for k in range(count)}

    def model(**features):
        sparse = [identity(key, 10 + k) for k, key in enumerate(widths)]
        combiners = ("sum", "mean", "sqrtn")
        deep = [
            columns.embedding_column(c, 2 + k % 2, combiners[k % 3]) for k, c in enumerate(sparse)
        ]
        joined, linear = randomised_layers(features, deep, sparse)
        return joined @ RNG.standard_normal((joined.shape[1], 1), "float32") + linear

    specs = {key: tf.TensorSpec([None, width], tf.int64) for key, width in widths.items()}
    return convert_function(model, **specs), widths


def test_a_further_column_costs_little_more_than_its_input():
    small, _ = wide_and_deep(6)
    large, widths = wide_and_deep(18)

    before_guards = [model.converted.stages["body_checks"].op_counts for model in (small, large)]
    before, after = (counts.total() - counts["Check"] for counts in before_guards)
    assert after - before <= 12
    assert large.layer_counts.total() - small.layer_counts.total() <= 3 * 12  # sizes are compared
    assert large.layer_counts["BagSum"] == 2
    for batch in (5, 1, 3):
        large.assert_matches_tensorflow(**{key: padded(batch, w) for key, w in widths.items()})


def test_the_failing_column_is_named():
    model, widths = wide_and_deep(6)
    feeds = {key: padded(3, width) for key, width in widths.items()}

    for bad in (13, 2**32 + 1):
        model.assert_raises_like_tensorflow("c03", **{**feeds, "c03": np.full((3, 4), bad)})
    model.assert_raises_like_tensorflow(
        "c00/SparseReshape", **{key: ids[:0] for key, ids in feeds.items()}
    )
    short = {**feeds, "c01": padded(1, 2)}
    model.assert_raises_like_tensorflow("model/", **short)
    with pytest.raises(InferenceError, match="c01"):
        model.run_layers(**short)
    model.assert_matches_tensorflow(**{**feeds, "c03": np.full((3, 4), -(2**40))})


@pytest.mark.parametrize("count", [1, 4])
def test_weights_pair_with_ids_in_order(count):
    """TensorFlow drops padding from ids and zeros from weights, and pairs what is left."""
    keys = [f"c{k}" for k in range(count)]

    def model(**features):
        weighted = [columns.weighted_categorical_column(identity(key), f"{key}w") for key in keys]
        combiners = ("mean", "sum", "sqrtn", "sum")
        deep = [columns.embedding_column(c, 3, how) for c, how in zip(weighted, combiners)]
        return randomised_layers(features, deep, weighted)

    specs = {key: tf.TensorSpec([None, 2], tf.int64) for key in keys}
    tested = convert_function(model, **specs, **{f"{k}w": tf.TensorSpec([None, 2]) for k in keys})

    def feeds(ids, weights):
        rest = padded(len(ids), 2)
        others = dict.fromkeys(keys, rest) | {f"{key}w": (rest + 1) / 2 for key in keys}
        return others | {"c0": ids, "c0w": weights}

    assert tested.op_counts["EmbeddingBag"] == 2 * count
    tested.assert_matches_tensorflow(**feeds([[1, -1], [2, 3]], [[2, 0], [-1, 3]]))
    tested.assert_matches_tensorflow(**feeds([[1, -1], [2, -1]], [[0, 0], [2, 3]]))
    tested.assert_matches_tensorflow(**feeds([[1, -1]], [[0, 0]]))
    tested.assert_matches_tensorflow(**feeds([[-1, -1]], [[0, 2]]))
    tested.assert_matches_tensorflow(**feeds([[1, -5]], [[2, 0]]))
    tested.assert_raises_like_tensorflow("c0", **feeds([[1, 2], [3, -1]], [[1, 2], [0, 0]]))
    tested.assert_raises_like_tensorflow("c0", **feeds([[1, 2]], [[1, 0]]))
    tested.assert_matches_tensorflow(**feeds([[-1, -1]], [[0, 0]]))
    for batch in (8, 64, 512):  # the runtime reallocates its memory as requests grow
        ids = padded(batch, 2)
        tested.assert_matches_tensorflow(**feeds(ids, (ids + 1) / 3))


@pytest.mark.parametrize("batch", [None, 3])
def test_a_mix_of_column_kinds(batch):
    def model(**features):
        price = columns.numeric_column("price", 2)
        buckets = columns.bucketized_column(price, [-1, 0, 1])
        defaulted = identity("a", 6, default_value=2)
        deep = [
            price,
            columns.embedding_column(buckets, 4),
            columns.embedding_column(defaulted, 4, max_norm=0.5),
            columns.indicator_column(identity("b")),
            *columns.shared_embedding_columns([identity("b"), identity("any")], 4),
        ]
        return randomised_layers(features, deep, [price, buckets, defaulted, identity("b")])

    tested = convert_function(
        model,
        price=tf.TensorSpec([batch, 2]),
        a=tf.TensorSpec([batch, 3], tf.int64),
        b=tf.TensorSpec([batch, 2], tf.int32),
        any=tf.TensorSpec([batch, None], tf.int64),
    )

    assert tested.op_counts["EmbeddingBag"] == 7
    assert "NonZero" not in tested.layer_counts
    for width in (4, 0, 1):
        price = RNG.standard_normal((3, 2))
        tested.assert_matches_tensorflow(
            price=price, a=padded(3, 3), b=padded(3, 2), any=padded(3, width)
        )


def test_sequence_columns():
    import tf_keras

    def model(ids):
        sequence = tf.feature_column.sequence_categorical_column_with_identity("ids", 10)
        layer = tf_keras.experimental.SequenceFeatures(
            [tf.feature_column.embedding_column(sequence, 3)]
        )
        return layer({"ids": ids})

    tested = convert_function(model, ids=tf.TensorSpec([None, 3], tf.int64))

    assert tested.op_counts["EmbeddingBag"] == 1
    tested.assert_matches_tensorflow(ids=[[1, 2, -1], [-1, -1, -1], [4, -1, -1]])


@pytest.mark.parametrize("how", ["concat", "stack", "concat_rank3"])
def test_plain_lookups_of_one_id_share_a_gather(how):
    tables = [RNG.standard_normal((5 + k, 3), "float32") for k in range(4)]

    def model(**ids):
        rows = [tf.gather(table, x, name=key) for table, (key, x) in zip(tables, ids.items())]
        if how == "concat_rank3":
            return tf.concat(rows, 1)
        return getattr(tf, how)([tf.reshape(row, [-1, 3]) for row in rows], 1)

    tested = convert_function(
        model, **{f"c{k}": tf.TensorSpec([None, 1], tf.int64) for k in range(4)}
    )

    before_guards = tested.converted.stages["body_checks"].op_counts
    assert before_guards["Gather"] == 1
    assert "Slice" not in before_guards
    feeds = {f"c{k}": [[4 + k], [0]] for k in range(4)}
    tested.assert_matches_tensorflow(**feeds)
    tested.assert_raises_like_tensorflow("c1", **{**feeds, "c1": [[6], [0]]})
    tested.assert_raises_like_tensorflow("c2", **{**feeds, "c2": [[-1], [0]]})


@pytest.mark.parametrize("multiplied", [True, False])
def test_wide_indicators_need_no_one_hot_tensor(multiplied):
    def model(**features):
        deep = [columns.indicator_column(identity(key, 200)) for key in "ab"]
        (joined,) = randomised_layers(features, [*deep, columns.numeric_column("price")])
        return joined @ RNG.standard_normal((401, 5), "float32") if multiplied else joined

    specs = {key: tf.TensorSpec([None, 3], tf.int64) for key in "ab"}
    tested = convert_function(model, **specs, price=tf.TensorSpec([None, 1]))

    assert "OneHot" not in tested.layer_counts
    assert tested.layer_counts["BagSum"] == multiplied
    a = [[199, 199, -1], [200, 2**32 + 1, -7]]
    tested.assert_matches_tensorflow(a=a, b=padded(2, 3, 200), price=[[1], [2]])
    tested.assert_matches_tensorflow(a=[], b=[], price=[])


@pytest.mark.parametrize("rows", [None, 2])
def test_indicators_of_any_depths_are_counted_at_once(rows):
    widths = {"a": 3, "b": 1, "c": 2}

    def model(**features):
        deep = [columns.indicator_column(identity(key, 2 + 3 * n)) for key, n in widths.items()]
        return randomised_layers(features, deep)

    specs = {key: tf.TensorSpec([rows, width], tf.int64) for key, width in widths.items()}
    tested = convert_function(model, **specs)

    assert tested.layer_counts["ScatterElements"] == 1
    tested.assert_matches_tensorflow(
        a=[[10, 10, -1], [11, 2**32 + 1, -7]], b=[[5], [4]], c=[[0, 8], [7, 9]]
    )
