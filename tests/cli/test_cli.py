"""The `mo-convert` command and the Python functions that share its options."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
import tensorflow as tf
from support import EXAMPLE

import mo_ext
from mo_ext import ops
from mo_ext.cli import main as cli
from mo_ext.cli import progress
from mo_ext.conversion import pipeline
from mo_ext.conversion.options import FLAGS
from mo_ext.plugins.registry import built_in

v1 = tf.compat.v1
ROOT = Path(__file__).parents[2]
TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)


def lookup_graph():
    with tf.Graph().as_default() as graph:
        ids = v1.placeholder(tf.int32, [None], "ids")
        gain = v1.placeholder(tf.float32, [], "gain")
        tf.nn.relu(tf.multiply(tf.gather(TABLE, ids, name="rows"), gain, "scaled"), "y")
    return graph.as_graph_def()


@pytest.fixture(autouse=True)
def folder(in_tmp_path):
    Path("net.pb").write_bytes(lookup_graph().SerializeToString())


def command(*arguments, **keywords):
    python = [sys.executable, "-X", "importtime", "-m", "mo_ext"]
    return subprocess.run([*python, *arguments], capture_output=True, text=True, **keywords)


def test_the_command_loads_nothing_heavy():
    done = command("net.pb")
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "net.xml" in done.stdout and "numpy" in loaded
    assert not loaded & {"google", "tensorflow", "keras", "openvino"}


def test_equal_conversions_give_equal_files():
    for seed in "12":
        command(EXAMPLE, "-n", "m", "-o", seed, env=os.environ | {"PYTHONHASHSEED": seed})
    for name in ("m.xml", "m.bin"):
        assert Path("1", name).read_bytes() == Path("2", name).read_bytes()


@pytest.mark.parametrize(
    ("arguments", "xml"),
    [
        ("net.pb", "net.xml"),
        ("net.pb --output_model a/b.v2", "a/b.v2.xml"),
        ("net.pb --output_model a/", "a/net.xml"),
        ("net.pb --output_model=b.xml -o a", "a/b.xml"),
        ("--input_model net.pb --output_dir a --model_name c", "a/c.xml"),
        ("-m net.pb --framework tf --use_legacy_frontend --input_model_is_text FALSE", "net.xml"),
        ("--silent net.pb --log_level=ERROR", "net.xml"),
    ],
)
def test_where_the_files_go(arguments, xml):
    assert cli.run(arguments.split()) == 0
    written = {str(path) for path in Path().rglob("*") if path.is_file()}
    assert written == {"net.pb", xml, xml.replace(".xml", ".bin")}
    np.testing.assert_array_equal(mo_ext.load(xml)(ids=[1], gain=2)["y"], TABLE[[1]] * 2)


def test_the_summary(capsys):
    assert cli.run([EXAMPLE, "--input", "age[batch,1],occupation,skills,jobs_viewed"]) == 0
    text = capsys.readouterr().out
    for part in ("float32[batch, 1]", "probability:0", "6 sparse lookups", "wide_deep.bin"):
        assert part in text


def test_the_summary_of_many_inputs_is_short(capsys):
    with tf.Graph().as_default() as graph:
        tf.add_n([v1.placeholder(tf.float32, [2], f"x{k}") for k in range(300)])
    Path("many.pb").write_bytes(graph.as_graph_def().SerializeToString())
    assert cli.run(["many.pb"]) == 0
    text = capsys.readouterr().out
    assert "and 289 more" in text and text.count("\n") < 20


def test_the_summary_counts_bags_inside_branches(capsys):
    with tf.Graph().as_default() as graph:
        ids = v1.placeholder(tf.int32, [None, 2], "ids")
        sides = (lambda k=k: tf.reduce_sum(tf.gather(TABLE + k, ids), 1) for k in range(2))
        tf.identity(tf.cond(v1.placeholder(tf.bool, [], "first"), *sides), "y")
    Path("net.pb").write_bytes(graph.as_graph_def().SerializeToString())

    assert cli.run(["net.pb"]) == 0
    assert "2 sparse lookups into embedding bags" in capsys.readouterr().out


def test_names_cannot_steer_the_terminal(capsys):
    Path("odd.pb").write_bytes(Path("net.pb").read_bytes().replace(b"gain", b"\x1b[2J"))
    assert cli.run(["odd.pb"]) == 0
    assert cli.run(["odd.pb", "--output", "\x1b[0m"]) == 2
    printed = "".join(capsys.readouterr())
    assert "\x1b" not in printed and r"\x1b[2J" in printed


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "Give a model"),
        ("net.pb --saved_model_dir other", 2, "Give one model"),
        ("net.pb --frobnicate", 2, "--frobnicate"),
        ("net.pb --batch none", 2, "--batch takes a positive whole number"),
        ("net.pb --bad_indices wrap", 2, "raise or ignore"),
        ("net.pb --silent=maybe", 2, "True or False"),
        ("net.pb --framework onnx", 2, "--framework takes tf"),
        ("net.pb --scale 2 --scale_values [2]", 2, "not both"),
        ("net.pb --transform=Pruning", 2, "--transform is not offered"),
        ("net.pb --tensorboard_logdir logs", 2, "--tensorboard_logdir is not offered"),
        ("net.pb --disable lower", 2, "the IR needs it"),
        ("missing.pb", 1, "does not exist"),
        ("net.pb -o net.pb", 1, "Cannot write"),
    ],
)
def test_errors_are_short(arguments, status, message, capsys):
    assert cli.run(arguments.split()) == status
    error = capsys.readouterr().err
    assert message in error and error.count("\n") <= 3
    assert os.listdir() == ["net.pb"]


def test_an_unexpected_exception_has_a_traceback_only_if_verbose(monkeypatch, capsys):
    monkeypatch.setattr(pipeline, "write_document", lambda *_: 1 / 0)
    assert cli.run(["net.pb"]) == 1
    error = capsys.readouterr().err
    assert "ZeroDivisionError" in error and "Traceback" not in error
    assert cli.run(["net.pb", "--verbose"]) == 1
    assert "Traceback" in capsys.readouterr().err


def test_rules_can_be_disabled_from_the_environment(monkeypatch, capsys):
    assert cli.run([EXAMPLE, "--log_level", "INFO"]) == 0
    assert " skip_unique" in capsys.readouterr().err
    monkeypatch.setenv("MO_DISABLED_TRANSFORMS", "skip_unique,old.Pass")
    assert cli.run([EXAMPLE, "--verbose"]) == 0
    error = capsys.readouterr().err
    assert " skip_unique" not in error and "old.Pass" in error


def test_every_optimization_can_be_disabled():
    records = mo_ext.convert(EXAMPLE).records.values()
    used = {built_in().rules[name] for record in records for name in record.applied}
    stages = {rule.stage for rule in used} - {"lower", "finish"}
    assert stages >= {"simplify", "fuse", "columns"}
    for stage in sorted(stages):
        names = [rule.name for rule in used if rule.stage == stage]
        model = mo_ext.convert(EXAMPLE, disable=names, verify=True)
        assert not any(record.applied[name] for record in model.records.values() for name in names)


@pytest.mark.parametrize("name", ["lower", "add_strings"])
def test_a_rule_that_the_ir_needs_cannot_be_disabled(name):
    with pytest.raises(mo_ext.ConversionError, match="the IR needs it"):
        mo_ext.convert(EXAMPLE, disable=name)


def test_progress_on_separate_lines(capsys):
    assert cli.run(["net.pb", "--progress", "--stream_output"]) == 0
    error = capsys.readouterr().err
    assert "importing" in error and "stage fuse" in error and "writing weights" in error


def test_the_bar_is_drawn_on_a_terminal_and_then_erased(monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 0)
    screen, terminal = pty.openpty()
    with open(terminal, "w") as stream, open(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", stream)
        assert cli.run([EXAMPLE]) == 0
        print("end", file=stream, flush=True)
        drawn = b""
        while b"end" not in drawn:
            drawn += shown.read(4096)
    assert drawn.startswith(b"\r[") and b"\r\x1b[Kend" in drawn


def test_every_option_is_documented():
    page = (ROOT / "docs" / "cli.md").read_text("utf-8")
    assert not [name for name in FLAGS if f"`--{name}" not in page]


def test_convert_takes_python_values():
    model = mo_ext.convert(
        lookup_graph(), input=["ids[2]"], freeze_placeholder_with_value="gain->3", output=["scaled"]
    )
    results = mo_ext.load(model.save("m"))(ids=[3, 0])
    np.testing.assert_array_equal(results["scaled"], TABLE[[3, 0]] * 3)
    assert list(model.records) == list(model.stages) and model.records["import"].op_count == 2
    with pytest.raises(mo_ext.UsageError, match="no option 'outputs'"):
        mo_ext.convert("net.pb", outputs=["y"])


def test_bad_indices():
    with pytest.raises(mo_ext.InferenceError, match="rows"):
        mo_ext.load(mo_ext.convert("net.pb").save("m"))(ids=[4], gain=1)
    lenient = mo_ext.load(mo_ext.convert("net.pb", bad_indices="ignore").save("m"))
    np.testing.assert_array_equal(lenient(ids=[-1, 1], gain=1)["y"], [[0, 0, 0], TABLE[1]])


def test_a_converted_model_as_networkx_and_as_openvino():
    import openvino

    model = mo_ext.convert("net.pb")
    assert nx.is_directed_acyclic_graph(model.graph) and len(model.graph) == len(model.flow.ops)
    compiled = openvino.compile_model(model.to_openvino(), "CPU")
    np.testing.assert_array_equal(compiled({"ids": np.int32([2]), "gain": 1.0})["y"], TABLE[[2]])
    assert os.listdir() == ["net.pb"]


def test_a_pass_between_the_steps():
    graph = mo_ext.infer(mo_ext.read("net.pb", bad_indices="ignore"))
    graph = mo_ext.transform(graph, until="fuse")
    (relu,) = (op for op in nx.topological_sort(graph) if isinstance(op, ops.Relu))
    graph = mo_ext.transform(graph.replace({relu: relu + 1}))
    results = mo_ext.load(mo_ext.write(graph, "m.xml"))(ids=[1, 9], gain=1)
    np.testing.assert_array_equal(results["y"], [TABLE[1] + 1, [1, 1, 1]])


def test_a_copy_by_networkx_is_not_written_as_an_empty_model():
    graph = mo_ext.infer(mo_ext.read("net.pb"))
    with pytest.raises(mo_ext.UsageError, match="no outputs"):
        mo_ext.write(graph.copy(), "m.xml")


def test_names_may_come_from_an_iterator():
    converted = mo_ext.convert("net.pb", output=iter(["rows"]))
    assert mo_ext.load(converted.save("m.xml")).output_names == ("rows:0",)


def test_only_dims_that_are_one_size_share_a_name():
    inputs = "age[batch,1],occupation[batch,1],skills[?,1..9],jobs_viewed"
    xml = ElementTree.parse(mo_ext.convert(EXAMPLE, input=inputs).save("m"))
    interface = json.loads(xml.find("rt_info/mo_convert/interface").get("value"))
    shapes = [entry["shape"] for entry in interface["inputs"]]
    assert shapes == [["batch", 1], ["batch", 1], ["?", "1..9"], ["?", "?"]]


def test_every_export_loads():
    assert all(getattr(mo_ext, name) for name in mo_ext.__all__)


@pytest.mark.parametrize(
    "arguments", ["--input_meta_graph ckpt.meta", "graph.pb --input_checkpoint ckpt"]
)
def test_graphs_with_checkpoints(arguments):
    with tf.Graph().as_default() as graph, v1.Session() as session:
        tf.gather(v1.Variable(TABLE, name="w"), v1.placeholder(tf.int32, [None], "ids"), name="y")
        Path("graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, "./ckpt")
    assert cli.run([*arguments.split(), "--output", "y", "-n", "m", "--verify"]) == 0
    np.testing.assert_array_equal(mo_ext.load("m.xml")(ids=[3])["y"], TABLE[[3]])
