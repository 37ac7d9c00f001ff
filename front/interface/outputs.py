"""Finds the outputs of a graph that names none: what nothing reads, less the housekeeping."""

from collections.abc import Collection

from mo_ext.errors import ConversionError

from ..files import VARIABLE_OPS, FunctionRef, GraphDef, Node, node_of
from ..topology import Nodes, downstream, is_pivot, producer, upstream
from .cuts import FEEDS, MUST_BE_FED
from .readers import SHAPE_READERS

OPTIMIZERS = ("Apply", "SparseApply", "ResourceApply", "ResourceSparseApply")
STATE_WRITERS = (
    *OPTIMIZERS, "Assign", "CountUpTo", "ResourceCountUpTo", "ResourceScatter", "ScatterAdd",
    "ScatterDiv", "ScatterMax", "ScatterMin", "ScatterMul", "ScatterNdAdd", "ScatterNdSub",
    "ScatterNdUpdate", "ScatterSub", "ScatterUpdate", "LookupTableInsert", "LookupTableRemove",
    "ResourceStridedSliceAssign", "StridedSliceAssign",
)  # fmt: skip
"""How the types of the ops that change a variable or a table begin."""

_SAVERS = ("Save", "Restore", "MergeV2Checkpoints", "Sharded")
_NO_RESULTS = (
    *STATE_WRITERS, *_SAVERS, "AnonymousHashTable", "AnonymousMutable", "Assert", "Const",
    "ControlTrigger", "HashTable", "InitializeTable", "IsVariableInitialized", "Iterator",
    "LookupTableExport", "LookupTableImport", "MakeIterator", "Mutable", "NoOp",
    "OneShotIterator", "Placeholder", "PrintV2", "Queue", "Switch", "Var",
)  # fmt: skip
_GRADIENTS = ("Grad", "GradV2", "GradV3", "GradientArgs", "BackpropInput", "BackpropFilter")
_GRADIENT_SPARES = (*SHAPE_READERS, "ZerosLike")  # made in case they are needed


def find_outputs(graph: GraphDef, cuts: Collection[str]) -> list[str]:
    """The nodes that end the graph. `cuts` are the tensors that the user made inputs."""
    nodes = graph.nodes
    op_types = {node.op for node in nodes.values()}
    unwanted = _backward_pass(nodes) if any(op.startswith(OPTIMIZERS) for op in op_types) else set()
    was_pruned = not any(op in VARIABLE_OPS or op.startswith(_SAVERS) for op in op_types)
    inner = {name for name in map(node_of, cuts) if nodes[name].op not in MUST_BE_FED}
    if inner or not was_pruned:
        feeds = {node.name for node in nodes.values() if node.op in FEEDS}
        if sources := (feeds - upstream(nodes, inner)) | set(map(node_of, cuts)):
            unwanted |= inner | (nodes.keys() - downstream(nodes, sources))

    def ends(readers: Collection[Node]) -> list[Node]:
        read = {node_of(source) for node in readers for source in (*node.inputs, *node.controls)}
        unread = [node for name, node in nodes.items() if name not in read]
        return [node for node in unread if node.name not in unwanted and _is_result(graph, node)]

    # Failing that, take what is only logged or grouped.
    found = ends(nodes.values()) or ends(
        [node for node in nodes.values() if node.op != "NoOp" and "Summary" not in node.op]
    )
    if not found:
        raise ConversionError("No node of the graph looks like an output.\nName one with --output.")
    # A loop has an exit for each of its variables, read or not.
    return [node.name for node in found if node.op != "Exit"] or [node.name for node in found]


def _backward_pass(nodes: Nodes) -> set[str]:
    """The nodes of a training graph that compute gradients or wait for updates."""
    updates = [node.name for node in nodes.values() if node.op.startswith(OPTIMIZERS)]
    gradients = [node.name for node in nodes.values() if node.op.endswith(_GRADIENTS)]
    # Each op's gradients are tied together by a NoOp, on which the unused ones wait too.
    ties = [
        name
        for name in upstream(nodes, updates)
        if nodes[name].op == "NoOp" and not _asserts(nodes, nodes[name])
    ]
    spares = {node.name for node in nodes.values() if node.op in _GRADIENT_SPARES}
    return spares | downstream(nodes, updates + gradients + ties, controls=True)


def _is_result(graph: GraphDef, node: Node) -> bool:
    if node.op.startswith(_NO_RESULTS) or "Summary" in node.op or "Dataset" in node.op:
        return False
    source = producer(graph.nodes, node)
    if node.op == "Identity" and source:
        # Every tf.cond leaves identities of its switch, and tf.Assert is such a branch.
        return not (is_pivot(graph.nodes, node) or _is_assert_guard(graph, source))
    return not _is_assert_guard(graph, node)


def _is_assert_guard(graph: GraphDef, node: Node) -> bool:
    nodes = graph.nodes
    if node.op == "Merge":
        branches = [producer(nodes, node, port) for port in range(len(node.inputs))]
        return any(
            branch and _asserts(nodes, branch) and is_pivot(nodes, producer(nodes, branch))
            for branch in branches
        )
    branch = node.attrs.get("else_branch")
    if isinstance(branch, FunctionRef) and branch.name in graph.functions:
        body = graph.functions[branch.name].nodes.values()
        return {inner.op for inner in body} - {"Const", "Identity", "NoOp"} == {"Assert"}
    return False


def _asserts(nodes: Nodes, node: Node) -> bool:
    return any(name in nodes and nodes[name].op in ("Assert", "Merge") for name in node.controls)
