"""A wide integer enters and leaves a branch or loop through two ports, one for each word."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mo_ext import ops
from mo_ext.ir import I32, Graph, Result, Scope, Value
from mo_ext.ops import Words, is_wide

from .words import WordsOf


def split_ports(op: ops.If | ops.Loop, words: WordsOf) -> list[Value]:
    """The outputs of the same branch or loop with no wide port. Its bodies are narrowed later."""
    outputs = [is_wide(x) for x in op.outputs]
    new: ops.If | ops.Loop
    if isinstance(op, ops.If):
        then, otherwise = (_wide_inputs(body) for body in (op.then_body, op.else_body))
        new = op.replace(
            then_inputs=_split(op.then_inputs, then, words),
            else_inputs=_split(op.else_inputs, otherwise, words),
            then_body=_split_body(op.then_body, then, outputs),
            else_body=_split_body(op.else_body, otherwise, outputs),
        )
    else:
        step, *inputs = _wide_inputs(op.body)
        count = len(op.initial)
        inputs[:count] = outputs[:count] = [a or b for a, b in zip(inputs[:count], outputs)]
        new = op.replace(
            initial=_split(op.initial, inputs[:count], words),
            captured=_split(op.captured, inputs[count:], words),
            body=_split_body(op.body, [step, *inputs], [False, *outputs]),
        )
    ports = iter(new.outputs)
    return _joined(op.outputs, outputs, lambda *_: next(ports))


def _wide_inputs(body: Graph) -> list[bool]:
    return [is_wide(x) for x in body.parameters]


def _split(values: Sequence[Value], splits: Sequence[bool], words: WordsOf) -> tuple[Value, ...]:
    ports: list[Value] = []
    for x, is_split in zip(values, splits, strict=True):
        if is_split:
            ports += words(x).low, words(x).high
        else:
            ports.append(ops.cast(words(x).low, x.dtype) if is_wide(x) else x)
    return tuple(ports)


def _joined(
    values: Sequence[Value], splits: Sequence[bool], port: Callable[[Value, bool], Value]
) -> list[Value]:
    """What stands for `values`, from one `port` each, or from two."""
    return [
        ops.assume(ops.JoinWords(port(x, True), port(x, True), x.dtype), *x.bounds)
        if is_split
        else port(x, False)
        for x, is_split in zip(values, splits, strict=True)
    ]


def _split_body(body: Graph, inputs: Sequence[bool], outputs: Sequence[bool]) -> Graph:
    arguments = []

    def argument(x: Value, is_word: bool) -> Value:
        arguments.append(ops.Argument((), I32, x.shape) if is_word else x)
        return arguments[-1]

    with Scope() as scope:
        results = ops.inline(body, _joined(body.parameters, inputs, argument))
        ports = _split(results, outputs, Words.of)
        return Graph(arguments, map(Result, ports), scope.checks)  # type: ignore[arg-type]
