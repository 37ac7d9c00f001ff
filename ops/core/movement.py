"""Ops that reorder, repeat, cut or pad a tensor."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from mo_ext.ir import (
    I64,
    INT32_MAX,
    INT32_MIN,
    TYPE_BOUNDS,
    Array,
    Dim,
    DType,
    Fact,
    Layer,
    Op,
    Operand,
    Value,
    dims,
    unknown,
)

from .arithmetic import maximum
from .constants import common_type, const, like, zero_of
from .elementwise import cast
from .shapes import Movement, Sizes, normal_axis, shape_of, vector


class Transpose(Movement, opset="opset1"):
    x: Value
    order: tuple[int, ...]

    moves = ("x",)
    is_view = True

    def infer(self) -> Fact:
        is_permutation = sorted(self.order) == list(range(self.x.rank))
        self.require(is_permutation, f"{list(self.order)} does not permute {self.x.rank} axes")
        return self.moved(tuple(self.x.shape[axis] for axis in self.order))

    def evaluate(self, x: Array) -> Array:
        return x.transpose(self.order)

    def layer(self) -> Layer:
        return Layer((self.x, np.array(self.order, I64)))


class Broadcast(Movement, opset="opset3"):
    """`x`, repeated along new leading axes and along those of length one."""

    x: Value
    target: Value

    moves = ("x",)
    sized_by = ("target",)

    def infer(self) -> Fact:
        shape = self.target.as_dims()
        self.require(self.target.rank == 1, "the shape must be a vector")
        self.require(len(shape) >= self.x.rank, "the shape has fewer axes than the tensor")
        self.require(all(dims.upper_bound(dim) >= 0 for dim in shape), "a size is negative")
        for old, new in zip(reversed(self.x.shape), reversed(shape)):
            if dims.differ(old, 1):
                self.same(old, new, "the old and the new size of an axis")
        return self.moved(shape)

    def evaluate(self, x: Array, target: Array) -> Array:
        return np.broadcast_to(x, target.tolist())

    def layer(self) -> Layer:
        if self.target.const is not None:
            return Layer(self.inputs, {"mode": "numpy"})
        # In other modes the runtime moves arithmetic before the op, and then makes empty axes one.
        axes = np.arange(self.rank - self.x.rank, self.rank)
        return Layer((*self.inputs, axes), {"mode": "explicit"})


class Tile(Movement, opset="opset1"):
    x: Value
    repeats: Value

    moves = ("x",)
    sized_by = ("repeats",)

    def infer(self) -> Fact:
        repeats = self.repeats.as_dims()
        self.require(len(repeats) == self.x.rank, "there must be one count for each axis")
        self.require(all(dims.upper_bound(count) >= 0 for count in repeats), "a count is negative")
        return self.moved(tuple(dim * count for dim, count in zip(self.x.shape, repeats)))

    def evaluate(self, x: Array, repeats: Array) -> Array:
        return np.tile(x, repeats.tolist())


class Slice(Movement, opset="opset8"):
    """Python's `start:stop:step` along one axis. `start` and `stop` hold one integer each."""

    x: Value
    start: Value
    stop: Value
    axis: int
    step: int = 1

    moves = ("x",)
    is_view = True
    sized_by = ("start", "stop")

    def infer(self) -> Fact:
        self.require(self.step != 0, "the step is zero")
        shape = list(self.x.shape)
        shape[self.axis] = self._length(
            shape[self.axis], *self.start.as_dims(), *self.stop.as_dims()
        )
        return self.moved(tuple(shape))

    def _length(self, length: Dim, start: Dim, stop: Dim) -> Dim:
        if isinstance(start, int) and isinstance(stop, int):
            if isinstance(length, int):
                return len(range(length)[start : stop : self.step])
            if (start < 0) == (stop < 0) and not range(start, stop, self.step):
                return 0
        first, last = _from_front(start, length), _from_front(stop, length)
        if first is None or last is None:
            return unknown(at_most=dims.ceildiv(length, abs(self.step)))
        if self.step > 0:
            span = dims.minimum(last, length) - dims.maximum(first, 0)
        else:
            span = dims.minimum(first, length - 1) - dims.maximum(last, -1)
        return dims.maximum(dims.ceildiv(span, abs(self.step)), 0)

    def evaluate(self, x: Array, start: Array, stop: Array) -> Array:
        return x[(slice(None),) * self.axis + (slice(start.item(), stop.item(), self.step),)]

    def layer(self) -> Layer:
        ends = map(_open_ended, (self.start, self.stop))
        return Layer((self.x, *ends, np.array([self.step]), np.array([self.axis])))


def _open_ended(end: Value) -> Value | Array:
    """The runtime takes 2^31 in an int64 for a bound of the size, and overflows on that bound."""
    if end.const is None or INT32_MIN < end.bounds[0] < INT32_MAX:
        return end
    least, most = TYPE_BOUNDS[end.dtype]
    return np.array([most if end.bounds[0] > 0 else least], end.dtype)


def _from_front(position: Dim, length: Dim) -> Dim | None:
    """A slice's end counted from the front of the axis, if its sign is known."""
    if isinstance(position, int) and not INT32_MIN < position < INT32_MAX:
        return length if position > 0 else -1
    if dims.lower_bound(position) >= 0:
        return position
    return length + position if dims.upper_bound(position) < 0 else None


