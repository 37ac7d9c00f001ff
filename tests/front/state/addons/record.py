"""Writes models.zip: SavedModels with dynamic embedding tables, and the library's answers.

It needs Python 3.11, tensorflow-recommenders-addons 0.8.1 and tf_keras, with TF_USE_LEGACY_KERAS=1.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_recommenders_addons import dynamic_embedding as de

KEYS = np.array([1, 2, 7, -5, 2**40 + 1, 10])
ROWS = np.arange(18, dtype=np.float32).reshape(6, 3)
IDS = np.array([1, 3, -5, 2**40 + 1, 10, 2, 1, 2**40])
OPTIONS = tf.saved_model.SaveOptions(namespace_whitelist=["TFRA"])


def variable(name, shards, saver):
    creator = de.CuckooHashTableCreator(saver=saver)
    devices = ["/CPU:0"] * shards
    return de.get_variable(name, dim=3, initializer=0.5, devices=devices, kv_creator=creator)


def answers(table, ids):
    rows, exists = table.lookup(ids, return_exists=True)
    column = tf.cast(ids % 8, tf.float32)[:, None]
    own_defaults = table.tables[0].lookup(ids, tf.tile(column, [1, 3]))
    first_default = table.tables[0].lookup(ids[:, None], tf.constant(ROWS[:5] - 9))
    return {"rows": rows, "exists": exists, "own": own_defaults, "first": first_default}


def record(folder, shards, saver=None):
    module = tf.Module()
    module.table = variable(folder.name, shards, saver)
    module.table.upsert(KEYS, ROWS)
    spec = tf.TensorSpec([None], tf.int64, "ids")
    serve = tf.function(lambda ids: answers(module.table, ids), input_signature=[spec])
    tf.saved_model.save(module, str(folder), serve, options=OPTIONS)
    np.savez(folder / "answers.npz", ids=IDS, **serve(IDS))


def record_session(folder):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        table, ids = (
            variable(folder.name, 2, de.FileSystemSaver()),
            v1.placeholder(tf.int64, [None]),
        )
        session.run(table.upsert(KEYS, ROWS))
        outputs = answers(table, ids)
        v1.saved_model.simple_save(session, str(folder), {"ids": ids}, outputs)
        np.savez(folder / "answers.npz", ids=IDS, **session.run(outputs, {ids: IDS}))


def record_training(folder):
    ids = tf.keras.Input([1], dtype=tf.int64)
    model = tf.keras.Model(ids, de.keras.layers.Embedding(3, name="training")(ids))
    tf.saved_model.save(model, str(folder), options=OPTIONS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        record_training(Path(root, "training"))
        de.enable_inference_mode()
        record(Path(root, "checkpoint"), 2)
        record(Path(root, "files"), 1, de.FileSystemSaver())
        record(Path(root, "sharded_files"), 2, de.FileSystemSaver())
        record_session(Path(root, "session"))
        shutil.make_archive(str(Path(__file__).with_name("models")), "zip", root)
