"""`--pack_inputs`: fewer inputs and layers, and the same answers and errors."""

import numpy as np
import pytest
import tensorflow as tf
from support import spec

import mo_ext
from mo_ext.testing import convert_function

PACKED = {"pack_inputs": True}
RNG = np.random.default_rng(0)
TABLES = RNG.standard_normal((6, 20, 4), np.float32)
columns = tf.compat.v1.feature_column


def input_names(model):
    return [x.names[0] for x in model.converted.flow.parameters]


@pytest.fixture(scope="module")
def padded():
    def layer(**features):
        ids = [columns.categorical_column_with_identity(f"c{k}", 20) for k in range(3)]
        edges = [[0.0], [-1.0, 0.0, 2.0], [0.5, 1.0]]
        ids += [
            columns.bucketized_column(columns.numeric_column(f"b{k}"), edges[k]) for k in range(3)
        ]
        scaled = [
            columns.numeric_column(f"n{k}", normalizer_fn=lambda x, k=k: (x - (k + 1)) / (k + 5))
            for k in range(2)
        ]
        return columns.input_layer(
            features, [*(columns.embedding_column(c, 4) for c in ids), *scaled]
        )

    ids = {f"c{k}": spec(tf.int64, None, k + 1) for k in range(3)}
    numbers = {name: spec(tf.float32, None, 1) for name in ("b0", "b1", "b2", "n0", "n1")}
    return convert_function(layer, PACKED, **ids, **numbers)


def padded_feeds(rows):
    values = [0, 0.5, -1, 2, 0.7, np.nan, np.inf, -np.inf]
    return (
        {f"c{k}": RNG.integers(-1, 20, (rows, k + 1)) for k in range(3)}
        | {f"b{k}": RNG.choice(values, (rows, 1)) for k in range(3)}
        | {f"n{k}": RNG.standard_normal((rows, 1)) for k in range(2)}
    )


def test_columns_reach_the_lookup_packed(padded):
    for rows in (1, 40, 40, 2):
        padded.assert_matches_tensorflow(**padded_feeds(rows))
    assert len(input_names(padded)) == 3
    assert padded.layer_counts["EdgeConvert"] == 1
    assert not padded.layer_counts["Bucketize"]


def test_errors_name_the_column(padded):
    for bad in (20, 2**32 + 3):
        padded.assert_raises_like_tensorflow("c1", **padded_feeds(1) | {"c1": [[0, bad]]})
    with pytest.raises(mo_ext.InferenceError, match=r"'c1:0' has .*(3|1)"):
        padded.run_layers(**padded_feeds(1) | {"c1": np.zeros((3, 2))})
    with pytest.raises(mo_ext.InferenceError, match="'c1:0' takes shape"):
        padded.run(**padded_feeds(1) | {"c1": [[0]]})


@pytest.fixture(scope="module")
def sparse():
    def layer(**parts):
        ids = [tf.SparseTensor(*(parts[f"{part}{k}"] for part in "ivs")) for k in range(5)]
        bags = [tf.nn.safe_embedding_lookup_sparse(tf.constant(t), x) for t, x in zip(TABLES, ids)]
        return tf.concat(bags, 1), parts["v1"], parts["i4"], parts["s2"]

    kinds = {"i": spec(tf.int64, None, 2), "v": spec(tf.int64, None), "s": spec(tf.int64, 2)}
    return convert_function(layer, PACKED, **{f"{p}{k}": kinds[p] for k in range(5) for p in kinds})


def sparse_feeds(*counts):
    feeds = {}
    for k, count in enumerate(counts):
        feeds[f"i{k}"] = np.column_stack([np.sort(RNG.integers(0, 3, count)), np.arange(count)])
        feeds[f"v{k}"], feeds[f"s{k}"] = RNG.integers(-1, 20, count), np.array([3, 9 + k])
    return feeds


def test_sparse_parts_are_packed_with_their_lengths(sparse):
    for counts in (1, 2, 3, 4, 5), (0, 3, 0, 1, 0), (0, 0, 0, 0, 0):
        sparse.assert_matches_tensorflow(**sparse_feeds(*counts))
    assert len(input_names(sparse)) == 5
    sparse.assert_raises_like_tensorflow(
        "embedding_lookup_sparse", **sparse_feeds(1, 1, 1, 1, 1) | {"v3": [2**32]}
    )
    with pytest.raises(mo_ext.InferenceError, match="differ in length"):
        sparse.run(**sparse_feeds(2, 2, 2, 2, 2) | {"v0": [1], "v1": [1, 2, 3]})


def test_a_caller_fills_the_layout_and_wrong_lengths_raise(sparse, tmp_path):
    model = mo_ext.load(sparse.converted.save(tmp_path), packed=True)
    feeds, given = sparse_feeds(1, 2, 0, 4, 5), {}
    for pack in model.packing:
        parts = [feeds[name.removesuffix(":0")] for name in pack["inputs"]]
        given[pack["name"]] = np.concatenate(parts, pack["axis"])
        if "lengths" in pack:
            given[pack["lengths"]] = [len(part) for part in parts]
    most = 2**31 - 1
    for name in (pack["lengths"] for pack in model.packing if "lengths" in pack):
        for lengths in [0] * 5, [-900, 912, 0, 0, 0], [most, most, 14, 0, 0], [13, 0, 0, 0, 0]:
            with pytest.raises(mo_ext.InferenceError, match="lengths are negative, or do not add"):
                model(given | {name: lengths})
            expected = sparse.run_tensorflow(**feeds)[0]
            np.testing.assert_allclose(model(given)["output_0"], expected, atol=1e-5)


def test_other_readers_of_packed_inputs_keep_all_64_bits():
    def reorder(a, b, c, other):
        flat = tf.reshape(c, [-1, 4])
        return tf.concat([a[:, None], b, flat], 1), tf.concat([flat, b], 1) % 1000, a, c, other + 1

    shapes = {"a": [None], "other": [None], "b": [None, 2], "c": [None, 2, 2]}
    model = convert_function(reorder, PACKED, **{k: spec(tf.int64, *s) for k, s in shapes.items()})
    for rows in (3, 0):
        feeds = {k: RNG.integers(-(2**62), 2**62, [rows, *s[1:]]) for k, s in shapes.items()}
        model.assert_matches_tensorflow(**feeds)
    assert input_names(model) == ["packed_0", "other:0"]


def test_strings_and_stacked_numbers():
    def join(packed_0, b, x, y):
        words = tf.concat([packed_0, b], 1)
        return tf.strings.to_hash_bucket_fast(words, 1000), b, tf.stack([x, y], 1)

    text, number = spec(tf.string, None, 1), spec(tf.float32, None)
    model = convert_function(join, PACKED, packed_0=text, b=text, x=number, y=number)
    model.assert_matches_tensorflow(packed_0=[["a"], [""]], b=[["long"], ["é"]], x=[1], y=[2])
    assert input_names(model) == ["packed_1", "packed_2"]


def test_static_shapes_are_refused():
    with pytest.raises(mo_ext.UsageError, match="not both"):
        mo_ext.convert("absent.pb", pack_inputs=True, static_shape=True)
