"""Runs TensorFlow, the plan and the IR's layers on the same inputs, and judges their answers."""

import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from mo_ext import ops
from mo_ext.conversion.pipeline import Conversion, Progress
from mo_ext.errors import InferenceError, VerificationError, printable
from mo_ext.ir import STRING, Array
from mo_ext.runtime.runner import Runner, load

from .cases import GIVE_INPUTS, RECORDS, Oracle, telling
from .comparison import differences, mismatch, results_after, scale_of, tolerances
from .locating import first_difference

type Origin = Literal["ordinary", "awkward", "given"]
type Trace = Callable[[int, bool], str]
"""From an output's position, and whether the layers gave it, to a line on where it goes wrong."""


class Verification(NamedTuple):
    """The outcome of a comparison that passed."""

    runs: int
    values: int
    largest_difference: float
    """In the runs on ordinary values. Epoch times would make it say nothing."""
    random_outputs: list[str]
    awkward_values: list[str]
    """The kinds of value that further runs held."""
    layers: str
    """What became of the IR's own layers, unless they gave every answer too."""
    replay: str = ""
    """How much recorded traffic was run, and how fast."""
    seconds: tuple[float, float] | None = None
    """On such traffic, the median time of a call in TensorFlow and in `load`."""

    @property
    def lines(self) -> list[str]:
        awkward, random = ", ".join(self.awkward_values), ", ".join(self.random_outputs)
        parts = [
            f"matches TensorFlow on {self.values:,} values in {self.runs} "
            f"run{'s' * (self.runs > 1)}, largest difference {self.largest_difference:.2g}",
            awkward and f"also on {awkward}",
            random and f"cannot compare {random}, made by random ops",
            self.replay,
            self.layers,
        ]
        return [*filter(None, parts)]

    def __str__(self) -> str:
        return "; ".join(self.lines)


def verify_ir(model: Conversion, xml: Path, progress: Progress) -> Verification:
    """Compare the IR at `xml` with its original. Anything but a match raises."""
    progress("verifying: compiling", 0)
    judge = _Judge(model, xml)
    progress("verifying: running TensorFlow", 0.3)
    given = model.source.options.verify_inputs
    if given and given.suffix != ".npz":
        return _verify_recorded(model, judge, given, progress)
    oracle, runner = Oracle(model), judge.runner
    cases = [oracle.case(_read_inputs(given, runner))] if given else oracle.generated_cases()
    for case in cases:
        if not case.kind:
            judge.note_scales(case.expected)

    def trace(position: int, in_layers: bool) -> str:
        if case.kind == RECORDS:
            return "\nThe same features gave the right answer, so the cause lies in parsing."
        progress("verifying: finding the first difference", 0.9)
        return first_difference(model, oracle.fetches[position], case.feeds, in_layers)

    progress("verifying: running the IR", 0.8)
    for case in cases:
        place = case.kind and f"on {case.kind}, "
        origin: Origin = "given" if given else "awkward" if case.kind else "ordinary"
        difference = judge.compare(case.request, case.expected, origin, place, trace)
        if case.kind:
            if difference is not None and case.kind not in judge.awkward_values:
                judge.awkward_values.append(case.kind)
        else:
            judge.count(case.expected, difference or 0)
    outcome = judge.outcome()
    if oracle.takes_records and not given and RECORDS not in outcome.awkward_values:
        return outcome._replace(replay=f"no generated records suit the model. {GIVE_INPUTS}")
    return outcome


def _verify_recorded(
    model: Conversion, judge: _Judge, path: Path, progress: Progress
) -> Verification:
    try:
        from .recorded import Replay
    except ModuleNotFoundError as error:
        remedy = "Install the score extra: pip install 'mo-ext[score]'."
        raise VerificationError(f"Reading {path} needs {error.name}.\n{remedy}") from error
    replay = Replay(model, judge.runner)
    for place, request, expected in replay.answers(path, progress):
        judge.note_scales(expected)
        judge.count(expected, judge.compare(request, expected, "given", f"from {place} on, ") or 0)
    return judge.outcome()._replace(replay=str(replay), seconds=replay.seconds)


