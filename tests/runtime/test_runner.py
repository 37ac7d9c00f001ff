"""`load`, on small IRs built with OpenVINO's own API."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mo_ext.errors import InferenceError
from mo_ext.runtime.openvino.engine import import_openvino
from mo_ext.runtime.runner import load

ov = import_openvino()
opset = ov.opset15
THREADS = pytest.mark.parametrize("config", [{}, {"INFERENCE_NUM_THREADS": 1}])


def parameter(name, shape, dtype):
    node = opset.parameter(shape, dtype)
    node.output(0).set_names({name})
    return node


def guarded(name):
    """An input, and a zero behind a guard that raises unless that input is zero."""
    bad, zero = parameter("bad", [1], np.int32), opset.constant(np.int32([0]))
    count = opset.squeeze(opset.add(bad, np.int32(1)))
    guard = opset.embedding_segments_sum(zero, bad, zero, count)
    guard.set_friendly_name(f"mo-convert check: {name}")
    return bad, opset.reduce_max(guard, [0])


@pytest.fixture
def save(tmp_path):
    def save(result, parameters, interface=None):
        result.output(0).set_names({"y:0"})
        model = ov.Model([result], parameters)
        if interface:
            model.set_rt_info(json.dumps(interface), ["mo_convert", "interface"])
        ov.save_model(model, tmp_path / "model.xml", compress_to_fp16=False)
        return tmp_path / "model.xml"

    return save


@pytest.fixture
def adder(save):
    a, b = parameter("a:0", [-1, 2], np.int32), parameter("b:0", [-1, 2], np.int32)
    inputs = [{"name": name, "shape": ["batch", 2]} for name in ("a:0", "b:0")]
    return load(save(opset.add(a, b), [a, b], {"inputs": inputs, "outputs": [{"name": "y:0"}]}))


def test_names_with_and_without_port(adder):
    results = adder({"a:0": [[1, 2]]}, b=[[10.0, 20.0]])
    assert list(results) == ["y:0"]
    assert results["y"].tolist() == [[11, 22]]


def test_arrays_stay_the_callers_while_sizes_change(adder):
    calls = []
    for rows in (1, 1, 5, 0, 3000, 20_000, 20_000, 2, 0, 30_000, 2):
        a = np.arange(rows * 2, dtype=np.int32).reshape(rows, 2) + len(calls)
        calls.append((a, a.copy(), adder(a=a, b=a[::-1])["y"]))
    for a, original, result in calls:
        np.testing.assert_array_equal(a, original, strict=True)
        np.testing.assert_array_equal(result, a + a[::-1], strict=True)


def test_threads_get_their_own_answers(adder):
    def is_right(n):
        a = np.full((n % 5 + 1, 2), n, np.int32)
        return np.array_equal(adder(a=a, b=a)["y"], 2 * a)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(300)))


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, "missing inputs: 'b:0'"),
        ({"c": 1}, "no input 'c'"),
        ({"a:0": [[1, 2]]}, "given twice"),
        ({"b": [1, 2]}, r"takes shape \[batch, 2\], not \[2\]"),
        ({"b": [[1, 2], [3, 4]]}, "batch = 2, but 'a:0' has 1"),
        ({"b": [[1, 2], [3]]}, "unequal length"),
        ({"b": np.array([[1, 2], [3]], object)}, "unequal length"),
        ({"b": [[2**63 + 1, 5]]}, "cannot hold 9223372036854775809"),
        ({"b": [[1, 2**32 + 7]]}, "cannot hold 4294967303"),
        ({"b": [[1, 0.5]]}, "cannot hold 0.5"),
        ({"b": [["1", "2"]]}, "takes int32"),
    ],
)
def test_bad_feeds(adder, feeds, message):
    with pytest.raises(InferenceError, match=message):
        adder(feeds, a=[[1, 2]])


def test_computes_in_f32(save):
    weights = np.random.default_rng(0).standard_normal((64, 64), np.float32)
    x = parameter("x", [-1, 64], np.float32)
    run = load(save(opset.matmul(x, weights, False, False), [x]))
    np.testing.assert_allclose(run(x=weights.astype(float))["y"], weights @ weights, atol=1e-4)


@THREADS
@pytest.mark.parametrize(
    ("name", "number", "message"),
    [("too big", 1, "too big"), ("[1] one [2] two [3] three", 2, "two"), ("[1] a [2] b", 2, "b")],
)
def test_guard_raises_its_message(save, config, name, number, message):
    bad, zero = guarded(name)
    run = load(save(zero, [bad]), config=config)
    for _ in range(2):
        assert run(bad=[0])["y"] == 0
        with pytest.raises(InferenceError, match=f"^{message}$"):
            run(bad=[number])


@THREADS
def test_recovers_from_another_layers_exception(save, config):
    ids = parameter("ids", [-1, 1], np.int32)
    run = load(save(opset.embedding_bag_packed(np.float32([[5], [6]]), ids), [ids]), config=config)
    for rows in (1, 3, 2):
        with pytest.raises(InferenceError, match="invalid embedding bag index"):
            run(ids=[[9]] * rows)
        assert run(ids=[[1]] * rows)["y"].tolist() == [[6]] * rows


def test_strings(save):
    x = parameter("x", [-1, 2], ov.Type.string)
    run = load(save(opset.concat([x, x], 1), [x]))
    assert run(x=[["é", b"\xff\0a"]])["y"].tolist() == [["é".encode(), b"\xff\0a"] * 2]
    for dtype in (str, bytes, object):
        assert run(x=np.array([["ab", ""]], dtype))["y"].tolist() == [[b"ab", b""] * 2]
        assert run(x=np.empty((0, 2), dtype))["y"].shape == (0, 4)
    with pytest.raises(InferenceError, match="NUL"):
        run(x=[["a", b"b\0"]])


def test_unreadable_model(tmp_path):
    with pytest.raises(InferenceError, match="No such file"):
        load(tmp_path / "absent.xml")


def test_missing_tokenizers(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino_tokenizers", None)
    (tmp_path / "model.xml").write_text('<net><layer version="extension"/></net>')
    with pytest.raises(InferenceError, match="need the openvino-tokenizers package"):
        load(tmp_path / "model.xml")


def test_import_sends_nothing_and_changes_no_setting(tmp_path):
    script = """
