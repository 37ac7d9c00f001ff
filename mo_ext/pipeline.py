"""The whole conversion: read, import, transform, write."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mo_ext import front
from mo_ext.transforms import STAGES

from .ir import Dataflow, Scope
from .registry import built_in
from .writer import write_ir

if TYPE_CHECKING:
    from .ir.graph import Graph


class ConvertedModel:
    def __init__(self, name: str, stages: dict[str, Dataflow]) -> None:
        self.name = name
        self.stages = stages
        """The graph as imported, and after each stage."""
        *_, self.flow = stages.values()

    @cached_property
    def graph(self) -> Graph:
        from .ir.graph import Graph

        return Graph.of(self.flow)

    def save(self, path: str | Path) -> None:
        path = Path(path)
        interface = {
            "inputs": [
                {
                    "name": op.names[0],
                    "shape": [d if isinstance(d, int) else str(d) for d in op.shape],
                }
                for op in self.flow.parameters
            ],
            "outputs": [{"name": op.names[0]} for op in self.flow.results],
        }
        with path.with_suffix(".bin").open("wb") as weights:
            xml = write_ir(self.flow, self.name, weights, {"interface": json.dumps(interface)})
        path.write_text(xml, "utf-8")


def convert(
    model: Any, *, output: Sequence[str] = (), bad_indices: str = "raise"
) -> ConvertedModel:
    if isinstance(model, str | Path):
        source = front.read_model(model)
    else:
        source = front.read_graph_def(model.SerializeToString())
    registry = built_in()
    rules = list(registry.rules.values())
    with Scope() as scope:
        scope.ignores_bad_indices = bad_indices == "ignore"
        flow = front.import_model(source, registry.extractors, front.Selection((), output)).flow
        stages = {"import": flow}
        for stage in STAGES:
            flow = stages[stage.name] = stage.run(flow, rules, Counter())
    return ConvertedModel(source.name, stages)
