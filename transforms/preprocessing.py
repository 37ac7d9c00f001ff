"""Builds channel reversal, mean, scale and changes of layout into a model."""

import re
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from mo_ext import ops
from mo_ext.errors import UsageError, printable
from mo_ext.ir import Array, Dim, Graph, Op, Parameter, Result, Scope, Value, dims, unknown

Terminal = Parameter | Result

_NUMBERS = r"\s*([^,\[(]*?)\s*[\[(]([^\[\]()]*)[\])]\s*(?:,|$)"
_AXES = r"(?:\[[\w\s,?.]*\]|[A-Za-z?.]*)"
_LAYOUT = rf"\s*(?:([^,()]*?)\s*\()?\s*({_AXES}\s*(?:->\s*{_AXES})?)\s*(?(1)\))\s*(?:,|$)"


class Layout(NamedTuple):
    """The axes' names in the model, and for each axis of the IR's tensor, the model's axis."""

    names: tuple[str, ...] = ()
    order: tuple[int, ...] | None = None


class Adjustment(NamedTuple):
    """What happens to one input of the IR, in this order, before the model gets it."""

    order: tuple[int, ...] | None = None
    reversed_axis: int | None = None
    mean: Array | None = None
    scale: Array | None = None

    def apply(self, x: Value) -> Value:
        if self.order:
            x = ops.transpose(x, np.argsort(self.order).tolist())
        if self.reversed_axis is not None:
            x = ops.gather(x, ops.const([2, 1, 0]), self.reversed_axis)
        x = x if self.mean is None else x - self.mean
        return x if self.scale is None else x / self.scale

    def undo(self, array: Array) -> Array:
        """The IR's input that gives the model `array`."""
        array = array if self.scale is None else array * self.scale
        array = array if self.mean is None else array + self.mean
        if self.reversed_axis is not None:
            array = np.flip(array, self.reversed_axis)
        return np.transpose(array, self.order) if self.order else np.asarray(array)


class Preprocessing(NamedTuple):
    """The changes to a model's inputs and to its outputs' axes, by position."""

    inputs: dict[int, Adjustment]
    outputs: dict[int, tuple[int, ...]]

    def apply(self, flow: Graph) -> Graph:
        if not (self.inputs or self.outputs):
            return flow
        parameters = list(flow.parameters)
        adjusted: dict[Op, Value] = {}
        with Scope() as scope:
            for position, adjustment in self.inputs.items():
                old = parameters[position]
                scope.origin = old.origin
                if adjustment.order:
                    shape = tuple(renewed(old.shape[axis]) for axis in adjustment.order)
                    parameters[position] = old.replace(declared_shape=shape)
                adjusted[old] = adjustment.apply(parameters[position])
            flow = flow.rebuild(lambda old, _: adjusted.get(old))
            results = list(flow.results)
            for position, order in self.outputs.items():
                result = results[position]
                scope.origin = result.origin
                results[position] = result.replace(value=ops.transpose(result.value, order))
        return Graph(parameters, results, flow.checks)


def renewed(dim: Dim) -> Dim:
    """A size with the same bounds and name, to be read from a new input instead of the old."""
    symbol = dims.symbol_of(dim)
    if symbol is None:
        return dim
    most = None if symbol.upper == inf else int(symbol.upper)
    return unknown(int(symbol.lower), most, symbol.name)


def plan_preprocessing(
    flow: Graph,
    layouts: dict[Terminal, Layout],
    *,
    mean_values: str | None,
    scale_values: str | None,
    scale: float | None,
    reverse_input_channels: bool,
) -> Preprocessing:
    """Resolve the flags against the model's inputs."""
    means = _per_channel("--mean_values", mean_values, flow, layouts)
    scales = _per_channel("--scale_values", scale_values, flow, layouts)
    if not all(divisors.all() for divisors in scales.values()):
        raise UsageError("--scale_values holds a zero, and cannot divide by it.")
    if scale is not None:
        scales = {x: np.array(scale, x.dtype) for x in flow.parameters if x.is_float}
        if not scales:
            raise UsageError("--scale needs an input of floats, and the model has none.")
    inputs = {}
    for position, x in enumerate(flow.parameters):
        names, order = layouts.get(x, Layout())
        colours = _colour_axis(x, names) if reverse_input_channels else None
        adjustment = Adjustment(order, colours, means.get(x), scales.get(x))
        if any(step is not None for step in adjustment):
            inputs[position] = adjustment
    if reverse_input_channels and all(step.reversed_axis is None for step in inputs.values()):
        raise UsageError(
            "--reverse_input_channels finds no input with three channels.\n"
            "Give its shape with --input, and name its axis c with --layout."
        )
    orders = [layouts.get(result, Layout()).order for result in flow.results]
    return Preprocessing(inputs, {k: order for k, order in enumerate(orders) if order})


