"""Times gRPC requests to `mo-serve`, and to the same server with TensorFlow as its model."""

import argparse
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any

import grpc
import numpy as np

from mo_ext.scoring.tfrecord import read_records
from mo_ext.serving import messages
from mo_ext.serving.tensors import write_tensor

from . import ads_examples

SERVERS = {"TensorFlow": "benchmarks.tensorflow_server", "mo-serve": "mo_ext.serving"}


@contextmanager
def running(module: str, base_path: Path) -> Iterator[Any]:
    """A server on loopback, as a function from a request's bytes to the response's."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", module, f"--model_base_path={base_path}", f"--port={port}"]
    with subprocess.Popen(command) as server, grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
        try:
            grpc.channel_ready_future(channel).result(600)
            yield channel.unary_unary("/tensorflow.serving.PredictionService/Predict")
        finally:
            server.terminate()


def request_for(records: list[bytes]) -> bytes:
    request = messages.PredictRequest(model_spec={"name": "default"})
    write_tensor(np.array(records, object), request.inputs["examples"])
    return request.SerializeToString()


def measure(predict: Any, requests: list[bytes], clients: int, seconds: float) -> tuple[float, ...]:
    """Requests a second, and the median and 99th percentile of their milliseconds."""

    def client(number: int) -> list[float]:
        times, mine = [time.perf_counter()], cycle(requests[number::clients] or requests)
        while times[-1] < start + seconds:
            predict(next(mine))
            times.append(time.perf_counter())
        return np.diff(times).tolist()

    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        latencies = np.concatenate([*pool.map(client, range(clients))]) * 1000
    return len(latencies) / (time.perf_counter() - start), *np.percentile(latencies, [50, 99])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.serving", description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("build/benchmarks"), help="for models")
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 128], help="records a request")
    parser.add_argument("--clients", type=int, default=4, help="requests in flight")
    parser.add_argument("--seconds", type=float, default=3, help="for each of three turns")
    options = parser.parse_args()
    model, records = ads_examples.build(options.folder)
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(running(x, model.parent)) for name, x in SERVERS.items()
        }
        print(
            "| Batch | Server | Requests a second | Median ms | 99th percentile |\n"
            + "|---" * 5
            + "|"
        )
        for size in options.batch:
            batches = [batch.records for batch in read_records(records, size)]
            requests = [request_for(batch) for batch in batches if len(batch) == size]
            responses = (
                messages.PredictResponse.FromString(x(requests[0])) for x in servers.values()
            )
            np.testing.assert_allclose(
                *(x.outputs["probability"].float_val for x in responses), atol=1e-5
            )
            turns = [
                [measure(x, requests, options.clients, options.seconds) for x in servers.values()]
                for _ in range(3)
            ]
            for name, results in zip(servers, zip(*turns)):
                rate, middle, tail = map(median, zip(*results))
                print(f"| {size} | {name} | {rate:,.0f} | {middle:.1f} | {tail:.1f} |")


if __name__ == "__main__":
    main()
