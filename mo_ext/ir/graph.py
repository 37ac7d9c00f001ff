"""A computation: its inputs, its outputs and the ops between them, in order."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import networkx as nx

from .equalities import EqualDims, equalities_of
from .op import Op, Value
from .scope import Scope
from .terminals import Check, Parameter, Result
from .walks import postorder

type BodyWriter = Callable[[Graph], tuple[str, Mapping[Op, int]]]
"""Gives the XML of a body's layers and edges, and the id of each op's layer."""


class OpCounts(Counter[str]):
    """A name that no op has raises, so that a misspelt one cannot pass for an absent op."""

    def __missing__(self, name: str) -> int:
        if all(kind.__name__ != name for kind in postorder([Op], type.__subclasses__)):
            raise KeyError(f"there is no op named {name}")
        return 0

    def __contains__(self, name: Any) -> bool:
        return self[name] > 0


class Graph(nx.DiGraph):  # type: ignore[type-arg]
    """A frozen graph of ops: a whole model, or the body of a branch or loop.

    It holds what its results and checks need and nothing else, so no op in it is ever dead. An edge
    leads from an op to each that reads it, and its `ports` are pairs of an output's index and an
    input's. `replace` and `rebuild` give a changed graph, with shapes inferred anew.
    """

    def __new__(cls, *terminals: Any, **named: Any) -> Any:
        # For a copy or a view, networkx calls the class without arguments and fills the result.
        return object.__new__(cls) if terminals or named else nx.DiGraph()

    def __getnewargs__(self) -> tuple[Any, ...]:
        return (self.parameters,)

    def __init__(
        self,
        parameters: Iterable[Parameter] = (),
        results: Iterable[Result] = (),
        checks: Iterable[Op] = (),
    ) -> None:
        self.parameters = tuple(parameters)
        self.results = tuple(results)
        live = (check for check in checks if isinstance(check, Check) and not check.is_idle)
        self.checks = tuple(dict.fromkeys(live))
        self.graph, self.__networkx_cache__ = {}, {}
        nx.freeze(self)

    @cached_property
    def _edges(self) -> Any:
        """Made when networkx first asks: most graphs only pass from one stage to the next."""
        graph: nx.DiGraph[Op] = nx.DiGraph()
        graph.add_nodes_from(self.ops)
        for op in self.ops:
            ports = defaultdict(list)
            for index, value in enumerate(op.inputs):
                ports[value.op].append((value.index, index))
            graph.add_edges_from((source, op, {"ports": ports[source]}) for source in ports)
        return graph

    _node = cached_property(lambda self: self._edges._node)
    _pred = cached_property(lambda self: self._edges._pred)
    _succ = cached_property(lambda self: self._edges._succ)
    _adj = cached_property(lambda self: self._edges._adj)

    @cached_property
    def ops(self) -> list[Op]:
        """Every op, each after those that it reads."""
        return in_order((*self.parameters, *self.results, *self.checks))

    @cached_property
    def users(self) -> Mapping[Value, Sequence[Op]]:
        """For each output of each op, the ops that read it, once for each port."""
        users: dict[Value, list[Op]] = {value: [] for op in self.ops for value in op.outputs}
        for op in self.ops:
            for value in op.inputs:
                users[value].append(op)
        return users

    @cached_property
    def is_static(self) -> bool:
        """Whether every tensor has a fixed shape, inside branches and loops too."""
        return all(map(is_static_op, self.ops))

    @cached_property
    def equal_dims(self) -> EqualDims:
        return EqualDims(equalities_of(self.ops))

    @property
    def op_counts(self) -> Counter[str]:
        """How many ops of each class there are, apart from inputs, constants and outputs."""
        counted = (op for op in self.ops if op.inputs and type(op) is not Result)
        return OpCounts(type(op).__name__ for op in counted)

    def rebuild(self, change: Callable[[Op, Op], Value | Sequence[Value] | None]) -> Self:
        """A copy in which `change(old, new)` may replace the outputs of each op.

        `new` is `old` on its rebuilt inputs, and `None` keeps it. Checks that `change` asks for
        join the graph; to drop a check, return `()` for it.
        """
        current: dict[Value, Value] = {}
        kept: dict[Op, Op] = {}
        with Scope() as scope:
            for old in self.ops:
                scope.origin = old.origin
                if all(current[value] is value for value in old.inputs):
                    new = scope.ops.setdefault(old.key, old)
                else:
                    new = old.map_inputs(current.__getitem__)
                made = change(old, new)
                if made is None or (isinstance(made, Op) and len(made.outputs) == len(new.outputs)):
                    kept[old] = new if made is None else made
                    made = kept[old].outputs
                current.update(zip(old.outputs, [made] if isinstance(made, Value) else made))
        return self.with_terminals(kept, scope.checks)

    def with_terminals(self, kept: Mapping[Op, Op], checks: Iterable[Op]) -> Self:
        """The graph that ends at the counterparts of this one's terminals, with more checks."""
        changed = type(self)(
            [new for old in self.parameters if isinstance(new := kept.get(old), Parameter)],
            [new for old in self.results if isinstance(new := kept.get(old), Result)],
            [*(kept[old] for old in self.checks if old in kept), *checks],
        )
        changed.graph.update(self.graph)
        return changed

    def replace(self, replacements: Mapping[Value, Value]) -> Self:
        """A copy in which the users of each key read its replacement, which may itself read it."""
        current: dict[Value, Value] = {}
        rebuilt: dict[Op, Op] = {}
        with Scope() as scope:

            def resolve(ordered: Iterable[Op]) -> None:
                for old in ordered:
                    scope.origin = old.origin
                    changed = any(current[value] is not value for value in old.inputs)
                    new = rebuilt[old] = old.map_inputs(current.__getitem__) if changed else old
                    current.update(zip(old.outputs, new.outputs))

            for op in self.ops:
                resolve(() if op in rebuilt else (op,))
                for value in op.outputs:
                    if (replacement := replacements.get(value)) is not None:
                        resolve(in_order([replacement.op], known=rebuilt))
                        current[value] = current[replacement]
        return self.with_terminals(rebuilt, ())


def in_order(roots: Iterable[Op], known: Container[Op] = ()) -> list[Op]:
    """`roots` and all that they read, inputs first. The walk stops at ops in `known`."""

    def sources(op: Op) -> list[Op]:
        return [value.op for value in op.inputs if value.op not in known]

    return list(postorder((root for root in roots if root not in known), sources))


def bodies_of(op: Op) -> dict[str, Graph]:
    return {name: getattr(op, name) for name in op.body_fields}


def is_static_op(op: Op) -> bool:
    """Whether the runtime, which proves less than `infer` does, finds fixed shapes for `op`."""
    if any(getattr(op, port).const is None for port in op.sized_by):
        return False
    bodies = bodies_of(op).values()
    return all(x.is_static for x in op.outputs) and all(body.is_static for body in bodies)


def everywhere(function: Callable[..., Any], flow: Graph) -> Graph:
    """Transform a graph, and then the bodies of its branches and loops."""
    done: Graph = function(flow)
    done.graph.update(flow.graph | done.graph)  # what earlier stages noted
    changed: dict[Op, dict[str, Graph]] = {}
    for op in done.ops:
        if op.body_fields:
            bodies = {name: everywhere(function, body) for name, body in bodies_of(op).items()}
            if bodies != bodies_of(op):
                changed[op] = bodies
    if not changed:
        return done
    return done.rebuild(lambda old, new: new.replace(**changed[old]) if old in changed else None)
