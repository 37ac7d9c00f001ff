"""The engines, each of which is loaded and timed in a process of its own."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.managers import BaseManager
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

import mo_ext

from .cases import TABLE_SETUP, Array, Case, Feeds, Run, as_bytes

type Call = Callable[[Feeds], Sequence[Array]]
type Samples = list[list[float]]
"""For each request, the seconds of each call with it."""

OURS, TENSORFLOW, OVC = "mo-convert", "TensorFlow", "ovc"

_TOLERANCE = 1e-4
_LEAST_CALLS = 3
_SHARES = {"product_share": ("dense", "matmul", "ranked_products"), "openvino_share": ("openvino",)}


class SessionCall:
    """A session callable, which is TensorFlow's cheapest way in from Python."""

    def __init__(self, case: Case) -> None:
        import tensorflow as tf
        from tensorflow.core.protobuf.config_pb2 import CallableOptions

        tf.get_logger().setLevel("ERROR")
        v1, inputs, outputs = tf.compat.v1, case.inputs, case.outputs
        with tf.Graph().as_default() as graph:
            self._session = session = v1.Session()
            if case.path.is_dir():
                loaded = v1.saved_model.load(session, ["serve"], str(case.path))
                signature = loaded.signature_def[case.signature]
                inputs = [signature.inputs[key].name for key in inputs]
                outputs = [signature.outputs[key].name for key in outputs]
            else:
                tf.import_graph_def(v1.GraphDef.FromString(case.path.read_bytes()), name="")
                session.run([op for op in graph.get_operations() if op.name == TABLE_SETUP])
        options = CallableOptions(feed=inputs, fetch=outputs)
        self._call = session._make_callable_from_options(options)

    def __call__(self, feeds: Feeds) -> Sequence[Array]:
        return self._call(*feeds.values())

    def answered(self, run: Run) -> Run:
        return run._replace(answers=[np.array(x) for x in self(run.feeds)])


class LoadedCall:
    """An IR through `mo_ext.load`. That of ovc goes the same way, and has its inputs joined too."""

    def __init__(self, case: Case, xml: Path, **options: Any) -> None:
        self.runner, self._outputs = mo_ext.load(xml, **options), case.outputs

    def __call__(self, feeds: Feeds) -> Sequence[Array]:
        results = self.runner(feeds)
        return [results[name] for name in self._outputs]


def is_right(call: Call, run: Run) -> bool:
    """Floats may be off by a part of the output's largest. All else must be equal."""
    return all(map(_agrees, map(np.asarray, call(run.feeds)), run.answers))


def _agrees(got: Array, want: Array) -> bool:
    got = as_bytes(got)
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return False
    if want.dtype.kind != "f":
        return np.array_equal(got, want)
    margin = _TOLERANCE * np.abs(want[np.isfinite(want)]).max(initial=1e-3)
    return np.allclose(got, want, rtol=0, atol=margin, equal_nan=True)


def _samples(call: Call, requests: Sequence[Feeds], seconds: float) -> Samples:
    """Goes round the requests, after one call that is not timed."""
    call(requests[-1])
    samples: Samples = [[] for _ in requests]
    end = perf_counter() + seconds
    while len(samples[0]) < _LEAST_CALLS or perf_counter() < end:
        for feeds, times in zip(requests, samples):
            start = perf_counter()
            call(feeds)
            times.append(perf_counter() - start)
    return samples


class Engine:
    """An IR, or without one the model in TensorFlow. It times the runs that it last checked."""

    def __init__(self, case: Case, xml: Path | None) -> None:
        self._case, self._xml = case, xml
        self._requests: list[Feeds] = []
        start = perf_counter()
        self._call: Any = LoadedCall(case, xml) if xml else SessionCall(case)
        self._load_seconds = perf_counter() - start

    def load_seconds(self) -> float:
        return self._load_seconds

    def admit_two_callers(self) -> None:
        if self._xml:
            self._call = LoadedCall(self._case, self._xml, workers=2)

    def answered(self, runs: Sequence[Run]) -> list[Run]:
        return [self._call.answered(run) for run in runs]

    def check(self, runs: Sequence[Run]) -> bool:
        # The copies are contiguous and aligned, which a pickled array need not be.
        self._requests = [{name: x.copy() for name, x in run.feeds.items()} for run in runs]
        return all(is_right(self._call, run) for run in runs)

    def in_turn(self, seconds: float) -> Samples:
        return _samples(self._call, self._requests, seconds)

    def each_repeated(self, seconds: float) -> Samples:
        share = seconds / len(self._requests)
        return [_samples(self._call, [feeds], share)[0] for feeds in self._requests]

    def calls_a_second(self, seconds: float) -> float:
        """With two threads that call at once."""
        start = perf_counter()
        with ThreadPoolExecutor(2) as callers:
            done = list(callers.map(self.in_turn, [seconds] * 2))
        calls = sum(1 + sum(map(len, samples)) for samples in done)
        return calls / (perf_counter() - start)

    def shares(self, call_seconds: float) -> dict[str, float]:
        """How much of a call goes to the plan's matrix products, and how much to OpenVINO."""
        try:
            steps = self._call.runner.profile(self._requests[0], repeats=10)
        except mo_ext.InferenceError:  # There is no plan.
            return {"product_share": 0, "openvino_share": 1}
        # Steps that are timed one by one can add up to more than a call.
        whole = max(call_seconds, sum(step.seconds for step in steps))
        return {
            key: sum(step.seconds for step in steps if step.instruction in names) / whole
            for key, names in _SHARES.items()
        }


class _Host(BaseManager):
    Engine: Callable[[Case, Path | None], Engine]


_Host.register("Engine", Engine)


@contextmanager
def in_own_process(case: Case, xml: Path | None) -> Iterator[Engine]:
    """Engines that share a process disturb each other's threads and memory."""
    with _Host() as host:
        yield host.Engine(case, xml)
