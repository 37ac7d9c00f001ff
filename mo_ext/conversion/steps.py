"""The conversion one step at a time, for programs that put their own passes in between.

A graph remembers its source and its last stage in networkx's `graph` attributes, which `replace`
and `rebuild` hand on.
"""

import os
from pathlib import Path
from typing import Any, NamedTuple

from mo_ext import front
from mo_ext.errors import NeedsLoad, UsageError
from mo_ext.ir import Graph
from mo_ext.serialize.saving import replacing, xml_path
from mo_ext.transforms import LAST_NEUTRAL_STAGE, NEUTRAL_STAGES

from .importing import import_source
from .options import parse_options
from .pipeline import chosen_stages, make_document, run_stages, write_files
from .source import Source, read_source


def read(model: Any, **options: Any) -> Source:
    """Read a model. It takes what `convert` takes, and the options hold for all later steps."""
    parsed = parse_options(options)
    if parsed.verifies:
        raise UsageError("Only convert verifies: a pass of your own may change the answers.")
    return read_source(model, parsed)


def infer(source: Source) -> Graph:
    """The model as a graph of ops, with the type and shape of every tensor."""
    imported, preprocessing = import_source(source)
    return _as_graph(preprocessing.apply(imported.flow), _History(source, imported))


def transform(graph: Graph, until: str | None = None) -> Graph:
    """Run the stages that `graph` has not been through, up to and including `until`."""
    history = _history(graph)
    stages = chosen_stages(history.source.options)[history.stages_done :]
    if until is not None:
        names = [stage.name for stage in stages]
        if until not in names:
            raise UsageError(f"No stage {until!r} is left to run, only {names}.")
        stages = stages[: names.index(until) + 1]
    flow = Graph(graph.parameters, graph.results, graph.checks)
    for name, record in run_stages(flow, stages, history.source):
        flow = record.flow
        history = history._replace(neutral=flow) if name == LAST_NEUTRAL_STAGE else history
    return _as_graph(flow, history._replace(stages_done=history.stages_done + len(stages)))


def write(graph: Graph, path: str | os.PathLike[str]) -> Path:
    """Run any stages that are left, then save the IR as `ConvertedModel.save` does."""
    if _history(graph).stages_done < len(NEUTRAL_STAGES):
        graph = transform(graph, until=LAST_NEUTRAL_STAGE)
    source, imported, _, neutral, _ = _history(graph)
    layers: Graph | NeedsLoad
    try:
        layers = transform(graph)
    except NeedsLoad as cause:
        if neutral is None:
            raise
        layers = cause
    xml = xml_path(path, source.name)
    with replacing(xml, source.protected) as draft:
        write_files(make_document(source, imported, neutral, layers), draft)
    return xml


class _History(NamedTuple):
    source: Source
    imported: front.Imported
    stages_done: int = 0
    neutral: Graph | None = None
    """The graph for the plan. A pass on OpenVINO's layers leaves none: the plan would lack it."""
    ends: object = None
    """The results and checks that the last step left."""


def _as_graph(flow: Graph, history: _History) -> Graph:
    graph = Graph(flow.parameters, flow.results, flow.checks)
    graph.graph.update(flow.graph, history=history._replace(ends=(flow.results, flow.checks)))
    return graph


def _history(graph: Graph) -> _History:
    if "history" not in graph.graph:
        raise UsageError("This graph is not from infer. Copy that one's `graph` attributes to it.")
    if not isinstance(graph, Graph) or not graph.results:
        raise UsageError("This graph has no outputs. networkx's copies lose them: use `replace`.")
    history: _History = graph.graph["history"]
    if history.stages_done == len(NEUTRAL_STAGES):
        return history._replace(neutral=graph)
    is_unchanged = history.ends == (graph.results, graph.checks)
    return history if is_unchanged else history._replace(neutral=None)
