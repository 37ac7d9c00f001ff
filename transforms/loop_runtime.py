"""Detours around what the runtime's Loop gets wrong."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mo_ext import ops
from mo_ext.ir import BOOL, I32, INT32_MAX, Dataflow, Fact, Layer, Op, Result, Value

from .rewriter import rule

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
            results[index] = Result(x | x if x.dtype == BOOL else ops.Maximum(x, x))
    if tuple(results) == body.results:
        return None
    return op.replace(body=Dataflow(body.parameters, results))


class HiddenZero(Op, opset="opset8"):
    """A zero that the runtime cannot foresee: a random integer from 0 up to, but without, 1."""

    def infer(self) -> Fact:
        return Fact(I32, ())

    def layer(self) -> Layer:
        operands = np.zeros(0, I32), np.array(0, I32), np.array(1, I32)
        return Layer(
            operands, {"output_type": I32, "global_seed": 1, "op_seed": 1}, "RandomUniform"
        )


class HidingReshape(Op, opset="opset1"):
    """`x`, reshaped to the shape that it has."""

    x: Value
    target: Value

    def infer(self) -> Fact:
        return Fact(self.x.dtype, self.x.shape, self.x.bounds)

    def layer(self) -> Layer:
        return Layer(self.inputs, {"special_zero": False}, "Reshape")


@rule(ops.Loop, stage="finish")
def hide_changing_sizes(op: ops.Loop) -> Value | None:
    """The runtime takes a variable's first size for its only one, unless it cannot tell it."""
    initial = []
    for first, current, result in zip(op.initial, op.body.parameters[1:], op.body.results[1:]):
        changes = [before != after for before, after in zip(current.shape, result.value.shape)]
        if any(changes) and not isinstance(first, HidingReshape):
            sizes = zip(ops.sizes(first, I32), changes)
            target = [size + HiddenZero() if is_hidden else size for size, is_hidden in sizes]
            first = HidingReshape(first, ops.vector(target, I32))
        initial.append(first)
    return op.replace(initial=tuple(initial)) if tuple(initial) != op.initial else None
