"""What the Keras 3 models have in common."""

from typing import Any

import keras
from keras import layers

from ...cases import Feeds
from .saving import Tensors, randomise, specs_like


def inputs_like(example: Feeds) -> Tensors:
    return {
        k: keras.Input(v.shape[1:], dtype="string" if v.dtype == object else v.dtype.name, name=k)
        for k, v in example.items()
    }


def mlp(x: Any, *widths: int, activation: str = "relu") -> Any:
    for width in widths:
        x = layers.Dense(width, activation)(x)
    return x


def export(path: str, inputs: Tensors, outputs: Tensors, spread: float = 0.2) -> None:
    model = randomise(keras.Model(inputs, outputs), spread)
    model.export(path, verbose=False)


def save(model: Any, path: str, example: Feeds) -> None:
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", lambda x: model(x), input_signature=[specs_like(example)])
    archive.write_out(path, verbose=False)
