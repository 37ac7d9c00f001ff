"""Keras files, Keras models and `tf.function`s."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import mo_ext
from mo_ext.cli import main as cli

FEEDS = {"Price": np.array([[0.5], [2]], np.float32), "item": np.array([[70], [5]])}


def ranking_model():
    inputs = {
        "Price": keras.Input([1], name="Price"),
        "item": keras.Input([1], dtype="int64", name="item"),
    }
    ids = keras.layers.IntegerLookup(vocabulary=[30, 70, 90])(inputs["item"])
    rows = keras.layers.Flatten()(keras.layers.Embedding(4, 3)(ids))
    joined = keras.layers.Dropout(0.5)(keras.layers.Concatenate()([rows, inputs["Price"]]))
    return keras.Model(inputs, keras.layers.Dense(2, name="score")(joined))


def test_a_keras_model_with_a_table(tmp_path):
    model = ranking_model()
    results = mo_ext.load(mo_ext.convert(model).save(tmp_path))(FEEDS)
    np.testing.assert_allclose(results["score"], model(FEEDS), atol=1e-5)


def test_a_keras_file(tmp_path):
    model = ranking_model()
    model.save(tmp_path / "ranker.keras")
    assert cli.run([str(tmp_path / "ranker.keras"), "-o", str(tmp_path), "--verify"]) == 0
    results = mo_ext.load(tmp_path / "ranker.xml")(FEEDS)
    np.testing.assert_allclose(results["score"], model(FEEDS), atol=1e-5)


def test_an_h5_file_under_any_name(tmp_path):
    model = keras.Sequential([keras.Input([1], name="x"), keras.layers.Dense(2)])
    model.save(tmp_path / "m.h5")
    converted = mo_ext.convert((tmp_path / "m.h5").rename(tmp_path / "download"))
    (got,) = mo_ext.load(converted.save(tmp_path))(x=FEEDS["Price"]).values()
    np.testing.assert_allclose(got, model(FEEDS["Price"]), atol=1e-5)


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_code_in_a_keras_file_is_refused(tmp_path, name):
    keras.Sequential([keras.Input([1]), keras.layers.Lambda(lambda x: x + 1)]).save(tmp_path / name)
    with pytest.raises(mo_ext.ConversionError, match="safe mode"):
        mo_ext.convert(tmp_path / name)


@pytest.mark.parametrize("is_concrete", [False, True])
def test_a_function_with_a_table_and_a_variable(tmp_path, is_concrete):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), 0)
    weights = tf.Variable([10.0, 20.0, 30.0])

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "words")])
    def score(words):
        return {"score": tf.gather(weights, table.lookup(words))}

    model = mo_ext.convert(score.get_concrete_function() if is_concrete else score)
    assert mo_ext.load(model.save(tmp_path))(words=["b", "?"])["score"].tolist() == [30, 10]


def test_a_function_without_a_signature_is_refused():
    with pytest.raises(mo_ext.UsageError, match="input_signature"):
        mo_ext.convert(tf.function(lambda x: x))
