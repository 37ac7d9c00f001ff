"""A loaded model, its two files, and the processes that it is handed to."""

import json
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import google_crc32c
import numpy as np
import pytest
import tensorflow as tf
from support import spec

import mo_ext
from mo_ext.runtime.openvino.engine import import_openvino
from mo_ext.testing import convert_function

IDS = np.array([[1, 2], [39_999, 0]])
IMAGE = np.ones((1, 4, 4, 1), "f")


def save_ranker(path, seed):
    table = np.random.default_rng(seed).normal(size=(40_000, 8)).astype("f")

    def score(ids):
        return tf.nn.relu(tf.reduce_sum(tf.gather(table, ids), 1) @ table[:8])

    model = convert_function(score, ids=spec(tf.int64, None, 2))
    return model.converted.save(path), model.run_tensorflow(ids=IDS)[0]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    filters = np.ones((3, 3, 1, 2), "f")
    image = convert_function(
        lambda x: tf.nn.conv2d(x, filters, 1, "SAME"), x=spec("float32", 1, 4, 4, 1)
    )
    image.converted.save(folder / "image.xml")
    return folder, [save_ranker(folder / f"{seed}.xml", seed)[1] for seed in (0, 1)]


@pytest.fixture
def folder(originals, tmp_path):
    return shutil.copytree(originals[0], tmp_path / "models")


@pytest.fixture
def is_right(originals):
    return lambda model: np.allclose(model(ids=IDS)["output_0"], originals[1][0], atol=1e-5)


WAYS = pytest.mark.parametrize("options", [{}, {"join_inputs": False}, {"mapped": True}])


@WAYS
def test_the_weights_of_another_conversion_are_refused(folder, options):
    shutil.copy(folder / "1.bin", folder / "0.bin")

    with pytest.raises(mo_ext.InferenceError, match=r"0\.bin is not the file .* with .*0\.xml"):
        mo_ext.load(folder / "0.xml", **options)


@pytest.mark.parametrize("options", [{}, {"join_inputs": False}])
def test_a_loaded_model_does_not_depend_on_its_files(folder, is_right, options):
    model = mo_ext.load(folder / "0.xml", **options)
    for contents in (folder / "1.bin").read_bytes(), b"":
        (folder / "0.bin").write_bytes(contents)
        assert is_right(model)
    shutil.rmtree(folder)

    assert is_right(pickle.loads(pickle.dumps(model)))


def test_a_mapped_model_is_pickled_by_its_path(folder, is_right):
    pickled = pickle.dumps(mo_ext.load(folder / "0.xml", mapped=True))

    assert len(pickled) < 1000 and is_right(pickle.loads(pickled))


def test_models_share_equal_tables(folder):
    models = [mo_ext.load(folder / f"{number}.xml") for number in (0, 0, 1)]
    tables = [max((piece for _, piece in x._files.weights._pieces), key=len) for x in models]

    assert tables[0] is tables[1] is not tables[2]


def test_the_plan_adds_no_weights(folder):
    assert (folder / "0.bin").stat().st_size < 40_000 * 8 * 4 + 2000


def test_windows_line_ends_keep_the_plan(folder, is_right):
    xml = folder / "0.xml"
    xml.write_bytes(xml.read_bytes().replace(b"\n", b"\r\n"))
    model = mo_ext.load(xml)

    assert is_right(model) and {step.place for step in model.profile({"ids": IDS})} == {"kernel"}


def test_an_ir_that_another_tool_rewrote_runs_its_layers(folder, is_right):
    openvino = import_openvino()
    openvino.save_model(openvino.Core().read_model(folder / "0.xml"), folder / "saved.xml", False)

    assert is_right(mo_ext.load(folder / "saved.xml"))


def rewrite_plan(xml, change, keeps_checksum):
    text = xml.read_text()
    start = text.rindex("<rt_info>")
    record = ElementTree.fromstring(text[start:].removesuffix("</net>\n"))
    plan, checksums = (json.loads(record[0].find(x).get("value")) for x in ("plan", "checksums"))
    change(plan)
    if keeps_checksum:
        checksums["plan"] = google_crc32c.value(json.dumps(plan).encode())
    record[0].find("plan").set("value", json.dumps(plan))
    record[0].find("checksums").set("value", json.dumps(checksums))
    xml.write_text(f"{text[:start]}{ElementTree.tostring(record, 'unicode')}</net>")


