"""Opens the calls that hold the nodes which a user names, so that the graph can be cut there.

A node in a function is called `call/node`, after the node that calls it, as in every message.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from mo_ext.errors import UsageError, printable

from ..control_flow.nesting import InliningBudget, callees
from ..files import Function, FunctionRef, GraphDef, ModelFile, Node, node_of
from ..topology import Nodes, rewired
from .input_spec import Selection

_CALLS = ("PartitionedCall", "StatefulPartitionedCall", "BatchFunction")

type OutputOrders = Mapping[str, Sequence[str] | None]
"""For some nodes, their outputs as `argument:index`. `None` is a single argument."""


def with_calls_opened(model: ModelFile, selection: Selection, orders: OutputOrders) -> GraphDef:
    """The graph in which each place that the selection names lies outside of functions."""
    graph, budget = model.graph, InliningBudget(model.graph.functions)
    places = [*(spec.place or "" for spec in selection.inputs), *selection.outputs]
    exposed = selection.exposed
    for name in (*(part for place in places for part in place.split(":")), *exposed):
        depth = 0
        for holder in _prefixes(name):
            if name in graph.nodes or holder not in graph.nodes:
                continue
            if function := _callee(graph, graph.nodes[holder]):
                budget.spend(function, depth)
                depth += 1
                nodes = _inlined(graph.nodes, graph.nodes[holder], function)
                graph = graph._replace(nodes=nodes)
            elif name not in exposed:
                _refuse_body(graph, graph.nodes[holder], name)
    if graph is model.graph:
        return graph
    known = _recorded_orders(model, graph.nodes)
    return graph._replace(nodes=_numbered(graph.nodes, {**known, **orders}))


def outputs_read_by_name(nodes: Nodes) -> dict[str, set[str]]:
    """For each node whose ports are not known, the output arguments that others read."""
    found: dict[str, set[str]] = {}
    for node in nodes.values():
        for source in node.inputs:
            match source.split(":"):
                case name, argument, _:
                    found.setdefault(name, set()).add(argument)
    return found


def _prefixes(name: str) -> Iterator[str]:
    return (name[:end] for end, character in enumerate(name) if character == "/")


def _callee(graph: GraphDef, node: Node) -> Function | None:
    target = node.attrs.get("f") if node.op in _CALLS else None
    function = graph.functions.get(target.name if isinstance(target, FunctionRef) else node.op)
    return function if function and len(function.parameters) == len(node.inputs) else None


def _refuse_body(graph: GraphDef, holder: Node, name: str) -> None:
    inner = name.removeprefix(f"{holder.name}/")
    for callee in callees(holder, graph.functions):
        body = graph.functions[callee]
        if not {inner, *_prefixes(inner)}.isdisjoint([*body.nodes, *body.parameters]):
            raise UsageError(
                printable(
                    f"'{name}' lies inside a branch or loop, which a request runs any number of "
                    f"times.\nCut at the whole of it: '{holder.name}' names its results, and "
                    f"'0:{holder.name}' its first input."
                )
            )


def _inlined(nodes: Nodes, call: Node, function: Function) -> dict[str, Node]:
    """The graph with the function's nodes before `call`, which now only passes their results on."""
    names = {}
    for inner in (*function.parameters, *function.nodes):
        names[inner] = f"{call.name}/{inner}"
        while names[inner] in nodes:
            names[inner] += "_"

    def outside(references: Iterable[str]) -> list[str]:
        parts = (reference.partition(":") for reference in references)
        return [
            names.get(name, f"{call.name}/{name}") + colon + port for name, colon, port in parts
        ]

    added = [
        Node(names[parameter], "Identity", [argument], call.controls, {})
        for parameter, argument in zip(function.parameters, call.inputs)
    ]
    for node in function.nodes.values():
        added.append(rewired(node, outside(node.inputs), outside(node.controls) + call.controls))
        added[-1].name = names[node.name]
    effects = outside(function.control_returns) + call.controls
    added.append(Node(call.name, "IdentityN", outside(function.returns), effects, {}))
    in_order = (x for node in nodes.values() for x in (added if node is call else [node]))
    by_name = {node.name: node for node in in_order}
    if call.op in _CALLS:
        return _numbered(by_name, {call.name: None})
    return _numbered(by_name, {call.name: [f"{name}:0" for name in function.output_names]})


def _recorded_orders(model: ModelFile, nodes: Nodes) -> OutputOrders:
    named = (nodes[name] for name in outputs_read_by_name(nodes) if name in nodes)
    recorded = {node.name: model.op_defs.outputs(node) for node in named}
    return {name: [x.name for x in outputs] for name, outputs in recorded.items() if outputs}


def _numbered(nodes: Nodes, orders: OutputOrders) -> dict[str, Node]:
    """The graph that reads these nodes as `node:port`, not as `node:argument:index`."""

    def numbered(source: str) -> str:
        name, _, output = source.partition(":")
        if name not in orders or ":" not in output:
            return source
        if (order := orders[name]) is None:
            return f"{name}:{output.rpartition(':')[2]}"
        return f"{name}:{order.index(output)}" if output in order else source

    return {
        name: rewired(node, list(map(numbered, node.inputs)), node.controls)
        if any(node_of(source) in orders for source in node.inputs)
        else node
        for name, node in nodes.items()
    }
