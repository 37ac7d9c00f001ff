"""Writes small real files for the fuzzers to start from, into FOLDER/models and FOLDER/indexes.

python tests/fuzz/make_seeds.py FOLDER
"""

import shutil
import sys
import tempfile
from pathlib import Path

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

v1 = tf.compat.v1


def write_models(models, scratch):
    with v1.Session(graph=tf.Graph()) as session:
        for dtype in ("float16", "bfloat16", "float32", "complex64", "int64", "bool"):
            v1.constant([1, 0] if dtype != "bool" else [True], dtype, shape=[2, 2])
        tf.constant([b"a", b"bc"])
        (models / "constants").write_bytes(session.graph_def.SerializeToString())
        (models / "constants_text").write_text(str(session.graph_def))
    with v1.Session(graph=tf.Graph()) as session:
        v1.get_variable("rows", initializer=[1.0], use_resource=False)
        saver = v1.train.Saver()
        session.run(v1.global_variables_initializer())
        saver.save(session, str(models.parent / "checkpoint" / "model"))
        saver.export_meta_graph(str(models / "meta"))
        saver.export_meta_graph(str(models / "meta_text"), as_text=True)
        (models / "unfrozen").write_bytes(session.graph_def.SerializeToString())

    module = tf.Module()
    module.weight = tf.Variable(1.0)
    module.read = tf.function(module.weight.read_value, input_signature=[])
    tf.saved_model.save(module, str(scratch / "saved"), module.read)
    saved = saved_model_pb2.SavedModel.FromString((scratch / "saved/saved_model.pb").read_bytes())
    saved.meta_graphs[0].ClearField("object_graph_def")
    saved.meta_graphs[0].meta_info_def.ClearField("stripped_op_list")
    (models / "saved").write_bytes(saved.SerializeToString())


def write_indexes(indexes, scratch):
    checkpoints = {
        "whole": [
            ("a", "", [b"x", b"yz"]),
            ("b", "", 1.0),
            ("c", "", tf.zeros([6, 4], "bfloat16")),
        ],
        "rows": [("t", f"6 4 {start},3:-", tf.zeros([3, 4])) for start in (0, 3)],
        "columns": [("t", f"6 4 -:{start},2", tf.zeros([6, 2])) for start in (0, 2)],
    }
    for name, entries in checkpoints.items():
        keys, specs, tensors = zip(*entries)
        tf.raw_ops.SaveV2(
            prefix=str(scratch / name), tensor_names=keys, shape_and_slices=specs, tensors=tensors
        )
        shutil.copy(scratch / f"{name}.index", indexes)


if __name__ == "__main__":
    for name, write in (("models", write_models), ("indexes", write_indexes)):
        folder = Path(sys.argv[1], name)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as temporary:
            write(folder, Path(temporary))
