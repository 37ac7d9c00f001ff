"""SavedModels, MetaGraphs and checkpoints give the values that TensorFlow restores."""

import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from google.protobuf import text_format
from tensorflow.core.protobuf import saved_model_pb2

from mo_ext.errors import ConversionError
from mo_ext.front.files import Checkpoint, read_model, variable_values

v1 = tf.compat.v1
TABLE = np.arange(4000, dtype=np.float32).reshape(1000, 4)


def as_lists(model):
    return {name: [t.array().tolist() for t in got] for name, got in variable_values(model).items()}


def restored_by_tensorflow(folder):
    with v1.Session(graph=tf.Graph()) as session:
        v1.saved_model.load(session, ["serve"], str(folder))
        reads = {}
        for op in session.graph.get_operations():
            if op.type == "VariableV2":
                reads[op.name] = [op.outputs[0]]
            elif op.type == "VarHandleOp":
                dtype = op.get_attr("dtype")
                reads[op.name] = [tf.raw_ops.ReadVariableOp(resource=op.outputs[0], dtype=dtype)]
        return {name: [np.array(v[0]).tolist()] for name, v in session.run(reads).items()}


@pytest.fixture(scope="module", params=[False, True], ids=["reference", "resource"])
def session_files(request, tmp_path_factory):
    """One graph with plain and partitioned variables, saved in every way that TensorFlow 1 had."""
    folder = tmp_path_factory.mktemp("session")
    (folder / "words.txt").write_text("a\nb\n")
    with v1.Session(graph=tf.Graph()) as session, v1.variable_scope("", use_resource=request.param):
        v1.get_variable("bias", [3])
        v1.get_variable("step", initializer=np.int64(2**40))
        v1.get_variable("rows", [300, 4], partitioner=v1.fixed_size_partitioner(3))
        v1.get_variable("columns", [2, 5], partitioner=v1.fixed_size_partitioner(2, axis=1))
        table = v1.lookup.StaticHashTable(
            tf.lookup.TextFileInitializer(str(folder / "words.txt"), tf.string, -2, tf.int64, -1), 0
        )
        words = v1.sparse_placeholder(tf.string, name="words")
        ragged = tf.RaggedTensor.from_row_lengths(table.lookup(words.values), [1])
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(
            session,
            str(folder / "saved"),
            {"words": words},
            {"z": ragged, "a": ragged.values},
            v1.tables_initializer(),
        )
        saver = v1.train.Saver()
        saver.save(session, str(folder / "training" / "model.ckpt"), global_step=7)
        (folder / "graph.pb").write_bytes(session.graph_def.SerializeToString())
        saver.export_meta_graph(str(folder / "text.meta"), as_text=True)
    return folder, restored_by_tensorflow(folder / "saved"), words, ragged


def rewrite_as_text(folder, target):
    shutil.copytree(folder, target)
    saved = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    (target / "saved_model.pb").unlink()
    (target / "saved_model.pbtxt").write_text(text_format.MessageToString(saved))
    return target


@pytest.mark.parametrize(
    ("model", "checkpoint"),
    [
        ("saved", None),
        ("saved/saved_model.pb", None),
        ("training/model.ckpt-7.meta", None),
        ("text.meta", "training"),
        ("graph.pb", "training/model.ckpt-7"),
        ("graph.pb", "training/model.ckpt-7.index"),
        ("graph.pb", "saved"),
    ],
)
def test_session_variables(session_files, model, checkpoint):
    folder, expected, _, _ = session_files

    got = as_lists(read_model(folder / model, checkpoint=checkpoint and folder / checkpoint))

    assert got == expected
    assert len(got) == 7


@pytest.mark.parametrize("as_text", [False, True])
def test_signatures_assets_and_initializers(session_files, as_text, tmp_path):
    folder, _, words, ragged = session_files
    saved = rewrite_as_text(folder / "saved", tmp_path / "saved") if as_text else folder / "saved"

    model = read_model(saved)

    inputs, outputs = model.signatures["serving_default"]
    parts = ("indices", "values", "dense_shape")
    assert inputs == {f"words/{part}": getattr(words, part).name for part in parts}
    assert list(outputs.items()) == [
        ("a", ragged.values.name),
        ("z/values", ragged.values.name),
        ("z/row_splits", ragged.row_splits.name),
    ]
    assert list(model.assets.values()) == [saved / "assets" / "words.txt"]
    assert [model.graph.nodes[name].op for name in model.assets] == ["Const"]
    assert model.init_ops[0] == "init_all_tables"
    assert model.name == "saved"
    assert set(model.files) == {path for path in saved.rglob("*") if path.is_file()}


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras3", "keras2"])
def test_keras_variables(library, tmp_path):
    layers = library.layers
    model = library.Sequential(
        [
            library.Input([2], dtype="int32"),
            layers.Embedding(9, 3),
            layers.Dense(3),
            layers.Dense(3),
        ]
    )
    model.export(str(tmp_path / "saved"))
    expected = restored_by_tensorflow(tmp_path / "saved")

    assert len(expected) >= 5
    assert as_lists(read_model(tmp_path / "saved")) == expected
    assert as_lists(read_model(rewrite_as_text(tmp_path / "saved", tmp_path / "text"))) == expected


