"""Hashes and lookups of strings equal TensorFlow's, bit for bit."""

import tracemalloc

import numpy as np
import pytest
import tensorflow as tf

import mo_ext
from mo_ext.testing import assert_converts, convert_function

VECTOR = tf.TensorSpec([None], tf.string)
RANDOM = np.random.default_rng(0)
EVERY_LENGTH = [RANDOM.integers(1, 256, n, np.uint8).tobytes() for n in (*range(140), 256, 1000)]
BATCHES = [EVERY_LENGTH, [], ["", ""], ["a\0b"], [], ["12345678"]]
IDS = [0, -1, 7, 1234, -99999999, 2**31, 10**16, 2**63 - 1, -(2**63)]


@pytest.fixture
def library():
    pytest.importorskip("openvino_tokenizers")


def assert_right_on_every_batch(function):
    model = convert_function(function, x=VECTOR)
    for batch in BATCHES:
        model.assert_matches_tensorflow(x=batch)


def test_fast_hash_and_whole_fingerprint(library):
    def hashes(x):
        counts = (1, 1000, 2**31, 2**31 + 11, 2**63 - 1)
        return [tf.strings.to_hash_bucket_fast(x, n) for n in counts], tf.fingerprint(x)

    assert_right_on_every_batch(hashes)


def test_fingerprints_of_rows(library):
    def fingerprints(text, ids):
        rows = (text, text[:, :1], ids, tf.cast(ids[0], tf.int16), ids > 0)
        return [tf.fingerprint(x) for x in rows]

    assert_converts(fingerprints, text=[["a", "bc"], ["", "d"]], ids=np.reshape(IDS, (3, 3)))


def test_fingerprints_of_floats():
    assert_converts(tf.fingerprint, data=np.float32([[0.5, -0.0], [np.nan, 1e-40]]))


def test_a_long_string_costs_only_its_own_bytes():
    model = convert_function(lambda x: tf.strings.to_hash_bucket_fast(x, 1_000_003), x=VECTOR)
    batch = np.array([b"item"] * 1999 + [b"a" * 100_000], object)
    np.testing.assert_array_equal(model.run(x=batch), model.run_tensorflow(x=batch))
    tracemalloc.start()
    model.run(x=batch)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10**6


def test_a_hashed_column_is_two_steps():
    tables = RANDOM.random((20, 50, 4), np.float32)

    def embed(**x):
        ids = [tf.strings.to_hash_bucket_fast(text, 50) for text in x.values()]
        return tf.concat([*map(tf.gather, tables, ids)], 1)

    model = convert_function(embed, **{f"c{k}": VECTOR for k in range(20)})
    model.assert_matches_tensorflow(**{f"c{k}": EVERY_LENGTH[k : k + 3] for k in range(20)})
    steps = model.instruction_counts
    assert steps["FingerprintBucket"] == steps["PutBag"] == 20
    assert steps.total() < 50


def test_fast_hash_of_other_ranks_and_of_constants(library):
    def hashes(x):
        sources = (x, x[0, 1], tf.constant(["a", "constant"]))
        buckets = [tf.strings.to_hash_bucket_fast(y, n) for y in sources for n in (97, 2**40)]
        return buckets[:-1], buckets[-1] + buckets[0]

    assert_converts(hashes, x=[["a", "bc"], ["", "żółć"]])


@pytest.mark.parametrize(
    "bucket",
    [
        lambda x: tf.strings.to_hash_bucket(x, 1_000_003),
        lambda x: tf.strings.to_hash_bucket_strong(x, 1_000_003, [133, -(2**62) - 137]),
    ],
    ids=["murmur", "siphash"],
)
def test_block_hashes(bucket):
    assert_right_on_every_batch(bucket)
    assert_converts(lambda x: bucket(tf.as_string(x)), x=[[1, -20], [123456789, 0]])


def test_integers_that_are_hashed_as_strings_need_no_strings():
    def hashes(x):
        text = tf.reshape(tf.as_string(x), [-1, 1])
        kept = tf.gather_nd(text, tf.where(tf.not_equal(text, "")))
        tests = [tf.equal(text, other) for other in ("0", "007", "-1", "9" * 20)]
        masked = tf.where(x[:, None] > 0, text, "")
        keys = tf.lookup.KeyValueTensorInitializer(["7", "x", "", "07", str(10**16)], tf.range(5))
        found = tf.lookup.StaticHashTable(keys, -1).lookup(masked)
        buckets = [tf.strings.to_hash_bucket_fast(y, 1000) for y in (kept[::-1], masked)]
        return buckets, tests, found, tf.equal(masked, "")

    model = convert_function(hashes, x=tf.TensorSpec([None], tf.int64))
    for batch in (IDS, []):
        model.assert_matches_tensorflow(x=batch)
    assert not any(value.dtype in (object, np.uint8) for value in model.converted.flow.users)


