"""Turns a graph's checks into one layer that raises, and makes an output depend on it."""

from collections.abc import Sequence

from mo_ext import ops
from mo_ext.errors import ConversionError, printable
from mo_ext.ir import (
    BOOL,
    I32,
    I64,
    INT32_MAX,
    INT32_MIN,
    STRING,
    Check,
    Graph,
    Result,
    Scope,
    Value,
    dims,
)

from .workarounds.bf16_mode import exposed_values, zero_from
from .workarounds.stale_shapes import size_check

_FEW_CHANNELS = 4  # the runtime calls its kernel for each pixel, but only once for a vector


def attach_checks(flow: Graph, bf16: bool = False, to_every_output: bool = False) -> Graph:
    """The runtime drops what no output needs, so an output is tied to the checks' one.

    One is also tied to what must stay out of bf16 mode, unless the checks see to that.
    """
    flow = _check_sizes_first(_keep_out_of_bf16(flow, bf16, to_every_output))
    if not flow.checks:
        return flow
    with Scope() as scope:
        scope.origin = "checks"
        one = _raise_if_any(flow.checks, flow.is_static)
        chosen = _last_computed(flow.results)
        if chosen.value.size == 0:
            _refuse_certain_failure(flow)
        results = []
        for result in flow.results:
            scope.origin = result.origin
            is_tied = to_every_output or result is chosen
            is_empty = result.value.size == 0 and result.value.dtype != STRING
            tie = _tie_nothing if is_empty and not flow.is_static else _tie
            results.append(result.replace(value=tie(result.value, one)) if is_tied else result)
    return type(flow)(flow.parameters, results)


def _keep_out_of_bf16(flow: Graph, bf16: bool, to_every_output: bool) -> Graph:
    """This tie leads, so each tensor is read as soon as it is made, and its memory is freed."""
    if not (exposed := exposed_values(flow, bf16)):
        return flow
    with Scope() as scope:
        scope.origin = "checks"
        one, chosen = 1 - zero_from(exposed[::-1]), _last_computed(flow.results)
        results = []
        for result in flow.results:
            scope.origin = result.origin
            if to_every_output or result is chosen:
                result = result.replace(value=_tie(result.value, one, leads=True))
            results.append(result)
    kept = type(flow)(flow.parameters, results, flow.checks)
    kept.graph.update(flow.graph)
    return kept


def _check_sizes_first(flow: Graph) -> Graph:
    """The runtime starts with what the first input of the first output's layer needs."""
    with Scope() as scope:
        scope.origin = "checks"
        if (check := size_check(flow)) is None:
            return flow
        first, *others = flow.results
        tied = _tie(first.value, _raise_if_any([check], is_static=False), leads=True)
        scope.origin = first.origin
        return type(flow)(flow.parameters, [first.replace(value=tied), *others], flow.checks)


def _refuse_certain_failure(flow: Graph) -> None:
    """The runtime may compute nothing at all for outputs that are always empty."""
    for check in flow.checks:
        if check.violation.const is not None and len(check.messages) == 1:
            raise ConversionError(printable(f"Every request fails at {check.messages[0]}."))


def _raise_if_any(asked: Sequence[Check], is_static: bool) -> Value:
    # Of several failures the earliest is the cause, and it gets the highest number.
    checks = list({check.violation: check for check in reversed(asked)}.values())
    messages = [message for check in checks for message in check.messages]
    numbers = {message: number for number, message in enumerate(dict.fromkeys(messages), 1)}
    flags = ops.where(ops.check_flags(checks), ops.const([*map(numbers.get, messages)], I32), 0)
    if len(messages) > 1:
        flags = ops.reduce_max(flags, keep_dims=True)
    if is_static:  # no shape can go stale
        return ops.squeeze(ops.Raise(flags, ops.const(1, I32), tuple(numbers)), 0)
    return ops.reduce_max(ops.Raise(flags, ops.squeeze(flags + 1, 0), tuple(numbers)))


def _takes_zero(value: Value) -> bool:
    return value.is_float or value.within(INT32_MIN, INT32_MAX)


def _last_computed(results: Sequence[Result]) -> Result:
    """The runtime computes outputs in order, and layers that follow an exception can go stale.

    It computes nothing for an output that is always empty.
    """
    return max(reversed(results), key=lambda y: (y.value.size != 0, bool(y.value.op.inputs)))


def _tied_shape(value: Value, one: Value) -> Value:
    return ops.ShapeOf(value) + ops.cast(one - 1, I64)


def _tie_nothing(empty: Value, one: Value) -> Value:
    """A tensor like `empty`, of which the runtime cannot tell that it is empty."""
    return ops.Broadcast(ops.zero_of(empty.dtype), _tied_shape(empty, one))


def _tie(value: Value, one: Value, leads: bool = False) -> Value:
    """`value` unchanged, but computed from `one` too, and from that first if it `leads`."""
    # Strings and 64-bit integers take no arithmetic, so go back to what they are made from.
    path: list[Value] = [value]
    while not _takes_zero(path[-1]) and path[-1].op.inputs:
        inputs = path[-1].op.inputs
        path.append(next((x for x in inputs if x.const is None), inputs[0]))
    old, zero = path.pop(), one - 1
    if leads and old.dtype != BOOL and _takes_zero(old):
        new: Value = ops.where(one > 0, old, 0)  # fusing keeps the order of a choice's inputs
    elif old.is_float:  # a sum would lose the sign of -0, and a difference takes another layer
        is_narrow = old.rank > 2 and dims.at_most(old.shape[-1], _FEW_CHANNELS)
        new = (ops.flatten(old) if is_narrow else old) * ops.cast(one, old.dtype)
        new = ops.Reshape(new, ops.ShapeOf(old)) if is_narrow else new
    elif old.dtype == BOOL:
        new = old | ops.not_equal(zero, 0)
    elif _takes_zero(old):
        new = old - ops.cast(zero, old.dtype)
    elif old.is_integer:
        words = ops.split_natively(old) if old.const is None else ops.Words.of(old)
        new = ops.join_natively(words, old.dtype, anchor=zero)
    else:
        new = ops.Reshape(old, _tied_shape(old, one))
    for user in reversed(path):
        old, new = user, user.op.with_input(old, new).outputs[user.index]
    return new
