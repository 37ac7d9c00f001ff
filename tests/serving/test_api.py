"""One server with several models, asked by TensorFlow Serving's own client and over HTTP."""

import gzip
import re
import socket
import threading
from pathlib import Path

import grpc
import numpy as np
import pytest
import tensorflow as tf
from grpc_health.v1 import health_pb2, health_pb2_grpc
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    regression_pb2,
)

from .harness import (
    Server,
    example,
    predict_request,
    save_lookup_ir,
    save_signatures,
    v1,
    wait_until,
)

SCALE = tf.constant(2.0)
CONFIG = """model_config_list {{
  config {{ name: "half" base_path: "{0}/half" model_platform: "tensorflow" }}
  config {{ name: "mixed" base_path: "{0}/mixed" }}
  config {{
    name: "ir"
    base_path: "{0}/ir"
    model_version_policy {{ specific {{ versions: [1, 2] }} }}
    version_labels {{ key: "stable" value: 1 }}
  }}
}}"""


def half_plus_two():
    def line(x):
        return x * v1.Variable(0.5) + 2

    x, records = v1.placeholder(tf.float32, [None, 1]), v1.placeholder(tf.string)
    features = {"x": tf.io.FixedLenFeature([1], tf.float32)}
    y = line(tf.io.parse_example(records, features)["x"])
    labels = tf.tile([["up", "down"]], [tf.shape(y)[0], 1])
    classes = {"classes": labels, "scores": tf.concat([y, -y], 1)}
    return {
        "serving_default": ({"x": x}, {"y": line(x)}, "predict"),
        "regress": ({"inputs": records}, {"outputs": y}, "regress"),
        "classify": ({"inputs": records}, classes, "classify"),
        "python": ({"x": x}, {"y": v1.py_func(np.exp, [x], tf.float32)}, "predict"),
    }


@tf.function(
    autograph=False,
    input_signature=[
        tf.TensorSpec([None], tf.string, "tag"),
        tf.TensorSpec([None, 2], tf.int64, "ids"),
        tf.TensorSpec([], tf.float32, "scale"),
    ],
)
def mixed(tag, ids, scale=SCALE):
    sums = tf.reduce_sum(tf.gather([1.0, 10.0, 100.0], ids), 1)
    return {"tag": tag, "tag_bytes": tf.identity(tag), "sums": sums * scale}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    save_signatures(folder / "half/00000123", half_plus_two)
    tf.saved_model.save(tf.Module(), folder / "mixed/1", mixed)
    for number in 1, 2, 3:
        save_lookup_ir(folder / f"ir/{number}/lookup.xml", 100 * number)
    (folder / "models.config").write_text(CONFIG.format(folder))
    flags = f"--model_config_file={folder}/models.config", "--max_request_bytes=300000"
    with Server(folder, *flags, "--max_pending_requests=8") as running:
        yield running
        assert "Traceback" not in running.log


def failure(method, request):
    with pytest.raises(grpc.RpcError) as caught:
        method(request, 60)
    return caught.value.code().name, caught.value.details()


def test_predict_lists_its_values_and_names_the_version(server):
    response = server.predictions.Predict(predict_request("half", x=[[1.0], [2.0]]))
    assert response.outputs["y"].float_val == [2.5, 3]
    assert tf.make_ndarray(response.outputs["y"]).shape == (2, 1)
    spec = response.model_spec
    assert (spec.name, spec.version.value, spec.signature_name) == ("half", 123, "serving_default")


def test_predict_takes_strings_defaults_and_a_filter(server):
    feeds = {"tag": [b"a", b"\xff"], "ids": np.int64([[0, 1], [2, 2]])}
    results = server.predict("mixed", **feeds)
    assert results["tag"].tolist() == feeds["tag"] and results["sums"].tolist() == [22, 400]
    request = predict_request("mixed", scale=1.0, **feeds)
    request.output_filter.append("sums")
    outputs = server.predictions.Predict(request).outputs
    assert {name: tensor.float_val for name, tensor in outputs.items()} == {"sums": [11, 200]}


