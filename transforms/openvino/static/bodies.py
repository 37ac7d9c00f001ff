"""Padding rules of branches and loops, whose bodies become static too."""

from collections.abc import Sequence

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, TYPE_BOUNDS, Graph, Value

from .padding import Padded, Padding, capacity, is_fixed, pads, with_capacity


def _inline(body: Graph, arguments: Sequence[Padded]) -> list[Padded]:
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
    """The variables keep their lengths. To collect rows, it idles up to its most steps."""
    initial, captured = ([padding[x] for x in values] for values in (op.initial, op.captured))
    if any(old.shape != first.shape for old, first in zip(op.outputs, op.initial)):
        raise OpError("a variable of the loop changes its shape from step to step")
    new = ops.OpenLoop(padding[op.trips].data, padding[op.starts].data)
    steps, rows = new.trips, list[Padded]()
    if op.outputs[len(initial) :]:
        if not new.is_counted:
            raise OpError("the loop collects a row in each step, and data decides when it ends")
        steps = padding.length(op.outputs[-1], 0, new.trips)
        new.trips, new.starts = ops.const(max(capacity(steps), 1), I32), ops.const(True)

    def work() -> list[Value]:
        proceeds, *results = _inline(op.body, [Padded.whole(new.step), *current, *captured])
        rows.extend(results[len(initial) :])
        new.proceeds = ops.const(True) if rows else proceeds.data
        following = [x.fitted(first.lengths) for first, x in zip(initial, results)]
        return [x.data for x in following + rows]

    def idle() -> list[Value]:
        return [x.data for x in current] + [ops.zeros_like(row.data) for row in rows]

    with new.trace:
        current = [_variable(x, old) for x, old in zip(initial, op.body.parameters[1:])]
        results = work() if steps is new.trips else ops.cond(new.step < steps, work, idle)
    new.carried = [ops.Carried(a.data, b.data, c) for a, b, c in zip(initial, current, results)]
    new.rows = results[len(initial) :]
    outside = {length for x in initial + captured for length in x.lengths}
    if not all(is_fixed(n) or n in outside for row in rows for n in row.lengths):
        raise OpError("the loop collects rows whose size is computed in each step")
    shapes = [x.lengths for x in initial] + [(steps, *row.lengths[1:]) for row in rows]
    return list(map(Padded, new.close(), shapes))


def _variable(first: Padded, old: Value) -> Padded:
    # What the body knew of the values does not hold for their padding.
    bounds = old.bounds if old.dtype in TYPE_BOUNDS and not first.padded_axes else None
    return first._replace(data=ops.Argument((), old.dtype, first.data.shape, bounds))
