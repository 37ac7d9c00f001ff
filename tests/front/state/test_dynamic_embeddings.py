"""The tables of Recommenders Addons give the answers that `addons/record.py` recorded."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from tensorflow.core.protobuf import saved_model_pb2

from mo_ext.errors import ConversionError

from ..graphs import assert_same, imported, runner


@pytest.fixture
def models(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "addons" / "models.zip", tmp_path)
    return tmp_path


def assert_as_recorded(folder):
    expected = dict(np.load(folder / "answers.npz"))
    model = runner(folder)
    assert_same(model(ids=expected.pop("ids")), expected)
    assert_same(model(ids=np.int64([])), {name: x[:0] for name, x in expected.items()})


def with_flavour(folder, flavour):
    """The other tables need a GPU or a server, so their graphs are made from a cuckoo table's."""
    model = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    graph = model.meta_graphs[0].graph_def
    for nodes in (graph.node, *(function.node_def for function in graph.library.function)):
        for node in nodes:
            node.op = node.op.replace("CuckooHashTable", flavour)
            node.attr.pop("init_size", None)
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    return folder


@pytest.mark.parametrize("saving", ["checkpoint", "files", "sharded_files", "session"])
def test_each_way_of_saving(models, saving):
    assert_as_recorded(models / saving)


@pytest.mark.parametrize("flavour", ["HkvHashTable", "RedisTable"])
def test_other_flavours(models, flavour):
    assert_as_recorded(with_flavour(models / "files", flavour))


def test_one_shard_gathers_the_files_of_several_workers(models):
    folder = models / "files" / "variables" / "TFRADynamicEmbedding"
    for path in list(folder.iterdir()):
        data = path.read_bytes()
        for rank, half in enumerate([data[: len(data) // 2], data[len(data) // 2 :]]):
            path.with_name(path.name.replace("rank0_size1", f"rank{rank}_size2")).write_bytes(half)
        path.unlink()
    assert_as_recorded(models / "files")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-12]), "3 values for each key"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "cut short"),
        (Path.unlink, "is missing"),
        (lambda path: shutil.rmtree(path.parent), "is missing"),
    ],
)
def test_damaged_files_are_refused(models, damage, words):
    damage(next((models / "files").rglob("*-values")))
    with pytest.raises(ConversionError, match=words):
        imported(models / "files")


def test_a_table_that_stays_in_redis_is_refused(models):
    for path in (models / "files").rglob("*_size1-*"):
        path.write_bytes(b"")
    with pytest.raises(ConversionError, match="entries are in Redis"):
        imported(with_flavour(models / "files", "RedisTable"))


def test_an_export_in_training_mode_names_the_switch(models):
    with pytest.raises(ConversionError, match="enable_inference_mode"):
        imported(models / "training")
