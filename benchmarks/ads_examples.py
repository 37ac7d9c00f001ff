"""A Wide&Deep that parses records of 120 features: 64-bit ids, words and numbers."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from .recommenders import _randomise, columns, mlp, v1

RECORDS = 10_000


def build(folder: Path) -> tuple[Path, Path]:
    """The SavedModel and a file of records for it, written unless they are there."""
    model, records = folder / "ads_examples/1", folder / "ads_examples.tfrecord"
    rng = np.random.default_rng(0)
    if not records.exists():
        _export(model, rng)
        with tf.io.TFRecordWriter(str(records)) as file:
            for _ in range(RECORDS):
                file.write(_record(rng))
    return model, records


def _export(folder: Path, rng: Any) -> None:
    numeric = [columns.numeric_column(f"count_{k}", default_value=0.0) for k in range(20)]
    by_hash, by_list = (
        columns.categorical_column_with_hash_bucket,
        columns.categorical_column_with_vocabulary_list,
    )
    hashed = [by_hash(f"id_{k}", 50_000, tf.int64) for k in range(50)]
    hashed += [by_hash(f"tag_{k}", 20_000) for k in range(30)]
    words = [f"w{k}" for k in range(2_000)]
    listed = [by_list(f"word_{k}", words, num_oov_buckets=5) for k in range(20)]
    embedded = [columns.embedding_column(c, (8, 16)[k % 2]) for k, c in enumerate(hashed + listed)]
    deep, wide = numeric + embedded, hashed[::4]
    with tf.Graph().as_default(), v1.Session() as session:
        records = v1.placeholder(tf.string, [None])
        features = tf.io.parse_example(records, columns.make_parse_example_spec(deep + wide))
        logits = mlp(columns.input_layer(features, deep), (128, 64, 1), "dnn")
        outputs = {"probability": tf.sigmoid(logits + columns.linear_model(features, wide))}
        _randomise(session, rng)
        signature = v1.saved_model.predict_signature_def({"examples": records}, outputs)
        builder = v1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(
            session, ["serve"], {"serving_default": signature}, main_op=v1.tables_initializer()
        )
        builder.save()


def _record(rng: Any) -> bytes:
    """A feature has up to 1, 3 or 8 values. Words are skewed, and one in twenty is unknown."""
    example = tf.train.Example()
    features = example.features.feature
    counts = iter(rng.integers(0, [2] * 20 + [2, 2, 4, 9] * 25).tolist())
    for k in range(20):
        if count := next(counts):
            features[f"count_{k}"].float_list.value.extend(rng.standard_normal(count).tolist())
    for k in range(50):
        if count := next(counts):
            features[f"id_{k}"].int64_list.value.extend(rng.integers(0, 2**62, count).tolist())
    for name, total, prefix, size in ("tag", 30, b"tag:", 10**6), ("word", 20, b"w", 2_000):
        for k in range(total):
            if numbers := (1.1 * size * rng.random(next(counts)) ** 2).tolist():
                features[f"{name}_{k}"].bytes_list.value.extend(prefix + b"%d" % n for n in numbers)
    return example.SerializeToString(deterministic=True)
