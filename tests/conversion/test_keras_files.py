"""Files of Keras 2, the inputs of both versions, and Keras's choice of backend."""

import json
import os
import subprocess
import sys
import zipfile

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import mo_ext

layers = tf_keras.layers
IDS = {"a": np.int32([[1, 2, 0], [3, 0, 0]]), "b": np.int32([[4, 5, 6], [7, 8, 0]])}

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def answers(model, feeds, **options):
    return list(mo_ext.load(mo_ext.convert(model).save("m.xml", **options))(feeds).values())


@pytest.fixture(scope="module")
def keras2_model():
    """Keras 3 would compute its first two outputs otherwise, and cannot load the rest."""
    a, b = (tf_keras.Input([3], dtype="int32", name=name) for name in IDS)
    masked = layers.Embedding(9, 2, "he_normal", mask_zero=True)(a)
    plain = layers.Embedding(9, 2, "he_normal")(b)
    pooled = layers.GlobalAveragePooling1D()(layers.Add()([masked, plain]))
    outputs = [
        pooled,
        layers.Dense(2, "hard_sigmoid")(pooled),
        layers.LSTM(2, unroll=True)(layers.Attention()([plain, plain])),
        tf.reduce_sum(plain * 2.0, 1)[:, ::-1],
    ]
    return tf_keras.Model([a, b], tf.concat(outputs, 1))


@pytest.mark.parametrize("name", ["m.h5", "m.keras"])
def test_keras_2_loads_its_own_files(keras2_model, name):
    keras2_model.save(name)
    np.testing.assert_allclose(answers(name, IDS)[0], keras2_model([*IDS.values()]), atol=1e-5)


def test_a_keras_2_file_without_keras_2_is_refused(keras2_model, monkeypatch):
    keras2_model.save("m.h5")
    monkeypatch.setitem(sys.modules, "tf_keras", None)
    with pytest.raises(mo_ext.ConversionError, match=r"needs Keras 2(.|\n)*pip install"):
        mo_ext.convert("m.h5")


def test_a_file_of_weights_is_refused(keras2_model):
    keras2_model.save_weights("m.h5")
    with pytest.raises(mo_ext.ConversionError, match="holds no model"):
        mo_ext.convert("m.h5")


def dense_with(module, function, **more):
    activation = {"class_name": "function", "module": module, "config": function, **more}
    return "Dense", {"units": 1, "activation": activation}


@pytest.mark.parametrize("name", ["m.h5", "m.keras"])
@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (("Lambda", layers.Lambda(lambda x: x).get_config()), "'Lambda' is stored code"),
        (("MyLayer", {}), "'MyLayer' is stored code"),
        (dense_with("builtins", "print"), "'print'"),
        (dense_with("colorsys", "relu"), "'relu'"),
        (dense_with("keras.utils", "relu", registered_name="normalize"), "'relu'"),
        (("TFOpLambda", {"function": "io.write_file"}), "calls tf.io.write_file"),
        (("TFOpLambda", {"function": "numpy_function"}), "calls tf.numpy_function"),
        (("InstanceMethod", {"attr_name": "tofile"}), "uses 'tofile'"),
        (("ClassMethod", {"cls_symbol": "Variable", "method_name": "shape"}), "uses 'shape'"),
        (("StringLookup", {"vocabulary": "words.txt"}), "read the file words.txt"),
    ],
)
def test_a_keras_2_file_may_only_compute(name, layer, cause):
    entry = dict(zip(["class_name", "config"], layer))
    config = json.dumps({"class_name": "Sequential", "config": {"layers": [entry]}})
    if name == "m.h5":
        with h5py.File(name, "w") as file:
            file.attrs.update(keras_version=np.bytes_("2.4.0"), model_config=config)
    else:
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("metadata.json", '{"keras_version": "2.15.0"}')
            archive.writestr("config.json", config)
    with pytest.raises(mo_ext.ConversionError, match=f"safe mode: .*{cause}"):
        mo_ext.convert(name)


@pytest.mark.parametrize("version", [keras, tf_keras], ids=["keras3", "keras2"])
def test_sparse_and_ragged_inputs_take_their_parts(version):
    class RowSums(version.layers.Layer):
        def call(self, x):
            return tf.reduce_sum(x, 1)

        def compute_output_shape(self, shape):
            return shape[0], shape[2]

    history = version.Input([None, 2], ragged=True, name="history")
    tags = version.Input([4], sparse=True, name="tags")
    model = version.Model([history, tags], RowSums()(history) + version.layers.Dense(2)(tags))
    ragged = tf.RaggedTensor.from_row_splits([[1.0, 2], [3, 4], [5, 6]], [0, 2, 2, 3])
    sparse = tf.SparseTensor([[0, 1], [2, 3]], [1.5, 2], [3, 4])
    feeds = {f"history/{part}": getattr(ragged, part).numpy() for part in ("values", "row_splits")}
    for part in "indices", "values", "dense_shape":
        feeds[f"tags/{part}"] = getattr(sparse, part).numpy()
    (got,) = answers(model, feeds, verify=True)
    np.testing.assert_allclose(got, model([ragged, sparse]), atol=1e-5)


@pytest.mark.parametrize("name", ["m.h5", "m.keras"])
def test_a_keras_2_file_with_a_ragged_input(name):
    ids = tf_keras.Input([None], dtype="int64", ragged=True, name="ids")
    model = tf_keras.Model(ids, tf.reduce_sum(layers.Embedding(9, 2)(ids), 1))
    model.save(name)
    (got,) = answers(name, {"ids/values": [1, 2, 8], "ids/row_splits": [0, 2, 2, 3]})
    np.testing.assert_allclose(got, model(tf.ragged.constant([[1, 2], [], [8]])), atol=1e-6)


def test_the_command_overrides_the_backend_and_the_library_names_it(monkeypatch):
    model = keras.Sequential([keras.Input([1], name="x"), keras.layers.Dense(2)])
    model.save("m.keras")
    command = [sys.executable, "-m", "mo_ext", "m.keras"]
    subprocess.run(command, env=os.environ | {"KERAS_BACKEND": "jax"}, check=True)
    (got,) = mo_ext.load("m.xml")(x=[[2.0]]).values()
    np.testing.assert_allclose(got, model(np.float32([[2]])), atol=1e-6)

    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    for source in model, "m.keras":
        with pytest.raises(mo_ext.ConversionError, match=r"on jax.*\n.*KERAS_BACKEND=tensorflow"):
            mo_ext.convert(source)
