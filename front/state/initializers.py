"""Runs what TensorFlow runs before the first inference, to fill tables and local variables."""

import os
from collections.abc import Iterator, Mapping

from mo_ext import ops
from mo_ext.errors import ConversionError
from mo_ext.ir import Scope, Value
from mo_ext.limits import INITIALIZER_GROWTH

from ..extractor import Extractor, Handle, extractor
from ..extractors.graph.variables import DECLARATION, require_variable, variable_of
from ..files import VARIABLE_OPS, FunctionRef, GraphDef, ModelFile, Node, node_of
from ..importer import FAILED, Context, Frame, Importer
from ..interface.input_spec import Selection
from ..interface.inputs import Inputs
from ..topology import producer
from .resources import Resources, Table

_FILLS = ("LookupTableImport", "InitializeTable")


@extractor("Assign", "AssignVariableOp", irrelevant=["dtype", "use_locking", "validate_shape"])
def _assign(target: Value | Handle, value: Value, *, context: Context) -> Value:
    node = producer(context.frame.nodes, context.node)
    if node and node.op in VARIABLE_OPS:
        target = variable_of(context._replace(node=node))
    variable = require_variable(target)
    variable.assign(value.constant("the initial value"))
    variable.is_overwritten = True
    return value


@extractor("Variable", "VariableV2", irrelevant=DECLARATION)
def _reference(*, context: Context) -> Value | Handle:
    variable = variable_of(context)
    return variable.peek() if variable.has_value else variable


def initialize(model: ModelFile, extractors: Mapping[str, Extractor]) -> Resources:
    """The model's state, once it is loaded. A failure matters only if its table is then read."""
    resources = Resources(model)
    writers = {op: writer for writer in (_assign, _reference) for op in writer.op_types}
    failures = []
    with Scope() as scope:
        scope.fold_limit = INITIALIZER_GROWTH
        importer = Importer(model, {**extractors, **writers}, resources, Inputs(Selection()))
        assets = {
            f"{node}:0": ops.const(os.fsencode(os.path.abspath(path)))
            for node, path in model.assets.items()
        }
        frame = Frame(importer, model.graph.nodes, assets)
        for root in (*model.init_ops, *_left_in_graph(model)):
            try:
                frame.run([root])
            except ConversionError as error:
                failures.append(str(error))
            if frame.produced.get(root) is FAILED:
                failures.append(str(importer.refusal()))
    if failures:
        resources.failure = failures[-1]
        _distrust(frame)
    for variable in resources.variables.values():
        variable.begin_request()
    return resources


def _distrust(frame: Frame) -> None:
    """Keep what only some of the initializers have done from passing for the whole."""
    resources = frame.importer.resources
    for variable in resources.variables.values():
        variable.was_missed = False
        if variable.name in resources.saved:  # Such an init op draws random weights, then restores.
            variable.assign(None)
    for name, produced in frame.produced.items():
        for source in frame.nodes[name].inputs if produced is FAILED else ():
            if isinstance(table := frame.produced.get(node_of(source)), Table):
                table.missed_a_write = True


def _left_in_graph(model: ModelFile) -> Iterator[str]:
    """The nodes that fill tables, whether or not an init op leads to them."""
    graph = model.graph
    for node in graph.nodes.values():
        if node.op.startswith(_FILLS):
            table, keys = producer(graph.nodes, node), producer(graph.nodes, node, 1)
            is_saved = table and "Mutable" in table.op and (model.checkpoint or model.init_ops)
            if not (is_saved or (keys and keys.op.startswith("Restore"))):
                yield node.name
        elif not model.init_ops and (node.name == "init_all_tables" or _calls_fill(graph, node)):
            yield node.name


def _calls_fill(graph: GraphDef, node: Node) -> bool:
    callee = node.attrs.get("f")
    if not isinstance(callee, FunctionRef) or callee.name not in graph.functions:
        return False
    op_types = {inner.op for inner in graph.functions[callee.name].nodes.values()}
    return "RestoreV2" not in op_types and any(op.startswith(_FILLS) for op in op_types)