import os, openvino_telemetry.utils.sender as sender
sent = []
sender.TelemetrySender.send = lambda *arguments: sent.append(arguments)
from mo_ext.runtime.openvino.engine import import_openvino
import_openvino()
assert not sent and "CI" not in os.environ
"""
    environment = {**os.environ, "HOME": str(tmp_path)}
    environment.pop("CI", None)
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("config", [{}, {"NUM_STREAMS": 2, "INFERENCE_NUM_THREADS": 2}])
def test_workers_keep_errors_and_answers_apart(save, config):
    bad, zero = guarded("[1] one [2] two")
    ids = parameter("ids", [-1, 1], np.int32)
    rows = opset.embedding_bag_packed(np.int32([[5], [6]]), ids)
    path = save(opset.add(rows, zero), [bad, ids])
    run = load(path, config=config, workers=3)

    def outcome(n):
        try:
            return run(bad=[n % 3], ids=[[9 if n % 60 == 0 else n % 2]] * (n % 5 + 1))["y"].tolist()
        except InferenceError as error:
            return str(error).partition(":")[0]

    def expected(n):
        answer = [[5 + n % 2]] * (n % 5 + 1) if n % 60 else "OpenVINO rejects the inputs"
        return [answer, "one", "two"][n % 3]

    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(outcome, range(600))) == list(map(expected, range(600)))


def test_a_good_call_lets_no_bad_one_through(adder):
    good = np.ones((1, 2), np.int32)
    for feeds, message in [
        ({"a": good, "b": good, "c": good}, "no input 'c'"),
        ({"a": good, "b": good, "b:0": good}, "given twice"),
        ({"a": good, "a:0": good}, "given twice"),
        ({"a": good}, "missing"),
        ({"a": good, "b": good * np.float32(0.5)}, "cannot hold"),
        ({"a": good, "b": good[:, :1]}, "takes shape"),
    ]:
        assert adder(a=good, b=good)["y"].tolist() == [[2, 2]]
        with pytest.raises(InferenceError, match=message):
            adder(feeds)


@THREADS
def test_outputs_that_share_a_tensor_each_get_a_copy(tmp_path, config):
    x = parameter("x", [], np.float32)
    is_positive = opset.greater(x, np.float32(0))
    model = ov.Model([opset.result(y) for y in (is_positive, is_positive, x)], [x])
    interface = {"inputs": [{"name": "x", "shape": []}], "outputs": [{"name": n} for n in "abc"]}
    model.set_rt_info(json.dumps(interface), ["mo_convert", "interface"])
    ov.save_model(model, tmp_path / "model.xml", compress_to_fp16=False)
    run = load(tmp_path / "model.xml", config=config)
    first, second = run(x=2), run(x=-1)
    assert (first, second) == ({"a": True, "b": True, "c": 2}, {"a": False, "b": False, "c": -1})
    assert first["a"].dtype == bool and first["a"].shape == ()