def test_mutable_tables_and_variables_of_one_name(tmp_path):
    module = tf.Module()
    module.first, module.second = tf.Variable([1.0], name="v"), tf.Variable([2.0], name="v")
    module.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    module.table.insert(["key"], tf.constant([5], tf.int64))
    module.dense = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.0, -1, -2, 4)
    tf.saved_model.save(module, str(tmp_path))

    assert sorted(as_lists(read_model(tmp_path)).values(), key=str) == [
        [[1.0]],
        [[2.0]],
        [[[-1]] * 4, [[0.0]] * 4],
        [[b"key"], [5]],
    ]


def test_renamed_keys_follow_the_saver(tmp_path):
    with v1.Session(graph=tf.Graph()) as session:
        a, b = v1.Variable(1.0, name="a"), v1.Variable(2.0, name="b")
        v1.Variable(3.0, name="unsaved")
        session.run(v1.global_variables_initializer())
        v1.train.Saver({"a": b, "b": a}).save(session, str(tmp_path / "model"))

    assert as_lists(read_model(tmp_path / "model.meta")) == {"a": [1.0], "b": [2.0]}


def test_the_checkpoint_of_another_model_is_refused(session_files, tmp_path):
    save(tmp_path / "other", {"bias": np.zeros(4, np.float32)})
    values = variable_values(read_model(session_files[0] / "saved", checkpoint=tmp_path / "other"))

    with pytest.raises(ConversionError, match=r"float32 \[4\] for 'bias'"):
        values["bias"]
    with pytest.raises(ConversionError, match="no tensor 'step'"):
        values["step"]


def test_tags(tmp_path):
    builder = v1.saved_model.Builder(str(tmp_path / "m"))
    with v1.Session(graph=tf.Graph()) as session:
        tf.constant(1, name="first")
        builder.add_meta_graph_and_variables(session, ["train"])
        tf.constant(2, name="second")
        builder.add_meta_graph(["serve", "gpu"])
    builder.save()

    assert list(read_model(tmp_path / "m", tags=["train"]).graph.nodes) == ["first"]
    assert "second" in read_model(tmp_path / "m", tags=["gpu", "serve"]).graph.nodes
    with pytest.raises(ConversionError, match="'train' or 'gpu,serve'"):
        read_model(tmp_path / "m")


def save(prefix, tensors, specs=None):
    names = [name.partition("#")[0] for name in tensors]
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=names,
        shape_and_slices=specs or [""] * len(names),
        tensors=[tf.constant(value) for value in tensors.values()],
    )


def test_checkpoint_types_and_an_index_of_many_blocks(tmp_path):
    tensors = {f"{i}{'x' * 1000}": np.int32(i) for i in range(600)} | {
        "strings": np.array([[b"", b"\0\xff"], [b"x" * 300, b"y"]], object),
        "string": np.array(b"one", object),
        "no strings": np.empty((0, 2), object),
        "empty": np.empty((0, 2), np.float32),
        "flags": np.array([True, False]),
        "half": np.float16([1.5]),
        "brain": np.array(-2.5, tf.bfloat16.as_numpy_dtype),
    }
    save(tmp_path / "c", tensors)

    checkpoint = Checkpoint(tmp_path / "c")

    assert set(checkpoint) == set(tensors)
    for key, value in tensors.items():
        got = checkpoint.tensor(key).array()
        assert (got.shape, got.tolist()) == (value.shape, value.tolist())


@pytest.mark.parametrize(
    ("spec", "index", "pieces"),
    [
        ("", np.s_[:], 2),
        ("1000 4 64,936:-", np.s_[64:], 1),
        ("1000 4 100,5:0,4", np.s_[100:105], 1),
        ("1000 4 60,10:1,2", np.s_[60:70, 1:3], 2),
    ],
)
def test_slices_in_several_shards_are_views(spec, index, pieces, tmp_path):
    save(tmp_path / "a", {"table": TABLE[64:]}, ["1000 4 64,936:-"])
    save(tmp_path / "b", {"table": TABLE[:64]}, ["1000 4 0,64:-"])
    tf.raw_ops.MergeV2Checkpoints(
        checkpoint_prefixes=[str(tmp_path / "a"), str(tmp_path / "b")],
        destination_prefix=str(tmp_path / "c"),
    )

    stored = Checkpoint(tmp_path / "c").tensor("table", spec)

    np.testing.assert_array_equal(stored.array(), TABLE[index])
    assert len(stored.pieces) == pieces
    for piece in stored.pieces:
        assert isinstance(piece.base.base, memoryview)


def test_column_slices_are_put_together_and_gaps_refused(tmp_path):
    parts = {"table#0": TABLE[:, :1], "table#1": TABLE[:, 1:], "gappy": TABLE[:5]}
    save(tmp_path / "c", parts, ["1000 4 -:0,1", "1000 4 -:1,3", "1000 4 0,5:-"])
    checkpoint = Checkpoint(tmp_path / "c")

    np.testing.assert_array_equal(checkpoint.tensor("table").array(), TABLE)
    with pytest.raises(ConversionError, match="leave a gap"):
        checkpoint.tensor("gappy")
    with pytest.raises(ConversionError, match=r"shape \[1000, 4\]"):
        checkpoint.tensor("table", "999 4 0,5:-")


def test_variables_split_over_shards_by_size(tmp_path):
    module = tf.Module()
    module.table = tf.Variable(TABLE)
    policy = tf.train.experimental.MaxShardSizePolicy(5000)
    options = tf.saved_model.SaveOptions(experimental_sharding_callback=policy)
    tf.saved_model.save(module, str(tmp_path), options=options)

    assert len(list(tmp_path.glob("variables/*.data-*"))) > 2
    assert list(as_lists(read_model(tmp_path)).values()) == [[TABLE.tolist()]]
