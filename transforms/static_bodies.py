"""Padding rules of branches and loops, whose bodies become static too."""

from __future__ import annotations

from collections.abc import Sequence

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, TYPE_BOUNDS, Dataflow, Value

from .static_padding import Padded, Padding, capacity, pads, with_capacity


def _inline(body: Dataflow, arguments: Sequence[Padded]) -> list[Padded]:
    inside = Padding(body)
    for parameter, argument in zip(body.parameters, arguments, strict=True):
        inside.bind(parameter, argument)
    inside.add_ops()
    return [inside[result.value] for result in body.results]


@pads(ops.If)
def branch(op: ops.If, padding: Padding) -> Sequence[Padded]:
    """Both sides pad each result to the larger capacity, and return the lengths that they set."""
    traces, sides = [ops.Trace(), ops.Trace()], []
    bodies = (op.then_body, op.then_inputs), (op.else_body, op.else_inputs)
    for trace, (body, inputs) in zip(traces, bodies):
        with trace:
            sides.append(_inline(body, [padding[value] for value in inputs]))
    open_axes = [
        (index, axis)
        for index, output in enumerate(op.outputs)
        for axis, dim in enumerate(output.shape)
        if padding.known(dim) is None
    ]
    branches = []
    for trace, results, others in zip(traces, sides, reversed(sides)):
        with trace:
            values = list(map(_with_room_for, results, others))
        branches.append(ops.Branch(trace, values + [results[k].lengths[a] for k, a in open_axes]))
    chosen = ops.choose(padding[op.predicate].data, *branches)
    set_inside = dict(zip(open_axes, chosen[len(op.outputs) :]))
    return [
        Padded(data, tuple(padding.known(d) or set_inside[k, a] for a, d in enumerate(old.shape)))
        for k, (old, data) in enumerate(zip(op.outputs, chosen))
    ]


def _with_room_for(x: Padded, other: Padded) -> Value:
    data = x.data
    for axis, pair in enumerate(zip(x.lengths, other.lengths)):
        data = with_capacity(data, axis, max(map(capacity, pair)))
    return data


@pads(ops.Loop)
def loop(op: ops.Loop, padding: Padding) -> Sequence[Padded]:
    """The variables keep their lengths, and rows come from a fixed number of steps."""
    initial = [padding[value] for value in op.initial]
    new = ops.OpenLoop(padding[op.trips].data, padding[op.starts].data)
    with new.trace:
        current = [_variable(x, old) for x, old in zip(initial, op.body.parameters[1:])]
        captured = [padding[value] for value in op.captured]
        proceeds, *results = _inline(op.body, [Padded.whole(new.step), *current, *captured])
        following, rows = results[: len(initial)], results[len(initial) :]
        if any(old.shape != first.shape for old, first in zip(op.outputs, op.initial)):
            raise OpError("a variable of the loop changes its shape from step to step")
        new.carried = [
            ops.Carried(first.data, now.data, then.fitted(first.lengths).data)
            for first, now, then in zip(initial, current, following)
        ]
    new.proceeds, new.rows = proceeds.data, [row.data for row in rows]
    if any(new.trace.owns(length) for row in rows for length in row.lengths):
        raise OpError("the loop collects rows whose size depends on the step")
    outputs = new.close()
    if not all(output.is_static for output in outputs):
        raise OpError("the loop collects a row in each step, and its number of steps varies")
    made = [x._replace(data=data) for x, data in zip(initial, outputs)]
    for row, data in zip(rows, outputs[len(initial) :]):
        made.append(Padded(data, (ops.size(data, 0, I32), *row.lengths[1:])))
    return made


def _variable(first: Padded, old: Value) -> Padded:
    # What the body knew of the values does not hold for their padding.
    bounds = old.bounds if old.dtype in TYPE_BOUNDS and not first.padded_axes else None
    return first._replace(data=ops.Argument((), old.dtype, first.data.shape, bounds))
