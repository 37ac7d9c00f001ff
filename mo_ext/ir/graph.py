"""A computation: its inputs, its outputs and the ops between them, in order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

import networkx as nx

from .equalities import EqualDims, equalities_of
from .op import Op
from .scope import Scope
from .terminals import Check, Parameter, Result
from .value import Value

if TYPE_CHECKING:
    _DiGraph = nx.DiGraph[Op]
else:
    _DiGraph = nx.DiGraph


class Graph(_DiGraph):
    """An immutable graph of ops: a whole model, or the body of a branch or loop.

    It holds what its results and checks need and nothing else, so no op in it is ever dead.
    """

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
        super().__init__()
        self.add_nodes_from(self.ops)
        self.add_edges_from((value.op, op) for op in self.ops for value in op.inputs)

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
        counts = Counter(type(op).__name__ for op in self.ops if op.inputs)
        del counts["Result"]
        return counts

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

            def resolve(roots: Iterable[Op]) -> None:
                for old in in_order(roots, known=rebuilt):
                    scope.origin = old.origin
                    changed = any(current[value] is not value for value in old.inputs)
                    new = rebuilt[old] = old.map_inputs(current.__getitem__) if changed else old
                    current.update(zip(old.outputs, new.outputs))

            for op in self.ops:
                resolve([op])
                for value in op.outputs:
                    if (replacement := replacements.get(value)) is not None:
                        resolve([replacement.op])
                        current[value] = current[replacement]
        return self.with_terminals(rebuilt, ())


def in_order(roots: Iterable[Op], known: Container[Op] = ()) -> list[Op]:
    """`roots` and all that they read, inputs first. The walk stops at ops in `known`."""
    order: list[Op] = []
    seen: set[Op] = set()
    for root in roots:
        if root in seen or root in known:
            continue
        seen.add(root)
        stack = [(root, iter(root.inputs))]
        while stack:
            op, pending = stack[-1]
            for value in pending:
                source = value.op
                if source not in seen and source not in known:
                    seen.add(source)
                    stack.append((source, iter(source.inputs)))
                    break
            else:
                order.append(op)
                stack.pop()
    return order


def bodies_of(op: Op) -> dict[str, Graph]:
    return {name: getattr(op, name) for name in op.body_fields}


def is_static_op(op: Op) -> bool:
    """Whether the runtime, which proves less than `infer` does, finds fixed shapes for `op`."""
    if any(getattr(op, port).const is None for port in op.sized_by):
        return False
    bodies = bodies_of(op).values()
    return all(x.is_static for x in op.outputs) and all(body.is_static for body in bodies)
