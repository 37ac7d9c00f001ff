"""Tensors of varying size as tensors of fixed size, with a length for each axis.

A length is an int32 scalar, and its upper bound is the capacity of its axis. The real elements lie
at the front of each axis. What lies behind them may be anything, NaN included.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

from mo_ext import ops
from mo_ext.errors import ConversionError, OpError, printable
from mo_ext.ir import (
    I32,
    INT32_MAX,
    Check,
    Dim,
    Graph,
    Op,
    Operand,
    Parameter,
    Result,
    Value,
    current_scope,
    dims,
    in_order,
    is_static_op,
)
from mo_ext.limits import MAX_CAPACITY

_MOST_NAMED = 4
_HARMLESS = 2**16


class Padded(NamedTuple):
    data: Value
    lengths: tuple[Value, ...]

    @classmethod
    def whole(cls, data: Value) -> Padded:
        return cls(data, tuple(ops.sizes(data, I32)))

    @property
    def padded_axes(self) -> list[int]:
        return [axis for axis, length in enumerate(self.lengths) if not is_fixed(length)]

    def mask(self, axes: Iterable[int] | None = None) -> Value | None:
        """Where the real elements lie, as far as `axes` tell. `None` if that is everywhere."""
        chosen = self.padded_axes if axes is None else [a for a in axes if a in self.padded_axes]
        masks = [self.along(places(self.lengths[a]) < self.lengths[a], a) for a in chosen]
        return reduce(Value.__and__, masks) if masks else None

    def filled(self, filler: Operand, axes: Iterable[int] | None = None) -> Value:
        """The data, with `filler` as the padding of `axes`."""
        mask = self.mask(axes)
        return self.data if mask is None else ops.where(mask, self.data, filler)

    def tamed(self) -> Padded:
        """With zeros behind large integers, for ops that raise on those that they cannot hold."""
        if not self.data.is_integer or self.data.within(-_HARMLESS, _HARMLESS):
            return self
        return self._replace(data=self.filled(0))

    def along(self, vector: Value, axis: int) -> Value:
        """`vector`, shaped to broadcast along one axis of the data."""
        return ops.expand_to_rank(vector, self.data.rank - axis)

    def resized(self, axis: int, length: Value) -> Padded:
        """The same elements under another length, whose capacity the axis takes on."""
        lengths = (*self.lengths[:axis], length, *self.lengths[axis + 1 :])
        return Padded(with_capacity(self.data, axis, capacity(length)), lengths)

    def fitted(self, lengths: Sequence[Value]) -> Padded:
        """`resized` on the leading axes."""
        return reduce(lambda x, pair: x.resized(*pair), enumerate(lengths), self)


def capacity(length: Value) -> int:
    return length.bounds[1]


def is_fixed(length: Value) -> bool:
    return length.bounds[0] == length.bounds[1]


def places(length: Value) -> Value:
    """Every position on an axis of that length, those of the padding included."""
    return ops.arange(capacity(length), I32)


def with_capacity(data: Value, axis: int, wanted: int) -> Value:
    """`data`, cut short or extended with zeros along one axis."""
    shape = list(ops.static_shape(data))
    shape[axis] = wanted - shape[axis]
    if shape[axis] <= 0:
        return ops.slice_axis(data, axis, 0, wanted) if shape[axis] else data
    return ops.concat([data, ops.full(shape, 0, data.dtype)], axis)


def confined(positions: Value, count: int) -> Value:
    """`positions` as int32, moved onto an axis of that length."""
    return ops.cast(ops.clamp(positions, 0, max(count - 1, 0)), I32)


def pick(data: Value, positions: Value, axis: int = 0) -> Value:
    """A gather that stays inside `data`, whatever the positions."""
    shape = ops.static_shape(data)
    if not shape[axis]:
        return ops.full([*shape[:axis], *ops.sizes(positions), *shape[axis + 1 :]], 0, data.dtype)
    return ops.gather(data, confined(positions, shape[axis]), axis)


type PaddingRule = "Callable[[Any, Padding], Padded | Sequence[Padded]]"
_RULES: dict[type, PaddingRule] = {}


def pads[F: PaddingRule](*classes: type[Op]) -> Callable[[F], F]:
    """Declare how ops of these classes, and of their subclasses, work on padded tensors."""

    def register(function: F) -> F:
        _RULES.update(dict.fromkeys(classes, function))
        return function

    return register


class Padding:
    """The padded counterparts of one graph's values, made in the current scope."""

    def __init__(self, flow: Graph) -> None:
        self.flow = flow
        self.values: dict[Value, Padded] = {}
        self.lengths: dict[Dim, Value] = {}
        """Equal dims share one length, and with it their capacity and their masks."""

    def __getitem__(self, value: Value) -> Padded:
        return self.values[value]

    def bind(self, old: Value, new: Padded) -> None:
        if old.is_static and new.data.shape == old.shape:
            new = Padded.whole(new.data)
        else:
            new = new.fitted(self.shape(old, new.lengths))
        if new.data.size == 0:  # the runtime is at its worst on empty tensors; constants fold away
            new = new._replace(data=ops.full(ops.static_shape(new.data), 0, old.dtype))
        elif not old.is_static and dims.upper_bound(new.data.size) > INT32_MAX:
            raise OpError(f"its padded shape, {list(new.data.shape)}, is too large")
        self.values[old] = new

    def shape(self, old: Value, computed: Sequence[Value]) -> tuple[Value, ...]:
        return tuple(self.length(old, axis, size) for axis, size in enumerate(computed))

    def length(self, old: Value, axis: int, computed: Value) -> Value:
        """The length of an axis of `old`, from its `computed` size and all bounds known of it."""
        dim = old.shape[axis]
        if isinstance(dim, int):
            return ops.const(dim, I32)
        if dim not in self.lengths:
            most = max(0, min(dims.upper_bound(dim), computed.bounds[1]))
            equal_dims = self.flow.equal_dims
            if 0 <= (needed := equal_dims.bounds(equal_dims.representative(dim))[1]) < most:
                most = needed  # a later op rejects any more
                ops.check(computed > int(most), "its size does not fit the ops that read it")
            if most >= MAX_CAPACITY:
                raise _unbounded(old, axis)
            length = ops.cast(ops.clamp(computed, 0, most), I32)
            self.lengths[dim] = ops.const(capacity(length), I32) if is_fixed(length) else length
        return self.lengths[dim]

    def known(self, dim: Dim) -> Value | None:
        return ops.const(dim, I32) if isinstance(dim, int) else self.lengths.get(dim)

    def add_ops(self) -> None:
        """Pad the graph, once its inputs are bound. Its checks join those of the current scope."""
        scope = current_scope()
        origin, start = scope.origin, len(scope.checks)
        for op in self.flow.ops:
            if not isinstance(op, Parameter | Result | Check):
                scope.origin = op.origin
                try:
                    self._add(op)
                except OpError as error:
                    problem = f"Node '{op.origin}' cannot have static shapes: {error}."
                    raise ConversionError(printable(problem)) from error
        scope.origin = origin
        # The earliest failure is reported, and sizes that do not fit often follow from another.
        scope.checks[start:start] = [
            check.replace(violation=self[check.violation].filled(False))
            for check in self.flow.checks
        ]

    def _add(self, op: Op) -> None:
        made: Padded | Sequence[Padded]
        if all(self[x].data is x for x in op.inputs) and is_static_op(op):
            made = list(map(Padded.whole, op.outputs))
        else:
            made = next(_RULES[kind] for kind in type(op).__mro__ if kind in _RULES)(op, self)
            self._check_equalities(op)
        for old, new in zip(op.outputs, [made] if isinstance(made, Padded) else made, strict=True):
            self.bind(old, new)

    def _check_equalities(self, op: Op) -> None:
        """The runtime compares only capacities now, so the real sizes need a check."""
        for pair in op.equalities:
            a, b = map(self.known, pair)
            if a and b and a is not b:
                ops.check(ops.not_equal(a, b), "the sizes of its inputs do not fit together")

    def on_data(self, op: Op) -> Op:
        """The same op on its inputs' data, padding and all."""
        return op.map_inputs(lambda value: self[value].data)


def _unbounded(value: Value, axis: int) -> ConversionError:
    sources = [s.origin[0].op for s in dims.symbols(value.shape[axis]) if s.origin]
    inputs = [op for op in in_order(sources or [value.op]) if isinstance(op, Parameter)]
    names = [x.names[0].removesuffix(":0") for x in inputs if x.names and x.is_integer]
    problem = f"Axis {axis} of the tensor '{value.op.origin}' has no bound, so it cannot be static"
    if not names:
        return ConversionError(printable(f"{problem}.\nConvert without --static_shape."))
    listed = ", ".join(f"'{name}'" for name in names[:_MOST_NAMED])
    return ConversionError(
        printable(
            f"{problem}: it depends on the values of {listed}.\nFreeze the input that sets it, as "
            f"in --input '{names[0]}->VALUE', or bound its values, as in '{names[0]}->..100'."
        )
    )
