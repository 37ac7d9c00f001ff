"""Versions come and go under traffic. `MO_LOAD_SECONDS` makes the load test longer."""

import os
import random
import shutil
import signal
import socket
import threading
import time
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryDirectory

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from mo_ext.serving import messages
from mo_ext.serving.repository import Repository
from mo_ext.serving.settings import Settings, single_model

from .harness import (
    Server,
    lookup,
    predict_request,
    save_lookup_ir,
    save_signatures,
    v1,
    wait_until,
)

ROWS = 4_000_000


class Folder:
    """A base path, and a repository that looks at it when told to."""

    def __init__(self, path):
        self.path, self.configs = path, single_model("m", path)
        self.repository = Repository(Settings(tensorflow_inter_op_parallelism=1))

    def settle(self):
        """A folder is loaded once it has stayed the same from one look to the next."""
        for _ in range(2):
            self.repository.refresh(self.configs)
        return {x.version: x.state for x in self.repository.status(spec()).model_version_status}

    def answer(self, **choice):
        return self.repository.find(spec(**choice)).signature("")({"ids": np.int64([1])})["y"]


def spec(**choice):
    return messages.ModelSpec(name="m", **choice)


AVAILABLE, END = 30, 50


@pytest.fixture(scope="module")
def irs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("irs")
    return [save_lookup_ir(folder / f"{k}/model.xml", k).parent for k in (100, 200)]


@pytest.fixture
def folder(tmp_path, irs):
    shutil.copytree(irs[0], tmp_path / "1")
    served = Folder(tmp_path)
    assert served.settle() == {1: AVAILABLE}
    return served


def test_a_half_copied_version_takes_over_once_it_is_whole(folder, caplog):
    save_signatures(folder.path / "2", lambda: lookup(200))
    (data,) = (folder.path / "2/variables").glob("*.data-*")
    whole = data.read_bytes()
    data.write_bytes(whole[:20])
    assert folder.settle() == {2: END, 1: AVAILABLE} and folder.answer() == 101
    assert "Cannot load version 2 of 'm'" in caplog.text

    old = weakref.ref(folder.repository.find(spec()).signature(""))
    data.write_bytes(whole)
    folder.repository.refresh(folder.configs)
    assert folder.answer() == 101
    assert folder.settle() == {2: AVAILABLE, 1: END} and folder.answer() == 201
    assert old() is None

    shutil.rmtree(folder.path / "2")
    assert folder.settle() == {2: END, 1: AVAILABLE} and folder.answer() == 101
    shutil.rmtree(folder.path)
    assert folder.settle()[1] == AVAILABLE


@pytest.mark.parametrize("name", ["notes.txt", "saved_model.pb", "saved_model.pbtxt", "model.xml"])
def test_a_broken_version_leaves_the_old_one_even_at_a_restart(folder, name):
    (folder.path / "2").mkdir()
    (folder.path / "2" / name).write_text("<net name=")
    for served in folder, Folder(folder.path):
        assert served.settle() == {2: END, 1: AVAILABLE} and served.answer() == 101


def test_a_version_that_loses_a_served_signature_does_not_take_over(folder, caplog):
    def build():
        ((inputs, outputs, method),) = lookup(200).values()
        in_python = {"y": v1.py_func(np.exp, [outputs["y"]], tf.float32)}
        return {"other": (inputs, outputs, method), "serving_default": (inputs, in_python, method)}

    save_signatures(folder.path / "2", build)
    assert folder.settle() == {2: END, 1: AVAILABLE}
    assert "would end the service of the signature 'serving_default'" in caplog.text


@pytest.mark.parametrize(("ids", "state"), [([1], AVAILABLE), ([16], END)])
def test_recorded_requests_run_before_any_traffic(folder, irs, ids, state):
    assets = shutil.copytree(irs[1], folder.path / "2") / "assets.extra"
    assets.mkdir()
    with tf.io.TFRecordWriter(str(assets / "tf_serving_warmup_requests")) as file:
        log = {"request": predict_request("m", ids=np.int64(ids))}
        file.write(prediction_log_pb2.PredictionLog(predict_log=log).SerializeToString())
    assert folder.settle()[2] == state


def test_a_label_keeps_its_version_until_the_next_is_loaded(folder, irs):
    (config,) = folder.configs
    config.version_labels["stable"] = 1
    shutil.copytree(irs[1], folder.path / "2")
    assert folder.settle() == {2: AVAILABLE, 1: AVAILABLE}
    config.version_labels["stable"] = 3
    folder.settle()
    assert (folder.answer(version_label="stable"), folder.answer()) == (101, 201)
    shutil.copytree(irs[1], folder.path / "3")
    assert folder.settle() == {3: AVAILABLE, 2: END, 1: END}
    assert folder.answer(version_label="stable") == 201


def send_requests(server, over_grpc, stop):
    """One request in a hundred is bad. Returns how many were sent, and the offsets seen."""
    choices, offsets, count = random.Random(over_grpc), [], 0
    while not stop.is_set():
        count += 1
        ids = [ROWS if count % 100 == 0 else choices.randrange(ROWS) for _ in range(8)]
        if over_grpc:
            try:
                answer = server.predict("m", ids=np.int64(ids))["y"]
            except grpc.RpcError as error:
                assert ROWS in ids and error.code() == grpc.StatusCode.INVALID_ARGUMENT
                continue
        else:
            status, body = server.rest("m:predict", {"inputs": ids})
            assert status == (400 if ROWS in ids else 200)
            if status == 400:
                continue
            answer = body["outputs"]
        (offset,) = set(np.subtract(answer, ids))
        offsets.append(offset)
    return count, set(offsets)


