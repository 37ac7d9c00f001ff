"""Recommenders that were written after the converter was tuned."""

from typing import Any

import tensorflow as tf

from .recommenders import Inputs, columns, mlp, v1


def hashed_crosses(inputs: Inputs) -> Any:
    """72 hashed 64-bit keys, 24 vocabularies and 16 crosses, in a linear part and an MLP."""
    features, hashed, listed = {}, [], []
    for k in range(72):
        key = f"key_{k:02}"
        features[key] = inputs.padded(key, 10**12, (1, 1, 1, 3, 6, 9)[k % 6])
        buckets = (4_001, 30_000, 65_536)[k % 3]
        hashed.append(columns.categorical_column_with_hash_bucket(key, buckets, tf.int64))
    for k in range(24):
        key = f"code_{k:02}"
        features[key] = inputs.padded(key, 400, 1 + k % 2)
        known = list(range(k, 400, 2 + k % 3))
        listed.append(
            columns.categorical_column_with_vocabulary_list(key, known, num_oov_buckets=3)
        )
    crosses = [columns.crossed_column([listed[k], listed[k + 5]], 20_000) for k in range(16)]
    deep = [columns.embedding_column(x, 14, "sqrtn") for x in hashed]
    deep += [columns.embedding_column(x, 6) for x in listed]
    wide = columns.linear_model(features, hashed + listed + crosses)
    return wide + mlp(columns.input_layer(features, deep), (160, 48, 1), "dnn")


def video_ranking(inputs: Inputs) -> Any:
    """Long histories over shared tables, 90 small columns and a gated residual network."""
    features, inner, watched = {}, [], []
    for k, places in enumerate((1, 1, 25, 40, 60, 80)):
        key = f"videos_{k}"
        features[key] = inputs.padded(key, 300_000, places)
        watched.append(columns.categorical_column_with_identity(key, 300_000))
    inner += columns.shared_embedding_columns(watched, 28)
    for k in range(90):
        key, vocabulary = f"context_{k:02}", (7, 900, 12_000)[k // 6 % 3]
        if k % 6 < 2:
            features[key] = inputs.numeric(key)
            inner.append(columns.numeric_column(key, normalizer_fn=lambda x, k=k: x * 0.5 - k / 90))
            continue
        features[key] = (inputs.sparse if k % 6 == 2 else inputs.padded)(key, vocabulary, k % 6)
        column = columns.categorical_column_with_identity(key, vocabulary)
        is_small = vocabulary < 10 and k % 6 != 2
        inner.append(
            columns.indicator_column(column) if is_small else columns.embedding_column(column, 18)
        )
    x = columns.input_layer(features, inner)
    gate = tf.sigmoid(x @ v1.get_variable("kernel_gate", [x.shape[1], 96]))
    hidden = mlp(x, (96,), "value") * gate
    return mlp(hidden + mlp(hidden, (96, 96), "residual"), (1,), "top")
