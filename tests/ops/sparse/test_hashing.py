"""Hashes, crosses and key lookups equal TensorFlow's bit for bit."""

import numpy as np
import pytest
import tensorflow as tf
from support import sparse_where

from mo_ext.testing import assert_converts, convert_function

RANDOM = np.random.default_rng(0)
EVERY_LENGTH = [s * (10**n + d) for n in range(19) for d in (-1, 0) for s in (1, -1)]
IDS = np.concatenate(
    [
        [*EVERY_LENGTH, -(2**63), 2**63 - 1, -(2**31), 2**31 - 1],
        RANDOM.integers(-(2**63), 2**63, 2000) >> RANDOM.integers(0, 64, 2000),
    ]
)
WORDS = np.array([[b"a", b""], [b"cross", b"a much longer feature than most"], [b"b", b"c"]])


def bucket(x, count):
    return tf.strings.to_hash_bucket_fast(tf.strings.as_string(x), count)


@pytest.mark.parametrize("dtype", ["int64", "uint64", "int32", "int16"])
def test_hash_of_decimal_digits_needs_no_strings(dtype):
    model = convert_function(
        lambda x: (bucket(x, 1_000_003), bucket(x[:, 0], 2**63 - 1)),
        x=tf.TensorSpec([None, 2], dtype),
    )

    model.assert_matches_tensorflow(x=np.stack([IDS, IDS[::-1]], 1).astype(dtype))
    model.assert_matches_tensorflow(x=[])
    assert not any(op.opset == "extension" for op in model.converted.flow.ops)


def test_hash_of_a_scalar_and_of_constants():
    assert_converts(lambda x: (bucket(x, 97), bucket(IDS[:80], 97)), x=np.int64(-1234567890123))


def test_columns_with_different_bucket_counts_share_one_hash():
    counts = {"a": 11, "b": 1000, "c": 64}

    def embed(**columns):
        tables = {name: RANDOM.random((count, 4), np.float32) for name, count in counts.items()}
        rows = [tf.gather(tables[name], bucket(x, counts[name])) for name, x in columns.items()]
        return tf.concat([tf.reduce_sum(row, 1) for row in rows], 1)

    model = convert_function(embed, **dict.fromkeys(counts, tf.TensorSpec([None, 1], tf.int64)))

    model.assert_matches_tensorflow(a=IDS[:99, None], b=IDS[99:198, None], c=IDS[-99:, None])
    assert model.converted.stages["columns"].op_counts["DecimalBucket"] == 1


def test_integers_become_digits_for_a_cross_without_strings():
    def cross(a, b):
        return tf.sparse.cross_hashed([tf.strings.as_string(a), tf.strings.as_string(b % 50)], 999)

    assert_converts(cross, a=IDS[:90, None], b=IDS[90:270].reshape(-1, 2))


@pytest.mark.parametrize("buckets", [1000, 2**31 - 1, 2**40 + 1, 0])
def test_hashed_cross_of_padded_and_dense_integers(buckets):
    def cross(a, b, c):
        return tf.sparse.cross_hashed(
            [sparse_where(a, a > 0), sparse_where(b, b > 0), c], buckets, hash_key=7
        )

    a, b, c = IDS[100:400].reshape(-1, 3), IDS[400:600].reshape(-1, 2), IDS[:100, None]
    assert_converts(cross, a=a, b=b, c=c)


@pytest.mark.parametrize(
    "rows", [[0, 0, 2, 2, 2], [], [0, 2, 1, 2], [1, 3], [-1, 0], [0, 2**32]], ids=str
)
def test_a_sparse_column_ends_where_its_rows_leave_their_order(listed_cross, rows):
    indices = np.stack([rows, range(len(rows))], 1)

    listed_cross.assert_matches_tensorflow(
        indices=indices, values=IDS[90 : 90 + len(rows)], shape=[3, 9], x=IDS[:6].reshape(3, 2)
    )


def test_inputs_with_different_numbers_of_rows_raise(listed_cross):
    feeds = {"indices": [[0, 0]], "values": [1], "x": [[1], [2]]}

    listed_cross.assert_raises_like_tensorflow("SparseCross", shape=[3, 1], **feeds)
    listed_cross.assert_matches_tensorflow(shape=[2, 1], **feeds)
    listed_cross.assert_matches_tensorflow(indices=[], values=[], shape=[0, 1], x=[])


@pytest.fixture(scope="module")
def listed_cross():
    def cross(indices, values, shape, x):
        column = tf.SparseTensor(indices, values, shape)
        return tf.sparse.cross_hashed([column, x, column], 1000)

    shapes = {"indices": [None, 2], "values": [None], "shape": [2], "x": [None, None]}
    return convert_function(cross, **{k: tf.TensorSpec(v, tf.int64) for k, v in shapes.items()})


def raw_inputs(columns, dense):
    parts = [[getattr(x, part) for x in columns] for part in ("indices", "values", "dense_shape")]
    return {**dict(zip(("indices", "values", "shapes"), parts)), "dense_inputs": dense}


def test_crosses_of_strings():
    def cross(words, ids):
        columns = [sparse_where(words, tf.not_equal(words, "")), sparse_where(ids, ids > 0)]
        inputs = raw_inputs(columns[:1], [words])
        as_text = tf.raw_ops.SparseCross(
            **inputs,
            hashed_output=False,
            num_buckets=0,
            hash_key=0,
            out_type=tf.string,
            internal_type=tf.string,
        )
        hashed = tf.sparse.cross_hashed([*columns, words], 1009)
        return as_text, hashed, tf.sparse.cross([*columns, ids], separator="+")

    assert_converts(cross, words=WORDS, ids=IDS[100:106].reshape(3, 2))


