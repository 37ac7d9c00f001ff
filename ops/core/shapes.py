"""Ops that read sizes, give elements another shape, or join tensors."""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from mo_ext.errors import OpError
from mo_ext.ir import (
    I64,
    INT32_MAX,
    MOST_ITEMS,
    Array,
    Dim,
    DType,
    Fact,
    Layer,
    Op,
    Result,
    Shape,
    Symbol,
    Value,
    dims,
    unknown,
)

from .arithmetic import maximum, minimum
from .constants import common_type, const
from .elementwise import cast, hull

Sizes = Value | Sequence[int | Value]
"""A shape at run time: an integer vector, or a list of numbers and integer scalars."""


def normal_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise OpError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


class SqueezedResult(Result):
    """An output that `mo_ext.load` gives without those of its axes that have length one."""


class Movement(Op):
    """An op that only selects or rearranges the elements on its `moves` ports."""

    def moved(self, shape: Shape) -> Fact:
        """The fact of a result of that shape: types, bounds and symbolic elements carry over."""
        moved = self.moved_inputs
        dtype = common_type(moved)
        if dtype.kind not in "iub":
            return Fact(dtype, shape)
        short = not shape or (len(shape) == 1 and dims.upper_bound(shape[0]) <= MOST_ITEMS)
        return Fact(dtype, shape, hull(moved), self._moved_items(moved) if short else None)

    def _moved_items(self, moved: Sequence[Value]) -> tuple[Dim, ...] | None:
        if type(self).evaluate is Op.evaluate or all(value.const is not None for value in moved):
            return None
        arrays = []
        for value in self.inputs:
            is_moved = self.inputs.count(value) == moved.count(value)
            if value.const is not None and (value not in moved or is_moved):
                arrays.append(value.const.astype(object) if is_moved else value.const)
            elif value.items is not None and is_moved:
                arrays.append(np.array(value.items, object).reshape([-1] * value.rank))
            else:
                return None
        return tuple(np.asarray(self.evaluate(*arrays), object).reshape(-1).tolist())


class ShapeOf(Op, opset="opset3"):
    """The shape as the runtime reads it. Use `shape_of`, which rules can see through."""

    x: Value

    def infer(self) -> Fact:
        return Fact(I64, (self.x.rank,), (0, INT32_MAX), self.x.shape)

    def evaluate(self, x: Array) -> Array:
        return np.array(x.shape)

    def layer(self) -> Layer:
        return Layer(self.inputs, {"output_type": "i64"})


class Size(Op):
    """The length of one axis, as an int64 scalar."""

    x: Value
    axis: int

    def infer(self) -> Fact:
        return Fact(I64, (), (0, INT32_MAX), (self.x.shape[self.axis],))

    def lower(self) -> Value:
        return ShapeOf(self.x)[self.axis]


class View(Movement):
    """The same elements in the same order, under another shape."""

    x: Value

    moves = ("x",)
    is_view = True


class Reshape(View, opset="opset1"):
    """One size may be -1. With `copies_zeros`, a 0 keeps the input's size on that axis."""

    target: Value
    copies_zeros: bool = False

    sized_by = ("target",)

    def infer(self) -> Fact:
        self.require(self.target.rank == 1, "the new shape must be a vector")
        shape, total = self._wanted(self.target.as_dims()), self.x.size
        self.require(shape.count(-1) <= 1, "only one size can be -1")
        self.require(all(dims.upper_bound(dim) >= -1 for dim in shape), "a size is negative")
        # A size that may be -1 at run time is known only through the others.
        vague = [
            axis
            for axis, dim in enumerate(shape)
            if dims.lower_bound(dim) < 0 and (dim == -1 or dim not in self.x.shape)
        ]
        if -1 in shape:
            vague = [shape.index(-1)]
        if not vague or (-1 not in shape and dims.product(shape) == total):
            self.same(total, dims.product(shape), "the old and the new number of elements")
        elif len(vague) > 1:
            for axis in vague:
                shape[axis] = unknown()
        else:
            (axis,) = vague
            others = shape[:axis] + shape[axis + 1 :]
            flat = _flattened(self.x.shape, others) if shape[axis] == -1 else None
            shape[axis] = self._remaining(total, others) if flat is None else flat
        return self.moved(tuple(shape))

    def _wanted(self, target: Sequence[Dim]) -> list[Dim]:
        copies = self.copies_zeros
        return [
            self.x.shape[axis] if copies and dim == 0 else dim for axis, dim in enumerate(target)
        ]

    def _remaining(self, total: Dim, others: Sequence[Dim]) -> Dim:
        known = dims.product(others)
        if known == 0 == total:
            return _beside_zeros(self.x.shape, others)
        quotient = dims.exact_quotient(total, known)
        if isinstance(total, int) and isinstance(known, int):
            self.require(quotient is not None, f"{total} elements do not divide by {known}")
        if quotient is not None:
            return quotient
        return total // known if isinstance(known, int) and known else unknown()

    def evaluate(self, x: Array, target: Array) -> Array:
        shape = self._wanted(target.tolist())
        if 0 in shape and -1 in shape:
            shape[shape.index(-1)] = _beside_zeros(x.shape, [dim for dim in shape if dim != -1])
        return x.reshape(np.array(shape, np.int64))

    def layer(self) -> Layer:
        return Layer(self.inputs, {"special_zero": self.copies_zeros})


