"""Branches and loops over all that TensorFlow passes through them: tensors, lists and handles."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from mo_ext import ops
from mo_ext.ir import Value

from .extractor import Handle
from .importer import FAILED
from .lists import TensorList

Outputs: TypeAlias = "Sequence[Value | Handle]"


class Unavailable(Handle):
    """An output that cannot be converted. That is an error only where something reads it."""

    def __init__(self, description: str) -> None:
        self.description = description


class Stopped(Exception):
    """A body's side effect or a loop's condition has failed, so the node fails as a whole."""


def branch(predicate: Value, then: Callable[[], Outputs], otherwise: Callable[[], Outputs]) -> Any:
    """Like `ops.cond`."""
    if predicate.is_always(True) or predicate.is_always(False):
        return list(then() if predicate.is_always(True) else otherwise())
    traces = ops.Trace(), ops.Trace()
    with traces[0]:
        firsts = then()
    with traces[1]:
        seconds = otherwise()
    with traces[0]:
        firsts = list(map(_shaped_like, firsts, seconds))
    with traces[1]:
        seconds = list(map(_shaped_like, seconds, firsts))
    kinds = list(map(_common_kind, firsts, seconds))
    sides = [
        ops.Branch(trace, _tensors(outputs, kinds))
        for trace, outputs in zip(traces, (firsts, seconds))
    ]
    return _rebuilt(kinds, ops.choose(predicate, *sides))


class _Restart(Exception):
    """A step has shown that some variables of a loop are of another kind than they began as."""


def loop(
    condition: Callable[[Outputs], Value], body: Callable[[Outputs], Outputs], initial: Outputs
) -> Any:
    """Like `ops.while_loop`."""
    kinds = list(initial)
    after_step: list[Value | Handle] = []

    def step(*tensors: Value) -> list[Value]:
        after_step[:] = body(_rebuilt(kinds, tensors))
        outputs = list(map(_shaped_like, after_step, kinds))
        if any(_common_kind(kind, output) is not kind for kind, output in zip(kinds, outputs)):
            raise _Restart
        return _tensors(outputs, kinds)

    while True:
        try:
            final = ops.while_loop(
                lambda *tensors: condition(_rebuilt(kinds, tensors)), step, _tensors(kinds, kinds)
            )
            return _rebuilt(kinds, final)
        except _Restart:
            shaped = list(map(_shaped_like, kinds, after_step))
            kinds[:] = map(_common_kind, shaped, map(_shaped_like, after_step, shaped))


def _shaped_like(own: Value | Handle, other: Value | Handle) -> Value | Handle:
    """A blank list takes on the rank of one that has been written."""
    if not (isinstance(own, TensorList) and isinstance(other, TensorList)) or other.is_blank:
        return own
    return TensorList.of(own.to_write(other.rows.shape[1:])) if own.is_blank else own


def _common_kind(a: Value | Handle, b: Value | Handle) -> Value | Handle:
    """`a`, if `b` can take its place at run time. Otherwise what stands for either."""
    if a is b or a is FAILED or (isinstance(a, Unavailable) and b is not FAILED):
        return a
    if b is FAILED or isinstance(b, Unavailable):
        return b
    first, second = _tensor(a), _tensor(b)
    if not (first and second) or isinstance(a, Value) != isinstance(b, Value):
        return Unavailable("a handle that is chosen at run time")
    if (first.rank, first.dtype) != (second.rank, second.dtype):
        return Unavailable("a result whose rank depends on a branch or loop")
    return a


def _tensor(output: Value | Handle) -> Value | None:
    if isinstance(output, TensorList):
        return output.rows
    return output if isinstance(output, Value) else None


def _tensors(outputs: Outputs, kinds: Outputs) -> list[Value]:
    return [x for output, kind in zip(outputs, kinds) if _tensor(kind) and (x := _tensor(output))]


def _rebuilt(kinds: Outputs, tensors: Sequence[Value]) -> list[Value | Handle]:
    rest = iter(tensors)

    def filled(kind: Value | Handle) -> Value | Handle:
        if isinstance(kind, TensorList):
            return kind.holding(next(rest))
        return next(rest) if isinstance(kind, Value) else kind

    return list(map(filled, kinds))