def test_signatures_share_their_tables(folder):
    def build():
        table = v1.Variable(np.arange(ROWS, dtype=np.float32).reshape(-1, 4))
        ids = v1.placeholder(tf.int64, [None, 2])
        rows = tf.gather(table, ids)
        outputs = {"rows": rows, "sums": tf.reduce_sum(rows, 1), "most": tf.reduce_max(rows, 1)}
        return {name: ({"ids": ids}, {"y": y}, "predict") for name, y in outputs.items()}

    save_signatures(folder.path / "2", build)
    tracemalloc.start(1)
    try:
        assert folder.settle()[2] == AVAILABLE
        arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
        traces = tracemalloc.take_snapshot().filter_traces([arrays]).traces
    finally:
        tracemalloc.stop()

    assert len(folder.repository.find(spec()).served) == 3
    assert sum(trace.size >= 4 * ROWS for trace in traces) == 1


def test_ten_changes_under_load_lose_no_request_and_no_memory(tmp_path):
    pause = float(os.environ.get("MO_LOAD_SECONDS", 2)) / 10
    sources = [save_lookup_ir(tmp_path / f"source{k}/m.xml", k, ROWS).parent for k in (0, 1)]
    base = shutil.copytree(sources[0], tmp_path / "m/0").parent
    flags = "--model_name=m", f"--model_base_path={base}", "--file_system_poll_wait_seconds=0.05"
    stop, memory = threading.Event(), []
    with Server(tmp_path, *flags) as server, ThreadPoolExecutor() as pool:
        clients = [pool.submit(send_requests, server, over_grpc, stop) for over_grpc in (0, 1, 2)]
        try:
            for number in range(1, 11):
                shutil.copytree(sources[number % 2], base / str(number))
                server.wait_for_log(f"Unloaded version {number - 1} of")
                time.sleep(pause)
                memory.append(server.metric("process_resident_memory_bytes"))
        finally:
            stop.set()
        counts, offsets = zip(*(client.result() for client in clients))
        print(f"{sum(counts):,} requests; MB after each change:", [int(x / 1e6) for x in memory])
        assert sum(counts) > 300 and all(seen == {0, 1} for seen in offsets)
        # Were versions kept, each would add four bytes a row.
        assert min(memory[-3:]) < min(memory[2:5]) + 4 * ROWS
        assert "Traceback" not in server.log


def test_a_changed_configuration_applies_and_sigterm_drains(tmp_path, irs):
    def configure(*names):
        entries = (f'config {{ name: "{x}" base_path: "{tmp_path}/m" }}' for x in names)
        path.write_text(f"model_config_list {{ {' '.join(entries)} }}")

    path = tmp_path / "models.config"
    (tmp_path / "m").mkdir()
    configure("first")
    flags = f"--model_config_file={path}", "--model_config_file_poll_wait_seconds=0.05"
    with Server(tmp_path, *flags) as server:
        assert server.rest("/healthz")[0] == 503
        shutil.copytree(irs[0], tmp_path / "m/1")
        wait_until(lambda: server.rest("/healthz")[0] == 200)
        path.write_text("model_config_list {")
        server.wait_for_log("Keeping the last configuration")
        assert server.rest("first")[0] == 200
        configure("second")
        wait_until(lambda: server.rest("first")[0] == 404)

        # On each API, a request has begun but is not whole when the signal comes.
        def late():
            server.wait_for_log("Finishing the requests")
            yield predict_request("second", ids=np.int64([1])).SerializeToString()

        method = server.channel.stream_unary("/tensorflow.serving.PredictionService/Predict")
        assert server.predict("second", ids=np.int64([1]))["y"] == 101
        call = method.future(late())
        assert server.predict("second", ids=np.int64([2]))["y"] == 102
        with socket.create_connection(("127.0.0.1", server.rest_port), 60) as upload:
            head = b"POST /v1/models/second:predict HTTP/1.1\r\nHost: test\r\n"
            upload.sendall(head + b"Expect: 100-continue\r\nContent-Length: 15\r\n\r\n")
            assert b"100 Continue" in upload.recv(99)
            server.process.send_signal(signal.SIGTERM)
            assert messages.PredictResponse.FromString(call.result()).outputs["y"].float_val == [
                101
            ]
            upload.sendall(b'{"inputs": [1]}')
            assert upload.makefile("rb").read().endswith(b'{"outputs": [101.0]}')
        assert server.process.wait(60) == 0


def test_the_further_flags_work(tmp_path, irs):
    base = shutil.copytree(irs[0], tmp_path / "m/1").parent
    (tmp_path / "monitoring").write_text('prometheus_config { enable: true path: "/metrics" }')
    flags = [f"--model_base_path={base}", f"--monitoring_config_file={tmp_path}/monitoring"]
    flags += ["--enable_serialization_as_tensor_content", "--rest_api_enable_cors_support"]
    with TemporaryDirectory() as short:  # The path of a socket has about 100 bytes at most.
        flags += [f"--grpc_socket_path={short}/socket", "--rest_api_timeout_in_ms=100"]
        with (
            Server(tmp_path, *flags) as server,
            grpc.insecure_channel(f"unix:{short}/socket") as channel,
        ):
            request = predict_request("default", ids=np.int64([1]))
            response = type(server.predictions)(channel).Predict(request, 60)
            assert response.outputs["y"].tensor_content == np.float32(101).tobytes()
            assert "request_count" in server.rest("/metrics")[1]
            with socket.create_connection(("127.0.0.1", server.rest_port), 60) as stalled:
                head = b"POST /v1/models/default:predict HTTP/1.1\r\nHost: test\r\n"
                stalled.sendall(head + b"Origin: http://localhost\r\nContent-Length: 9\r\n\r\n")
                reply = stalled.recv(999)
            assert b" 504 " in reply and b"access-control-allow-origin: *" in reply
