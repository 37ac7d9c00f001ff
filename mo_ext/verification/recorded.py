"""Compares and times TensorFlow and `load` on recorded traffic, in TFRecord or Parquet files."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from mo_ext.conversion.pipeline import Conversion, Progress
from mo_ext.errors import DataError, InferenceError, VerificationError, printable
from mo_ext.front import with_port
from mo_ext.ir import Array
from mo_ext.scoring.feeds import Feeder
from mo_ext.scoring.files import Batch, data_files, parts_of, read_batches
from mo_ext.serving import messages
from mo_ext.serving.methods import serialized_examples
from mo_ext.serving.settings import Settings
from mo_ext.serving.signatures import DEFAULT_SIGNATURE
from mo_ext.serving.status import RequestError
from mo_ext.serving.tensors import Arrays, read_tensors

from .reference import Feeds, Reference, RejectedError
from .sessions import example_count, reference_for

type Answers = Iterator[tuple[str, Arrays, list[Array]]]
"""For each call: where its data starts, the request, and TensorFlow's answer."""

_ROWS_IN_A_CALL = 128
_REJECTED = "rejected by both"
_KINDS = "Give a TFRecord or Parquet file, or an .npz file from numpy.savez."


class Replay:
    """Runs every row of the files on both sides. A `PredictionLog` is a request by itself."""

    def __init__(self, model: Conversion, runner: Any) -> None:
        self._runner, self._oracle, self._feeder = runner, _Oracle(model, runner), Feeder(runner)
        self._signature = _signature_name(model)
        self.timings: list[tuple[float, float]] = []
        self._counts = Counter[str]()
        self._complaint = ""

    def answers(self, path: Path, progress: Progress) -> Answers:
        try:
            parts = [part for file in data_files([path]) for part in parts_of(file)]
            done, total = 0.0, sum(part.size for part in parts)
            for batch in read_batches(parts, self._feeder.columns, _ROWS_IN_A_CALL):
                done += batch.size
                progress("verifying: replaying", done / total)
                yield from self._replay(batch)
                if self._counts[_REJECTED] >= _ROWS_IN_A_CALL and not self.timings:
                    break
        except DataError as error:
            raise VerificationError(printable(f"{error}\n{_KINDS}")) from None
        if not self.timings:
            problem = self._complaint or f"It has no request for the signature '{self._signature}'."
            raise VerificationError(printable(f"Nothing in {path} could be compared. {problem}"))

    def _replay(self, batch: Batch) -> Answers:
        rows = batch.rows
        logged = _logged_request(rows[0]) if isinstance(rows, list) else None
        if logged and len(rows) > 1:
            yield from chain.from_iterable(map(self._replay, batch.halves()))
            return
        if logged and (logged.model_spec.signature_name or DEFAULT_SIGNATURE) != self._signature:
            self._counts["for other signatures"] += 1
            return
        try:
            request = self._oracle.typed(_arrays_of(logged) if logged else self._feeder.feeds(rows))
        except (InferenceError, RequestError) as error:
            raise VerificationError(printable(f"{batch.place()} on: {error}")) from None
        if not self.timings:  # A first call prepares itself.
            _outcome(self._run, request)
            _outcome(self._oracle.run, request)
        ours, theirs = _outcome(self._run, request), _outcome(self._oracle.run, request)
        if isinstance(ours, tuple) and isinstance(theirs, tuple):
            self.timings.append((theirs[1], ours[1]))
            self._counts["requests" if logged else "rows"] += len(rows)
            yield batch.place(), request, theirs[0]
        elif len(rows) > 1:
            yield from chain.from_iterable(map(self._replay, batch.halves()))
        elif isinstance(theirs, tuple):
            problem = f"TensorFlow answers, but the IR raises: {ours}"
            raise VerificationError(printable(f"{batch.place()}: {problem}"))
        elif isinstance(ours, tuple):
            raise VerificationError(printable(f"{batch.place()}: the IR answers, but {theirs}"))
        else:
            self._counts[_REJECTED] += 1
            self._complaint = self._complaint or f"{batch.place()}: {ours}"

    def _run(self, request: Arrays) -> tuple[Any, float]:
        start = perf_counter()
        return self._runner(request), perf_counter() - start

    @property
    def seconds(self) -> tuple[float, float]:
        theirs, ours = map(median, zip(*self.timings))
        return theirs, ours

    def __str__(self) -> str:
        theirs, ours = (seconds * 1000 for seconds in self.seconds)
        counts = ", ".join(f"{count:,} {kind}" for kind, count in self._counts.items())
        return f"{counts}; a call takes {ours:.3g} ms, and {theirs:.3g} ms in TensorFlow"


class _Oracle:
    """TensorFlow as it runs in production, with its graph optimized. It parses records itself."""

    def __init__(self, model: Conversion, runner: Any) -> None:
        if model.preprocessing.inputs or model.preprocessing.outputs:
            raise VerificationError("With layouts, means or scales, --verify_inputs takes an .npz.")
        self._file, self._imported = model.source.file, model.imported
        imported, signature = model.imported, self._file.signatures.get(_signature_name(model))
        requested = runner.signature_inputs
        self._inputs = {x.name: x for x in (*runner.inputs, *requested)}
        keys = signature.inputs if signature else {}
        self._places = {x: with_port(keys.get(x, x)) for x in self._inputs} | dict(imported.fed)
        self._fetches = [imported.fetched[result.names[0]] for result in imported.flow.results]
        self._references: dict[frozenset[str], Reference] = {}

    def typed(self, request: Arrays) -> Arrays:
        """The same arrays for both sides, so that neither is timed converting them."""
        inputs = self._inputs
        return {k: _converted(x, inputs[k]) if k in inputs else x for k, x in request.items()}

    def run(self, request: Arrays) -> tuple[list[Array], float]:
        if unknown := request.keys() - self._places.keys():
            raise RejectedError(f"TensorFlow has no input {min(unknown)!r}")
        fed = {**self._imported.frozen, **{self._places[k]: x for k, x in request.items()}}
        if (names := frozenset(fed)) not in self._references:
            types = {place: array.dtype for place, array in fed.items()}
            self._references[names] = reference_for(self._file, types, self._fetches, True)
        reference = self._references[names]
        expected = reference.run(self._fetches, Feeds(fed, example_count(self._imported, request)))
        return expected, reference.last_seconds


def _converted(array: Array, spec: Any) -> Array:
    is_text = array.dtype.hasobject and spec.dtype.kind in "SO"
    return array if is_text or array.dtype == spec.dtype else np.asarray(spec.convert(array))


def _signature_name(model: Conversion) -> str:
    names = list(model.source.file.signatures)
    return model.source.options.signature or (names[0] if len(names) == 1 else DEFAULT_SIGNATURE)


def _outcome(
    run: Callable[[Arrays], tuple[Any, float]], request: Arrays
) -> tuple[Any, float] | str:
    try:
        return run(request)
    except (InferenceError, RejectedError) as error:
        return str(error)


def _logged_request(record: bytes) -> Any:
    """The request in a `PredictionLog` of Predict, Classify or Regress, if the record is one."""
    with suppress(DecodeError):
        log = messages.PredictionLog.FromString(record)
        if log.predict_log.request.inputs:
            return log.predict_log.request
        for request in log.classify_log.request, log.regress_log.request:
            if request.input.WhichOneof("kind"):
                return request
    return None


def _arrays_of(request: Any) -> Arrays:
    most_bytes = Settings().max_request_bytes
    if isinstance(request, messages.PredictRequest):
        return read_tensors(request.inputs, {}, most_bytes)
    return {"inputs": serialized_examples(request.input, most_bytes)}
