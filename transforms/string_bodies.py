"""Strings cross the borders of branches and loops as spans."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from mo_ext import ops
from mo_ext.ir import I32, INT32_MAX, STRING, U8, Dataflow, Parameter, Result, Scope, Value, unknown

from .rewriter import rule


def _as_spans(values: Iterable[Value], trims: bool = False) -> tuple[Value, ...]:
    """`values`, with three in the place of each tensor of strings."""
    parts: list[Value] = []
    for value in values:
        if value.dtype != STRING:
            parts.append(value)
        else:
            parts += ops.compact(ops.unpack(value)) if trims else ops.unpack(value)
    return tuple(parts)


def _as_strings(parts: Iterable[Value], models: Iterable[Value]) -> list[Value]:
    """The inverse of `_as_spans`, where `models` tell which values were strings."""
    rest = iter(parts)
    return [
        ops.Pack(next(rest), next(rest), next(rest)) if model.dtype == STRING else next(rest)
        for model in models
    ]


def _on_spans(body: Dataflow, trims: bool) -> Dataflow:
    with Scope() as scope:
        parameters: list[Parameter] = []
        for old in body.parameters:
            if old.dtype == STRING:
                parameters += [ops.Argument((), I32, old.shape, (0, INT32_MAX)) for _ in range(2)]
                parameters.append(ops.Argument((), U8, (unknown(),)))
            else:
                parameters.append(old.replace())
        results = _as_spans(ops.inline(body, _as_strings(parameters, body.parameters)), trims)
        return Dataflow(parameters, map(Result, results), scope.checks)


def _has_strings(op: ops.If | ops.Loop) -> bool:
    return any(value.dtype == STRING for value in (*op.inputs, *op.outputs))


@rule(ops.If, stage="strings")
def branch_on_spans(op: ops.If) -> Sequence[Value] | None:
    """A branch takes and gives the spans of its strings."""
    if not _has_strings(op):
        return None
    inputs = _as_spans(op.then_inputs), _as_spans(op.else_inputs)
    bodies = _on_spans(op.then_body, trims=False), _on_spans(op.else_body, trims=False)
    return _as_strings(ops.If(op.predicate, *inputs, *bodies).outputs, op.outputs)


@rule(ops.Loop, stage="strings")
def rows_as_spans(op: ops.Loop) -> Sequence[Value] | None:
    """Strings that a loop gives step by step are spans of a pool to which each step adds."""
    count = len(op.initial)
    found = next((k for k, rows in enumerate(op.outputs[count:]) if rows.dtype == STRING), None)
    if found is None:
        return None
    loop, empty = op.open(), ops.byte_vector(b"")
    with loop.trace:
        earlier = ops.Argument((), U8, (unknown(),))
        begins, ends, pool = ops.compact(ops.unpack(loop.rows.pop(found)))
        loop.carried.append(ops.Carried(empty, earlier, ops.concat([earlier, pool])))
        loop.rows += [offsets + ops.size(earlier, 0, I32) for offsets in (begins, ends)]
    *outputs, begins, ends = loop.close()
    outputs.insert(count + found, ops.Pack(begins, ends, outputs.pop(count)))
    return outputs


@rule(ops.Loop, stage="strings")
def loop_on_spans(op: ops.Loop) -> Sequence[Value] | None:
    """A loop carries the spans of its strings, in a pool that each step trims to what they use."""
    if not _has_strings(op):
        return None
    inputs = _as_spans(op.initial), _as_spans(op.captured)
    loop = ops.Loop(op.trips, op.starts, *inputs, _on_spans(op.body, trims=True))
    return _as_strings(loop.outputs, op.outputs)