def _beside_zeros(old: Sequence[Dim], others: Sequence[Dim]) -> Dim:
    """What -1 stands for in an empty shape: TensorFlow leaves out the zeros on both sides."""
    total, known = (dims.product(dims.maximum(dim, 1) for dim in shape) for shape in (old, others))
    return total // known


def _flattened(old: Sequence[Dim], others: Sequence[Dim]) -> Dim | None:
    """What -1 stands for beside varying sizes that stay. If one is zero, other zeros count as 1."""
    rest, known = list(old), dims.product(others)
    if dims.lower_bound(known) > 0:
        return None
    for dim in others:
        if isinstance(dim, int) or dim not in rest:
            return None
        rest.remove(dim)
    return dims.product(dims.maximum(dim, 1 - known) for dim in rest)


class Unsqueeze(View, opset="opset1"):
    """Inserts axes of length one, which `axes` numbers in the result."""

    axes: tuple[int, ...]

    def infer(self) -> Fact:
        shape = list(self.x.shape)
        for axis in self.axes:
            shape.insert(axis, 1)
        return self.moved(tuple(shape))

    def evaluate(self, x: Array) -> Array:
        return np.expand_dims(x, self.axes)

    def layer(self) -> Layer:
        return Layer((self.x, np.array(self.axes)))


class Squeeze(View, opset="opset1"):
    """Removes axes that are provably of length one. `squeeze` takes any."""

    axes: tuple[int, ...]

    def infer(self) -> Fact:
        for axis in self.axes:
            self.same(self.x.shape[axis], 1, "the length of a squeezed axis and one")
        return self.moved(tuple(d for axis, d in enumerate(self.x.shape) if axis not in self.axes))

    def evaluate(self, x: Array) -> Array:
        return np.squeeze(x, self.axes)

    def layer(self) -> Layer:
        return Layer((self.x, np.array(self.axes)))


class Concat(Movement, opset="opset1"):
    parts: tuple[Value, ...]
    axis: int

    moves = ("parts",)

    def infer(self) -> Fact:
        shape = list(self.parts[0].shape)
        for part in self.parts[1:]:
            self.require(part.rank == len(shape), "the parts differ in rank")
            for axis, dim in enumerate(part.shape):
                joined = axis == self.axis
                shape[axis] = shape[axis] + dim if joined else self.same(shape[axis], dim, "sizes")
        return self.moved(tuple(shape))

    def evaluate(self, *parts: Array) -> Array:
        return np.concatenate(parts, self.axis)


class Stack(Movement):
    """Tensors of one shape, along a new axis."""

    parts: tuple[Value, ...]
    axis: int

    moves = ("parts",)

    def infer(self) -> Fact:
        shape = self.parts[0].shape
        for part in self.parts[1:]:
            shape = self.same_shape(shape, part.shape, "the stacked tensors")
        return self.moved((*shape[: self.axis], len(self.parts), *shape[self.axis :]))

    def evaluate(self, *parts: Array) -> Array:
        return np.stack(parts, self.axis)

    def lower(self) -> Value:
        return concat([expand_dims(part, self.axis) for part in self.parts], self.axis)