class Pad(Movement, opset="opset12"):
    """Adds `before` and `after` elements, never fewer than none, on each axis."""

    x: Value
    before: Value
    after: Value
    filler: Value
    mode: Literal["constant", "reflect", "symmetric", "edge"] = "constant"

    moves = ("x", "filler")
    sized_by = ("before", "after")

    def infer(self) -> Fact:
        before, after = self.before.as_dims(), self.after.as_dims()
        self.require(len(before) == len(after) == self.x.rank, "each axis needs its padding")
        self.require(all(dims.upper_bound(n) >= 0 for n in before + after), "a padding is negative")
        self.require(self.filler.rank == 0, "the padding value must be a scalar")
        return self.moved(tuple(dim + a + b for dim, a, b in zip(self.x.shape, before, after)))

    def evaluate(self, x: Array, before: Array, after: Array, filler: Array) -> Array:
        widths = np.stack([before, after], axis=1)
        if self.mode != "constant":
            return np.pad(x, widths, self.mode)
        padded = np.full(x.shape + widths.sum(axis=1), filler, x.dtype)
        padded[tuple(slice(a, a + length) for a, length in zip(before, x.shape))] = x
        return padded

    def layer(self) -> Layer:
        return Layer(self.inputs[: 4 if self.mode == "constant" else 3], {"pad_mode": self.mode})


class Range(Op, opset="opset4"):
    """The numbers from `start` up to, but without, `stop`.

    It must not run the wrong way: the runtime then makes as many numbers as the right way would.
    """

    start: Value
    stop: Value
    step: Value

    sized_by = ("start", "stop", "step")

    def infer(self) -> Fact:
        dtype = common_type(self.inputs)
        self.require(all(value.rank == 0 for value in self.inputs), "the limits must be scalars")
        self.require(not self.step.is_always(0), "the step is zero")
        known = [value.const for value in self.inputs if value.const is not None]
        if len(known) == len(self.inputs) and dtype.kind == "f":
            return Fact(dtype, (self._count(*known),))
        if self.start.items is None or self.stop.items is None or self.step.items is None:
            return Fact(dtype, (unknown(),))
        (start,), (stop,), (step,) = self.start.items, self.stop.items, self.step.items
        first, last = self.start.bounds, self.stop.bounds
        if not isinstance(step, int):
            return Fact(dtype, (unknown(),), (min(first[0], last[0]), max(first[1], last[1])))
        length = dims.maximum(
            dims.ceildiv(stop - start if step > 0 else start - stop, abs(step)), 0
        )
        if step > 0:
            return Fact(dtype, (length,), (first[0], max(first[0], last[1] - 1)))
        return Fact(dtype, (length,), (min(first[1], last[0] + 1), first[1]))

    def evaluate(self, start: Array, stop: Array, step: Array) -> Array:
        return np.asarray(
            start + step * np.arange(self._count(start, stop, step), dtype=start.dtype)
        )

    @staticmethod
    def _count(start: Array, stop: Array, step: Array) -> int:
        if start.dtype.kind != "f":
            return len(range(start.item(), stop.item(), step.item()))
        count = np.ceil((stop - start) / step)
        return max(0, int(count)) if np.isfinite(count) else 0

    def layer(self) -> Layer:
        return Layer(self.inputs, {"output_type": self.dtype})


def transpose(x: Value, order: Sequence[int] | None = None) -> Value:
    axes = tuple(reversed(range(x.rank)) if order is None else order)
    return x if axes == tuple(range(x.rank)) else Transpose(x, axes)


def broadcast_to(x: Value, shape: Sizes) -> Value:
    target = vector(shape)
    return x if target.items == x.shape else Broadcast(x, target)


def full(shape: Sizes, filler: object, dtype: DType) -> Value:
    return broadcast_to(const(filler, dtype), shape)


def full_like(x: Value, filler: object, dtype: DType | None = None) -> Value:
    return full(shape_of(x), filler, x.dtype if dtype is None else dtype)


def zeros_like(x: Value) -> Value:
    return broadcast_to(zero_of(x.dtype), shape_of(x))


def slice_axis(
    x: Value, axis: int, start: int | Value | None, stop: int | Value | None, step: int = 1
) -> Value:
    """`x[start:stop:step]` along `axis`."""
    if step == 1 and start in (None, 0) and stop is None:
        return x
    ends = (0, INT32_MAX) if step > 0 else (-1, INT32_MIN)
    first, last = (
        max(INT32_MIN, min(INT32_MAX, end)) if isinstance(end, int) else end
        for end in (ends[0] if start is None else start, ends[1] if stop is None else stop)
    )
    return Slice(x, vector([first]), vector([last]), normal_axis(axis, x.rank), step)


def pad(x: Value, before: Sizes, after: Sizes, filler: Operand | None = None) -> Value:
    value = zero_of(x.dtype) if filler is None else like(filler, x)
    return Pad(x, cast(vector(before), I64), cast(vector(after), I64), value)


def arange(count: int | Value, dtype: DType = I64) -> Value:
    """The numbers from zero up to, but without, `count`."""
    stop = cast(count, dtype) if isinstance(count, Value) else const(count, dtype)
    stop = stop if stop.bounds[0] >= 0 else maximum(stop, 0)
    return Range(const(0, dtype), stop, const(1, dtype))
