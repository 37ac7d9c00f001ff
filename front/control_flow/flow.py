"""Branches and loops over all that TensorFlow passes through them: tensors, lists and handles."""

from collections.abc import Callable, Sequence
from typing import Any

from mo_ext import ops
from mo_ext.ir import Scope, Value, current_scope

from ..extractor import Handle
from ..importer import FAILED
from .lists import Carried

type Outputs = "Sequence[Value | Handle]"


class Unavailable(Handle):
    """An output that cannot be converted. That is an error only where something reads it."""

    def __init__(self, description: str) -> None:
        self.description = description


def branch(predicate: Value, then: Callable[[], Outputs], otherwise: Callable[[], Outputs]) -> Any:
    """Like `ops.cond`."""
    if predicate.is_always(True) or predicate.is_always(False):
        return list(then() if predicate.is_always(True) else otherwise())
    traces = ops.Trace(), ops.Trace()
    with traces[0]:
        firsts = then()
    with traces[1]:
        seconds = otherwise()
    for _ in range(2):  # a list that takes on the other's elements may change its form
        with traces[0]:
            firsts = _shaped_like(firsts, seconds, traces[1])
        with traces[1]:
            seconds = _shaped_like(seconds, firsts, traces[0])
    kinds = list(map(_common_kind, firsts, seconds))
    sides = [
        ops.Branch(trace, _tensors(outputs, kinds))
        for trace, outputs in zip(traces, (firsts, seconds))
    ]
    return _rebuilt(kinds, ops.choose(predicate, *sides))


class _Restart(Exception):
    """A step has shown that some variables of a loop are of another kind than they began as."""

    def __init__(self, outputs: Outputs) -> None:
        self.outputs = outputs
        self.trace = current_scope()


def loop(
    condition: Callable[[Outputs], Value], body: Callable[[Outputs], Outputs], initial: Outputs
) -> Any:
    """Like `ops.while_loop`."""
    kinds = list(initial)

    def proceeds(*tensors: Value) -> Value:
        return condition(_rebuilt(kinds, tensors))

    def step(*tensors: Value) -> list[Value]:
        outputs = _shaped_like(body(_rebuilt(kinds, tensors)), kinds, current_scope())
        if not all(map(_stays, kinds, outputs)):
            raise _Restart(outputs)
        return _tensors(outputs, kinds)

    while True:
        try:
            return _rebuilt(kinds, ops.while_loop(proceeds, step, _tensors(kinds, kinds)))
        except _Restart as found:
            shaped = _shaped_like(kinds, found.outputs, found.trace)
            with found.trace:
                outputs = _shaped_like(found.outputs, shaped, found.trace)
            kinds[:] = map(_common_kind, shaped, outputs)


def _stays(kind: Value | Handle, output: Value | Handle) -> bool:
    if isinstance(kind, Carried) and isinstance(output, Carried) and kind.form != output.form:
        return False
    return _common_kind(kind, output) is kind


def _shaped_like(outputs: Outputs, others: Outputs, body: Scope) -> list[Value | Handle]:
    """Lists get ready for what `body` has written, with the sizes that are known outside it."""
    assert isinstance(body, ops.Trace)

    def shaped(own: Value | Handle, other: Value | Handle) -> Value | Handle:
        if not (isinstance(own, Carried) and isinstance(other, Carried)):
            return own
        return own.shaped_like(
            other, lambda dim: ops.dim_value(dim) if body.is_fixed(dim) else None
        )

    return list(map(shaped, outputs, others))


def _common_kind(a: Value | Handle, b: Value | Handle) -> Value | Handle:
    """`a`, if `b` can take its place at run time. Otherwise what stands for either."""
    if a is b or a is FAILED or (isinstance(a, Unavailable) and b is not FAILED):
        return a
    if b is FAILED or isinstance(b, Unavailable):
        return b
    first, second = _parts(a), _parts(b)
    if not first or len(first) != len(second):
        return Unavailable("a handle that is chosen at run time")
    if any((x.rank, x.dtype) != (y.rank, y.dtype) for x, y in zip(first, second)):
        return Unavailable("a result whose rank depends on a branch or loop")
    return a


def _parts(output: Value | Handle) -> list[Value]:
    if isinstance(output, Carried):
        return output.parts
    return [output] if isinstance(output, Value) else []


def _tensors(outputs: Outputs, kinds: Outputs) -> list[Value]:
    return [x for output, kind in zip(outputs, kinds) if _parts(kind) for x in _parts(output)]


def _rebuilt(kinds: Outputs, tensors: Sequence[Value]) -> list[Value | Handle]:
    rest = iter(tensors)

    def filled(kind: Value | Handle) -> Value | Handle:
        if isinstance(kind, Carried):
            return kind.holding(*(next(rest) for _ in kind.parts))
        return next(rest) if isinstance(kind, Value) else kind

    return list(map(filled, kinds))
