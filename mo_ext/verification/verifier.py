"""Runs TensorFlow and the IR on the same inputs, and judges their answers."""

from __future__ import annotations

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mo_ext import ops
from mo_ext.conversion.pipeline import ConvertedModel, Progress
from mo_ext.errors import InferenceError, VerificationError, printable
from mo_ext.ir import STRING, Array, Const, Graph, Op, Scope, bodies_of
from mo_ext.runtime.runner import Runner, load

from .comparison import differences, magnitude, mismatch, tolerance_for
from .inputs import Caution, Generator
from .locating import first_difference
from .reference import Feeds, RejectedError
from .sessions import example_count, reference_for

_BATCHES = (5, 1, 8, 3)
_GIVE_INPUTS = "Give real inputs with --verify_inputs FILE."


class Verification(NamedTuple):
    """The outcome of a comparison that passed."""

    runs: int
    values: int
    largest_difference: float
    random_outputs: list[str]
    replay: str = ""
    """How much recorded traffic was run, and how fast."""
    seconds: tuple[float, float] | None = None
    """On such traffic, the median time of a call in TensorFlow and in `load`."""

    def __str__(self) -> str:
        text = (
            f"matches TensorFlow on {self.values:,} values in {self.runs} "
            f"run{'s' * (self.runs > 1)}, largest difference {self.largest_difference:.2g}"
        )
        if self.random_outputs:
            text += f"; cannot compare {', '.join(self.random_outputs)}, made by random ops"
        return f"{text}; {self.replay}" if self.replay else text


class _Case(NamedTuple):
    inputs: list[Array]
    feeds: Feeds
    """The same inputs as TensorFlow takes them."""
    expected: list[Array]


def verify_ir(model: ConvertedModel, xml: Path, progress: Progress) -> Verification:
    """Compare the IR at `xml` with its original. Anything but a match raises."""
    names = [result.names[0] for result in model.imported.flow.results]
    is_random = _random_results(model.imported.flow)
    compared = [position for position, random in enumerate(is_random) if not random]
    if not compared:
        raise VerificationError("--verify cannot compare random ops, and every output needs one.")
    progress("verifying: compiling", 0)
    runner = load(xml)
    progress("verifying: running TensorFlow", 0.3)
    given = model.source.options.verify_inputs
    if given and given.suffix != ".npz":
        return _verify_recorded(model, runner, given, is_random, progress)
    oracle = _Oracle(model)
    cases = [oracle.case(_read_inputs(given, runner))] if given else oracle.generated_cases()
    scales = [max(magnitude(case.expected[k]) for case in cases) for k in range(len(names))]
    progress("verifying: running the IR", 0.8)
    largest, tolerance = 0.0, tolerance_for(model.flow)
    for case in cases:
        try:
            results = runner({x.name: array for x, array in zip(runner.inputs, case.inputs)})
        except InferenceError as error:
            raise VerificationError(f"TensorFlow answers, but the IR raises: {error}") from error
        for k in compared:
            got, want = results[runner.output_names[k]], case.expected[k]
            if problem := mismatch(got, want, scales[k], tolerance):
                progress("verifying: finding the first difference", 0.9)
                origin = first_difference(model, oracle.fetches[k], case.feeds)
                raise VerificationError(printable(f"The output '{names[k]}' {problem}.{origin}"))
            largest = max(largest, float(differences(got, want).max(initial=0)))
    counts = {names[k]: sum(_telling(case.expected[k]) for case in cases) for k in compared}
    return _outcome(names, counts, len(cases), largest)


def _outcome(names: list[str], counts: dict[str, int], runs: int, largest: float) -> Verification:
    """`counts` has the number of values that were compared, for each output but the random ones."""
    if blank := [name for name, count in counts.items() if not count]:
        problem = f"Nothing was compared in '{blank[0]}', which was empty or NaN in every run."
        raise VerificationError(printable(f"{problem}\n{_GIVE_INPUTS}"))
    random_outputs = [name for name in names if name not in counts]
    return Verification(runs, sum(counts.values()), largest, random_outputs)