def largest(plan):
    return max(plan["constants"].values(), key=lambda entry: np.prod(entry["data"][2]))["data"]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda plan: plan.update(version=2), "upgrade"),
        (lambda plan: plan["main"]["steps"].reverse(), "not valid"),
        (lambda plan: plan["main"]["steps"][-1].__setitem__(0, "os.system"), "no such instruction"),
        (lambda plan: plan["tensors"][-1].__setitem__(0, "int8"), "do not fit"),
        (lambda plan: plan["tensors"][-1][1].pop(), "do not fit"),
        (lambda plan: largest(plan).__setitem__(0, 1 << 20), r"outside the \.bin"),
        (lambda plan: largest(plan).__setitem__(2, [10, 8]), "its tensor's shape"),
    ],
)
def test_a_plan_is_validated(folder, change, problem):
    rewrite_plan(folder / "0.xml", change, keeps_checksum=True)

    with pytest.raises(mo_ext.InferenceError, match=problem):
        mo_ext.load(folder / "0.xml")


def test_a_damaged_plan_is_refused(folder):
    rewrite_plan(folder / "0.xml", lambda plan: None, keeps_checksum=False)

    with pytest.raises(mo_ext.InferenceError, match="checksum"):
        mo_ext.load(folder / "0.xml")


def test_callers_and_helper_threads_do_not_disturb_one_another(folder):
    model = mo_ext.load(folder / "0.xml", workers=2)
    requests = [np.random.default_rng(n).integers(0, 40_000, (n, 2)) for n in (1, 5000, 70, 9000)]
    alone = mo_ext.load(folder / "0.xml", config={"INFERENCE_NUM_THREADS": 1})
    expected = [alone(ids=ids)["output_0"] for ids in requests]

    def call(turn):
        ids = requests[turn % 4].copy()
        if turn % 7:
            return np.array_equal(model(ids=ids)["output_0"], expected[turn % 4])
        ids[-1, 0] = 40_000
        with pytest.raises(mo_ext.InferenceError, match="40000 is not in"):
            model(ids=ids)
        return True

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(call, range(300)))


def test_arrays_of_any_layout_are_read_right(folder, originals):
    model = mo_ext.load(folder / "0.xml")
    wide = np.repeat(IDS, 2, axis=1)
    copied = pickle.loads(pickle.dumps(IDS))

    for ids in IDS.astype(">i8"), np.asfortranarray(IDS), wide[:, ::2], copied, IDS.astype("u8"):
        assert np.allclose(model(ids=ids)["output_0"], originals[1][0], atol=1e-5)


FORKING = """
import os, sys, numpy as np, mo_ext
ranker, image = (mo_ext.load(f"{sys.argv[1]}/{name}.xml") for name in ("0", "image"))
ids, x = np.ones((9000, 2), int), np.ones((1, 4, 4, 1), "f")
expected, _ = ranker(ids=ids)["output_0"], image(x=x)
if not (child := os.fork()):
    assert np.array_equal(ranker(ids=ids)["output_0"], expected)
    for attempt in lambda: image(x=x), lambda: mo_ext.load(f"{sys.argv[1]}/image.xml"):
        try:
            attempt()
        except mo_ext.InferenceError as error:
            print(error)
    sys.exit()
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it has no fork")
def test_a_forked_child_answers_or_names_the_remedy(folder):
    command = [sys.executable, "-W", "ignore", "-c", FORKING, folder]
    lines = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout.splitlines()

    assert ["after the fork" in line for line in lines] == [True, True, False] and lines[2] == "0"


def test_a_request_past_the_limits_is_refused_at_once():
    model = convert_function(
        lambda n: tf.reduce_sum(tf.cumsum(tf.fill(n, 1.0))), n=spec("int64", 2)
    )

    for sizes, limit in (
        ([2**16, 2**15], "elements"),
        ([2**15, 2**15 + 1], "GiB"),
        ([2**40] * 2, "elements"),
    ):
        with pytest.raises(mo_ext.InferenceError, match=f"limit of .* {limit}"):
            model.run(n=sizes)
    model.assert_matches_tensorflow(n=[2, 3])
