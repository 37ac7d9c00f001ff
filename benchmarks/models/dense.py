"""Whole dense Keras models, as frozen graphs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from .sampling import Draw

FROZEN_OUTPUT = "Identity:0"
VOCABULARY = 5000


def frozen(build: Callable[[], Any]) -> Callable[[str], Draw]:
    def export(path: str) -> Draw:
        model = build()
        port = model.inputs[0]
        signature = tf.TensorSpec(port.shape, port.dtype, name="input")
        traced = tf.function(lambda x: model(x, training=False)).get_concrete_function(signature)
        graph = convert_variables_to_constants_v2(traced, lower_control_flow=False).graph
        Path(path).write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))
        return lambda batch: {"input:0": _sample(port, batch)}

    return export


@frozen
def transformer() -> Any:
    ids = keras.Input((None,), dtype="int32")
    x = layers.Embedding(VOCABULARY, 256, mask_zero=True)(ids)
    for _ in range(6):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 64)(x, x))
        hidden = layers.Dense(1024, activation="gelu")(x)
        x = layers.LayerNormalization()(x + layers.Dense(256)(hidden))
    return keras.Model(ids, layers.Dense(8)(x[:, 0]))


@frozen
def bilstm() -> Any:
    ids = keras.Input((None,), dtype="int32")
    x = layers.Embedding(VOCABULARY, 64, mask_zero=True)(ids)
    x = layers.Bidirectional(layers.LSTM(64, return_sequences=True))(x)
    return keras.Model(ids, layers.Dense(8)(layers.GRU(32)(x)))


@frozen
def unet() -> Any:
    x = image = keras.Input((None, None, 3))
    skips = []
    for width in (16, 32, 64):
        skips.append(layers.Conv2D(width, 3, padding="same", activation="relu")(x))
        x = layers.MaxPool2D()(skips[-1])
    for skip in skips[:0:-1]:
        up = layers.Conv2DTranspose(skip.shape[-1], 3, strides=2, padding="same")(x)
        x = layers.Concatenate()([up, skip])
    x = layers.UpSampling2D(interpolation="bilinear")(x)
    return keras.Model(image, layers.Conv2D(2, 1)(x))


def _application(name: str) -> Any:
    """A stock classifier, with batch statistics that keep the signal of random weights alive."""
    model = getattr(keras.applications, name)(
        weights=None, input_shape=(128, 128, 3), classes=10, classifier_activation=None
    )
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(_sample(model.inputs[0], 8), training=True)
    return model


def _sample(port: Any, batch: int) -> Any:
    rng = np.random.default_rng(batch)
    shape = [batch] + [size or 24 + 8 * batch for size in port.shape[1:]]
    if port.dtype == "float32":
        return rng.uniform(0, 255, shape).astype(np.float32)
    ids = rng.integers(1, VOCABULARY, shape, np.int32)
    ids[-1, -5:] = 0
    return ids


ResNet50 = frozen(partial(_application, "ResNet50"))
MobileNetV2 = frozen(partial(_application, "MobileNetV2"))
EfficientNetB0 = frozen(partial(_application, "EfficientNetB0"))
