"""Runs TensorFlow and the IR on the same inputs, and judges their answers."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping, Sequence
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
from .reference import Feeds, Reference, RejectedError, load_graph_def, with_calls_inlined

_BATCHES = (5, 1, 8, 3)
_GIVE_INPUTS = "Give real inputs with --verify_inputs FILE.npz."


class Verification(NamedTuple):
    """The outcome of a comparison that passed."""

    runs: int
    values: int
    largest_difference: float
    random_outputs: list[str]

    def __str__(self) -> str:
        text = (
            f"matches TensorFlow on {self.values:,} values in {self.runs} "
            f"run{'s' * (self.runs > 1)}, largest difference {self.largest_difference:.2g}"
        )
        if self.random_outputs:
            text += f"; cannot compare {', '.join(self.random_outputs)}, made by random ops"
        return text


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
    oracle = _Oracle(model)
    given = model.source.options.verify_inputs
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
    if blank := [name for name, count in counts.items() if not count]:
        problem = f"Nothing was compared in '{blank[0]}', which was empty or NaN in every run."
        raise VerificationError(printable(f"{problem}\n{_GIVE_INPUTS}"))
    random_outputs = [name for name, random in zip(names, is_random) if random]
    return Verification(len(cases), sum(counts.values()), largest, random_outputs)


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
        file = model.source.file
        graph_def = load_graph_def(file)
        reached = (place.split(":") for place in (*places, *self.fetches))
        looks_inside = any(file.graph.nodes.keys().isdisjoint(parts) for parts in reached)
        # Without an init op, what fills a table has to be found, and may lie in a function.
        if looks_inside or (file.graph.functions and not file.init_ops):
            graph_def = with_calls_inlined(graph_def)
        self.reference = Reference(file, graph_def, places)

    def case(self, inputs: list[Array]) -> _Case:
        arrays = list(inputs)
        with Scope() as scope:
            scope.fold_limit = 2**62
            for k, adjustment in self.preprocessing.inputs.items():
                arrays[k] = adjustment.apply(Const(arrays[k])).constant("an input")
        fed = {**self.imported.frozen, **dict(zip(self.places, arrays, strict=True))}
        feeds = Feeds(fed, self._example_count(dict(zip(self.imported.fed, arrays))))
        expected = self.reference.run(self.fetches, feeds)
        for k, order in self.preprocessing.outputs.items():
            expected[k] = expected[k].transpose(order)
        return _Case(inputs, feeds, expected)

    def _example_count(self, arrays: Mapping[str, Array]) -> int:
        features = self.imported.frame.importer.inputs.features
        for name, array in arrays.items():
            if name in features and array.ndim and not name.endswith(("/indices", "/values")):
                is_shape = name.endswith("/dense_shape")
                return int(array[0]) if is_shape else len(array) - name.endswith("/row_splits")
        return 1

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
