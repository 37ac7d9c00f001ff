"""Turns the nodes of a TensorFlow graph into ops, by calling their extractors in order."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import filterfalse
from typing import Any, NamedTuple

from mo_ext.errors import ConversionError, OpError, ShapeError, printable
from mo_ext.ir import Const, Value, current_scope, postorder

from .control_flow.frames import MERGES, Region
from .control_flow.nesting import InliningBudget
from .control_flow.switches import structure
from .extractor import Extractor, Handle, extractor
from .files import Function, FunctionRef, ModelFile, Node, node_of
from .interface.inputs import Inputs
from .interface.readers import RankReaders
from .state.resources import Resources


class Failed(Handle):
    """Stands for the outputs of a node that could not be converted, and of all that need them.

    Conversion goes on past it, to report all problems at once. It is harmless where the outputs
    turn out not to depend on it.
    """

    description = "the result of a node that failed"


FAILED = Failed()


class Obstacle(NamedTuple):
    """A node whose op has no extractor."""

    name: str
    node: Node
    inputs: Mapping[str, Value]
    """Those of its inputs that could be outputs, by name."""


class Importer:
    """One model's conversion into ops."""

    def __init__(
        self,
        model: ModelFile,
        extractors: Mapping[str, Extractor],
        resources: Resources,
        inputs: Inputs,
    ) -> None:
        self.model = model
        self.extractors = extractors
        self.resources = resources
        self.inputs = inputs
        self.unsupported: dict[str, list[str]] = {}
        """The nodes of each op type that has no extractor."""
        self.obstacles: dict[str, Obstacle] = {}
        self.problems: list[str] = []
        self.contradictions: list[str] = []
        """Those of the problems that are about sizes."""
        self.arithmetic: dict[str, bool] = {}
        """The nodes that TensorFlow's optimizer may regroup, and whether each takes a literal."""
        self.budget = InliningBudget(model.graph.functions)

    def visit(self, frame: Frame, node: Node, inputs: Sequence[Any]) -> Any:
        """What the readers of a node get."""
        return frame.convert(node, inputs)

    def report(self, node: str, problem: str, is_contradiction: bool) -> None:
        self.problems.append(problem)
        if is_contradiction:
            self.contradictions.append(problem)

    def refusal(self) -> ConversionError:
        lines = list(dict.fromkeys(self.problems))[:5]  # a loop's body is converted more than once
        if self.unsupported:
            lines.append("These TensorFlow ops are not supported:")
            lines += [
                f"  {op} ({len(set(nodes))}), such as '{nodes[0]}'"
                for op, nodes in sorted(self.unsupported.items())
            ]
            lines.append("Cut them off with --input or --output, or add them with --extensions.")
            lines.append("--inspect finds cuts that convert.")
        return ConversionError(printable("\n".join(lines)))


class Context(NamedTuple):
    """What an extractor may need beyond its node's inputs and attributes."""

    frame: Frame
    node: Node

    def call(self, function: FunctionRef | Function, arguments: Sequence[Any]) -> Call | Failed:
        """Inline a function here. It fails as a whole only if one of its side effects does."""
        caller, importer = self.frame, self.frame.importer
        if isinstance(function, FunctionRef):
            if function.name not in importer.model.graph.functions:
                raise OpError(f"the model lacks its function '{function.name}'")
            function = importer.model.graph.functions[function.name]
        if not isinstance(function, Function):
            raise OpError("one of its attributes should name a function")
        if len(arguments) != len(function.parameters):
            raise OpError(f"its function takes {len(function.parameters)} arguments")
        importer.budget.spend(function, caller.depth)
        given = dict(zip(function.parameters, arguments))
        prefix = f"{caller.prefix}{self.node.name}/"
        frame = Frame(importer, function.nodes, given, prefix, caller.depth + 1)
        frame.expect([*function.returns, *function.control_returns])
        call = Call(frame, function)
        if call.completes(function.control_returns):
            return call
        call.outputs()  # to report what else is wrong in it
        return FAILED


class Call:
    """An inlined function's outputs, each converted when it is first read."""

    def __init__(self, frame: Frame, function: Function) -> None:
        self.frame = frame
        self.function = function
        self.names: Sequence[str] = ()
        """What the caller calls the outputs, where they are not one list."""
        self.scope = current_scope()
        self._read: dict[int, Any] = {}

    def completes(self, effects: Sequence[str]) -> bool:
        origin = self.scope.origin
        self.frame.run(effects)
        self.scope.origin = origin
        return FAILED not in map(self.frame.produced.get, effects)

    def output(self, index: int) -> Any:
        origin = self.scope.origin
        with self.scope:
            value = self._read[index] = self.frame.tensor(self.function.returns[index])
        self.scope.origin = origin
        return value

    def converted(self) -> list[Any]:
        """The outputs, with `None` for each that has not been read."""
        return [self._read.get(index) for index in range(len(self.function.returns))]

    def outputs(self) -> list[Any]:
        return [self.output(index) for index in range(len(self.function.returns))]


