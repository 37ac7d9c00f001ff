"""What a checkpoint puts into each variable and mutable table of a graph."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from mo_ext.errors import ConversionError, printable
from mo_ext.ir import postorder
from mo_ext.limits import MAX_RESTORE_STEPS

from .checkpoint import WRONG_CHECKPOINT, Checkpoint, StoredTensor
from .graph import Function, FunctionRef, GraphDef, Node, node_of
from .model import VARIABLE_OPS, ModelFile
from .table_files import TableFiles, read_table
from .tensors import DataType, Tensor

_ADDON_TABLES = ("TFRA>CuckooHashTable", "TFRA>HkvHashTable", "TFRA>RedisTable")
_TABLE_OPS = (
    "MutableHashTable",
    "MutableDenseHashTable",
    *(f"{table}OfTensors" for table in _ADDON_TABLES),
)  # And their longer variants.
# Ops that store into their first input, and how many inputs they take.
_STORES = {"Assign": 2, "AssignVariableOp": 2, "LookupTableImport": 3, "LookupTableImportV2": 3}
_STORES |= {f"{table}Import": 3 for table in _ADDON_TABLES}
_FILE_LOADS = {f"{table}LoadFromFileSystem" for table in _ADDON_TABLES}
_FORWARDS = ("Identity", "IdentityN", "RefIdentity", "Snapshot")
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
NOT_SHARED = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # The shared name of anonymous resources.


def variable_values(model: ModelFile) -> Mapping[str, tuple[StoredTensor, ...]]:
    """By top-level node name: a variable's `(value,)`, or a mutable table's `(keys, values)`.

    Nothing is read until it is asked for. A dense table's rows include its empty and deleted slots.
    """
    if model.checkpoint is None:
        return {}
    return _RestoredValues(model, model.checkpoint)


class _Scope(NamedTuple):
    """The graph, or one call of a function with what its caller passes."""

    nodes: dict[str, Node]
    arguments: dict[str, _Ref]


class _Ref(NamedTuple):
    scope: _Scope
    tensor: str


class _Tracer:
    """Follows tensors through identities and calls."""

    def __init__(self, graph: GraphDef) -> None:
        self._functions = graph.functions
        self._top = _Scope(graph.nodes, {})
        self._steps = 0

    def stores(self, roots: Iterable[str]) -> Iterator[tuple[Node, list[_Ref]]]:
        """Each top-level node that running `roots` stores into, and the tensors that it gets."""
        for scope, node in self._nodes_run(roots, enters_branches=False):
            if _STORES.get(node.op) == len(node.inputs):
                yield from self._into_top(scope, node)

    def file_loads(self, roots: Iterable[str]) -> Iterator[tuple[Node, list[_Ref]]]:
        """Each top-level table that may be loaded from files of its own, with folder and name."""
        for scope, node in self._nodes_run(roots, enters_branches=True):
            is_load = node.op in _FILE_LOADS and len(node.inputs) == 3
            if is_load and not node.attrs.get("load_entire_dir"):
                yield from self._into_top(scope, node)

    def _into_top(self, scope: _Scope, node: Node) -> Iterator[tuple[Node, list[_Ref]]]:
        handle, *values = [_Ref(scope, tensor) for tensor in node.inputs]
        owner, target, _ = self.origin(handle)
        if owner is self._top:
            yield target, values

    def _nodes_run(
        self, roots: Iterable[str], enters_branches: bool
    ) -> Iterator[tuple[_Scope, Node]]:
        pending = [(self._top, node) for node in self._needed_by(roots)]
        while pending:
            self._count(1)
            scope, node = pending.pop()
            call = self._enter(scope, node)
            if enters_branches and node.op == "If":
                call = self._bind(scope, node.attrs.get("then_branch"), node.inputs[1:])
            if call:
                inner, function = call
                self._count(len(function.nodes))
                pending += [(inner, body_node) for body_node in function.nodes.values()]
            else:
                yield scope, node

    def origin(self, ref: _Ref) -> tuple[_Scope, Node, int]:
        """The node and output that compute a tensor."""
        scope, tensor = ref
        while True:
            self._count(1)
            if tensor in scope.arguments:
                scope, tensor = scope.arguments[tensor]
                continue
            name, *port = tensor.split(":")
            if name not in scope.nodes:
                raise _unreadable(f"it uses '{tensor}', which does not exist")
            node = scope.nodes[name]
            index = int(port[-1][:18]) if port and port[-1].isdecimal() else 0
            if call := self._enter(scope, node):
                scope, sources = call[0], call[1].returns
            elif node.op in _FORWARDS:
                sources = node.inputs
            elif node.op == "Switch":
                sources = node.inputs[:1] * 2
            else:
                return scope, node, index
            if index >= len(sources):
                raise _unreadable(f"it uses '{tensor}', which does not exist")
            tensor = sources[index]

    def _needed_by(self, roots: Iterable[str]) -> Iterable[Node]:
        def sources(name: str) -> Iterable[str]:
            if (node := self._top.nodes.get(name)) is None:
                raise _unreadable(f"it uses '{name}', which does not exist")
            return map(node_of, node.inputs + node.controls)

        return [self._top.nodes[name] for name in postorder(map(node_of, roots), sources)][::-1]

    def _enter(self, scope: _Scope, node: Node) -> tuple[_Scope, Function] | None:
        callee = node.attrs.get("f") if node.op in _CALLS else FunctionRef(node.op, {})
        return self._bind(scope, callee, node.inputs)

    def _bind(
        self, scope: _Scope, callee: object, inputs: Sequence[str]
    ) -> tuple[_Scope, Function] | None:
        if not isinstance(callee, FunctionRef) or callee.name not in self._functions:
            return None
        function = self._functions[callee.name]
        self._count(len(inputs))
        arguments = {p: _Ref(scope, tensor) for p, tensor in zip(function.parameters, inputs)}
        return _Scope(function.nodes, arguments), function

    def _count(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_RESTORE_STEPS:
            raise _unreadable(f"it loops, or is past the limit of {MAX_RESTORE_STEPS:,} steps")


class _RestoredValues(Mapping[str, tuple[StoredTensor, ...]]):
    def __init__(self, model: ModelFile, checkpoint: Checkpoint) -> None:
        self._model = model
        self._graph = model.graph
        self._checkpoint = checkpoint
        self._restore_op = model.restore_op
        self._tracer = _Tracer(model.graph)
        self._values: dict[str, tuple[StoredTensor, ...]] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)

    def __contains__(self, name: object) -> bool:
        return name in self._sources

    def __getitem__(self, name: str) -> tuple[StoredTensor, ...]:
        if name not in self._values:
            node, sources = self._graph.nodes[name], self._sources[name]
            if isinstance(sources, TableFiles):
                values = read_table(self._model, node, sources)
            else:
                values = tuple(self._read(name, source) for source in sources)
            self._check(node, values)
            self._values[name] = values
        return self._values[name]

    @cached_property
    def _sources(self) -> dict[str, list[_Ref] | list[str] | TableFiles]:
        """For each node, the tensors that are restored into it, or their checkpoint keys."""
        nodes = self._graph.nodes
        holders = [n for n in nodes.values() if n.op in VARIABLE_OPS or n.op.startswith(_TABLE_OPS)]
        sources: dict[str, list[_Ref] | list[str] | TableFiles] = {}
        if self._restore_op:
            for node, refs in self._tracer.stores([self._restore_op]):
                sources[node.name] = refs
            # The Saver of TensorFlow 1 runs a table's loads apart from the restore op.
            for roots in ([self._restore_op], nodes):
                if any(x.op.startswith(_ADDON_TABLES) and x.name not in sources for x in holders):
                    for node, (folder, stem) in self._tracer.file_loads(roots):
                        sources.setdefault(node.name, self._table_files(folder, stem))
        else:
            # A bare graph names no restore op. Only what a default Saver would not find under
            # its own name, such as a partition, is left to the restore nodes that it may have.
            for node, refs in self._tracer.stores(nodes):
                if self._tracer.origin(refs[0])[1].op == "RestoreV2":
                    sources[node.name] = refs
            for node in holders:
                if keys := self._default_keys(node):
                    sources[node.name] = keys

        # Nodes with one shared name are one resource.
        shared = {_resource(node): sources[node.name] for node in holders if node.name in sources}
        return {
            node.name: found
            for node in holders
            if (found := sources.get(node.name) or shared.get(_resource(node)))
        }

    def _table_files(self, folder: _Ref, stem: _Ref) -> TableFiles:
        is_given = self._tracer.origin(folder)[1].op == "Const"
        return TableFiles(self._string(folder, 0) if is_given else None, self._string(stem, 0))

    def _default_keys(self, node: Node) -> list[str] | None:
        suffixes = [""] if node.op in VARIABLE_OPS else ["-keys", "-values"]
        for name in (node.text("shared_name"), node.name):
            if name + suffixes[0] in self._checkpoint:
                return [name + suffix for suffix in suffixes]
        return None

    def _read(self, name: str, source: _Ref | str) -> StoredTensor:
        if isinstance(source, str):
            return self._checkpoint.tensor(source)
        scope, node, index = self._tracer.origin(source)
        if node.op != "RestoreV2" or len(node.inputs) != 3:
            raise _unreadable(f"it fills '{name}' through {node.op}, which is not supported")
        key, slice_spec = (self._string(_Ref(scope, tensor), index) for tensor in node.inputs[1:])
        return self._checkpoint.tensor(key, slice_spec)

    def _string(self, ref: _Ref, index: int) -> str:
        _, node, _ = self._tracer.origin(ref)
        value = node.attrs.get("value") if node.op == "Const" else None
        if isinstance(value, Tensor) and value.dtype is DataType.string:
            strings = value.array()
            if index < strings.size:
                return bytes(strings.flat[index]).decode(errors="replace")
        raise _unreadable(f"'{node.name}' is not a constant with a string for each tensor")

    def _check(self, node: Node, values: tuple[StoredTensor, ...]) -> None:
        """Refuse the checkpoint of another model."""
        types = ["dtype"] if node.op in VARIABLE_OPS else ["key_dtype", "value_dtype"]
        fits = [node.attrs.get(attr) for attr in types] == [value.dtype for value in values]
        shape, stored = node.attrs.get("shape"), values[0].shape
        # The oldest variable op writes an unknown shape as that of a scalar.
        if isinstance(shape, tuple) and (shape or node.op != "Variable"):
            fits &= len(shape) == len(stored) and all(a in (None, b) for a, b in zip(shape, stored))
        if not fits:
            found = " and ".join(f"{value.dtype.name} {list(value.shape)}" for value in values)
            raise ConversionError(
                printable(
                    f"The checkpoint {self._checkpoint.prefix} holds {found} for '{node.name}', "
                    f"which the graph declares otherwise.\n{WRONG_CHECKPOINT}"
                )
            )


def _resource(node: Node) -> tuple[str, str, str]:
    shared_name = node.text("shared_name")
    if shared_name in ("", NOT_SHARED):
        shared_name = node.name
    return node.op, node.text("container"), shared_name


def _unreadable(problem: str) -> ConversionError:
    return ConversionError(
        printable(
            f"Cannot follow how the model restores its variables: {problem}.\n"
            "Export the model again, or freeze it."
        )
    )