@pytest.mark.parametrize("strong", [False, True])
def test_salted_cross(strong):
    def cross(words, ids):
        columns = [sparse_where(ids, ids > 0), sparse_where(words, tf.not_equal(words, ""))]
        inputs = raw_inputs(columns, [words] if strong else [words, ids])
        return tf.raw_ops.SparseCrossHashed(
            **inputs, num_buckets=10**6, strong_hash=strong, salt=[-3, 2**40]
        )

    specs = {"words": tf.TensorSpec([None, 2], tf.string), "ids": tf.TensorSpec([None, 2], "int64")}
    model = convert_function(cross, **specs)

    model.assert_matches_tensorflow(words=WORDS, ids=[[2**40 + 5, -1], [7, 2**31], [3, 2**62]])


def test_ragged_cross():
    def cross(values, splits, words):
        ragged = tf.RaggedTensor.from_row_splits(values, splits, validate=False)
        inputs = [words, ragged, sparse_where(words, tf.not_equal(words, ""))]
        return tf.ragged.cross(inputs), tf.ragged.cross_hashed(inputs, 100)

    assert_converts(cross, values=IDS[100:104], splits=np.array([0, 3, 3, 4]), words=WORDS)


KEYS = {
    "dense": np.arange(-5, 300, 3),
    "scattered": np.unique(IDS.astype(np.int32) // 2).astype(np.int64),
    "wide": RANDOM.permutation(np.unique(IDS[::2])),
    "colliding": np.unique(RANDOM.integers(-(2**63), 2**63, 300_000)),
    "limits": np.array([2**31 - 1, -(2**31)]),
}


@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
def test_finding_keys(keys):
    def find(x):
        rows = tf.lookup.KeyValueTensorInitializer(keys, np.arange(len(keys)))
        return tf.lookup.StaticHashTable(rows, -1).lookup(x)

    model = convert_function(find, x=tf.TensorSpec([None], tf.int64))

    model.assert_matches_tensorflow(x=np.concatenate([keys, keys + 1, keys + 2**32, IDS]))
    model.assert_matches_tensorflow(x=[])


@pytest.mark.parametrize("most", [999, 10**7, 2328306 << 32, 10**16])
def test_requests_of_short_numbers_take_a_shorter_way(most):
    ids = np.concatenate([[-1, -99, most - 1], IDS[(IDS >= 0) & (most > IDS)]])

    assert_converts(lambda x: bucket(x, 2**63 - 1), x=ids)


def test_hashed_listed_and_crossed_columns_share_their_work():
    columns = tf.compat.v1.feature_column
    widths = {"a": 1, "b": 2, "c": 3, "d": 1, "e": 2, "f": 1}
    known = dict(zip("cdef", ([5, 3, 8], [2, 9], [10**6, 3, -(10**7)], [7, 2**40, 10**6])))

    def network(**features):
        hashed = [columns.categorical_column_with_hash_bucket(k, 50, tf.int64) for k in "ab"]
        listed = [
            columns.categorical_column_with_vocabulary_list(key, keys, num_oov_buckets=len(keys))
            for key, keys in known.items()
        ]
        crosses = [columns.crossed_column(listed[k : k + 2], 90 + k) for k in range(3)]
        result = columns.linear_model(features, [*hashed, *listed, *crosses], units=2)
        for variable in tf.compat.v1.global_variables():  # linear models start at zero
            values = RANDOM.standard_normal(variable.shape, "float32")
            variable.initializer._update_input(1, tf.constant(values))
        return result

    specs = {key: tf.TensorSpec([None, width], tf.int64) for key, width in widths.items()}
    model = convert_function(network, **specs)

    left = model.converted.stages["concats"].op_counts
    assert (left["DecimalBucket"], left["CrossBucket"], left["BagSum"]) == (1, 1, 1)
    assert not left["Compress"]
    choices = [-1, -1, 0, 4, 2**32 + 3, 10**17, *(key for keys in known.values() for key in keys)]
    for rows in (40, 1):
        feeds = {key: RANDOM.choice(choices, (rows, width)) for key, width in widths.items()}
        model.assert_matches_tensorflow(**feeds)


@pytest.mark.parametrize("kind", ["dense", "scattered", "wide", "limits"])
def test_columns_find_their_keys_at_once(kind):
    keys = KEYS[kind]
    vocabularies = [keys[::2], keys[::-1], keys[1::2], keys[::2]]

    def pool(x):
        rows = []
        for k, known in enumerate(vocabularies):
            entries = tf.lookup.KeyValueTensorInitializer(known, np.arange(len(known))[::-1] + 1)
            ids = tf.lookup.StaticHashTable(entries, 0).lookup(x[:, k : k + 2])
            table = RANDOM.random((len(known) + 1, 2), np.float32)
            rows.append(tf.reduce_sum(tf.gather(table, ids), 1))
        return tf.concat(rows, 1)

    model = convert_function(pool, x=tf.TensorSpec([None, 5], tf.int64))

    assert not model.converted.stages["concats"].op_counts["FindKey"]
    queries = np.concatenate([keys, keys + 1, keys + 2**32, IDS[:80]])
    model.assert_matches_tensorflow(x=np.stack([np.roll(queries, k) for k in range(5)], 1))