def test_records_feed_predict_classify_and_regress(server):
    examples = [example(x=[1.0]), example(x=[4.0])]
    records = [item.SerializeToString() for item in examples]
    assert server.predict("half", "regress", inputs=records)["outputs"].tolist() == [[2.5], [4]]

    given = {"example_list": {"examples": examples}}
    specs = {name: {"name": "half", "signature_name": name} for name in ("classify", "regress")}
    request = classification_pb2.ClassificationRequest(model_spec=specs["classify"], input=given)
    classified = server.predictions.Classify(request).result
    pairs = [[(c.label, c.score) for c in row.classes] for row in classified.classifications]
    assert pairs == [[("up", 2.5), ("down", -2.5)], [("up", 4), ("down", -4)]]
    request = regression_pb2.RegressionRequest(model_spec=specs["regress"], input=given)
    regressed = server.predictions.Regress(request).result
    assert [item.value for item in regressed.regressions] == [2.5, 4]

    tasks = [{"model_spec": x, "method_name": f"tensorflow/serving/{k}"} for k, x in specs.items()]
    both = inference_pb2.MultiInferenceRequest(tasks=tasks, input=given)
    first, second = server.predictions.MultiInference(both).results
    assert (first.classification_result, second.regression_result) == (classified, regressed)


@pytest.mark.parametrize(
    ("target", "body", "expected"),
    [
        ("half:predict", {"instances": [1.0, 2.0, 5.0]}, {"predictions": [2.5, 3, 4.5]}),
        ("half/versions/123:predict", {"instances": [{"x": [1]}]}, {"predictions": [[2.5]]}),
        ("half:predict", {"inputs": [[float("inf")]]}, {"outputs": [[float("inf")]]}),
        ("ir:predict", {"inputs": {"ids": [3]}}, {"outputs": [203]}),
        ("ir:predict", {"signature_name": "lookup", "inputs": []}, {"outputs": []}),
        ("ir/versions/1:predict", {"instances": [3]}, {"predictions": [103]}),
        ("ir/labels/stable:predict", {"instances": [3]}, {"predictions": [103]}),
        (
            "mixed:predict",
            {"instances": [{"tag": "é", "ids": [0, 1]}, {"tag": {"b64": "/w=="}, "ids": [2, 2]}]},
            {
                "predictions": [
                    {"tag": "é", "tag_bytes": {"b64": "w6k="}, "sums": 22},
                    {"tag": {"b64": "/w=="}, "tag_bytes": {"b64": "/w=="}, "sums": 400},
                ]
            },
        ),
        (
            "mixed:predict",
            {"inputs": {"tag": ["a"], "ids": [[0, 0]], "scale": 3}},
            {"outputs": {"tag": ["a"], "tag_bytes": [{"b64": "YQ=="}], "sums": [6]}},
        ),
        (
            "half:regress",
            {"signature_name": "regress", "examples": [{"x": 1.0}, {"x": [2.0], "other": "a"}]},
            {"results": [2.5, 3]},
        ),
        (
            "half:classify",
            {"signature_name": "classify", "context": {"x": 2.0}, "examples": [{}, {"n": 1}]},
            {"results": [[["up", 3], ["down", -3]]] * 2},
        ),
    ],
)
def test_rest_answers(server, target, body, expected):
    assert server.rest(target, body) == (200, expected)


def test_rest_takes_gzip_up_to_the_limit(server):
    small, large = (gzip.compress(b'{"inputs": [1]}' + b" " * n) for n in (0, 10**6))
    assert server.rest("ir:predict", small, content_encoding="gzip") == (200, {"outputs": [201]})
    assert server.rest("ir:predict", large, content_encoding="gzip")[0] == 413


