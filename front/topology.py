"""Walks over the nodes of a TensorFlow graph."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from copy import copy

from mo_ext.ir import postorder

from .files import Node, node_of, with_port

type Nodes = Mapping[str, Node]


def upstream(
    nodes: Nodes,
    roots: Iterable[str],
    cut: Container[str] = (),
    follows_control: Callable[[str], bool] = lambda name: True,
) -> set[str]:
    """The nodes that these tensors or nodes need, themselves included, short of `cut` tensors."""

    def named(references: Iterable[str]) -> list[str]:
        return [
            name for x in references if (name := node_of(x)) in nodes and with_port(x) not in cut
        ]

    def sources(name: str) -> list[str]:
        return named((*nodes[name].inputs, *filter(follows_control, nodes[name].controls)))

    return set(postorder(named(roots), sources))


def downstream(
    nodes: Nodes, roots: Iterable[str], cut: Container[str] = (), controls: bool = False
) -> set[str]:
    """These nodes and all that read them, other than through `cut` tensors."""
    readers = defaultdict(list)
    for node in nodes.values():
        for source in (*node.inputs, *node.controls) if controls else node.inputs:
            if with_port(source) not in cut:
                readers[node_of(source)].append(node.name)
    return set(postorder(roots, readers.__getitem__))


def producer(nodes: Nodes, node: Node, port: int = 0) -> Node | None:
    """The node behind one of the inputs of `node`, if it has that input."""
    return nodes.get(node_of(node.inputs[port])) if port < len(node.inputs) else None


def is_pivot(nodes: Nodes, node: Node | None) -> bool:
    """Whether `node` is live in one branch of a Switch, for that branch's constants to wait on."""
    switch = producer(nodes, node) if node and node.op == "Identity" else None
    return switch is not None and switch.op == "Switch"


def rewired(node: Node, inputs: list[str], controls: list[str]) -> Node:
    changed = copy(node)
    changed.inputs, changed.controls = inputs, controls
    return changed
