"""Branches."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mo_ext.ir import (
    BOOL,
    STRING,
    BodyWriter,
    Check,
    Dim,
    Fact,
    Graph,
    Layer,
    Op,
    Value,
    current_scope,
    dims,
)

from ..core.constants import common_type, const
from ..core.elementwise import Elementwise, Select, hull
from ..core.shapes import View, concat
from .bodies import Trace, check_flags, check_messages, is_same, port_map, spanning, take_checks

_CHEAP_SIZE = 64  # an op on no more elements costs less than a branch around it


class If(Op, opset="opset8", outputs=...):
    """The results of one of two bodies. Make it with `cond`."""

    predicate: Value
    then_inputs: tuple[Value, ...]
    else_inputs: tuple[Value, ...]
    then_body: Graph
    else_body: Graph

    def infer(self) -> Sequence[Fact]:
        then = _outer_dims(self.then_body, self.then_inputs)
        otherwise = _outer_dims(self.else_body, self.else_inputs)

        def either(a: Dim, b: Dim) -> Dim:
            outer = then.get(a, a)
            return outer if outer == otherwise.get(b, b) else spanning(a, b)

        facts = []
        for first, second in zip(self.then_body.results, self.else_body.results, strict=True):
            a, b = first.value, second.value
            self.require(a.rank == b.rank, "the branches' results differ in rank")
            shape = tuple(map(either, a.shape, b.shape))
            items = tuple(map(either, a.items, b.items)) if a.items and b.items else None
            facts.append(Fact(common_type((a, b)), shape, hull((a, b)), items))
        return facts

    def layer(self) -> Layer:
        def children(write: BodyWriter) -> str:
            text = ""
            for side, body, first_port in (
                ("then", self.then_body, 1),
                ("else", self.else_body, 1 + len(self.then_inputs)),
            ):
                layers, ids = write(body)
                ports = port_map("input", enumerate(body.parameters, first_port), ids)
                ports += port_map("output", enumerate(body.results, len(self.inputs)), ids)
                text += f"<{side}_port_map>{ports}</{side}_port_map>"
                text += f"<{side}_body>{layers}</{side}_body>"
            return text

        return Layer(self.inputs, children=children)


def _outer_dims(body: Graph, inputs: Sequence[Value]) -> dict[Dim, Dim]:
    """What the dims of a body's inputs are outside it."""
    return {
        inner: outer
        for parameter, value in zip(body.parameters, inputs)
        for inner, outer in zip(
            (*parameter.shape, *(parameter.items or ())), (*value.shape, *(value.items or ()))
        )
        if not isinstance(inner, int)
    }


class Branch(NamedTuple):
    """One side of a choice, still open."""

    trace: Trace
    results: Sequence[Value]


def cond(
    predicate: Value,
    then_function: Callable[[], Sequence[Value]],
    else_function: Callable[[], Sequence[Value]],
) -> list[Value]:
    """The results of the function that a boolean scalar picks. Only its ops and checks run.

    The functions may read any value from around them.
    """
    if predicate.is_always(True) or predicate.is_always(False):
        return list((then_function if predicate.is_always(True) else else_function)())
    branches = []
    for function in (then_function, else_function):
        with (trace := Trace()):
            branches.append(Branch(trace, function()))
    return choose(predicate, *branches)


def choose(predicate: Value, then: Branch, otherwise: Branch) -> list[Value]:
    """`cond` for branches that have been traced. What needs no `If` gets none."""
    pairs = list(zip(then.results, otherwise.results, strict=True))
    chosen = {pair: _select(predicate, then.trace, otherwise.trace, *pair) for pair in pairs}
    left = [pair for pair, value in chosen.items() if value is None]
    then_results, else_results = [a for a, _ in left], [b for _, b in left]

    # A body hands its checks out as flags: the runtime would drop them, or be left damaged.
    then_checks = _hoist_checks(then.trace, predicate)
    else_checks = _hoist_checks(otherwise.trace, ~predicate)
    if messages := check_messages(then_checks + else_checks):
        with then.trace:
            then_results.append(concat(_raised(then_checks) + _silent(else_checks)))
        with otherwise.trace:
            else_results.append(concat(_silent(then_checks) + _raised(else_checks)))

    if then_results:
        then_body, then_inputs = then.trace.close((), then_results)
        else_body, else_inputs = otherwise.trace.close((), else_results)
        outputs = If(predicate, then_inputs, else_inputs, then_body, else_body).outputs
        chosen.update(zip(left, outputs))
        if messages:
            current_scope().checks.append(Check(outputs[-1], messages))
    return [value for pair in pairs if (value := chosen[pair])]


def _raised(checks: Sequence[Check]) -> list[Value]:
    return [check_flags(checks)] if checks else []


def _silent(checks: Sequence[Check]) -> list[Value]:
    return [const([False] * len(check_messages(checks)), BOOL)] if checks else []


def _select(predicate: Value, then: Trace, otherwise: Trace, a: Value, b: Value) -> Value | None:
    """The choice between `a` and `b`, if it needs no branch."""
    if a is b:
        return a
    is_small = a.shape == b.shape and a.dtype != STRING and _is_cheap(a)
    if not (is_small and _hoist(then, a) and _hoist(otherwise, b)):
        return None
    return a if is_same(a, b) else Select(predicate, a, b)


def _hoist_checks(trace: Trace, is_taken: Value) -> list[Check]:
    """Move out the checks that can run at any time, and return the others."""
    kept = []
    for check in take_checks(trace):
        if _hoist(trace, check.violation):
            current_scope().checks.append(Check(check.violation & is_taken, check.messages))
        else:
            kept.append(check)
    return kept


def _hoist(trace: Trace, value: Value) -> bool:
    """Let `value` be computed outside its branch, if that is cheap and cannot fail."""
    needed = trace.needed([value])
    if not all(map(_is_harmless, needed)):
        return False
    for op in needed:
        current_scope().ops.setdefault(op.key, op)
    return True


def _is_harmless(op: Op) -> bool:
    if all(value.const is not None for value in op.outputs):
        return True
    is_plain = isinstance(op, Elementwise | View) and not op.equalities
    return is_plain and all(map(_is_cheap, (op, *op.inputs)))


def _is_cheap(value: Value) -> bool:
    return value.is_static and dims.upper_bound(value.size) <= _CHEAP_SIZE