def read_layouts(
    flow: Graph, layout: str | None, source_layout: str | None, target_layout: str | None
) -> dict[Terminal, Layout]:
    """The layouts that the flags give to inputs and outputs."""
    terminals: list[Terminal] = [*flow.parameters, *flow.results]
    texts = _entries("--layout", layout, _LAYOUT, flow, terminals)
    texts |= _entries("--source_layout", source_layout, _LAYOUT, flow, terminals)
    for x, target in _entries("--target_layout", target_layout, _LAYOUT, flow, terminals).items():
        # With no layout to come from, a target only names the axes.
        texts[x] = f"{texts.get(x, target)}->{target}"
    return {x: _layout(text, x) for x, text in texts.items()}


def _layout(text: str, x: Terminal) -> Layout:
    rank = x.value.rank if isinstance(x, Result) else x.rank
    source, _, target = text.partition("->")
    before, after = _axis_names(source, rank), _axis_names(target or source, rank)
    if len(before) != rank or len(set(before)) != rank or sorted(before) != sorted(after):
        raise UsageError(
            printable(
                f"The layout {text} does not fit '{x.names[0]}'. It must name each of its "
                f"{rank} axes once, and the same ones on both sides of an arrow."
            )
        )
    return Layout(before, None if before == after else tuple(map(before.index, after)))


def _axis_names(text: str, rank: int) -> tuple[str, ...]:
    """A name for each axis. Those behind `?` and `...` are numbered, and so keep their order."""
    names = re.findall(r"\.\.\.|\?|\w+" if "[" in text else r"\.\.\.|\S", text.lower())
    if "..." in names:
        at = names.index("...")
        names[at : at + 1] = "?" * (rank - len(names) + 1)
    spelled_out = {"batch": "n", "channels": "c"}
    return tuple(
        f"?{names[:k].count('?')}" if name == "?" else spelled_out.get(name, name)
        for k, name in enumerate(names)
    )


def _entries(
    flag: str, text: str | None, pattern: str, flow: Graph, candidates: Sequence[Terminal]
) -> dict[Terminal, str]:
    """The text for each tensor. Entries without names follow the order of the inputs."""
    found: list[tuple[str, str]] = []
    rest = text
    while rest:
        if not (match := re.match(pattern, rest)):
            raise UsageError(printable(f"{flag} cannot be read from '{rest}' on."))
        found.append((match[1] or "", match[2]))
        rest = rest[match.end() :]
    if found and not any(name for name, _ in found):
        if len(found) != len(flow.parameters):
            raise UsageError(
                f"{flag} has {len(found)} entries for {len(flow.parameters)} inputs. "
                "Give one for each, or put an input's name before each entry."
            )
        return {x: entry for x, (_, entry) in zip(flow.parameters, found) if entry}
    by_name = {name: x for x in reversed(candidates) for name in x.names}
    for name, _ in found:
        if name not in by_name:
            known = ", ".join(x.names[0] for x in candidates[:8])
            raise UsageError(printable(f"{flag} names '{name}', which is none of {known}."))
    return {by_name[name]: entry for name, entry in found}


def _per_channel(
    flag: str, text: str | None, flow: Graph, layouts: dict[Terminal, Layout]
) -> dict[Terminal, Array]:
    """For each input, its numbers in the shape that broadcasts along its channels."""
    arrays: dict[Terminal, Array] = {}
    for x, entry in _entries(flag, text, _NUMBERS, flow, flow.parameters).items():
        if not x.is_float:
            raise UsageError(printable(f"{flag} needs floats, and '{x.names[0]}' is {x.dtype}."))
        try:
            numbers = np.array(entry.replace(",", " ").split(), x.dtype)
        except ValueError:
            raise UsageError(printable(f"{flag} takes numbers, not [{entry}].")) from None
        if numbers.size == 1:
            arrays[x] = numbers.reshape(())
            continue
        axis = _channel_axis(x, layouts.get(x, Layout()).names, numbers.size)
        if axis is None:
            raise UsageError(
                printable(
                    f"{flag} has {numbers.size} numbers, and '{x.names[0]}' no such channels.\n"
                    "Give its shape with --input, and name its axis c with --layout."
                )
            )
        arrays[x] = numbers.reshape([-1 if k == axis else 1 for k in range(x.rank)])
    return arrays


def _channel_axis(x: Value, names: Sequence[str], count: int) -> int | None:
    """The axis named c. Without a layout, TensorFlow's last one, else the one after the batch."""
    if names:
        candidates = [axis for axis, name in enumerate(names) if name == "c"]
    else:
        candidates = [x.rank - 1, 0 if x.rank == 3 else 1][: x.rank]
    return next((axis for axis in candidates if x.shape[axis] == count), None)


def _colour_axis(x: Value, names: Sequence[str]) -> int | None:
    return _channel_axis(x, names, 3) if names or x.rank in (3, 4) else None
