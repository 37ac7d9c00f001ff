"""Sibling columns share their work, whether they come as ragged, sparse or string tensors."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from mo_ext import InferenceError, load
from mo_ext.testing import convert_function

columns = tf.compat.v1.feature_column
RNG = np.random.default_rng(0)
TABLES = RNG.standard_normal((5, 10, 3), "float32")
IDS = tf.TensorSpec([None], tf.int64)


def ragged_model(pool, options=None):
    def network(**parts):
        pooled = []
        for k, table in enumerate(TABLES):
            ids = tf.RaggedTensor.from_row_splits(parts[f"v{k}"], parts[f"s{k}"], validate=False)
            with tf.name_scope(f"column{k}"):
                pooled.append(pool(tf.gather(table, ids), ids))
        return tf.concat(pooled, 1)

    return convert_function(network, options, **{f"{x}{k}": IDS for x in "vs" for k in range(5)})


def ragged_request(rows, longest=3):
    lengths = RNG.integers(0, longest + 1, (5, rows))
    values = {f"v{k}": RNG.integers(0, 10, row.sum()) for k, row in enumerate(lengths)}
    return values | {f"s{k}": np.append(0, row.cumsum()) for k, row in enumerate(lengths)}


POOLS = {
    "sum": lambda rows, _: tf.reduce_sum(rows, 1),
    "mean": lambda rows, _: tf.reduce_mean(rows, 1),
    "weighted": lambda rows, ids: tf.reduce_sum(
        rows.with_values(rows.values * tf.cast(ids.values, tf.float32)[:, None]), 1
    ),
    "segment mean": lambda rows, _: tf.math.unsorted_segment_mean(
        rows.values, rows.value_rowids(), rows.nrows()
    ),
}


@pytest.mark.parametrize("pool", POOLS.values(), ids=POOLS)
def test_ragged_columns_go_straight_into_one_bag(pool):
    model = ragged_model(pool)

    assert 1 <= model.layer_counts["BagSum"] <= 2  # a mean counts in a second one
    assert not model.layer_counts["ScatterND"]
    for rows, longest in [(4, 3), (1, 2), (3, 0), (0, 0), (70, 5)]:
        model.assert_matches_tensorflow(**ragged_request(rows, longest))


def test_ragged_columns_with_capacities():
    sizes = [f"{x}{k}[..{most}]" for x, most in (("v", 12), ("s", 5)) for k in range(5)]
    model = ragged_model(POOLS["mean"], {"static_shape": True, "input": sizes})

    for rows in (4, 2):
        model.assert_matches_tensorflow(**ragged_request(rows))


def test_bad_ragged_columns_raise_by_name():
    model = ragged_model(POOLS["sum"])
    good = ragged_request(2) | {"v2": [1, 2, 3], "s2": [0, 1, 3]}

    for bad in ({"v2": [1, 10, 3]}, {"v2": [1, 2]}, {"s2": [0, 1, 9]}, {"s2": [0, 4, 3]}):
        model.assert_raises_like_tensorflow("column2", **good | bad)
        model.assert_matches_tensorflow(**good)
    for bad in ({"s2": [0, 3]}, {"s2": []}, {"s2": [0, 1, 2, 3]}):
        model.assert_raises_like_tensorflow(**good | bad)
        with pytest.raises(InferenceError, match=r"column2/RaggedReduceSum|concat: "):
            model.run(**good | bad)
        with pytest.raises(InferenceError, match=r"concat: .* of s2:0 differ in size"):
            model.run_layers(**good | bad)
        model.assert_matches_tensorflow(**good)
    model.assert_matches_tensorflow(**good | {"s2": [5, 6, 8]})


def embedded(features, categorical):
    result = columns.input_layer(features, [columns.embedding_column(x, 2) for x in categorical])
    return result @ RNG.standard_normal((result.shape[1], 2), "float32")


def test_sparse_tensors_share_one_hash_and_one_search():
    def network(**parts):
        features = {f"c{k}": tf.SparseTensor(*(parts[f"{x}{k}"] for x in "ivs")) for k in range(6)}
        hashed = [
            columns.categorical_column_with_hash_bucket(f"c{k}", 7 + k, tf.int64) for k in (0, 2, 4)
        ]
        listed = [
            columns.categorical_column_with_vocabulary_list(f"c{k}", [k, 9, 2 * k + 20])
            for k in (1, 3, 5)
        ]
        return embedded(features, hashed + listed)

    shapes = {"i": [None, 2], "v": [None], "s": [2]}
    specs = {f"{x}{k}": tf.TensorSpec(shapes[x], tf.int64) for x in shapes for k in range(6)}
    model = convert_function(network, **specs)

    left = model.converted.stages["concats"].op_counts
    assert (left["DecimalBucket"], left["FindKey"]) == (1, 0)
    for counts in [(30, 20, 0, 9, 5, 40), (0,) * 6, (1,) * 6]:
        feeds = {f"s{k}": [4, 40] for k in range(6)}
        for k, count in enumerate(counts):
            feeds[f"i{k}"] = np.stack([np.sort(RNG.integers(0, 4, count)), np.arange(count)], 1)
            feeds[f"v{k}"] = RNG.choice([1, 3, 5, 9, 22, 26, -4, 10**12, -(2**63)], count)
        model.assert_matches_tensorflow(**feeds)


@pytest.mark.parametrize("joins_inputs", [True, False])
def test_string_columns_are_unpacked_hashed_and_found_at_once(joins_inputs, tmp_path):
    words = [b"", b"a", b"b", b"cat", b"dog", "é".encode(), b"x" * 40]

    def network(**features):
        hashed = [columns.categorical_column_with_hash_bucket(f"c{k}", 7 + k) for k in range(5)]
        listed = [
            columns.categorical_column_with_vocabulary_list(f"c{k}", words[k - 4 : k - 1])
            for k in range(5, 8)
        ]
        return embedded(features, hashed + listed)

    specs = {f"c{k}": tf.TensorSpec([None, 1 + k % 2], tf.string) for k in range(8)}
    model = convert_function(network, **specs)
    if not joins_inputs:
        model.runner = load(model.converted.save(tmp_path / "model.xml"), join_inputs=False)

    layers = model.layer_counts
    assert (layers["StringTensorUnpack"], layers["VocabEncoder"]) == (1, 1)
    assert layers["StringToHashBucket"] == 3
    for rows, choices in [(30, words), (1, words), (0, words), (2, words[:1]), (2, words)]:
        pool = np.array(choices, object)
        model.assert_matches_tensorflow(
            **{k: RNG.choice(pool, (rows, x.shape[1])) for k, x in specs.items()}
        )


@pytest.mark.parametrize("mode", ["multi_hot", "count"])
def test_category_encodings_share_their_counting_and_their_assertions(mode):
    def network(**ids):
        layers = (tf_keras.layers.CategoryEncoding(4 + k, mode, name=f"layer{k}") for k in range(5))
        return tf.concat([layer(x) for layer, x in zip(layers, ids.values())], 1)

    model = convert_function(network, **dict.fromkeys("abcde", tf.TensorSpec([None, 3], tf.int64)))

    assert model.layer_counts["ScatterElements"] == 1
    assert model.layer_counts["ReduceLogicalOr"] <= 2
    good = {name: RNG.integers(0, 4 + k, (6, 3)) for k, name in enumerate("abcde")}
    model.assert_matches_tensorflow(**good)
    model.assert_matches_tensorflow(**dict.fromkeys("abcde", ()))
    for bad in (6, -1, 2**32):
        model.assert_raises_like_tensorflow("layer2", **good | {"c": np.full((6, 3), bad)})


def test_vocabularies_that_share_a_word_stay_small(tmp_path):
    words = {f"c{k:03}": ["unknown", *(f"{k} {n}" for n in range(200))] for k in range(100)}

    def network(**features):
        listed = map(columns.categorical_column_with_vocabulary_list, words, words.values())
        return embedded(features, listed)

    model = convert_function(network, **dict.fromkeys(words, tf.TensorSpec([None, 1], tf.string)))

    assert model.converted.save(tmp_path / "model.xml").with_suffix(".bin").stat().st_size < 2**20
    feeds = {key: [["unknown"], [known[7]], ["0 3"], [""]] for key, known in words.items()}
    model.assert_matches_tensorflow(**feeds)


def test_a_tangle_of_scalars_before_an_assertion_converts():
    def network(a, b, s):
        for _ in range(60):
            s = tf.sin(s) + tf.cos(s)
        with tf.control_dependencies([tf.Assert(s < 2, [s])]):
            return tf.concat([tf.gather(TABLES[0], a), tf.gather(TABLES[1], b)], 1)

    model = convert_function(network, a=IDS, b=IDS, s=tf.TensorSpec([]))

    model.assert_matches_tensorflow(a=[1], b=[2], s=0.5)


def test_a_wide_indicator_column_alone_is_counted_without_one_hot_rows():
    model = convert_function(
        lambda ids: tf.reduce_sum(tf.one_hot(ids, 40), 1), ids=tf.TensorSpec([None, None], tf.int64)
    )

    for ids in [[3, 3, 39], [-1, 40, 2**32 + 1]], [[0]], np.zeros((2, 0)), []:
        model.assert_matches_tensorflow(ids=ids)
    assert "OneHot" not in model.layer_counts