def _verify_recorded(
    model: ConvertedModel, runner: Runner, path: Path, is_random: Sequence[bool], progress: Progress
) -> Verification:
    try:
        from .recorded import Replay
    except ModuleNotFoundError as error:
        remedy = "Install the score extra: pip install 'mo-ext[score]'."
        raise VerificationError(f"Reading {path} needs {error.name}.\n{remedy}") from error
    names, replay = list(runner.output_names), Replay(model, runner)
    counts = {name: 0 for name, random in zip(names, is_random) if not random}
    scales, largest, tolerance = dict.fromkeys(counts, 0.0), 0.0, tolerance_for(model.flow)
    for place, results, expected in replay.answers(path, progress):
        for name in counts:
            got, want = results[name], expected[names.index(name)]
            scales[name] = max(scales[name], magnitude(want))
            if problem := mismatch(got, want, scales[name], tolerance):
                raise VerificationError(printable(f"{place} on: the output '{name}' {problem}."))
            largest = max(largest, float(differences(got, want).max(initial=0)))
            counts[name] += _telling(want)
    outcome = _outcome(names, counts, len(replay.timings), largest)
    return outcome._replace(replay=str(replay), seconds=replay.seconds)


class _Oracle:
    """TensorFlow's answers to the IR's inputs."""

    def __init__(self, model: ConvertedModel) -> None:
        self.imported = imported = model.imported
        self.preprocessing = model.preprocessing
        batch = model.source.options.batch
        self.batch = batch if isinstance(batch, int) else None
        self.places = list(imported.fed.values())
        self.fetches = [imported.fetched[result.names[0]] for result in imported.flow.results]
        places = {place: x.dtype for place, x in zip(self.places, imported.flow.parameters)}
        places |= {place: array.dtype for place, array in imported.frozen.items()}
        self.reference = reference_for(model.source.file, places, self.fetches)

    def case(self, inputs: list[Array]) -> _Case:
        arrays = list(inputs)
        with Scope() as scope:
            scope.fold_limit = 2**62
            for k, adjustment in self.preprocessing.inputs.items():
                arrays[k] = adjustment.apply(Const(arrays[k])).constant("an input")
        fed = {**self.imported.frozen, **dict(zip(self.places, arrays, strict=True))}
        feeds = Feeds(fed, example_count(self.imported, dict(zip(self.imported.fed, arrays))))
        expected = self.reference.run(self.fetches, feeds)
        for k, order in self.preprocessing.outputs.items():
            expected[k] = expected[k].transpose(order)
        return _Case(inputs, feeds, expected)

    def generated_cases(self) -> list[_Case]:
        """For each batch size, ever tamer draws until TensorFlow gives an answer without NaNs."""
        generator = Generator(self.imported.flow, self.batch)
        cases, rejection = [], None
        for seed, batch in enumerate(_BATCHES):
            for caution in Caution:
                inputs = generator.draw(seed, batch, caution)
                for k, adjustment in self.preprocessing.inputs.items():
                    inputs[k] = adjustment.undo(inputs[k])
                try:
                    case = self.case(inputs)
                except RejectedError as error:
                    rejection = error
                    continue
                is_clean = all(_telling(array) == array.size for array in case.expected)
                # A NaN from negative floats only shows that the model was not made for them.
                if is_clean or caution >= Caution.POSITIVE:
                    cases.append(case)
                if is_clean:
                    break
        if not cases:
            raise VerificationError(
                f"No generated inputs suit the model. {rejection}\n{_GIVE_INPUTS}"
            )
        return cases


def _telling(array: Array) -> int:
    """How many elements say something: a NaN matches whatever went wrong before it."""
    return int(np.count_nonzero(~np.isnan(array))) if array.dtype.kind == "f" else array.size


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


def _random_results(flow: Graph) -> Sequence[bool]:
    """For each output, whether it depends on a random op."""
    tainted: set[Op] = set()
    for op in flow.ops:
        if _draws(op) or any(value.op in tainted for value in op.inputs):
            tainted.add(op)
    return [result in tainted for result in flow.results]


def _draws(op: Op) -> bool:
    inside = (inner for body in bodies_of(op).values() for inner in body.ops)
    return isinstance(op, ops.Random) or any(map(_draws, inside))