def static_shape(x: Value) -> tuple[int, ...]:
    """The shape of a value that `is_static`."""
    return tuple(int(dims.upper_bound(dim)) for dim in x.shape)


def may_be_empty(x: Value) -> bool:
    return dims.lower_bound(x.size) <= 0


def product_of(scalars: Sequence[Value]) -> Value:
    return reduce(Value.__mul__, scalars) if scalars else const(1)


def size(x: Value, axis: int | None = None, dtype: DType = I64) -> Value:
    """The length of an axis, or the number of elements, as a scalar."""
    if axis is None:
        sizes = [size(x, axis, dtype) for axis in range(x.rank)]
        return reduce(Value.__mul__, sizes) if sizes else const(1, dtype)
    dim = x.shape[axis]
    return const(dim, dtype) if isinstance(dim, int) else cast(Size(x, axis % x.rank), dtype)


def sizes(x: Value, dtype: DType = I64) -> list[Value]:
    """The length of each axis, as scalars."""
    return [size(x, axis, dtype) for axis in range(x.rank)]


def shape_of(x: Value, dtype: DType = I64) -> Value:
    return vector(sizes(x, dtype), dtype)


def vector(elements: Sizes, dtype: DType = I64) -> Value:
    """A list of numbers and scalars as one vector. A value is returned as it is."""
    if isinstance(elements, Value):
        return elements
    scalars = [cast(e, dtype) if isinstance(e, Value) else const(e, dtype) for e in elements]
    if all(scalar.const is not None for scalar in scalars):
        return const([scalar.const for scalar in scalars], dtype)
    return Stack(tuple(scalars), 0)


def dim_value(dim: Dim) -> Value:
    """A dim as an int64 scalar, computed from the tensors in which its symbols first appeared."""
    terms = []
    for monomial, factor in dims.ordered_terms(dim):
        factors = [_symbol_value(symbol) for symbol in monomial]
        if factor != 1 or not factors:
            factors.append(const(factor, I64))
        terms.append(reduce(Value.__mul__, factors))
    return reduce(Value.__add__, terms)


def has_value(dim: Dim) -> bool:
    """Whether `dim_value` can compute `dim`."""
    return all(symbol.origin for symbol in dims.symbols(dim))


def _symbol_value(symbol: Symbol) -> Value:
    if symbol.formula:
        kind, a, b = symbol.formula
        left, right = dim_value(a), dim_value(b)
        if kind == "floordiv":
            return left // right
        return minimum(left, right) if kind == "min" else maximum(left, right)
    assert symbol.origin, "ask has_value first"
    source, position = symbol.origin
    if symbol.is_element:
        return cast(source[position] if source.rank else source, I64)
    return Size(source, position)


def reshape(x: Value, shape: Sizes) -> Value:
    target = vector(shape)
    return x if target.items == x.shape else Reshape(x, target)


def flatten(x: Value) -> Value:
    return x if x.rank == 1 else Reshape(x, const([-1]))


def expand_dims(x: Value, axes: int | Iterable[int]) -> Value:
    listed = [axes] if isinstance(axes, int) else list(axes)
    rank = x.rank + len(listed)
    return Unsqueeze(x, tuple(sorted(normal_axis(axis, rank) for axis in listed))) if listed else x


def expand_to_rank(x: Value, rank: int) -> Value:
    """`x` with axes of length one added at the end, so that it broadcasts along leading axes."""
    return expand_dims(x, range(x.rank, rank)) if x.rank else x


def squeeze(x: Value, axes: int | Iterable[int]) -> Value:
    listed = [axes] if isinstance(axes, int) else axes
    removed = sorted({normal_axis(axis, x.rank) for axis in listed})
    if any(not isinstance(x.shape[axis], int) for axis in removed):
        # The runtime's Squeeze would keep an axis that turns out longer; a Reshape raises.
        return Reshape(x, vector([size(x, axis) for axis in range(x.rank) if axis not in removed]))
    return Squeeze(x, tuple(removed)) if removed else x


def concat(parts: Sequence[Value], axis: int = 0) -> Value:
    axis = normal_axis(axis, parts[0].rank)
    return parts[0] if len(parts) == 1 else Concat(tuple(parts), axis)


def stack(parts: Sequence[Value], axis: int = 0) -> Value:
    return Stack(tuple(parts), normal_axis(axis, parts[0].rank + 1))
