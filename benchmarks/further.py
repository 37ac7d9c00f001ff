"""Recommenders of two more shapes, which the converter was also tuned on."""

from typing import Any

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
