"""Recommenders that were written after the converter was tuned."""

from typing import Any

import numpy as np
import tensorflow as tf

from .recommenders import Inputs, columns, mlp, v1


def product_network(inputs: Inputs) -> Any:
    """150 ragged, padded and bucketized fields, some in shards, and products of their groups."""
    features, inner, pooled = {}, [], []
    for k in range(150):
        key, vocabulary, places = f"field_{k:03}", (200, 6_000, 45_000)[k % 3], (1, 2, 5, 11)[k % 4]
        if k % 5 == 0:
            table = v1.get_variable(f"embedding_{k}", [vocabulary, 8])
            pooled.append(
                tf.reduce_sum(tf.gather(table, inputs.ragged(key, vocabulary, places)), 1)
            )
        elif k % 5 == 1:
            features[key] = inputs.numeric(key)
            edges = np.linspace(-2, 2, 4 + k % 23).tolist()
            inner.append(columns.bucketized_column(columns.numeric_column(key), edges))
        else:
            features[key] = inputs.padded(key, vocabulary, places)
            inner.append(columns.categorical_column_with_identity(key, vocabulary))
    with v1.variable_scope("sharded", partitioner=v1.fixed_size_partitioner(3)):
        sharded = columns.input_layer(
            features, [columns.embedding_column(x, 8) for x in inner[::6]]
        )
    plain = [columns.embedding_column(x, 8, "sum") for k, x in enumerate(inner) if k % 6]
    x = tf.concat([sharded, columns.input_layer(features, plain), *pooled], 1)
    groups = tf.reduce_sum(tf.reshape(x, [-1, 10, 15, 8]), 2)
    products = tf.reshape(tf.matmul(groups, groups, transpose_b=True), [-1, 100])
    return mlp(tf.concat([x, 0.05 * products], 1), (144, 72, 1), "dnn")


def job_matching(inputs: Inputs) -> Any:
    """140 columns with vocabularies, weights or hashes, a layer norm, and a linear part."""
    features, categorical, inner = {}, [], []
    for k in range(140):
        key, places = f"f{k:03}", (1, 1, 2, 6, 14)[k % 5]
        match k % 7:
            case 0:
                features[key] = inputs.numeric(key, 1)
                inner.append(columns.numeric_column(key, normalizer_fn=tf.tanh))
                continue
            case 1 | 2:
                features[key] = inputs.padded(key, 3_000, places)
                column = columns.categorical_column_with_vocabulary_list(key, range(k, 3_000, 2))
            case 3:
                features[key] = inputs.padded(key, 10**8, min(places, 2))
                column = columns.categorical_column_with_hash_bucket(key, 20_000, tf.int64)
            case 4:
                features[key], features[f"{key}_weights"] = inputs.weighted(key, 9_000, places)
                ids = columns.categorical_column_with_identity(key, 9_000)
                column = columns.weighted_categorical_column(ids, f"{key}_weights")
            case _:
                features[key] = (inputs.sparse, inputs.padded)[k % 7 - 5](key, 40_000, places)
                column = columns.categorical_column_with_identity(key, 40_000)
        categorical.append(column)
        inner.append(columns.embedding_column(column, 11))
    x = columns.input_layer(features, inner)
    mean, variance = tf.nn.moments(x, 1, keepdims=True)
    gain, shift = (v1.get_variable(name, x.shape[1:]) for name in ("gain", "shift"))
    x = tf.nn.batch_normalization(x, mean, variance, shift, 1 + gain, 1e-5)
    return columns.linear_model(features, categorical) + mlp(x, (112, 56, 1), "dnn")
