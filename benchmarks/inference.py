"""Times one model on every engine: `python -m benchmarks.inference FOLDER` prints JSON."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import mo_ext
from mo_ext.runtime.openvino.engine import import_openvino

from .cases import TABLE_SETUP, Case, Feeds
from .report import OURS, UNJOINED

Call = Callable[[Feeds], Any]

_ROUNDS = 7
_SECONDS_A_ROUND = 0.15
_SETTLING_SECONDS = 0.03  # for the last engine's threads to stop spinning


def _tensorflow(case: Case, inputs: Sequence[str], output: str) -> Call:
    """A session callable, which is TensorFlow's cheapest way in from Python."""
    import tensorflow as tf
    from tensorflow.core.protobuf.config_pb2 import CallableOptions

    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(case.graph.read_bytes()), name="")
        session = tf.compat.v1.Session()
    session.run([op for op in graph.get_operations() if op.name == TABLE_SETUP])
    call = session._make_callable_from_options(CallableOptions(feed=inputs, fetch=[output]))
    return lambda feeds: call(*feeds.values())[0]


def _openvino(path: Path, output: str, join_inputs: bool = True) -> Call:
    """Both IRs go through `mo_ext.load`, so they pay alike for binding inputs."""
    runner = mo_ext.load(path, join_inputs=join_inputs)
    return lambda feeds: runner(feeds)[output]


def _onnxruntime(case: Case, output: str) -> Call:
    import onnxruntime

    session = onnxruntime.InferenceSession(case.folder / "model.onnx")
    return lambda feeds: session.run([output], feeds)[0]


def _is_right(call: Call, requests: Sequence[tuple[Feeds, str, Any]]) -> bool:
    try:
        return all(
            (got := call(feeds)).shape == want.shape
            and np.allclose(got, want, rtol=0, atol=1e-4 * np.abs(want).max())
            for feeds, _, want in requests
        )
    except Exception:  # a peer may fail in any way
        return False


def _latencies(calls: dict[str, Call], requests: Sequence[Feeds]) -> dict[str, float]:
    """Median milliseconds a call. The engines take turns, so that a busy moment hits them alike."""
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(_ROUNDS):
        for name, call in calls.items():
            time.sleep(_SETTLING_SECONDS)
            call(requests[-1])
            end = time.perf_counter() + _SECONDS_A_ROUND
            while (start := time.perf_counter()) < end:
                for feeds in requests:
                    call(feeds)
                samples[name].append((time.perf_counter() - start) / len(requests))
    return {name: 1000 * statistics.median(times) for name, times in samples.items()}


def time_engines(case: Case) -> dict[str, Any]:
    cells = {name: [request] for name, request in case.requests("batch_*").items()}
    feeds, output, _ = cells["batch_1"][0]
    if changing := case.requests("changing_*"):
        cells["changing"] = list(changing.values())
    import_openvino()
    start = time.perf_counter()
    calls = {OURS: _openvino(case.folder / "ours.xml", output)}
    load_seconds = time.perf_counter() - start
    calls[UNJOINED] = _openvino(case.folder / "ours.xml", output, join_inputs=False)
    peers: dict[str, Callable[[], Call]] = {
        "TensorFlow": lambda: _tensorflow(case, list(feeds), output),
        "ovc": lambda: _openvino(case.folder / "ovc.xml", output),
        "onnxruntime": lambda: _onnxruntime(case, output),
    }
    for name, load in peers.items():
        try:
            calls[name] = load()
        except Exception as error:  # its converter refused, or it cannot load the result
            print(f"{name} is left out: {str(error)[:100]}", file=sys.stderr)
    latency = {}
    for cell, requests in cells.items():
        right = {name: call for name, call in calls.items() if _is_right(call, requests)}
        timed = _latencies(right, [feeds for feeds, _, _ in requests])
        latency[cell] = {name: timed.get(name) for name in calls}
    return {"load_seconds": load_seconds, "latency": latency}


if __name__ == "__main__":
    print(json.dumps(time_engines(Case(Path(sys.argv[1])))))
