"""Splits the ports of branches and loops: a string into its span, a wide integer into its words."""

from collections.abc import Iterable, Iterator, Sequence

from mo_ext import ops
from mo_ext.ir import STRING, Graph, Op, Value, bodies_of, unknown

from ..rewriter import rule


def _is_compound(x: Value) -> bool:
    return x.dtype == STRING or ops.is_wide(x)


def has_compound_port(op: Op) -> bool:
    """Whether a string or a wide integer enters or leaves a branch or loop."""
    inner = (x for body in bodies_of(op).values() for x in body.parameters)
    return any(map(_is_compound, (*op.inputs, *inner, *op.outputs)))


def _parts(x: Value, model: Value) -> list[Value]:
    """The parts of `x` on a port whose type and bounds are those of `model`."""
    if model.dtype == STRING:
        return list(ops.unpack(x))
    if not ops.is_wide(model):
        return [x]
    words = ops.Words.of(x)
    return [words.low, words.high]


def _all_parts(values: Iterable[Value], models: Iterable[Value]) -> list[Value]:
    return [part for x, model in zip(values, models) for part in _parts(x, model)]


def _wholes(parts: Iterable[Value], models: Iterable[Value]) -> list[Value]:
    rest = iter(parts)
    return [_whole(rest, model) for model in models]


def _whole(parts: Iterator[Value], model: Value) -> Value:
    if model.dtype == STRING:
        return ops.Pack(next(parts), next(parts), next(parts))
    return (
        ops.JoinWords(next(parts), next(parts), model.dtype) if ops.is_wide(model) else next(parts)
    )


@rule(ops.If, stage="lower")
def branch_on_parts(op: ops.If) -> Sequence[Value] | None:
    """A branch on strings or wide integers is one on their spans or words."""
    if not has_compound_port(op):
        return None

    def side(body: Graph, inputs: Sequence[Value]) -> ops.Branch:
        parts = _all_parts(inputs, inputs)
        with (trace := ops.Trace()):
            results = ops.inline(body, _wholes(parts, inputs))
            return ops.Branch(trace, _all_parts(results, op.outputs))

    sides = side(op.then_body, op.then_inputs), side(op.else_body, op.else_inputs)
    return _wholes(ops.choose(op.predicate, *sides), op.outputs)


@rule(ops.Loop, stage="lower")
def loop_on_parts(op: ops.Loop) -> Sequence[Value] | None:
    """A loop on strings or wide integers is one on their spans or words."""
    if not has_compound_port(op):
        return None
    loop = op.open()
    captured = _all_parts(op.captured, op.captured)
    models = [variable.current for variable in loop.carried]
    initial = _all_parts((variable.initial for variable in loop.carried), models)
    with loop.trace:
        current = [part for model in models for part in _arguments(model)]
        wholes = _wholes((*current, *captured), (*models, *op.captured))
    loop.substitute(dict(zip((*models, *op.captured), wholes)))
    row_models = loop.rows
    with loop.trace:
        following = _all_parts((_compact(variable.following) for variable in loop.carried), models)
        loop.rows = _all_parts(loop.rows, row_models)
    loop.carried = list(map(ops.Carried, initial, current, following))
    return _wholes(loop.close(), (*models, *row_models))


def _arguments(model: Value) -> list[Value]:
    if not _is_compound(model):
        return [model]
    return [
        ops.Argument((), part.dtype, (unknown(),) if k == 2 else model.shape, part.bounds)
        for k, part in enumerate(_parts(model, model))
    ]


def _compact(x: Value) -> Value:
    """Without this, a pool would keep the bytes of all earlier steps."""
    return ops.Pack(*ops.compact(ops.unpack(x))) if x.dtype == STRING else x
