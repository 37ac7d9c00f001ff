"""A real `mo-serve` on loopback, its real clients, and models for it."""

import http.client
import json
import socket
import subprocess
import sys
import time
from contextlib import closing

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import model_service_pb2_grpc, predict_pb2, prediction_service_pb2_grpc

import mo_ext

v1 = tf.compat.v1


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in sockets]
    for listener in sockets:
        listener.close()
    return ports


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def fetch(port, path, body=None, **headers):
    """The status and the body, parsed if it is JSON. Anything but bytes is sent as JSON."""
    data = json.dumps(body) if isinstance(body, dict | list) else body
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        named = {key.replace("_", "-"): value for key, value in headers.items()}
        connection.request("GET" if body is None else "POST", path, data, named)
        response = connection.getresponse()
        is_json = response.getheader("content-type") == "application/json"
        return response.status, (json.loads if is_json else bytes.decode)(response.read())


def predict_request(model, signature="", version=None, /, **inputs):
    request = predict_pb2.PredictRequest(model_spec={"name": model, "signature_name": signature})
    if version is not None:
        request.model_spec.version.value = version
    for name, value in inputs.items():
        request.inputs[name].CopyFrom(tf.make_tensor_proto(value))
    return request


class Server:
    """The command in its own process, from the moment at which it listens."""

    def __init__(self, folder, *flags):
        self.port, self.rest_port = free_ports(2)
        self._log = folder / "server.log"
        ports = [f"--port={self.port}", f"--rest_api_port={self.rest_port}"]
        with self._log.open("w") as log:
            command = [sys.executable, "-m", "mo_ext.serving", *ports, *flags]
            self.process = subprocess.Popen(command, stderr=log)
        options = [("grpc.enable_http_proxy", 0)]
        self.channel = grpc.insecure_channel(f"127.0.0.1:{self.port}", options)
        self.predictions = prediction_service_pb2_grpc.PredictionServiceStub(self.channel)
        self.models = model_service_pb2_grpc.ModelServiceStub(self.channel)

    def __enter__(self):
        try:
            self.wait_for_log("Serving REST")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.channel.close()
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self._log.read_text()

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log or self.process.poll() is not None)
        assert text in self.log

    def rest(self, target, body=None, **headers):
        path = target if target.startswith("/") else f"/v1/models/{target}"
        return fetch(self.rest_port, path, body, **headers)

    def predict(self, *spec, **inputs):
        outputs = self.predictions.Predict(predict_request(*spec, **inputs), 60).outputs
        return {name: tf.make_ndarray(tensor) for name, tensor in outputs.items()}

    def metric(self, name):
        lines = self.rest("/monitoring/prometheus/metrics")[1].splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


def save_signatures(folder, build):
    """Export the graph of `build`, which returns each signature's inputs, outputs and method."""

    def infos(tensors):
        return {key: v1.saved_model.build_tensor_info(x) for key, x in tensors.items()}

    with tf.Graph().as_default(), v1.Session() as session:
        signatures = {
            name: v1.saved_model.build_signature_def(
                infos(inputs), infos(outputs), f"tensorflow/serving/{method}"
            )
            for name, (inputs, outputs, method) in build().items()
        }
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()


def lookup(offset, rows=16):
    """Signatures that answer `ids + offset` from a table."""
    table = v1.Variable(np.arange(rows, dtype=np.float32) + offset)
    ids = v1.placeholder(tf.int64, [None])
    return {"serving_default": ({"ids": ids}, {"y": tf.gather(table, ids)}, "predict")}


def save_lookup_ir(xml, offset, rows=16):
    table = np.arange(rows, dtype=np.float32) + offset
    signature = [tf.TensorSpec([None], tf.int64, "ids")]
    function = tf.function(lambda ids: {"y": tf.gather(table, ids)}, signature, autograph=False)
    return mo_ext.convert(function).save(xml)


def example(**features):
    kinds = {float: "float_list", int: "int64_list", bytes: "bytes_list"}
    listed = {key: {kinds[type(x[0])]: {"value": x}} for key, x in features.items() if x}
    return tf.train.Example(features={"feature": listed})
