"""The baseline for `mo-serve`: the same server, with a TensorFlow session as its model."""

import sys
from pathlib import Path
from typing import Any

import tensorflow as tf

from mo_ext.serving.server import serve
from mo_ext.serving.settings import Settings
from mo_ext.serving.signatures import Loaded, Signature, read_definitions


def load_in_tensorflow(folder: Path, settings: Settings) -> Loaded:
    session = tf.compat.v1.Session(graph=tf.Graph())
    tf.compat.v1.saved_model.load(session, settings.saved_model_tags.split(","), str(folder))

    def signature(definition: Any) -> Signature:
        tensors = {key: info.name for key, info in definition.inputs.items()}
        fetches = {key: info.name for key, info in definition.outputs.items()}
        return Signature(
            lambda feeds: session.run(fetches, {tensors[key]: x for key, x in feeds.items()}),
            definition,
        )

    definitions = read_definitions(folder, settings.saved_model_tags)
    return {key: signature(definition) for key, definition in definitions.items()}


if __name__ == "__main__":
    serve(sys.argv[1:], load_in_tensorflow)
