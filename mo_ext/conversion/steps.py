"""The conversion one step at a time, for programs that put their own passes in between.

A graph remembers its source and its last stage in networkx's `graph` attributes, which `replace`
and `rebuild` hand on.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from mo_ext.errors import UsageError
from mo_ext.ir import Graph
from mo_ext.serialize.saving import replacing, xml_path

from .importing import import_source
from .options import parse_options
from .pipeline import chosen_stages, run_stages, write_files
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
    return _as_graph(preprocessing.apply(imported.flow), source, stages_done=0)


def transform(graph: Graph, until: str | None = None) -> Graph:
    """Run the stages that `graph` has not been through, up to and including `until`."""
    source, done = _history(graph)
    stages = chosen_stages(source.options)[done:]
    if until is not None:
        names = [stage.name for stage in stages]
        if until not in names:
            raise UsageError(f"No stage {until!r} is left to run, only {names}.")
        stages = stages[: names.index(until) + 1]
    flow = Graph(graph.parameters, graph.results, graph.checks)
    for _, record in run_stages(flow, stages, source):
        flow = record.flow
    return _as_graph(flow, source, done + len(stages))


def write(graph: Graph, path: str | os.PathLike[str]) -> Path:
    """Run any stages that are left, then save the IR as `ConvertedModel.save` does."""
    source, _ = _history(graph)
    finished = transform(graph)
    xml = xml_path(path, source.name)
    with replacing(xml, source.protected) as draft:
        write_files(finished, source.name, draft)
    return xml


def _as_graph(flow: Graph, source: Source, stages_done: int) -> Graph:
    graph = Graph(flow.parameters, flow.results, flow.checks)
    graph.graph.update(source=source, stages_done=stages_done)
    return graph


def _history(graph: Graph) -> tuple[Source, int]:
    if "source" not in graph.graph:
        raise UsageError("This graph is not from infer. Copy that one's `graph` attributes to it.")
    if not isinstance(graph, Graph) or not graph.results:
        raise UsageError("This graph has no outputs. networkx's copies lose them: use `replace`.")
    return graph.graph["source"], graph.graph["stages_done"]
