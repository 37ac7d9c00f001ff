"""Turns the nodes of a TensorFlow graph into ops, by calling their extractors in order."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from mo_ext.errors import ConversionError, OpError, printable
from mo_ext.ir import Const, Value, current_scope

from .extractor import Extractor, Handle
from .files import ModelFile, Node


class Failed(Handle):
    """Stands for the outputs of a node that could not be converted, and of all that need them.

    Conversion goes on past it, to report all problems at once. It is harmless where the outputs
    turn out not to depend on it.
    """

    description = "the result of a node that failed"


FAILED = Failed()


class Importer:
    """One model's conversion into ops."""

    def __init__(self, model: ModelFile, extractors: Mapping[str, Extractor]) -> None:
        self.model = model
        self.extractors = extractors
        self.unsupported: dict[str, list[str]] = {}
        """The nodes of each op type that has no extractor."""
        self.problems: list[str] = []

    def refusal(self) -> ConversionError:
        lines = self.problems[:5]
        if self.unsupported:
            lines.append("These TensorFlow ops are not supported:")
            lines += [
                f"  {op} ({len(nodes)}), such as '{nodes[0]}'"
                for op, nodes in sorted(self.unsupported.items())
            ]
            lines.append("Cut them off with --input or --output, or add them with --extensions.")
        return ConversionError(printable("\n".join(lines)))


class Context(NamedTuple):
    """What an extractor may need beyond its node's inputs and attributes."""

    frame: Frame
    node: Node


class Frame:
    """The top-level graph, or one call of a function. It converts nodes when they are asked for."""

    def __init__(
        self,
        importer: Importer,
        nodes: Mapping[str, Node],
        given: Mapping[str, Any],
        prefix: str = "",
    ) -> None:
        self.importer = importer
        self.nodes = nodes
        self.given = given
        """Tensors that are not computed: inputs as `name:port`, a function's parameters by name."""
        self.prefix = prefix
        self.produced: dict[str, Any] = {}

    def tensor(self, reference: str) -> Any:
        """The value or handle for `node`, `node:port` or, in a function, `node:output:index`."""
        if (given := self._given(reference)) is not None:
            return given
        name, _, port = reference.partition(":")
        if name not in self.produced:
            self.run([name])
        return _select(self.produced[name], port, reference)

    def run(self, names: Iterable[str]) -> None:
        """Convert these nodes and all that they depend on."""
        for root in names:
            path: dict[str, Any] = {}
            if root not in self.produced:
                path[root] = iter(self._dependencies(self._node(root, root)))
            while path:
                name = next(reversed(path))
                for source in path[name]:
                    if source in path:
                        raise ConversionError(printable(f"Node '{source}' depends on itself."))
                    if source not in self.produced:
                        path[source] = iter(self._dependencies(self._node(source, name)))
                        break
                else:
                    path.popitem()
                    self.produced[name] = self._convert(self.nodes[name])

    def _given(self, reference: str) -> Any:
        return self.given.get(reference) or self.given.get(f"{reference}:0")

    def _node(self, name: str, user: str) -> Node:
        if name not in self.nodes:
            raise ConversionError(printable(f"Node '{user}' reads '{name}', which does not exist."))
        return self.nodes[name]

    def _dependencies(self, node: Node) -> list[str]:
        return [
            source.partition(":")[0]
            for source in (*node.inputs, *node.controls)
            if self._given(source) is None
        ]

    def _convert(self, node: Node) -> Any:
        name = self.prefix + node.name
        extractor = self.importer.extractors.get(node.op)
        if extractor is None:
            self.importer.unsupported.setdefault(node.op, []).append(name)
            return FAILED
        inputs = [self.tensor(source) for source in node.inputs]
        if FAILED in inputs or FAILED in map(self.produced.get, node.controls):
            return FAILED
        current_scope().origin = name
        try:
            return _folded(extractor.extract(node, inputs, Context(self, node)))
        except OpError as error:
            self.importer.problems.append(f"Node '{name}' ({node.op}{_listed(inputs)}): {error}.")
            return FAILED


def _folded(produced: Any) -> Any:
    if isinstance(produced, Value) and produced.const is not None and type(produced) is not Const:
        return Const(produced.const)
    return produced


def _listed(inputs: Sequence[Any]) -> str:
    shown = [Value.__repr__(x) if isinstance(x, Value) else x.description for x in inputs[:6]]
    return f" of {', '.join(shown)}{', ...' * (len(inputs) > 6)}" if inputs else ""


def flat_outputs(produced: Any) -> list[Any]:
    """What an extractor returned, in the order of TensorFlow's port numbers."""
    if isinstance(produced, dict):
        return [value for group in produced.values() for value in flat_outputs(group)]
    if isinstance(produced, list | tuple):
        return list(produced)
    return [] if produced is None else [produced]


def _select(produced: Any, port: str, reference: str) -> Any:
    if produced is FAILED or (not port and isinstance(produced, Value)):
        return produced
    output, _, index = port.rpartition(":")
    if output and isinstance(produced, dict):
        produced = produced.get(output)
    outputs = flat_outputs(produced)
    if not (index or "0").isdecimal() or int(index or 0) >= len(outputs):
        raise ConversionError(printable(f"The tensor '{reference}' does not exist."))
    return outputs[int(index or 0)]
