"""Recommenders of six more shapes, which served in tuning the converter."""

from typing import Any

import numpy as np
import tensorflow as tf

from .recommenders import Inputs, columns, mlp, v1


def deep_cross(inputs: Inputs) -> Any:
    """60 single ids and 8 histories, embedded and pooled as in Keras, under two cross layers."""
    parts = [inputs.numeric("dense", 24)]
    for k in range(60):
        vocabulary = (50, 1_000, 30_000, 100_000)[k % 4]
        table = v1.get_variable(f"embedding_{k}", [vocabulary, (8, 12)[k % 2]])
        parts.append(tf.gather(table, inputs.dense(f"field_{k}", vocabulary, 1))[:, 0])
    for k in range(8):
        ids = inputs.dense(f"history_{k}", 50_000, 10 + 5 * k)
        rows = tf.gather(v1.get_variable(f"embedding_history_{k}", [50_000, 24]), ids)
        mask = tf.cast(ids > 0, tf.float32)[..., None]
        parts.append(tf.math.divide_no_nan(tf.reduce_sum(rows * mask, 1), tf.reduce_sum(mask, 1)))
    x = first = tf.concat(parts, 1)
    for k in range(2):
        down = v1.get_variable(f"kernel_down_{k}", [x.shape[1], 32])
        x += first * (x @ down @ v1.get_variable(f"kernel_up_{k}", [32, x.shape[1]]))
    return mlp(x, (128, 1), "top")


def two_towers(inputs: Inputs) -> Any:
    """Towers of 40 columns each, a third of them SparseTensors, with shared tables and norms."""
    towers = []
    for side in ("user", "item"):
        features, embedded, sharing = {}, [], []
        for k in range(40):
            key, vocabulary, width = f"{side}_{k:02}", 5_000 * (1 + k % 3), (1, 4, 6, 15)[k % 4]
            features[key] = (inputs.padded if k % 3 else inputs.sparse)(key, vocabulary, width)
            column = columns.categorical_column_with_identity(key, vocabulary)
            if k % 3 == 1:
                sharing.append(column)
            else:
                combiner, limit = ("mean", "sqrtn")[k % 2], None if k % 5 else 1.0
                embedded.append(columns.embedding_column(column, 20, combiner, max_norm=limit))
        embedded += columns.shared_embedding_columns(sharing, 48)
        tower = mlp(columns.input_layer(features, embedded), (192, 64), side)
        towers.append(tf.math.l2_normalize(tower, 1))
    return tf.reduce_sum(towers[0] * towers[1], 1, keepdims=True)


def deep_fm(inputs: Inputs) -> Any:
    """48 id and 16 bucketized fields under a linear part, a factorization machine and an MLP."""
    features, fields = {}, []
    for k in range(48):
        key, vocabulary = f"field_{k:02}", (300, 8_000, 60_000)[k % 3]
        features[key] = inputs.padded(key, vocabulary, (1, 1, 2, 4, 12)[k % 5])
        fields.append(columns.categorical_column_with_identity(key, vocabulary))
    for k in range(16):
        key = f"count_{k:02}"
        features[key] = inputs.numeric(key)
        edges = np.linspace(-2.5, 2.5, 9 + 2 * k).tolist()
        fields.append(columns.bucketized_column(columns.numeric_column(key), edges))
    flat = columns.input_layer(features, [columns.embedding_column(x, 10) for x in fields])
    vectors = tf.reshape(flat, [-1, len(fields), 10])
    pairs = tf.square(tf.reduce_sum(vectors, 1)) - tf.reduce_sum(tf.square(vectors), 1)
    second_order = 0.05 * tf.reduce_sum(pairs, 1, keepdims=True)
    return columns.linear_model(features, fields) + second_order + mlp(flat, (200, 80, 1), "dnn")


def multi_task(inputs: Inputs) -> Any:
    """110 columns of five kinds and a batch norm, under three experts that two tasks share."""
    features, inner = {}, []
    for k in range(110):
        key, vocabulary, places = f"f{k:03}", (1_500, 25_000)[k % 2], (1, 3, 7, 16)[k % 4]
        column = columns.categorical_column_with_identity(key, vocabulary)
        match k % 11:
            case 0 | 1:
                features[key] = inputs.numeric(key)
                inner.append(columns.numeric_column(key))
                continue
            case 2:
                features[key] = inputs.padded(key, 12, 2)
                small = columns.categorical_column_with_identity(key, 12)
                inner.append(columns.indicator_column(small))
                continue
            case 3 | 4:
                features[key] = inputs.sparse(key, vocabulary, places)
            case 5:
                features[key], features[f"{key}_weights"] = inputs.weighted(key, vocabulary, places)
                column = columns.weighted_categorical_column(column, f"{key}_weights")
            case _:
                features[key] = inputs.padded(key, vocabulary, places)
        inner.append(columns.embedding_column(column, (12, 24)[k % 2], ("sum", "mean")[k % 3 > 0]))
    x = columns.input_layer(features, inner)
    mean, spread, shift = (v1.get_variable(name, x.shape[1:]) for name in ("mean", "var", "beta"))
    x = tf.nn.batch_normalization(x, mean, 1 + spread, shift, None, 1e-3)
    experts = tf.stack([mlp(x, (64, 32), f"expert_{k}") for k in range(3)], 1)
    tasks = []
    for task in ("click", "buy"):
        gate = tf.nn.softmax(x @ v1.get_variable(f"kernel_gate_{task}", [x.shape[1], 3]))
        tasks.append(mlp(tf.reduce_sum(experts * gate[..., None], 1), (16, 1), task))
    return tf.concat(tasks, 1)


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
