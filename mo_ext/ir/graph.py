"""The networkx form of a computation.

Importing networkx takes longer than converting a small model, so this module loads only when a
program asks for a graph.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Self

import networkx as nx

from .dataflow import Dataflow
from .op import Op
from .terminals import Parameter, Result

if TYPE_CHECKING:
    _DiGraph = nx.DiGraph[Op]
else:
    _DiGraph = nx.DiGraph


class Graph(Dataflow, _DiGraph):
    """A `networkx.DiGraph` whose nodes are the ops, with an edge to each op that reads one.

    Any networkx algorithm can inspect it. To change it, call `replace` or `rebuild`, which infer
    shapes anew and return another `Graph`.
    """

    def __init__(
        self,
        parameters: Iterable[Parameter] = (),
        results: Iterable[Result] = (),
        checks: Iterable[Op] = (),
    ) -> None:
        Dataflow.__init__(self, parameters, results, checks)
        nx.DiGraph.__init__(self)
        self.add_nodes_from(self.ops)
        self.add_edges_from((value.op, op) for op in self.ops for value in op.inputs)

    def with_terminals(self, kept: Mapping[Op, Op], checks: Iterable[Op]) -> Self:
        changed = super().with_terminals(kept, checks)
        changed.graph.update(self.graph)
        return changed

    @classmethod
    def of(cls, flow: Dataflow) -> Graph:
        return cls(flow.parameters, flow.results, flow.checks)
