"""The whole conversion: read, import, transform, write."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import prod
from pathlib import Path
from time import perf_counter
from typing import NamedTuple, Self

from mo_ext import front, ops
from mo_ext.errors import NeedsLoad, UsageError, naming_the_node, printable
from mo_ext.ir import Graph, Scope
from mo_ext.plugins.blame import blaming_plugins
from mo_ext.plugins.registry import built_in
from mo_ext.serialize.document import Document, write_document
from mo_ext.serialize.saving import weights_path, writing_behind
from mo_ext.serialize.weights import Write
from mo_ext.transforms import LAST_NEUTRAL_STAGE, STAGES, Preprocessing, Rule, Stage

from .importing import import_source
from .options import Options
from .planning import make_plan
from .source import Source

type Progress = Callable[[str, float], None]
"""Is told the current task, and what fraction of the work is done."""

_NO_PREPROCESSING = Preprocessing({}, {})


def no_progress(task: str, fraction: float) -> None:
    pass


class Record(NamedTuple):
    """The graph that a stage left, the time it took, and how often it applied each rule."""

    flow: Graph
    seconds: float
    applied: Counter[str]

    @property
    def op_count(self) -> int:
        return self.flow.op_counts.total()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Nearly all that a conversion allocates lives to its end, so collecting only costs time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def make_document(
    source: Source, imported: front.Imported, neutral: Graph | None, layers: Graph | NeedsLoad
) -> Document:
    """The IR's contents. Without the `neutral` graph from which the layers came, it has no plan."""

    def run(flow: Graph, stages: Sequence[Stage]) -> Graph:
        *_, (_, last) = run_stages(flow, chosen_stages(source.options, stages), source)
        return last.flow

    needs_load = layers if isinstance(layers, NeedsLoad) else None
    plan = None
    if neutral is not None:
        plan = make_plan(neutral, imported, source.options, needs_load, run)
    return Document(source.name, layers, plan, imported.unused_inputs)


def chosen_stages(options: Options, stages: Sequence[Stage] = STAGES) -> list[Stage]:
    settings = options._asdict()
    return [chosen for stage in stages if (chosen := stage.under(settings))]


def run_stages(
    flow: Graph, stages: Sequence[Stage], source: Source, progress: Progress = no_progress
) -> Iterator[tuple[str, Record]]:
    rules = _enabled_rules(source.registry.rules, source.options.disable)
    for number, stage in enumerate(stages, 1):
        progress(f"stage {stage.name}", number / (len(stages) + 1))
        start, applied = perf_counter(), Counter[str]()
        with naming_the_node(), blaming_plugins(), Scope() as scope:
            scope.ignores_bad_indices = source.options.bad_indices == "ignore"
            flow = stage.run(flow, rules, applied)
        yield stage.name, Record(flow, perf_counter() - start, applied)


def _enabled_rules(rules: dict[str, Rule], disabled: Sequence[str]) -> list[Rule]:
    for name in disabled:
        if name not in rules:
            raise UsageError(printable(f"There is no rule named {name} to disable."))
        if name in built_in().rules and rules[name].is_needed:
            raise UsageError(printable(f"The rule {name} is no optimization: the IR needs it."))
    return [rule for name, rule in rules.items() if name not in disabled]


def write_files(document: Document, xml: Path, progress: Progress = no_progress) -> None:
    """Write a pair of files in place. `replacing` gives a safe place for that."""
    is_watched = progress is not no_progress
    expected, written = _weights_size(document) if is_watched else 0, 0

    def write(data: memoryview) -> None:
        nonlocal written
        progress("writing weights", written / max(expected, written, 1))
        written += len(data)
        write_behind(data)

    with writing_behind(weights_path(xml)) as write_behind:
        xml.write_bytes(serialize(document, write))


def serialize(document: Document, write: Write) -> bytes:
    with blaming_plugins():
        return write_document(document, write)


def _weights_size(document: Document) -> int:
    flow = document.plan.main if document.plan else document.layers
    assert isinstance(flow, Graph)
    stored = (op for op in flow.ops if op.outputs and not op.inputs and ops.is_stored(op))
    return sum(prod(ops.stored_shape(op)) * op.dtype.itemsize for op in stored)


class Conversion:
    """The graph after each stage, and the document that they led to."""

    def __init__(
        self,
        source: Source,
        imported: front.Imported,
        preprocessing: Preprocessing = _NO_PREPROCESSING,
        import_seconds: float = 0,
        progress: Progress = no_progress,
    ) -> None:
        flow = preprocessing.apply(imported.flow)
        records = {"import": Record(flow, import_seconds, Counter())}
        self.needs_load: NeedsLoad | None = None
        """Why OpenVINO alone cannot run the model. `flow` is then the neutral graph."""
        try:
            records.update(run_stages(flow, chosen_stages(source.options), source, progress))
        except NeedsLoad as cause:
            self.needs_load, names = cause, [*records]
            records = {name: records[name] for name in names[: names.index(LAST_NEUTRAL_STAGE) + 1]}
        self.name, self.source, self.imported = source.name, source, imported
        self.preprocessing, self.records = preprocessing, records
        self.stages = {name: record.flow for name, record in records.items()}
        """The graph as imported, and after each stage."""
        *_, self.flow = self.stages.values()
        progress("making the plan", 1)
        neutral = self.stages[LAST_NEUTRAL_STAGE]
        self.document = make_document(source, imported, neutral, self.needs_load or self.flow)

    @classmethod
    def from_source(cls, source: Source, progress: Progress = no_progress) -> Self:
        with collector_paused():
            progress("importing", 0)
            start = perf_counter()
            imported, preprocessing = import_source(source)
            return cls(source, imported, preprocessing, perf_counter() - start, progress)

    @property
    def graph(self) -> Graph:
        """The IR's ops."""
        return self.flow
