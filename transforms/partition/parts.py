"""Chooses what OpenVINO computes: convolutions and their like, with the dense work around them."""

from collections import defaultdict
from collections.abc import Sequence

from mo_ext import ops
from mo_ext.ir import (
    BOOL,
    F32,
    INT32_MAX,
    INT32_MIN,
    Const,
    Graph,
    Op,
    Result,
    Scope,
    Value,
)

_DENSE_COMPOSITES = (
    ops.FloatExtreme
    | ops.Size
    | ops.Stack
    | ops.AddN
    | ops.Assume
    | ops.SpaceToBatch
    | ops.BatchToSpace
)
_INEXACT = ops.TopK | ops.NonZero | ops.ScatterND | ops.ScatterElements | ops.Random | ops.Bucketize


def needs_openvino(op: Op) -> bool:
    """Whether `op` is a layer that no instruction computes."""
    if isinstance(op, ops.Recurrence):
        return True
    return bool(op.opset and op.inputs and op.outputs) and type(op) not in ops.INSTRUCTION_NAMES


def _suits_openvino(op: Op) -> bool:
    """Whether OpenVINO gives TensorFlow's answer for `op` on every input, and quickly."""
    if not (op.opset or isinstance(op, _DENSE_COMPOSITES) or not op.outputs):
        return needs_openvino(op)
    if isinstance(op, _INEXACT) or op.body_fields:
        return False
    computed = (x for x in (*op.inputs, *op.outputs) if x.const is None)
    return all(x.dtype in (F32, BOOL) or x.within(INT32_MIN, INT32_MAX) for x in computed)


def is_all_dense(flow: Graph) -> bool:
    """Whether a plan would be one OpenVINO part, so that the IR's own layers do as well."""
    return any(map(needs_openvino, flow.ops)) and all(map(_suits_openvino, flow.ops))


def split_off_parts(flow: Graph) -> Graph:
    """Ops share a part if equally many changes of back end lie before them, so no cycle arises."""
    chosen = _chosen(flow)
    if not chosen:
        return flow
    levels: dict[Op, int] = {}
    steps: dict[int, list[Op]] = defaultdict(list)
    for op in flow.ops:
        before = max((levels[x.op] for x in op.inputs), default=0)
        levels[op] = before + (before % 2 != (op in chosen) and bool(op.inputs))
        steps[levels[op]].append(op)
    current: dict[Value, Value] = {}
    kept: dict[Op, Op] = {}
    with Scope() as scope:
        for level, members in sorted(steps.items()):
            if level % 2:
                scope.origin = next(filter(needs_openvino, members), members[0]).origin
                current |= _as_part(members, flow, current)
                continue
            for op in members:
                scope.origin = op.origin
                kept[op] = op.map_inputs(current.__getitem__) if op.inputs else op
                current.update(zip(op.outputs, kept[op].outputs))
    return flow.with_terminals(kept, ())


def _chosen(flow: Graph) -> set[Op]:
    """The layers that need OpenVINO, what follows them, and the moves straight before them."""
    chosen: set[Op] = set()
    for op in flow.ops:
        follows = op.outputs and any(x.op in chosen for x in op.inputs)
        if needs_openvino(op) or (follows and _suits_openvino(op)):
            chosen.add(op)
    for op in reversed(flow.ops if chosen else ()):
        is_move = isinstance(op, ops.Transpose | ops.Pad) and _suits_openvino(op)
        if is_move and chosen.issuperset(flow.users[op]):
            chosen.add(op)
    return chosen


def _as_part(members: Sequence[Op], flow: Graph, current: dict[Value, Value]) -> dict[Value, Value]:
    inside = set(members)
    read = dict.fromkeys(x for op in members for x in op.inputs if x.op not in inside)
    given = [x for x in read if not ops.is_stored(x)]
    made = [x for op in members for x in op.outputs if not inside.issuperset(flow.users[x])]
    with Scope():
        # Named inputs get their sizes compared first, which spares compiling again after a fault.
        arguments = ops.arguments_like(given, [f"{x.op.origin}#{k}" for k, x in enumerate(given)])
        copies: dict[Value, Value] = {x: Const(x.const) for x in read if x.const is not None}
        copies |= zip(given, arguments)
        ops.replay(members, copies)
        graph = Graph(arguments, [Result(copies[x]) for x in made])
    part = ops.Part(graph, [x.fact for x in made])
    return dict(zip(made, ops.OpenVinoPart(tuple(current[x] for x in given), part).outputs))
