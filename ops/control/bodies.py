"""The bodies of branches and loops.

A body has two forms. Closed, it is a `Graph` with its own inputs and symbols, as the IR needs
it. Open, it is a `Trace`: ordinary array code that reads the values around it directly.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from math import inf

from mo_ext.ir import (
    BOOL,
    TYPE_BOUNDS,
    Check,
    Const,
    Dim,
    Fact,
    Graph,
    Layer,
    Op,
    Parameter,
    Result,
    Scope,
    Value,
    current_scope,
    dims,
    element_type,
    in_order,
    unknown,
)

from ..core.constants import const, is_stored
from ..core.elementwise import assume
from ..core.logic import Comparison
from ..core.reductions import reduce_any
from ..core.shapes import Size, concat, dim_value, flatten, reshape


class Argument(Parameter):
    """An input of a body."""

    declared_items: tuple[Dim, ...] | None = None

    def infer(self) -> Fact:
        return super().infer()._replace(items=self.declared_items)

    def layer(self) -> Layer:
        # The runtime would set memory aside for an upper bound.
        shape = ",".join(str(dim) if isinstance(dim, int) else "?" for dim in self.shape)
        return Layer((), {"shape": shape, "element_type": element_type(self.dtype)}, "Parameter")


class Trace(Scope):
    """The scope of an open body. What is made in it runs inside; all else is captured."""

    def __init__(self) -> None:
        super().__init__()
        self.outer = current_scope()

    def owns(self, value: Value) -> bool:
        return value.const is None and value.op.key in self.ops

    def is_fixed(self, dim: Dim) -> bool:
        """Whether `dim` can be computed outside the body."""
        return all(s.origin and not self.owns(s.origin[0]) for s in dims.symbols(dim))

    def needed(self, values: Iterable[Value], given: Container[Value] = ()) -> list[Op]:
        """The body's ops between `given` and `values`, in order. A check counts as a value."""
        return in_order((value.op for value in values), known=_Boundary(self, given))

    def close(
        self, own: Sequence[Value], results: Sequence[Value]
    ) -> tuple[Graph, tuple[Value, ...]]:
        """The closed body, whose inputs stand for `own` and then for the values it captures."""
        hoisted = self._known_outside(results)
        inside = self.needed(results, {*own, *hoisted})
        made = {*own, *(value for op in inside for value in op.outputs)}
        read = (*(value for op in inside for value in op.inputs), *results)
        sources = {value: hoisted.get(value, value) for value in read if value not in made}
        captured = tuple(dict.fromkeys(x for x in sources.values() if not is_stored(x)))
        with Scope():
            arguments = arguments_like((*own, *captured))
            copies: dict[Value, Value] = dict(zip((*own, *captured), arguments))
            for value, source in sources.items():
                stored = source if source.const is None else Const(source.const)
                copies[value] = copies.get(source, stored)
            replay(inside, copies)
            return Graph(arguments, [Result(copies[value]) for value in results]), captured

    def _known_outside(self, results: Sequence[Value]) -> dict[Value, Value]:
        """Sizes, and tests that are decided: under new symbols less can be proved of them."""
        known: dict[Value, Value] = {}
        with self.outer:
            for op in self.needed(results):
                if isinstance(op, Size) and self.is_fixed(dim := op.x.shape[op.axis]):
                    known[op] = dim_value(dim)
                elif isinstance(op, Comparison) and not op.rank and op.bounds[0] == op.bounds[1]:
                    known[op] = const(op.bounds[0], BOOL)
        return known


class _Boundary:
    """The ops at which a walk over a body stops."""

    def __init__(self, trace: Trace, given: Container[Value]) -> None:
        self.trace, self.given = trace, given

    def __contains__(self, op: object) -> bool:
        return op in self.given or (isinstance(op, Op) and op.key not in self.trace.ops)


def arguments_like(values: Sequence[Value], names: Sequence[str] = ()) -> list[Argument]:
    """Inputs with the facts of `values`. Equal dims stay equal, under new symbols."""
    renamed: dict[Dim, Dim] = {}

    def rename(old: Iterable[Dim]) -> tuple[Dim, ...]:
        return tuple(d if isinstance(d, int) else renamed.setdefault(d, spanning(d)) for d in old)

    def argument(k: int, x: Value, items: tuple[Dim, ...] | None) -> Argument:
        bounds = x.bounds if x.dtype in TYPE_BOUNDS else None
        return Argument(
            tuple(names[k : k + 1]), x.dtype, rename(x.shape), bounds, items and rename(items)
        )

    # Shapes go first: a size that is read from an axis proves more than one read from an element.
    made = {k: argument(k, x, None) for k, x in enumerate(values) if x.items is None}
    return [made.get(k) or argument(k, x, x.items) for k, x in enumerate(values)]


def spanning(*choices: Dim) -> Dim:
    """A new symbol that may be any of `choices`."""
    low, high = min(map(dims.lower_bound, choices)), max(map(dims.upper_bound, choices))
    return unknown(None if low == -inf else int(low), None if high == inf else int(high))


def replay(ops: Iterable[Op], copies: dict[Value, Value]) -> None:
    """Make `ops` anew in the current scope, on the `copies` of their inputs, and add to those."""
    scope = current_scope()
    origin = scope.origin
    for op in ops:
        if op not in copies:
            scope.origin = op.origin
            new = op.map_inputs(lambda value: copies.get(value, value))
            copies.update(zip(op.outputs or (op,), new.outputs or (new,)))
    scope.origin = origin


def inline(body: Graph, arguments: Sequence[Value]) -> list[Value]:
    """A closed body's results, computed in the current scope. Its checks join that scope's."""
    # What the body relies on holds, even where an argument has since lost its bounds.
    copies: dict[Value, Value] = {
        inner: assume(x, *inner.bounds) if x.is_integer and not x.within(*inner.bounds) else x
        for inner, x in zip(body.parameters, arguments, strict=True)
    }
    replay((op for op in body.ops if not isinstance(op, Result)), copies)
    current_scope().checks += [copies[check].op for check in body.checks]
    return [copies[result.value] for result in body.results]


def is_same(a: Value, b: Value) -> bool:
    """Whether two values are provably equal, though they may come from different scopes."""
    if a.dtype == BOOL and a.shape == b.shape and a.is_always(False) and b.is_always(False):
        return True
    return a.op.key == b.op.key and a.index == b.index


def take_checks(scope: Scope) -> list[Check]:
    checks, scope.checks = scope.checks, []
    return [op for op in dict.fromkeys(checks) if isinstance(op, Check) and not op.is_idle]


def check_flags(checks: Sequence[Check]) -> Value:
    """A vector that tells, for each message of each check, whether it applies."""
    return concat([_flags(check) for check in checks])


def _flags(check: Check) -> Value:
    violation = check.violation
    if len(check.messages) > 1:
        return reduce_any(violation, range(violation.rank - 1))
    if violation.size == 1:
        return reshape(violation, [1])
    return reduce_any(flatten(violation), keep_dims=True)


def check_messages(checks: Sequence[Check]) -> tuple[str, ...]:
    return tuple(message for check in checks for message in check.messages)


def port_map(direction: str, ports: Iterable[tuple[int, Op]], ids: Mapping[Op, int]) -> str:
    """XML that joins ports of a branch or loop to layers of its body."""
    return "".join(port_entry(direction, port, ids[op]) for port, op in ports)


def port_entry(direction: str, port: int, layer: int, more: str = "") -> str:
    return f'<{direction} external_port_id="{port}" internal_layer_id="{layer}"{more}/>'