def test_lookup_and_unique(library):
    keys = [*EVERY_LENGTH[::3], b"a\0b", b"a"]

    def look_up(x):
        initializer = tf.lookup.KeyValueTensorInitializer(keys, tf.range(len(keys)))
        table = tf.lookup.StaticHashTable(initializer, -1)
        twice = tf.stack([x, x[::-1]])
        found = table.lookup(twice), table.lookup(tf.constant("a"))
        return found, tf.unique_with_counts(tf.reshape(twice, [-1]))

    assert_right_on_every_batch(look_up)


@pytest.mark.parametrize("count", [1, 300, 20_000])
def test_vocabularies_share_an_index_and_tell_similar_words_apart(library, count):
    keys = [*EVERY_LENGTH, b"aa", b"aaa", b"a\0a", *(b"word %d" % k for k in range(count))][::-1]

    def look_up(x):
        initializer = tf.lookup.KeyValueTensorInitializer(keys, np.arange(len(keys)))
        table = tf.lookup.StaticVocabularyTable(initializer, 1000)
        return table.lookup(x), table.lookup(x[::-1])

    model = convert_function(look_up, x=VECTOR)
    model.assert_matches_tensorflow(x=[*keys, *(k[1:] for k in keys), *(k + b"0" for k in keys)])
    assert model.instruction_counts["FindString"] == model.instruction_counts["IdOrBucket"] == 2


@pytest.mark.parametrize(("values", "hashed"), [([4, 5, 6], "IdOrBucket"), ([4, -1, 6], "Select")])
def test_only_integers_that_get_the_default_are_hashed(values, hashed):
    def look_up(x):
        entries = tf.lookup.KeyValueTensorInitializer(np.int64([7, -1, 10**16]), np.int64(values))
        found = tf.lookup.StaticHashTable(entries, -1).lookup(x)
        buckets = tf.strings.to_hash_bucket_fast(tf.as_string(x), 9)
        return tf.where(tf.equal(found, -1), buckets + 100, found)

    model = convert_function(look_up, x=tf.TensorSpec([None], tf.int64))
    model.assert_matches_tensorflow(x=IDS)
    assert model.instruction_counts[hashed] == 1


def test_a_long_vocabulary_is_stored_once(tmp_path):
    keys = [b"%01000d" % k for k in range(5000)]

    def look_up(x):
        initializer = tf.lookup.KeyValueTensorInitializer(keys, tf.range(len(keys)))
        return tf.lookup.StaticHashTable(initializer, -1).lookup(x)

    xml = convert_function(look_up, x=VECTOR).converted.save(tmp_path / "model.xml")
    assert xml.with_suffix(".bin").stat().st_size < 1.1 * sum(map(len, keys))
    (found,) = mo_ext.load(xml)(x=[keys[4321], b"0"]).values()
    assert found.tolist() == [4321, -1]


def test_keras_text_vectorization_with_ngrams(library, tmp_path):
    keras = pytest.importorskip("tf_keras")
    vocabulary = ["the", "quick", "fox", "the quick", "quick fox", "żółć", "the quick fox"]
    text = keras.Input([1], dtype=tf.string, name="text")
    layers = [
        keras.layers.TextVectorization(vocabulary=vocabulary, output_mode=mode, ngrams=n, name=mode)
        for mode, n in [("int", 3), ("count", (2,)), ("multi_hot", 2)]
    ]
    model = keras.Model(text, [layer(text) for layer in layers])
    tf.saved_model.save(model, tmp_path / "saved")
    mo_ext.convert(tmp_path / "saved").save(tmp_path / "model.xml")

    run = mo_ext.load(tmp_path / "model.xml")
    for batch in ([["The QUICK, fox!"], [""], ["żółć the quick the quick"]], [[""]], [["fox"]]):
        results = run({"text": batch})
        for layer, expected in zip(layers, model(tf.constant(batch))):
            np.testing.assert_array_equal(results[layer.name], expected)
