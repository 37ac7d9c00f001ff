"""The stage that leaves no tensor dynamic, and the inputs and outputs that it gives a model."""

from collections.abc import Iterator, Sequence

import numpy as np

from mo_ext import ops
from mo_ext.errors import ConversionError, printable
from mo_ext.ir import (
    I32,
    STRING,
    Graph,
    Parameter,
    Result,
    Scope,
    Value,
    current_scope,
    dims,
    in_order,
)
from mo_ext.limits import MAX_CAPACITY

from . import bodies, indexing, math  # noqa: F401 - they register their rules
from .padding import Padded, Padding, capacity


def make_static(flow: Graph) -> Graph:
    """Pad every tensor whose size varies to its capacity."""
    if not any(result.names for result in flow.results):
        return type(flow)(flow.parameters, flow.results, flow.checks)  # a body, padded with its op
    padding = Padding(flow)
    with Scope() as scope:
        length_inputs = list(_length_inputs(flow.parameters, padding))
        parameters = []
        for old in flow.parameters:
            scope.origin = old.origin
            parameters.append(_padded_input(old, padding))
        padding.add_ops()
        results, length_outputs = [], []
        for position, result in enumerate(flow.results):
            scope.origin, x = result.origin, padding[result.value]
            _require_trimmable(result, x)
            results.append(result.replace(value=x.filled(0)))
            length_outputs += [
                ops.LengthOutput(x.lengths[axis], _length_names(result, axis), position, axis)
                for axis in x.padded_axes
            ]
    _require_new_names([*length_inputs, *length_outputs], [*parameters, *results])
    return type(flow)([*parameters, *length_inputs], [*results, *length_outputs], scope.checks)


def _length_names(terminal: Parameter | Result, axis: int) -> tuple[str, ...]:
    return tuple(f"{name}/length{f'_{axis}' * bool(axis)}" for name in terminal.names)


def _length_inputs(parameters: Sequence[Parameter], padding: Padding) -> Iterator[Parameter]:
    """One scalar for each varying dim, named after the first input that has it."""
    for x in parameters:
        for axis, dim in enumerate(x.shape):
            if padding.known(dim):
                continue
            low, high = dims.bounds(dim)
            if high >= MAX_CAPACITY:
                raise _needs_size(x, axis)
            names = _length_names(x, axis)
            current_scope().origin = names[0]
            given = ops.LengthInput(names, I32, (), None, dim)
            padding.lengths[dim] = _held_to(Padded.whole(given), [int(low)], [int(high)])
            yield given


def _needs_size(x: Parameter, axis: int) -> ConversionError:
    def spelled(unknown: str) -> str:
        sizes = (str(dim) if isinstance(dim, int) else unknown for dim in x.shape)
        return f"'{x.names[0].removesuffix(':0')}[{','.join(sizes)}]'"

    return ConversionError(
        printable(
            f"--static_shape needs a size for axis {axis} of the input '{x.names[0]}'.\n"
            f"Fix it with --batch or --input {spelled('64')}, "
            f"or give a capacity, as in {spelled('..64')}."
        )
    )


def _padded_input(old: Parameter, padding: Padding) -> Parameter:
    lengths = tuple(padding.known(dim) or ops.const(0, I32) for dim in old.shape)
    is_bounded, new = isinstance(old, ops.BoundedInput), old
    if is_bounded or not old.is_static:
        shape = tuple(map(capacity, lengths))
        new = ops.PaddedInput(old.names, old.dtype, shape, None, old.shape, is_bounded)
    x = Padded(new, lengths)
    if is_bounded:
        spans = [dims.bounds(item) for item in old.items] if old.items else [old.bounds]
        lows, highs = ([int(span[end]) for span in spans] for end in (0, 1))
        x = x._replace(data=_held_to(x, lows, highs))
    padding.bind(old, x)
    return new


def _held_to(x: Padded, lows: Sequence[int], highs: Sequence[int]) -> Value:
    """An input within the bounds of its elements, which it raises for leaving."""
    low, high = (np.array(ends if len(set(ends)) > 1 else ends[0]) for ends in (lows, highs))
    near = ops.clamp(x.data, min(lows) - 1, max(highs) + 1)
    held = ops.minimum(ops.maximum(near, low), high)
    spans = ", ".join(dict.fromkeys(f"{a}..{b}" for a, b in zip(lows, highs)))
    is_outside = x._replace(data=ops.not_equal(held, near)).filled(False)
    ops.check(is_outside, f"a value lies outside the declared {spans}")
    return held


def _require_trimmable(result: Result, x: Padded) -> None:
    """Only sizes that the caller declared may leave an output padded on an axis other than 0."""
    for axis in x.padded_axes:
        if x.data.dtype == STRING:
            problem = "it holds a varying number of strings"
        elif axis and not _follows_declared_sizes(x.lengths[axis]):
            problem = f"its axis {axis} depends on data, and only axis 0 may"
        else:
            continue
        raise ConversionError(
            printable(
                f"The output '{result.names[0]}' cannot be static: {problem}.\n"
                "End the model earlier with --output, or convert without --static_shape."
            )
        )


def _follows_declared_sizes(length: Value) -> bool:
    inputs = (op for op in in_order([length.op]) if isinstance(op, Parameter))
    return all(
        x.is_bounded if isinstance(x, ops.PaddedInput) else isinstance(x, ops.LengthInput)
        for x in inputs
    )


def _require_new_names(
    lengths: Sequence[Parameter | Result], others: Sequence[Parameter | Result]
) -> None:
    taken = {name for terminal in others for name in terminal.names}
    for terminal in lengths:
        if terminal.names[0] in taken:
            problem = f"--static_shape needs the name '{terminal.names[0]}', which the model uses."
            raise ConversionError(printable(problem))
