"""Steps that add strings and serialized records to a sketch."""

import numpy as np
import tensorflow as tf

from .sketch import EDGES, VOCABULARY, WORDS, fitting, quarters

PATTERNS = [r"[^a-z ]", r"\s+", r"(a|b)+", r"^.", r"(\w)(\w)", r"x{2,}$", "é"]


def text(s, *shape):
    """Strings, after a few of the steps that clean them."""
    x = s.words(*shape)
    for _ in range(s.either(0, 1, 1, 2)):
        x = s.either(
            lambda x: tf.strings.lower(x, s.usually("", "utf-8")),
            lambda x: tf.strings.upper(x),
            tf.strings.strip,
            lambda x: tf.strings.substr(x + "ab", s.either(0, 1, -2), s.either(1, 2, 9)),
            lambda x: tf.strings.regex_replace(x, s.either(*PATTERNS), s.either("", "_", "<\\0>")),
            lambda x: tf.strings.join([x, tf.as_string(s.integers(*shape))], s.either("", "_")),
            lambda x: tf.where(tf.strings.length(x) > 2, x, "short"),
        )(s.tap(x))
    return x


def ids_of(s, x):
    """Ids below `VOCABULARY`, or -1."""
    if x.dtype == tf.string:
        keys = tf.constant(s.random.sample(WORDS, 6))
    else:
        keys = tf.constant(s.random.sample(sorted({*fitting(EDGES, tf.int64), 3, 4}), 6), tf.int64)
    numbers = tf.lookup.KeyValueTensorInitializer(keys, tf.range(6, dtype=tf.int64))
    digits = x if x.dtype == tf.string else tf.as_string(x)
    return s.either(
        lambda: tf.strings.to_hash_bucket_fast(digits, VOCABULARY),
        lambda: tf.strings.to_hash_bucket_strong(digits, VOCABULARY, [3, 5]),
        lambda: tf.lookup.StaticHashTable(numbers, -1).lookup(x),
        lambda: tf.lookup.StaticVocabularyTable(numbers, s.either(1, 4)).lookup(x),
    )()


def pooled(s, sparse):
    ids = sparse.with_values(ids_of(s, sparse.values))
    combiner = s.either("sum", "mean", "sqrtn")
    s.add(tf.nn.safe_embedding_lookup_sparse(s.table(3), ids, combiner=combiner), None, False)


def features(s):
    x = text(s, "batch", *s.either((), (1,), (3,)))
    s.either(
        lambda: s.add(ids_of(s, x), "batch"),
        lambda: s.add(tf.strings.length(x), "batch"),
        lambda: s.add(tf.equal(x, s.either(*WORDS)), "batch"),
        lambda: s.add(tf.strings.regex_full_match(x, s.either(*PATTERNS) + ".*"), "batch"),
        lambda: s.add(tf.unique(tf.reshape(x, [-1]))[1]),
        lambda: s.outputs.append(tf.strings.reduce_join(x, -1, separator=",")),
        lambda: s.outputs.append(tf.concat([x, x[::-1]], 0)),
    )()


def tokens(s):
    words = tf.strings.split(text(s, "batch"), s.either(None, " ", "ab"), s.usually(-1, 1))
    if s.chance(0.4):
        words = tf.strings.ngrams(words, s.either(2, [1, 2]), pad_values=s.usually(None, "_"))
    s.either(
        lambda: pooled(s, words.to_sparse()),
        lambda: s.add(words.with_values(ids_of(s, words.values)).to_tensor(-1), "batch"),
        lambda: s.outputs.append(words.to_tensor(shape=s.either(None, [None, 2]))),
    )()


def crosses(s):
    def column():
        make = s.either(lambda: text(s, "batch", 2), lambda: s.integers("batch", 1, dtype=tf.int64))
        return tf.strings.split(text(s, "batch")).to_sparse() if s.chance(0.4) else make()

    crossed = tf.sparse.cross_hashed([column() for _ in range(s.either(2, 3))], VOCABULARY)
    s.outputs += crossed.indices, crossed.values


KINDS = {tf.int64: "int64_list", tf.float32: "float_list", tf.string: "bytes_list"}


def record(random, lengths):
    """An Example. `lengths` has the lengths that each key's list may have; `None` leaves it out."""
    pieces = []
    for key, (dtype, choices) in lengths.items():
        if (length := choices[random.integers(len(choices))]) is not None:
            values = {
                tf.int64: random.choice([*fitting(EDGES, tf.int64), 3, 4], length).tolist(),
                tf.float32: quarters(random, length).tolist(),
                tf.string: random.choice(np.array(WORDS, object), length).tolist(),
            }[dtype]
            feature = tf.train.Feature(**{KINDS[dtype]: {"value": values}})
            pieces.append(
                tf.train.Example(features={"feature": {key: feature}}).SerializeToString()
            )
    return b"".join(pieces[k] for k in random.permutation(len(pieces)))  # which is their merge


def records(s):
    spec, lengths = {}, {"unread": (tf.int64, [None, 1])}
    for key in map("f{}".format, range(s.either(1, 2, 4))):
        dtype, width = s.either(*KINDS), s.either(1, 2)
        default = [b"none" if dtype == tf.string else 1] * width
        spec[key], choices = s.either(
            (tf.io.FixedLenFeature([width], dtype), [width]),
            (tf.io.FixedLenFeature([width], dtype, default), [width, None]),
            (tf.io.VarLenFeature(dtype), [None, 0, 1, 3]),
            (tf.io.RaggedFeature(dtype), [None, 0, 1, 3]),
            (tf.io.FixedLenSequenceFeature([], dtype, allow_missing=True), [None, 1, 3]),
        )
        lengths[key] = dtype, choices

    def fill(random, shape, _):
        return np.array([record(random, lengths) for _ in range(shape[0])], object)

    other_lengths = {key: (dtype, [5]) for key, (dtype, _) in lengths.items()}
    bad = [b"", b"\x0a\x05ab", b"\xff", record(s.numbers, other_lengths)]
    for x in tf.io.parse_example(s.input(tf.string, ["batch"], fill, bad), spec).values():
        x = x.to_sparse() if isinstance(x, tf.RaggedTensor) else x
        if not isinstance(x, tf.SparseTensor):
            s.add(x if x.dtype == tf.float32 else ids_of(s, x))
        elif x.dtype == tf.float32:
            s.add(tf.sparse.to_dense(x))
        else:
            pooled(s, x)


STEPS = [features, features, tokens, tokens, crosses, records, records]
