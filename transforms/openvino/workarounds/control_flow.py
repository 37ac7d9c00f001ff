"""Workarounds for what the runtime's Loop and If get wrong."""

from collections.abc import Sequence

from mo_ext import ops
from mo_ext.ir import I32, INT32_MAX, Fact, Graph, Layer, Op, Result, Shape, Value

from ...rewriter import rule
from .barriers import hidden_zero, opaque

_MAY_NOT_COPY = (ops.Movement, ops.Convert, ops.Assume)


@rule(ops.Loop, stage="finish")
def skip_without_steps(op: ops.Loop) -> Sequence[Value] | None:
    """A loop that takes no step is not entered: the runtime would give an earlier call's rows."""
    is_counted = not op.trips.is_always(-1)
    enters = op.trips > 0 if is_counted else op.starts
    if enters.is_always(True):
        return None

    def entered() -> Sequence[Value]:
        trips = ops.assume(op.trips, 1, INT32_MAX) if is_counted else op.trips
        return op.replace(trips=trips, starts=ops.const(True)).outputs

    rows = op.outputs[len(op.initial) :]
    skipped = [*op.initial, *(ops.full([0] * x.rank, 0, x.dtype) for x in rows)]
    return ops.cond(enters, entered, lambda: skipped)


@rule(ops.Loop, stage="finish")
def copy_before_overwriting(op: ops.Loop) -> Value | None:
    """The runtime updates variables one by one, so none may share its memory with another."""
    body, count = op.body, len(op.initial)
    shared: set[Value] = set(body.parameters[1 : count + 1])
    for inner in body.ops:
        if isinstance(inner, _MAY_NOT_COPY) and not shared.isdisjoint(inner.inputs):
            shared.add(inner)
    results = list(body.results)
    for index in range(1, count + 1):
        if (x := results[index].value) in shared and x is not body.parameters[index]:
            results[index] = Result(opaque(x))
    if tuple(results) == body.results:
        return None
    return op.replace(body=Graph(body.parameters, results))


class HiddenShape(Op, opset="opset1"):
    """A Reshape to a shape that is known here, and not to the runtime."""

    x: Value
    target: Value
    true_shape: Shape
    copies_zeros: bool = False

    def infer(self) -> Fact:
        return Fact(self.x.dtype, self.true_shape, self.x.bounds)

    def layer(self) -> Layer:
        return Layer(self.inputs, {"special_zero": self.copies_zeros}, "Reshape")


@rule(ops.Loop, stage="finish")
def hide_changing_sizes(op: ops.Loop) -> Value | None:
    """The runtime takes a variable's first size for its only one, unless it cannot tell it."""
    source = next((x for x in op.inputs if x.const is None and x.size != 0), None)
    initial = []
    for first, current, result in zip(op.initial, op.body.parameters[1:], op.body.results[1:]):
        changes = [before != after for before, after in zip(current.shape, result.value.shape)]
        if source and any(changes) and not isinstance(first, HiddenShape):
            first = _hidden(first, changes, hidden_zero(source))
        initial.append(first)
    return op.replace(initial=tuple(initial)) if tuple(initial) != op.initial else None


def _hidden(x: Value, axes: Sequence[bool], zero: Value) -> Value:
    sizes = (ops.vector([size], I32) for size in ops.sizes(x, I32))
    target = ops.concat([size + zero if hides else size for size, hides in zip(sizes, axes)])
    # The number of elements would give a size away too.
    elements = ops.concat([ops.flatten(x), ops.full(zero, 0, x.dtype)])
    hidden = HiddenShape(elements, target, x.shape)
    # The runtime has now lost the other sizes too, and kernels need those that are fixed.
    fixed = [dim if isinstance(dim, int) and not hides else 0 for dim, hides in zip(x.shape, axes)]
    return HiddenShape(hidden, ops.const(fixed), x.shape, True) if any(fixed) else hidden


def hold_outputs(flow: Graph) -> Graph:
    """Keep the runtime from losing the outputs of branches and loops.

    It lends their memory to later layers and may reallocate it before they are read, unless their
    reader has a shape that depends on data.
    """

    def held(x: Value) -> Value:
        is_dynamic = [not isinstance(dim, int) for dim in x.shape]
        return _hidden(x, is_dynamic, hidden_zero(x)) if any(is_dynamic) else x

    if not any(op.body_fields for op in flow.ops):
        return flow
    return flow.rebuild(lambda _, op: list(map(held, op.outputs)) if op.body_fields else None)
