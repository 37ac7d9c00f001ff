"""Whole-graph work on branches and loops: dropping unused outputs, and handing out checks."""

from collections.abc import Container, Sequence

from mo_ext import ops
from mo_ext.ir import Graph, Op, Value, bodies_of

from ..rewriter import rule


@rule(ops.If, is_needed=True)
def decided_branch(op: ops.If) -> Sequence[Value] | None:
    """A branch whose predicate is known is the body that it takes.

    OpenVINO cannot compile some of these.
    """
    is_known = op.predicate.is_always(True) or op.predicate.is_always(False)
    return _reopened(op, range(len(op.outputs))) if is_known else None


def prune_bodies(flow: Graph) -> Graph:
    """Branches and loops compute only what is read."""
    if not any(op.body_fields for op in flow.ops):
        return flow
    while True:
        before = _output_count(flow)
        flow = _pruned(flow)
        if _output_count(flow) == before:
            return flow


def _output_count(flow: Graph) -> int:
    return sum(len(op.outputs) for op in flow.ops if op.body_fields)


def _pruned(flow: Graph) -> Graph:
    def change(old: Op, new: Op) -> Sequence[Value] | None:
        if not isinstance(new, ops.If | ops.Loop):
            return None
        read = {value.index for value in old.outputs if flow.users[value]}
        return _reopened(new, read) if len(read) < len(old.outputs) else None

    return flow.rebuild(change)


def export_checks(flow: Graph) -> Graph:
    """Move the checks that lowering asked for inside bodies to the graph around them."""
    if not any(op.body_fields for op in flow.ops):
        return flow

    def change(_: Op, op: Op) -> Sequence[Value] | None:
        if not isinstance(op, ops.If | ops.Loop):
            return None
        bodies = {name: export_checks(body) for name, body in bodies_of(op).items()}
        op = op.replace(**bodies)
        has_checks = any(body.checks for body in bodies.values())
        return _reopened(op, range(len(op.outputs))) if has_checks else op.outputs

    return flow.rebuild(change)


def _reopened(op: ops.If | ops.Loop, read: Container[int]) -> list[Value]:
    """The outputs of `op`, of which those that are `read` come from building it anew."""
    made = _reopened_if(op, read) if isinstance(op, ops.If) else _reopened_loop(op, read)
    return [made.get(value.index, value) for value in op.outputs]


def _reopened_if(op: ops.If, read: Container[int]) -> dict[int, Value]:
    kept = [index for index in range(len(op.outputs)) if index in read]

    def only_kept(results: Sequence[Value]) -> list[Value]:
        return [results[index] for index in kept]

    outputs = ops.cond(
        op.predicate,
        lambda: only_kept(ops.inline(op.then_body, op.then_inputs)),
        lambda: only_kept(ops.inline(op.else_body, op.else_inputs)),
    )
    return dict(zip(kept, outputs))


def _reopened_loop(op: ops.Loop, read: Container[int]) -> dict[int, Value]:
    loop = op.open()
    results, count = loop.results[1:], len(loop.carried)
    kept = {index for index in range(len(results)) if index in read}
    positions = {variable.current: index for index, variable in enumerate(loop.carried)}
    seen: set[Value] = set()
    pending = [loop.proceeds, *loop.trace.checks, *(results[index] for index in kept)]
    while needed := loop.trace.needed(pending, seen):
        seen.update(needed)
        reached = [positions[value] for value in needed if value in positions]
        kept.update(reached)
        pending = [results[index] for index in reached]
    order = sorted(kept)
    loop.carried = [loop.carried[index] for index in order if index < count]
    loop.rows = [results[index] for index in order if index >= count]
    return dict(zip(order, loop.close()))
