"""SavedModels that take raw features: strings, text and serialized `tf.train.Example` records."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from ..cases import Feeds
from .graphs import columns, mlp, randomise, v1
from .sampling import Draw, bagged, floats, hexes, mostly, rng, vocabulary, words


def _embedding(rows: int, width: int, **options: Any) -> Any:
    start = keras.initializers.RandomNormal(stddev=0.3)
    return layers.Embedding(rows, width, embeddings_initializer=start, **options)


def _save_keras(path: str, inputs: dict[str, Any], x: Any, widths: Sequence[int]) -> None:
    """With an MLP on top of `x`."""
    for width in widths:
        x = layers.Dense(width, "relu")(x)
    keras.Model(inputs, {"probability": layers.Dense(1, "sigmoid")(x)}).export(path, verbose=False)


def _save_graph(path: str, build: Callable[[], tuple[dict[str, Any], Any]]) -> None:
    """`build` returns the placeholders by key, and the logits."""
    with tf.Graph().as_default(), v1.Session() as session:
        inputs, logits = build()
        randomise(session, rng)
        outputs = {"probability": tf.sigmoid(logits)}
        v1.saved_model.simple_save(session, path, inputs, outputs, v1.tables_initializer())


def _save_columns(path: str, deep: list[Any], wide: list[Any], widths: Sequence[int]) -> None:
    """A Wide&Deep that parses its records, as an Estimator exports it."""

    def build() -> tuple[dict[str, Any], Any]:
        records = v1.placeholder(tf.string, [None], "input_example_tensor")
        features = tf.io.parse_example(records, columns.make_parse_example_spec(deep + wide))
        logits = mlp(columns.input_layer(features, deep), widths, "dnn")
        return {"examples": records}, logits + columns.linear_model(features, wide)

    _save_graph(path, build)


def criteo_strings(path: str) -> Draw:
    """13 numbers and 26 hashed strings, embedded, under an MLP."""
    numbers = {f"I{k}": keras.Input((1,), name=f"I{k}") for k in range(1, 14)}
    strings = {f"C{k}": keras.Input((1,), dtype="string", name=f"C{k}") for k in range(1, 27)}
    parts = [keras.ops.log1p(layers.Concatenate()(list(numbers.values())))]
    for x in strings.values():
        parts.append(layers.Flatten()(_embedding(100_000, 16)(layers.Hashing(100_000)(x))))
    _save_keras(path, numbers | strings, layers.Concatenate()(parts), (256, 128))

    def draw(batch: int) -> Feeds:
        feeds = {key: rng.exponential(3, (batch, 1)).astype("float32") for key in numbers}
        return feeds | {key: hexes((batch, 1), 2**32) for key in strings}

    return draw


def small_tabular(path: str) -> Draw:
    """13 normalized, binned, looked-up and crossed features, and one small layer."""
    inputs, parts = {}, []

    def feature(name: str, dtype: str) -> Any:
        inputs[name] = keras.Input((1,), dtype=dtype, name=name)
        return inputs[name]

    for k in range(5):
        parts.append(layers.Normalization(mean=50.0, variance=400.0)(feature(f"n{k}", "float32")))
    for k in range(5):
        lookup = layers.IntegerLookup(vocabulary=list(range(3 + k)), output_mode="one_hot")
        parts.append(lookup(feature(f"i{k}", "int64")))
    for k in range(2):
        lookup = layers.StringLookup(vocabulary=vocabulary("w", 12), output_mode="one_hot")
        parts.append(lookup(feature(f"s{k}", "string")))
    age = layers.Discretization(list(range(20, 80, 5)))(feature("age", "float32"))
    parts.append(layers.CategoryEncoding(13, output_mode="one_hot")(age))
    parts.append(layers.HashedCrossing(64, output_mode="one_hot")((age, inputs["i0"])))
    _save_keras(path, inputs, layers.Concatenate()(parts), (32,))
    samplers = {
        "float32": partial(floats, mean=50, spread=20),
        "int64": partial(rng.integers, 0, 6),
        "string": partial(words, "w", 12),
    }
    return lambda batch: {key: samplers[x.dtype]((batch, 1)) for key, x in inputs.items()}


def text_bag(path: str) -> Draw:
    """TextVectorization with bigrams, a masked mean and an MLP."""
    terms = vocabulary("term", 30_000)
    terms += [f"term{a} term{b}" for a in range(140) for b in range(140)]
    text = keras.Input((1,), dtype="string", name="text")
    ids = layers.TextVectorization(ngrams=2, vocabulary=terms)(text)
    mean = layers.GlobalAveragePooling1D()(_embedding(len(terms) + 2, 32, mask_zero=True)(ids))
    _save_keras(path, {"text": text}, mean, (64,))

    def draw(batch: int) -> Feeds:
        lines = [words("Term", 30_000, length) for length in rng.integers(5, 40, batch)]
        return {"text": np.array([[b", ".join(line) + b"!"] for line in lines], object)}

    return draw


def ranking(path: str) -> Draw:
    """One user, whose features the graph tiles, against a batch of candidate items."""

    def build() -> tuple[dict[str, Any], Any]:
        inputs = {"item": v1.placeholder(tf.int64, [None], "item")}
        count = tf.shape(inputs["item"])[0]
        items = v1.get_variable("embedding_item", [500_000, 32])
        parts = [tf.gather(items, inputs["item"])]
        for k in range(8):
            ids = inputs[f"item_{k}"] = v1.placeholder(tf.int64, [None], f"item_{k}")
            parts.append(tf.gather(v1.get_variable(f"embedding_item_{k}", [5_000, 16]), ids))
        for k in range(40):
            ids = inputs[f"user_{k}"] = v1.placeholder(tf.int64, [1], f"user_{k}")
            table = v1.get_variable(f"embedding_user_{k}", [5_000, 16])
            parts.append(tf.gather(table, tf.tile(ids, [count])))
        inputs["history"] = v1.placeholder(tf.int64, [1, 50], "history")
        history = tf.tile(inputs["history"], [count, 1])
        seen = tf.gather(items, tf.maximum(history, 0))
        scores = tf.einsum("bd,btd->bt", parts[0], seen) - 1e9 * tf.cast(history < 0, tf.float32)
        parts.append(tf.einsum("bt,btd->bd", tf.nn.softmax(scores), seen))
        return inputs, mlp(tf.concat(parts, 1), (256, 64, 1), "dnn")

    def draw(batch: int) -> Feeds:
        history = np.where(np.arange(50) < 41, rng.integers(0, 500_000, (1, 50)), -1)
        feeds = {"item": rng.integers(0, 500_000, batch), "history": history}
        feeds |= {f"item_{k}": rng.integers(0, 5_000, batch) for k in range(8)}
        return feeds | {f"user_{k}": rng.integers(0, 5_000, 1) for k in range(40)}

    _save_graph(path, build)
    return draw


def census_examples(path: str) -> Draw:
    """Records that lack a tenth of their features, into a small Wide&Deep."""
    numbers = "age", "gain", "loss", "hours"
    sizes = {"education": 16, "marital": 7, "relationship": 6, "workclass": 9}
    numeric = [columns.numeric_column(key, default_value=0.5) for key in numbers]
    listed = [
        columns.categorical_column_with_vocabulary_list(key, vocabulary(key, size))
        for key, size in sizes.items()
    ]
    job = columns.categorical_column_with_hash_bucket("occupation", 1_000)
    ages = columns.bucketized_column(numeric[0], np.linspace(-2, 2, 10).tolist())
    crosses = [columns.crossed_column([*x, "education", "occupation"], 1_000) for x in ([], [ages])]
    deep = [*numeric, *map(columns.indicator_column, listed), columns.embedding_column(job, 8)]
    _save_columns(path, deep, [*listed, job, ages, *crosses], (100, 75, 50, 25, 1))
    samplers = {key: partial(words, key, n) for key, n in (sizes | {"occupation": 50}).items()}
    samplers |= dict.fromkeys(numbers, partial(floats, mean=0))

    def draw(batch: int) -> Feeds:
        bags = {key: (sample, mostly(batch, 0.9)) for key, sample in samplers.items()}
        return {"examples": bagged(batch, bags)}

    return draw


def ads_examples(path: str) -> Draw:
    """Records of 120 features, with up to 1, 3 or 8 values: 64-bit ids, words and numbers."""
    by_hash = columns.categorical_column_with_hash_bucket
    by_list = columns.categorical_column_with_vocabulary_list
    numeric = [columns.numeric_column(f"count_{k}", default_value=0.0) for k in range(20)]
    hashed = [by_hash(f"id_{k}", 50_000, tf.int64) for k in range(50)]
    hashed += [by_hash(f"tag_{k}", 20_000) for k in range(30)]
    listed = [by_list(f"word_{k}", vocabulary("w", 2_000), num_oov_buckets=5) for k in range(20)]
    embedded = [columns.embedding_column(x, (8, 16)[k % 2]) for k, x in enumerate(hashed + listed)]
    _save_columns(path, numeric + embedded, hashed[::4], (128, 64, 1))

    def draw(batch: int) -> Feeds:
        bags = {f"count_{k}": (floats, rng.integers(0, 2, batch)) for k in range(20)}
        for kind, count, sample in (
            ("id", 50, partial(rng.integers, 0, 2**62)),
            ("tag", 30, partial(words, "tag:", 10**6)),
            ("word", 20, partial(words, "w", 2_000)),
        ):
            for k in range(count):
                bags[f"{kind}_{k}"] = sample, rng.integers(0, (2, 2, 4, 9)[k % 4], batch)
        return {"examples": bagged(batch, bags)}

    return draw
