"""Base folders, names of files, long lists of inputs, and outputs that OpenVINO renames."""

import shutil

import openvino
import pytest
import tensorflow as tf

import mo_ext
from mo_ext.cli.main import run

from ..front.graphs import session, v1


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "model"
    with session() as opened:
        inputs = {f"x{k:02}": v1.placeholder(tf.float32, [1]) for k in range(20)}
        outputs = {"x00": tf.add_n(list(inputs.values())), "x01": inputs["x01"]}
        v1.saved_model.simple_save(opened, str(folder), inputs, outputs)
    return folder


def test_a_base_folder_gives_its_highest_version(saved, tmp_path, capsys):
    base = tmp_path / "ranker"
    shutil.copytree(saved, base / "10")
    for other in ("9", "temp-11"):
        (base / other).mkdir()
    assert run([str(base), "-o", str(tmp_path)]) == 0
    assert f"highest version, {base / '10'}" in capsys.readouterr().out
    assert (tmp_path / "ranker.xml").exists()
    (base / "11").mkdir()  # as while it is being copied: an older one would be a surprise
    assert run([str(base), "-o", str(tmp_path)]) == 1
    assert "11 has no saved_model.pb" in capsys.readouterr().err


@pytest.mark.parametrize("inner", ["", "00000123", "saved_model", "7/saved_model"])
def test_the_name_is_the_models(saved, tmp_path, inner):
    assert mo_ext.convert(shutil.copytree(saved, tmp_path / "ranker" / inner)).name == "ranker"


def test_verbose_lists_every_input(saved, tmp_path, capsys):
    run([str(saved), "-o", str(tmp_path)])
    assert "9 more; --verbose lists all" in capsys.readouterr().out
    run([str(saved), "-o", str(tmp_path), "--verbose"])
    printed = capsys.readouterr().out
    assert all(f"x{k:02}  float32[1]" in printed for k in range(20))


def test_a_note_names_the_output_that_openvino_renames(saved, tmp_path):
    model = mo_ext.convert(saved)
    (note,) = model.imported.notes
    assert "'x00_1'" in note and "output 0" in note
    outputs = openvino.Core().read_model(model.save(tmp_path)).outputs
    assert [output.names for output in outputs] == [{"x00_1"}, {"x01"}]
