"""What all element-wise ops share, and those that keep, choose or convert elements."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from mo_ext.errors import ShapeError
from mo_ext.ir import (
    BOOL,
    I32,
    INT32_MAX,
    INT32_MIN,
    TYPE_BOUNDS,
    Array,
    Bounds,
    Const,
    Dim,
    DType,
    Fact,
    Layer,
    Op,
    Operand,
    Shape,
    Value,
    dims,
    element_type,
    is_size_arithmetic,
)

from .constants import alike, common_type

NUMPY_BROADCAST = {"auto_broadcast": "numpy"}


def broadcast_shapes(a: Shape, b: Shape) -> Shape:
    if a == b or not b:
        return a
    if not a:
        return b
    pairs = zip((1,) * (len(b) - len(a)) + a, (1,) * (len(a) - len(b)) + b)
    shape = []
    for left, right in pairs:
        if (dim := dims.broadcast(left, right)) is None:
            raise ShapeError(f"the shapes {list(a)} and {list(b)} do not broadcast")
        shape.append(dim)
    return tuple(shape)


def hull(values: Sequence[Value]) -> Bounds:
    """Bounds that hold for all of `values`."""
    spans = [value.bounds for value in values if 0 not in value.shape] or [(0, 0)]
    if len(spans) == 1:
        return spans[0]
    return min(span[0] for span in spans), max(span[1] for span in spans)


def or_zero(bounds: Bounds) -> Bounds:
    """`bounds`, widened to hold zero."""
    return min(bounds[0], 0), max(bounds[1], 0)


def sum_bounds(x: Value, count: Dim) -> Bounds:
    """Bounds of a sum of up to `count` elements of `x`."""
    most = int(min(dims.upper_bound(count), INT32_MAX))
    return or_zero((x.bounds[0] * most, x.bounds[1] * most))


class Elementwise(Op):
    """Each element of the result depends on the inputs' elements in its place, and on no other.

    Inputs broadcast as in numpy. Such an op never raises, so rules may apply it to more elements
    than the model asked for, such as padding.
    """

    def broadcast_shape(self) -> Shape:
        shape = self.inputs[0].shape
        for value in self.inputs[1:]:
            shape = broadcast_shapes(shape, value.shape)
        return shape

    def item_rows(self, shape: Shape) -> list[tuple[Dim, ...]] | None:
        """For each element of a short result, the inputs' elements that make it."""
        count = shape[0] if shape else 1
        columns = [value.items for value in self.inputs if value.items is not None]
        if len(columns) < len(self.inputs) or not isinstance(count, int):
            return None
        return list(zip(*(items * count if len(items) == 1 else items for items in columns)))


class Unary(Elementwise):
    """A function of one number that keeps its type."""

    x: Value

    def infer(self) -> Fact:
        return Fact(self.x.dtype, self.x.shape)


class Binary(Elementwise):
    """A function of two numbers of one type."""

    left: Value
    right: Value

    is_modular: ClassVar[bool] = False
    """Whether wrapping the operands around gives the same as wrapping the result."""

    def span(self, a: Bounds, b: Bounds) -> Bounds | None:
        """Bounds of the result, for integer inputs within `a` and `b`."""
        return None

    def symbolic(self, a: Dim, b: Dim) -> Dim | None:
        """The result for two symbolic integers."""
        return None

    def infer(self) -> Fact:
        dtype, shape = common_type(self.inputs), self.broadcast_shape()
        if dtype not in TYPE_BOUNDS:
            return Fact(dtype, shape)
        bounds = self.span(self.left.bounds, self.right.bounds)
        return Fact(dtype, shape, bounds, self._items(shape))

    def _items(self, shape: Shape) -> tuple[Dim, ...] | None:
        if (rows := self.item_rows(shape)) is None:
            return None
        if not self.is_modular and (self.left.may_wrap or self.right.may_wrap):
            return None
        items = []
        for a, b in rows:
            item = self.symbolic(a, b)
            # An element of a tensor may have wrapped in a cast, so it never cancels.
            exact = is_size_arithmetic(a) and is_size_arithmetic(b)
            if item is None or (not exact and is_size_arithmetic(item)):
                return None
            items.append(item)
        return tuple(items)

    def layer(self) -> Layer:
        return Layer(self.inputs, NUMPY_BROADCAST)