class _Judge:
    """Holds the plan and the IR's layers to TensorFlow's answers, and keeps count."""

    def __init__(self, model: Conversion, xml: Path) -> None:
        flow = model.imported.flow
        self._names = [result.names[0] for result in flow.results]
        is_random = results_after(flow, lambda op: isinstance(op, ops.Random))
        self._counts = {k: 0 for k, random in enumerate(is_random) if not random}
        if not self._counts:
            problem = "--verify cannot compare random ops, and every output needs one."
            raise VerificationError(problem)
        self._tolerances, self._scales = tolerances(model), [0.0] * len(self._names)
        self._after_softmax = results_after(flow, lambda op: isinstance(op, ops.Softmax))
        self._after_max_pool = results_after(flow, lambda op: isinstance(op, ops.MaxPool))
        self._runs, self._largest, self._remark = 0, 0.0, ""
        self.awkward_values: list[str] = []
        self.runner = load(xml)
        self._layers = None if model.document.plan else self.runner
        if model.document.plan and not model.needs_load:
            try:
                self._layers = load(xml, join_inputs=False)
            except InferenceError as error:
                if "openvino-tokenizers" not in str(error):
                    raise
                self._remark = "the IR's own layers were not checked: they need openvino-tokenizers"

    def note_scales(self, expected: Sequence[Array]) -> None:
        self._scales = [*map(max, self._scales, map(scale_of, expected, self._tolerances))]

    def compare(
        self,
        request: Mapping[str, Array],
        expected: Sequence[Array],
        origin: Origin,
        place: str,
        trace: Trace = lambda *_: "",
    ) -> float | None:
        """The largest difference, if there was an answer.

        The layers may raise on awkward values, and on given ones that the plan answers.
        """
        runners = dict.fromkeys(filter(None, (self.runner, self._layers)))
        largest = []
        for runner in runners:
            are_layers = runner is self._layers
            side = " of the IR's own layers" * (runner is not self.runner)
            if side and not request.keys() <= {x.name for x in runner.inputs}:
                if origin == "given":
                    self._remark = "the IR's own layers were not checked: they take no records"
                continue
            try:
                results = runner(request)
            except InferenceError as error:
                who = "the IR's own layers raise" if side else "the IR raises"
                if not (are_layers if origin == "awkward" else side and origin == "given"):
                    problem = f"TensorFlow answers, but {place}{who}: {error}"
                    raise VerificationError(printable(problem)) from error
                self._remark = self._remark or f"{place}{who}: {error}"
                continue
            for k in self._counts:
                if origin == "awkward" and self._after_max_pool[k] and _holds_nan(request):
                    continue  # a window of NaN gives the lowest float, which overflows by chance
                got, want = results[runner.output_names[k]], expected[k]
                if origin == "awkward" and self._after_softmax[k]:
                    got = _without_spare_nan(got, want)
                if how := mismatch(got, want, self._scales[k], self._tolerances[k]):
                    problem = f"{place}the output '{self._names[k]}'{side} {how}."
                    problem = problem[0].upper() + problem[1:]
                    raise VerificationError(printable(problem + trace(k, are_layers)))
                largest.append(float(differences(got, want).max(initial=0)))
        return max(largest, default=None)

    def count(self, expected: Sequence[Array], difference: float) -> None:
        self._runs, self._largest = self._runs + 1, max(self._largest, difference)
        for k in self._counts:
            self._counts[k] += telling(expected[k])

    def outcome(self) -> Verification:
        if blank := [self._names[k] for k, count in self._counts.items() if not count]:
            problem = f"Nothing was compared in '{blank[0]}', which was empty or NaN in every run."
            raise VerificationError(printable(f"{problem}\n{GIVE_INPUTS}"))
        random_outputs = [name for k, name in enumerate(self._names) if k not in self._counts]
        values, awkward = sum(self._counts.values()), self.awkward_values
        return Verification(
            self._runs, values, self._largest, random_outputs, awkward, self._remark
        )


def _holds_nan(request: Mapping[str, Array]) -> bool:
    return any(x.dtype.kind == "f" and np.isnan(x).any() for x in request.values())


def _without_spare_nan(got: Array, want: Array) -> Array:
    """One NaN spoils the whole row of a softmax, except where TensorFlow runs on oneDNN."""
    is_comparable = got.dtype.kind == "f" and (got.dtype, got.shape) == (want.dtype, want.shape)
    return np.where(np.isnan(got), want, got) if is_comparable else got


def _read_inputs(path: Path, runner: Runner) -> list[Array]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = runner.arrange(dict(archive))
    except (OSError, ValueError, zipfile.BadZipFile, InferenceError) as error:
        raise VerificationError(
            printable(
                f"Cannot take inputs from {path}: {error}\n"
                "Write it with numpy.savez: an array for each input, strings as str or bytes."
            )
        ) from error
    return [array.astype(STRING) if array.dtype.kind == "S" else array for array in arrays]
