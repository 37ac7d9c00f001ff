"""Models that explain their scores convert as they are exported."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from ..graphs import assert_same, runner, save, traced

LAYERS = {
    "dense": lambda: [layers.Dense(3, "gelu"), layers.LayerNormalization(), layers.PReLU()],
    "convolution": lambda: [
        layers.Conv1D(3, 2, activation="relu"),
        layers.BatchNormalization(),
        layers.MaxPooling1D(),
        layers.UpSampling1D(),
        layers.GlobalAveragePooling1D(),
    ],
}


def attention(x):
    attended = layers.MultiHeadAttention(2, 2)(x, x)
    return layers.GlobalMaxPooling1D()(layers.Concatenate()([attended, x * attended]))


LAYERS["attention"] = lambda: [attention]


@pytest.mark.parametrize("kind", LAYERS)
def test_keras_layers(tmp_path, kind):
    y = x = keras.Input([5, 4])
    for layer in (*LAYERS[kind](), layers.Flatten(), layers.Dense(1, "sigmoid")):
        y = layer(y)
    model = keras.Model(x, y)

    def explain(features):
        with tf.GradientTape() as tape:
            tape.watch(features)
            score = model(features)
        return {"score": score, "why": tape.gradient(score, features)}

    function = traced(explain, features=tf.TensorSpec([None, 5, 4]))
    run = runner(save(tmp_path, function, weights=[v.value for v in model.variables]))
    for batch in 3, 1:
        features = np.random.default_rng(batch).normal(size=(batch, 5, 4)).astype(np.float32)
        assert_same(run(features=features), function(tf.constant(features)))


def test_the_weights_of_sparse_features(tmp_path):
    table = tf.Variable(np.random.default_rng(0).normal(size=(9, 4)).astype(np.float32))

    def explain(indices, ids, weights):
        rows = [tf.SparseTensor(indices, values, [3, 4]) for values in (ids, weights)]
        bags = [
            tf.nn.safe_embedding_lookup_sparse(table, *rows, combiner=combiner)
            for combiner in ("mean", "sqrtn")
        ]
        bags.append(tf.nn.safe_embedding_lookup_sparse(table, rows[0]))
        fields = tf.stack(bags, 1)
        score = tf.reduce_mean(tf.einsum("bid,bjd->bij", fields, tf.nn.softmax(fields)) ** 2)
        found = tf.gradients(score, [weights, table])
        return dict(zip(["weights_why", "table_why"], map(tf.convert_to_tensor, found)))

    request = {
        "indices": tf.constant([[0, 0], [0, 1], [2, 0]], tf.int64),
        "ids": tf.constant([3, 8, 3], tf.int64),
        "weights": tf.constant([0.5, 2, 1]),
    }
    specs = {name: tf.TensorSpec([None, *x.shape[1:]], x.dtype) for name, x in request.items()}
    function = traced(explain, **specs)
    run = runner(save(tmp_path, function, table=table))
    assert_same(run({name: x.numpy() for name, x in request.items()}), function(**request))