class Convert(Elementwise, opset="opset1"):
    """The same numbers in another type. Floats truncate and integers wrap, as in C."""

    x: Value
    to: DType

    def infer(self) -> Fact:
        x = self.x
        self.require(x.dtype.kind != "O" and self.to.kind != "O", "strings cannot be cast")
        bounds = x.bounds if x.dtype in TYPE_BOUNDS and self.to != BOOL else None
        return Fact(self.to, x.shape, bounds, x.items if x.dtype.kind == "i" else None)

    def evaluate(self, x: Array) -> Array:
        return x.astype(self.to)

    def layer(self) -> Layer:
        return Layer(self.inputs, {"destination_type": element_type(self.to)})


class Select(Elementwise, opset="opset1"):
    """`if_true` where `condition` holds, and `if_false` elsewhere."""

    condition: Value
    if_true: Value
    if_false: Value

    moves = ("if_true", "if_false")

    def infer(self) -> Fact:
        self.require(self.condition.dtype == BOOL, "the condition must be boolean")
        choices = (self.if_true, self.if_false)
        taken = [x for x, never in zip(choices, (0, 1)) if not self.condition.is_always(never)]
        return Fact(common_type(choices), self.broadcast_shape(), hull(taken))

    def evaluate(self, condition: Array, if_true: Array, if_false: Array) -> Array:
        return np.where(condition, if_true, if_false)

    def layer(self) -> Layer:
        return Layer(self.inputs, NUMPY_BROADCAST)


class Clamp(Elementwise, opset="opset1"):
    """`x`, limited to a constant range."""

    x: Value
    low: float
    high: float

    def infer(self) -> Fact:
        low, high = (int(min(max(end, self.low), self.high)) for end in self.x.bounds)
        return Fact(self.x.dtype, self.x.shape, (low, high))

    def evaluate(self, x: Array) -> Array:
        return np.clip(x, self.low, self.high)

    def layer(self) -> Layer:
        return Layer(self.inputs, {"min": self.low, "max": self.high})


def unassumed(x: Value) -> Value:
    while isinstance(x, Assume):
        x = x.x
    return x


class Assume(Elementwise):
    """`x`, whose integers the maker of this op knows to lie within tighter bounds than inferred.

    The bounds have to hold on bad input too, because checks protect nothing. It costs nothing at
    run time.
    """

    x: Value
    low: int
    high: int

    def infer(self) -> Fact:
        low, high = self.x.bounds
        bounds = (min(max(low, self.low), self.high), max(min(high, self.high), self.low))
        return Fact(self.x.dtype, self.x.shape, bounds)

    def evaluate(self, x: Array) -> Array:
        return x


def cast(x: Value, dtype: DType) -> Value:
    if x.dtype == dtype:
        return x
    converted = Convert(x, dtype)
    return converted if converted.const is None else Const(converted.const)


def where(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    return Select(condition, *alike(if_true, if_false))


def clamp(x: Value, low: float, high: float) -> Value:
    if x.is_integer:
        floor, ceiling = TYPE_BOUNDS[x.dtype]
        low, high = int(max(low, floor)), int(min(high, ceiling))
        if x.within(low, high):
            return x
    return Clamp(x, low, high)


def assume(x: Value, low: float, high: float) -> Value:
    """`x`, with a promise about its bounds. An infinite end promises nothing."""
    low, high = int(max(low, x.bounds[0])), int(min(high, x.bounds[1]))
    return x if x.within(low, high) else Assume(x, low, high)


def as_index(x: Value, size: Dim | None = None) -> Value:
    """Integers of any type as int32, for use as positions. Those that do not fit stay out of range.

    Giving the `size` of the axis that they index makes a cheaper conversion possible; all that
    is negative may then become -1.
    """
    if not x.within(INT32_MIN, INT32_MAX):
        if size is None:
            x = clamp(x, INT32_MIN, INT32_MAX)
        else:
            x = clamp(x, -1, min(dims.upper_bound(size), INT32_MAX))
    return cast(x, I32)
