"""The graph as networkx sees it, and the ports that an op's types declare."""

import copy

import networkx as nx
import pytest

from mo_ext import ops
from mo_ext.ir import F32, Graph, Parameter, Result, lowering, postorder

X = Parameter(("x",), F32, (3,))
SQUARE = X * X
RESULT = Result(SQUARE)
GRAPH = Graph([X], [RESULT])

FIELDS = """
from typing import TYPE_CHECKING, ClassVar, Literal, Optional
from mo_ext import Op
from mo_ext.ir import Const, Graph
if {imports_value}:
    from mo_ext import Value
if TYPE_CHECKING:
    from somewhere import ValueKind

class Mixed(Op):
    limit: ClassVar[Value | None] = None
    x: Value
    mode: Literal["Value", "Graph"]
    maybe: Value | None
    quoted: "Optional[Value]"
    many: tuple[Value, ...]
    kind: ValueKind
    keys: Const
    body: Graph

    def infer(self):
        return self.x.fact
"""


@pytest.mark.parametrize("imports_value", ["True", "TYPE_CHECKING"])
@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
def test_ports_follow_from_types(header, imports_value, tmp_path, monkeypatch):
    name = tmp_path.name
    (tmp_path / f"{name}.py").write_text(header + FIELDS.format(imports_value=imports_value))
    monkeypatch.syspath_prepend(tmp_path)
    op = __import__(name).Mixed(X, "Value", None, SQUARE, (X, X), 1, ops.const(1), GRAPH)
    assert op.inputs == (X, SQUARE, X, X)
    assert list(op.attributes) == ["mode", "kind", "keys", "body"]
    assert op.body_fields == ("body",)


def test_edges_name_their_ports():
    edges = [(X, SQUARE, [(0, 0), (0, 1)]), (SQUARE, RESULT, [(0, 0)])]
    assert list(GRAPH.edges(data="ports")) == edges
    assert nx.ancestors(GRAPH, RESULT) == {X, SQUARE}


def test_a_graph_is_frozen_and_its_copies_are_not():
    with pytest.raises(nx.NetworkXError, match="Frozen"):
        GRAPH.remove_node(X)
    changed = GRAPH.copy()
    changed.remove_node(X)
    assert nx.utils.graphs_equal(changed, GRAPH.subgraph([SQUARE, RESULT]))
    assert list(copy.copy(GRAPH)) == list(GRAPH) == [X, SQUARE, RESULT]


def test_counts_reject_a_name_that_no_op_has():
    assert GRAPH.op_counts == {"Multiply": 1} and "Add" not in GRAPH.op_counts
    with pytest.raises(KeyError, match="no op named Ad"):
        assert "Ad" not in GRAPH.op_counts


def test_a_search_is_as_deep_as_it_needs_to_be():
    assert list(postorder([5000], lambda n: [n - 1] * (n > 0))) == list(range(5001))


def test_an_op_has_one_lowering():
    with pytest.raises(TypeError, match="EmbeddingBag has a lowering"):
        lowering(ops.EmbeddingBag)
