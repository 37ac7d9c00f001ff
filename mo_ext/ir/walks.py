"""networkx's depth-first search, on graphs whose edges are found only as it reaches them."""

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import networkx as nx

_START = object()


class _Implicit(nx.DiGraph):  # type: ignore[type-arg]
    """Has an edge from `_START` to each root, and from each other node to its sources."""

    def __init__(self, roots: Iterable[Any], sources: Callable[[Any], Iterable[Any]]) -> None:
        super().__init__()
        self.roots, self.sources = roots, sources

    def neighbors(self, n: Any) -> Iterator[Any]:
        return iter(self.roots if n is _START else self.sources(n))


def postorder[Node: Hashable](
    roots: Iterable[Node],
    sources: Callable[[Node], Iterable[Node]],
    on_revisit: Callable[[Node], None] | None = None,
) -> Iterator[Node]:
    """`roots` and all that they reach, each after its sources unless these lead back to it."""
    for _, node, step in nx.dfs_labeled_edges(_Implicit(roots, sources), _START, sys.maxsize):
        if step == "reverse" and node is not _START:
            yield node
        elif on_revisit and step == "nontree":
            on_revisit(node)