@pytest.mark.parametrize(
    ("target", "body", "status", "cause"),
    [
        ("other:predict", {}, 404, "Servable not found for request: Latest(other)"),
        ("ir/versions/3:predict", {}, 404, "Specific(ir, 3)"),
        ("ir/labels/canary:predict", {}, 400, "no version label 'canary'"),
        ("other", None, 404, "Could not find any versions"),
        ("ir:predict", None, 400, "Malformed request"),
        ("/v2", None, 404, "Not Found"),
        ("ir:predict", b"{", 400, "JSON Parse error"),
        ("ir:predict", b"\xff", 400, "JSON Parse error"),
        ("ir:predict", [], 400, "JSON object"),
        pytest.param("ir:predict", b"[" * 290_000, 400, "nests past the limit", id="endless"),
        ("ir:predict", b'{"inputs": %b1%b}' % (b"[" * 70, b"]" * 70), 400, "nests past the limit"),
        ("ir:predict", {"inputs": [1], "instances": [1]}, 400, "either"),
        ("ir:predict", {"instances": []}, 400, "at least one"),
        ("ir:predict", {"instances": [{"ids": 1}, 2]}, 400, "instance 1"),
        ("ir:predict", {"inputs": {"id": [1]}}, 400, "no input 'id'"),
        ("ir:predict", {"inputs": [1.5]}, 400, "takes int64, not a decimal"),
        ("ir:predict", {"inputs": [True, None]}, 400, "takes int64, not a boolean"),
        ("ir:predict", {"inputs": [2**63]}, 400, "int64 cannot hold"),
        ("ir:predict", {"inputs": [[1], [1, 2]]}, 400, "unequal length"),
        ("ir:predict", {"inputs": [[1]]}, 400, "shape"),
        ("ir:predict", {"inputs": [16]}, 400, "out of range"),
        ("ir:predict", {"signature_name": "other", "inputs": [1]}, 400, "no signature 'other'"),
        ("ir:regress", {"examples": [{}]}, 400, "does not suit this method"),
        ("mixed:predict", {"inputs": ["a"]}, 400, "must name its inputs"),
        ("mixed:predict", {"inputs": {"tag": ["a"]}}, 400, "'ids'"),
        ("mixed:predict", {"inputs": {"tag": [{"b64": "a?b="}]}}, 400, "not base64"),
        ("mixed:predict", {"inputs": {"tag": ["\ud800"]}}, 400, "not valid Unicode"),
        ("half:predict", {"signature_name": "python", "inputs": [1]}, 400, "not be converted"),
        ("half:regress", {"signature_name": "regress", "examples": []}, 400, "no examples"),
        ("half:regress", {"signature_name": "regress", "examples": [{}]}, 400, "'x'"),
        ("half:regress", {"examples": [{"x": [1, "a"]}]}, 400, "feature 'x'"),
    ],
)
def test_rest_names_what_is_wrong(server, target, body, status, cause):
    code, response = server.rest(target, body)
    assert code == status and cause in response["error"]
    assert server.rest("ir:predict", {"inputs": [1]}) == (200, {"outputs": [201]})


