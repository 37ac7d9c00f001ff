"""Gives a loop a fast path for the usual call, in which all of its inputs have one batch size.

Sizes that merely broadcast against each other leave the shapes inside a loop open, and that keeps
it from becoming a recurrent op.
"""

from collections.abc import Sequence
from functools import reduce

from mo_ext import ops
from mo_ext.ir import I32, Dim, Value, dims

from ..rewriter import rule
from .loops import conjuncts


@rule(ops.Loop, stage="batches")
def assume_one_batch(op: ops.Loop) -> Sequence[Value] | None:
    """A loop is itself on inputs of one batch size if they have one, and otherwise as it was."""
    if op.is_fallback or not any(isinstance(inner, ops.MatMul) for inner in op.body.ops):
        return None
    if not (found := _broadcast_batch(op)):
        return None
    batch, others = found
    wanted = ops.dim_value(batch)
    agree = reduce(Value.__and__, (ops.equal(ops.dim_value(dim), wanted) for dim in others))

    def unified(x: Value) -> Value:
        if not x.rank:
            return ops.cast(wanted, x.dtype) if x.items and x.items[0] in others else x
        sizes = [wanted if dim in others else size for dim, size in zip(x.shape, ops.sizes(x))]
        return ops.reshape(x, sizes)

    def on_one_batch() -> list[Value]:
        captured = list(map(unified, op.captured))

        def step(*current: Value) -> ops.Step:
            proceeds, *following = _step(op, current, captured)
            return ops.Step(following, lambda: proceeds)

        # Trip counts are found by reading these tests, so they move into the branch.
        tests = [x.replace() if isinstance(x, ops.Less) else x for x in conjuncts(op.starts)]
        starts = reduce(Value.__and__, tests, ops.const(True))
        return ops.repeat_steps(starts, step, list(map(unified, op.initial)))

    return ops.cond(agree, on_one_batch, lambda: op.replace(is_fallback=True).outputs)


def _step(op: ops.Loop, current: Sequence[Value], captured: Sequence[Value]) -> list[Value]:
    # Until its counters are rewritten, no loop reads the number of the step.
    return ops.inline(op.body, (ops.const(0, I32), *current, *captured))


def _broadcast_batch(op: ops.Loop) -> tuple[Dim, list[Dim]] | None:
    """A variable's first size, and the other sizes of inputs that a step broadcasts it with."""
    with ops.Trace():
        _, *following = _step(op, op.initial, op.captured)
    known = dict.fromkeys(dim for x in op.inputs for dim in x.shape if ops.has_value(dim))
    for first, second in zip(op.initial, following):
        if first.rank == 2 and (batch := first.shape[0]) in known:
            covered = dims.covered(second.shape[0])
            others = [dim for dim in known if dim != batch and dims.covered(dim) <= covered]
            if others and dims.covered(batch) <= covered:
                return batch, others
    return None
