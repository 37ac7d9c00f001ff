"""Requests for a model, with TensorFlow's answers."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from mo_ext.conversion.pipeline import Conversion
from mo_ext.errors import VerificationError
from mo_ext.ir import Array, Const, Scope

from .awkward import awkward_draws
from .inputs import Caution, Generator
from .records import record_request
from .reference import Feeds, RejectedError
from .sessions import example_count, reference_for

GIVE_INPUTS = "Give real inputs with --verify_inputs FILE."
RECORDS = "serialized records"
_BATCHES = (5, 1, 8, 3)
_AWKWARD_ROWS = 32
_MOST_AWKWARD_ELEMENTS = 100_000
_AWKWARD_TRIES = 4


class Case(NamedTuple):
    request: dict[str, Array]
    feeds: Feeds
    """The same inputs as TensorFlow takes them."""
    expected: list[Array]
    kind: str = ""
    """What is awkward about the inputs, if anything."""


class Oracle:
    """TensorFlow's answers to the IR's inputs."""

    def __init__(self, model: Conversion) -> None:
        self.imported = imported = model.imported
        self.preprocessing, self.options = model.preprocessing, model.source.options
        self.places = list(imported.fed.values())
        self.fetches = [imported.fetched[result.names[0]] for result in imported.flow.results]
        places = {place: x.dtype for place, x in zip(self.places, imported.flow.parameters)}
        places |= {place: array.dtype for place, array in imported.frozen.items()}
        plan, is_adjusted = model.document.plan, any(self.preprocessing)
        self.takes_records = bool(plan and plan.parser and not is_adjusted)
        self._tensors = {x.names[0]: y for x, y in imported.frame.importer.inputs.tensors.items()}
        if imported.parser and self.takes_records:
            places |= {self._tensors[x.names[0]]: x.dtype for x in imported.parser.parameters}
        self.reference = reference_for(model.source.file, places, self.fetches)

    def case(self, inputs: list[Array]) -> Case:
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
        return Case(dict(zip(self.imported.fed, inputs)), feeds, expected)

    def _record_cases(self, cases: list[Case]) -> Iterator[Case]:
        """The same features in serialized records, which TensorFlow parses itself."""
        for case in cases if self.takes_records else ():
            if request := record_request(self.imported, case.request):
                fed = {self._tensors[name]: array for name, array in request.items()}
                feeds = Feeds({**self.imported.frozen, **fed}, case.feeds.example_count)
                with suppress(RejectedError):
                    yield Case(request, feeds, self.reference.run(self.fetches, feeds), RECORDS)

    def generated_cases(self) -> list[Case]:
        """For each batch size, ever tamer draws until TensorFlow gives an answer without NaNs.

        Awkward cases and records follow.
        """
        fixed = self.options.batch if isinstance(self.options.batch, int) else None
        generator = Generator(self.imported.flow, fixed, self.imported.features)
        cases, rejection, tamest = [], None, Caution.NONE
        for seed, batch in enumerate(_BATCHES):
            for caution in Caution:
                try:
                    case = self._drawn_case(generator.draw(seed, batch, caution))
                except RejectedError as error:
                    rejection = error
                    continue
                is_clean = all(telling(array) == array.size for array in case.expected)
                # A NaN from negative floats only shows that the model was not made for them.
                if is_clean or caution >= Caution.POSITIVE:
                    cases.append(case)
                    tamest = max(tamest, caution)
                if is_clean:
                    break
        if not cases:
            raise VerificationError(
                f"No generated inputs suit the model. {rejection}\n{GIVE_INPUTS}"
            )
        cases += self._awkward_cases(generator, tamest)
        return [*cases, *self._record_cases(cases)]

    def _drawn_case(self, drawn: list[Array]) -> Case:
        inputs = list(drawn)
        for k, adjustment in self.preprocessing.inputs.items():
            inputs[k] = adjustment.undo(inputs[k])
        return self.case(inputs)

    def _awkward_cases(self, generator: Generator, caution: Caution) -> Iterator[Case]:
        """Where TensorFlow rejects one, fewer of its inputs are changed."""
        row = sum(array.size for array in generator.draw(0, 1, caution))
        rows = min(max(_MOST_AWKWARD_ELEMENTS // max(row, 1), 2), _AWKWARD_ROWS)
        # Uniform draws have as many columns as rows.
        inputs = generator.draw(0, rows if caution < Caution.UNIFORM else min(rows, 8), caution)
        random, in_float32 = np.random.default_rng(0), self.options.float64_as_float32
        for kind, changed in awkward_draws(self.imported.flow, generator.roles, inputs, in_float32):
            chosen = changed
            for _ in range(min(len(changed) ** 2, _AWKWARD_TRIES)):
                try:
                    case = self._drawn_case([chosen.get(k, x) for k, x in enumerate(inputs)])
                except RejectedError:
                    half = random.choice(list(changed), len(chosen) // 2 or 1, replace=False)
                    chosen = {int(k): changed[k] for k in half}
                else:
                    yield case._replace(kind=kind)
                    break


def telling(array: Array) -> int:
    """How many elements say something: a NaN matches whatever went wrong before it."""
    return int(np.count_nonzero(~np.isnan(array))) if array.dtype.kind == "f" else array.size