@pytest.mark.parametrize(
    ("request_", "code", "cause"),
    [
        (predict_request("other"), "NOT_FOUND", "Latest(other)"),
        (predict_request("x" * 50_000), "NOT_FOUND", "Latest(xxx"),
        (predict_request("ir", "", 0), "NOT_FOUND", "Specific(ir, 0)"),
        (predict_request(""), "INVALID_ARGUMENT", "names no model"),
        (predict_request("ir"), "INVALID_ARGUMENT", "'ids'"),
        (predict_request("ir", ids=[1]), "INVALID_ARGUMENT", "takes DT_INT64, not DT_INT32"),
        (predict_request("ir", ids=np.int64([-1])), "INVALID_ARGUMENT", "out of range"),
        (predict_request("ir", ids=np.zeros(50_000, int)), "RESOURCE_EXHAUSTED", "larger than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_grpc_names_what_is_wrong(server, request_, code, cause):
    found, message = failure(server.predictions.Predict, request_)
    assert found == code and cause in message
    assert server.predict("ir", ids=np.int64([1]))["y"] == [201]


def test_grpc_refuses_bytes_that_are_no_request(server):
    method = server.channel.unary_unary("/tensorflow.serving.PredictionService/Predict")
    assert failure(method, b"\xff\xff")[0] == "INVALID_ARGUMENT"


def start_upload(server, length):
    connection = socket.create_connection(("127.0.0.1", server.rest_port), 60)
    head = b"POST /v1/models/ir:predict HTTP/1.1\r\nHost: test\r\nExpect: 100-continue\r\n"
    connection.sendall(head + b"Content-Length: %d\r\n\r\n" % length)
    return connection


def test_rest_refuses_a_large_request_before_it_is_sent(server):
    with start_upload(server, 10**9) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    assert server.rest("ir:predict", iter([b" " * 150_001] * 2))[0] == 413


def test_a_full_queue_refuses_at_once(server):
    body = b'{"inputs": [1]}'
    uploads = [start_upload(server, len(body)) for _ in range(8)]
    assert all(b"100 Continue" in connection.recv(99) for connection in uploads)
    assert server.rest("ir:predict", body)[0] == 503
    for connection in uploads:
        with connection:
            connection.sendall(body)
            assert connection.recv(12) == b"HTTP/1.1 200"

    # Calls whose one message is still to come fill gRPC's queue.
    method = server.channel.stream_unary("/tensorflow.serving.PredictionService/Predict")
    request, gate = predict_request("ir", ids=np.int64([1])), threading.Event()

    def late():
        gate.wait(60)
        yield request.SerializeToString()

    calls = [method.future(late()) for _ in range(9)]
    wait_until(lambda: any(call.done() for call in calls))
    gate.set()
    assert sorted(call.code().name for call in calls) == ["OK"] * 8 + ["RESOURCE_EXHAUSTED"]


def test_status(server):
    request = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": "ir"})
    statuses = server.models.GetModelStatus(request).model_version_status
    assert [(x.version, x.state) for x in statuses] == [(2, statuses[0].AVAILABLE), (1, 30)]
    status = {"error_code": "OK", "error_message": ""}
    entry = {"version": "123", "state": "AVAILABLE", "status": status}
    for target in "half", "half/versions/123":
        assert server.rest(target) == (200, {"model_version_status": [entry]})


def test_metadata_has_the_signatures_that_are_served(server):
    request = get_model_metadata_pb2.GetModelMetadataRequest(
        model_spec={"name": "half"}, metadata_field=["signature_def"]
    )
    signatures = get_model_metadata_pb2.SignatureDefMap()
    assert server.predictions.GetModelMetadata(request).metadata["signature_def"].Unpack(signatures)
    assert set(signatures.signature_def) == {"serving_default", "classify", "regress"}
    assert signatures.signature_def["regress"].method_name == "tensorflow/serving/regress"
    assert "Cannot serve the signature 'python' of version 123 of 'half'" in server.log

    _, response = server.rest("ir/metadata")
    assert response["model_spec"] == {"name": "ir", "signature_name": "", "version": "2"}
    signature = response["metadata"]["signature_def"]["signature_def"]["serving_default"]
    shape = {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False}
    assert signature["outputs"] == {"y": {"name": "y", "dtype": "DT_FLOAT", "tensor_shape": shape}}


def test_metrics_and_health(server):
    counts = [f':tensorflow:serving:request_count{{model_name="ir",status="{x}' for x in "OI"]
    before = [*map(server.metric, counts)]
    for ids in [1], [2], [99]:
        server.rest("ir:predict", {"inputs": ids})
    assert np.subtract([*map(server.metric, counts)], before).tolist() == [2, 1]
    assert server.metric(":tensorflow:serving:request_latency_count") >= 2
    assert server.rest("/healthz") == (200, {"status": "SERVING"})
    reply = health_pb2_grpc.HealthStub(server.channel).Check(health_pb2.HealthCheckRequest())
    assert reply.status == reply.SERVING


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="reads Linux's /proc")
def test_it_listens_on_loopback_and_loads_no_tensorflow(server):
    tables = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
    for port in server.port, server.rest_port:
        hosts = re.findall(rf"(?m)^ *\d+: (\w+):{port:04X} \S+ 0A ", tables)
        assert hosts and all(host.endswith("0100007F") for host in hosts)
    assert "libtensorflow_framework" not in Path(f"/proc/{server.process.pid}/maps").read_text()