class Frame:
    """The top-level graph, or one call of a function. It converts nodes when they are asked for."""

    def __init__(
        self,
        importer: Importer,
        nodes: Mapping[str, Node],
        given: Mapping[str, Any],
        prefix: str = "",
        depth: int = 0,
    ) -> None:
        self.importer = importer
        self.nodes = nodes
        self.given = given
        """Tensors that are not computed: inputs as `name:port`, a function's parameters by name."""
        self.prefix = prefix
        self.depth = depth
        self.produced: dict[str, Any] = {}
        self.results: list[str] = []
        """All that will be read, as far as that is known."""
        self._region: Region | None = None
        if any(node.op in MERGES for node in nodes.values()):
            self._region = Region(dict(nodes), self._is_known, prefix)
            self.nodes = self._region.nodes

    def expect(self, references: Iterable[str]) -> None:
        """Name all that will be read, so that a loop or branch of TensorFlow 1 is built once."""
        self.results = list(references)
        self._structure(self.results)

    @cached_property
    def rank_readers(self) -> RankReaders:
        # A model computes all of its outputs, but a caller may drop some of a function's.
        groups = [[result] for result in self.results] if self.depth else [self.results]
        return RankReaders(self.nodes, groups, lambda tensor: self._given(tensor) is not None)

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

        def roots() -> Iterator[str]:
            for name in filterfalse(self.produced.__contains__, names):
                self._structure([name])
                self._node(name, name)
                yield name

        def sources(user: str) -> Iterator[str]:
            for name in self._dependencies(self.nodes[user]):
                if name not in self.produced:
                    self._node(name, user)
                    yield name

        def refuse_cycle(name: str) -> None:
            raise ConversionError(printable(f"Node '{name}' depends on itself."))

        for name in postorder(roots(), sources, refuse_cycle):
            node = self.nodes[name]
            inputs = [self.tensor(source) for source in node.inputs]
            self.produced[name] = self.importer.visit(self, node, inputs)

    def name_of(self, reference: str) -> str:
        """What `--input` and `--output` call a tensor that has been converted."""
        match reference.split(":"):
            case name, argument, index:
                order = output_order(self.produced.get(name)) or []
                output = f"{argument}:{index}"
                return f"{self.prefix}{name}:{order.index(output) if output in order else index}"
        return self.prefix + reference

    def _structure(self, references: Iterable[str]) -> None:
        if self._region:
            structure(self._region, references)

    def _given(self, reference: str) -> Any:
        return self.given.get(reference) or self.given.get(f"{reference}:0")

    def _is_known(self, reference: str) -> bool:
        return node_of(reference) in self.produced or self._given(reference) is not None

    def _node(self, name: str, user: str) -> Node:
        if name not in self.nodes:
            raise ConversionError(printable(f"Node '{user}' reads '{name}', which does not exist."))
        return self.nodes[name]

    def _dependencies(self, node: Node) -> list[str]:
        return [
            node_of(source)
            for source in (*node.inputs, *node.controls)
            if self._given(source) is None
        ]

    def convert(self, node: Node, inputs: Sequence[Any]) -> Any:
        """Call a node's extractor, and report what fails."""
        name = self.prefix + node.name
        extractor = self.importer.extractors.get(node.op)
        if extractor is None:
            if node.op not in self.importer.model.graph.functions:
                self._note_unsupported(node, inputs)
                return FAILED
            extractor = _call_by_name
        blocked = node.controls and FAILED in map(self.produced.get, node.controls)
        if (blocked or FAILED in inputs) and not extractor.takes_failed:
            return FAILED
        current_scope().origin = name
        try:
            produced = _folded(extractor.extract(node, inputs, Context(self, node)))
        except OpError as error:
            problem = f"Node '{name}' ({node.op}{_listed(inputs)}): {error}."
            if isinstance(error, ShapeError):
                sources = ", ".join(f"'{self.name_of(source)}'" for source in node.inputs[:6])
                problem += f"\nIts inputs are {sources}."
            self.importer.report(name, problem, isinstance(error, ShapeError))
            return FAILED
        except Exception as error:
            error.add_note(f"Node '{name}' ({node.op}{_listed(inputs)})")
            raise
        if blocked:
            flat_outputs(produced)  # to report what is wrong in a function too
            return FAILED
        return produced

    def _note_unsupported(self, node: Node, inputs: Sequence[Any]) -> None:
        importer, name = self.importer, self.prefix + node.name
        in_body = current_scope() is not importer.inputs.scope
        named = {} if in_body else dict(zip(map(self.name_of, node.inputs), inputs))
        tensors = {source: x for source, x in named.items() if isinstance(x, Value)}
        importer.unsupported.setdefault(node.op, []).append(name)
        importer.obstacles[name] = Obstacle(name, node, tensors)


@extractor(takes_failed=True)
def _call_by_name(*arguments: Value | Handle, context: Context) -> Call | Failed:
    """A node whose op is the name of a function in the model's library."""
    call = context.call(FunctionRef(context.node.op, {}), arguments)
    if isinstance(call, Call):
        call.names = call.function.output_names
    return call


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
    if isinstance(produced, Call):
        return produced.outputs()
    if isinstance(produced, list | tuple):
        return list(produced)
    return [] if produced is None else [produced]


def output_order(produced: Any) -> list[str] | None:
    """Each port as `argument:index`, if the node has several output arguments."""
    if isinstance(produced, Call):
        return [f"{name}:0" for name in produced.names] or None
    if not isinstance(produced, dict):
        return None
    return [f"{name}:{k}" for name, x in produced.items() for k in range(len(flat_outputs(x)))]


def _select(produced: Any, port: str, reference: str) -> Any:
    if produced is FAILED or (not port and isinstance(produced, Value)):
        return produced
    output, _, index = port.rpartition(":")
    if isinstance(produced, Call) and index == "0" and output in produced.names:
        return produced.output(produced.names.index(output))
    if output and isinstance(produced, dict):
        produced = produced.get(output)
    is_call = isinstance(produced, Call)
    outputs = produced.function.returns if is_call else flat_outputs(produced)
    if not (index or "0").isdecimal() or int(index or 0) >= len(outputs):
        raise ConversionError(printable(f"The tensor '{reference}' does not exist."))
    return produced.output(int(index or 0)) if is_call else outputs[int(index or 0)]
