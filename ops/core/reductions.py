"""Reductions, running sums and matrix products."""

from collections.abc import Iterable
from functools import reduce
from typing import ClassVar

import numpy as np

from mo_ext.ir import (
    TYPE_BOUNDS,
    Array,
    Bounds,
    Dim,
    Fact,
    Layer,
    Op,
    Value,
    dims,
)
from mo_ext.limits import FOLDED_SIZE

from .checks import check_same_size
from .constants import common_type
from .elementwise import broadcast_shapes, sum_bounds
from .shapes import normal_axis


class Reduction(Op):
    """Combines the elements along `axes`, which are sorted and not negative."""

    x: Value
    axes: tuple[int, ...]
    keep_dims: bool = False

    combine: ClassVar[np.ufunc]

    @property
    def count(self) -> Dim:
        """How many elements make one result."""
        return dims.product(self.x.shape[axis] for axis in self.axes)

    def neutral(self) -> object:
        """The result for no elements."""
        return self.combine.identity

    def span(self) -> Bounds | None:
        low, high = self.x.bounds
        if dims.lower_bound(self.count) > 0:
            return low, high
        neutral = int(np.asarray(self.neutral()))
        return min(low, neutral), max(high, neutral)

    def symbolic(self, items: tuple[Dim, ...]) -> Dim | None:
        return None

    def infer(self) -> Fact:
        x = self.x
        sizes = [1 if axis in self.axes else dim for axis, dim in enumerate(x.shape)]
        shape = tuple(d for axis, d in enumerate(sizes) if self.keep_dims or axis not in self.axes)
        if x.dtype not in TYPE_BOUNDS:
            return Fact(x.dtype, shape)
        is_exact = self.combine in (np.add, np.multiply) or not x.may_wrap
        item = self.symbolic(x.items) if x.items and self.axes and is_exact else None
        return Fact(x.dtype, shape, self.span(), None if item is None else (item,))

    def evaluate(self, x: Array) -> Array:
        initial = np.asarray(self.neutral(), x.dtype)
        total = self.combine.reduce(x, self.axes, x.dtype, keepdims=self.keep_dims, initial=initial)
        return np.asarray(total)

    def layer(self) -> Layer:
        return Layer((self.x, np.array(self.axes)), {"keep_dims": self.keep_dims})


class ReduceSum(Reduction, opset="opset1"):
    combine = np.add

    def span(self) -> Bounds:
        return sum_bounds(self.x, self.count)

    def symbolic(self, items: tuple[Dim, ...]) -> Dim:
        return sum(items)


class ReduceProd(Reduction, opset="opset1"):
    combine = np.multiply

    def span(self) -> Bounds | None:
        most = dims.upper_bound(self.count)
        if most > 64:
            return None
        largest: int = max(1, *map(abs, self.x.bounds)) ** int(most)
        return (0 if self.x.bounds[0] >= 0 else -largest), largest

    def symbolic(self, items: tuple[Dim, ...]) -> Dim:
        return dims.product(items)


class ReduceMean(Reduction, opset="opset1"):
    """For floats only."""

    combine = np.add

    def evaluate(self, x: Array) -> Array:
        return np.asarray(super().evaluate(x) / np.prod([x.shape[axis] for axis in self.axes]))


class ReduceMax(Reduction, opset="opset1"):
    """Of no elements, the runtime gives some very low number rather than minus infinity."""

    combine = np.maximum

    def neutral(self) -> object:
        return -np.inf if self.x.is_float else TYPE_BOUNDS[self.x.dtype][0]

    def symbolic(self, items: tuple[Dim, ...]) -> Dim:
        return reduce(dims.maximum, items)


class ReduceMin(Reduction, opset="opset1"):
    combine = np.minimum

    def neutral(self) -> object:
        return np.inf if self.x.is_float else TYPE_BOUNDS[self.x.dtype][1]

    def symbolic(self, items: tuple[Dim, ...]) -> Dim:
        return reduce(dims.minimum, items)


class FloatExtreme(Reduction):
    """The greatest or least of floats: NaN if any is, and an infinity if there are none."""

    is_max: bool = True

    @property
    def plain(self) -> Reduction:
        """The same, for a back end whose own reduction treats those cases so."""
        return (ReduceMax if self.is_max else ReduceMin)(self.x, self.axes, self.keep_dims)

    def evaluate(self, x: Array) -> Array:
        combine, start = (np.maximum, -np.inf) if self.is_max else (np.minimum, np.inf)
        extremes = combine.reduce(x, self.axes, initial=start)
        return np.expand_dims(extremes, self.axes if self.keep_dims else ())


class ReduceLogicalAnd(Reduction, opset="opset1"):
    combine = np.logical_and


class ReduceLogicalOr(Reduction, opset="opset1"):
    combine = np.logical_or


def reduce_over(
    kind: type[Reduction],
    x: Value,
    axes: int | Iterable[int] | None = None,
    keep_dims: bool = False,
) -> Value:
    """Reduce some axes, or all of them."""
    listed = range(x.rank) if axes is None else [axes] if isinstance(axes, int) else axes
    normal = tuple(sorted({normal_axis(axis, x.rank) for axis in listed}))
    return kind(x, normal, keep_dims) if normal else x


def reduce_sum(x: Value, axes: int | Iterable[int] | None = None, keep_dims: bool = False) -> Value:
    return reduce_over(ReduceSum, x, axes, keep_dims)


def reduce_max(x: Value, axes: int | Iterable[int] | None = None, keep_dims: bool = False) -> Value:
    return reduce_over(ReduceMax, x, axes, keep_dims)


def reduce_any(x: Value, axes: int | Iterable[int] | None = None, keep_dims: bool = False) -> Value:
    return reduce_over(ReduceLogicalOr, x, axes, keep_dims)


def reduce_all(x: Value, axes: int | Iterable[int] | None = None, keep_dims: bool = False) -> Value:
    return reduce_over(ReduceLogicalAnd, x, axes, keep_dims)


class CumSum(Op, opset="opset3"):
    x: Value
    axis: int = 0
    exclusive: bool = False
    reverse: bool = False

    def infer(self) -> Fact:
        return Fact(self.x.dtype, self.x.shape, sum_bounds(self.x, self.x.shape[self.axis]))

    def evaluate(self, x: Array) -> Array:
        ordered = np.flip(x, self.axis) if self.reverse else x
        sums = np.cumsum(ordered, self.axis, x.dtype)
        if self.exclusive and sums.size:
            sums = np.roll(sums, 1, self.axis)
            np.moveaxis(sums, self.axis, 0)[0] = 0
        return np.flip(sums, self.axis) if self.reverse else sums

    def layer(self) -> Layer:
        data = {"exclusive": self.exclusive, "reverse": self.reverse}
        return Layer((self.x, np.array(self.axis)), data)


class MatMul(Op, opset="opset1"):
    """Products of matrices, whose leading axes broadcast."""

    a: Value
    b: Value
    transpose_a: bool = False
    transpose_b: bool = False

    def infer(self) -> Fact:
        a, b = self.a.shape, self.b.shape
        self.require(len(a) >= 2 and len(b) >= 2, "both inputs must be matrices")
        rows, left = a[:-3:-1] if self.transpose_a else a[-2:]
        right, columns = b[:-3:-1] if self.transpose_b else b[-2:]
        self.same(left, right, "the inner sizes")
        return Fact(common_type(self.inputs), (*broadcast_shapes(a[:-2], b[:-2]), rows, columns))

    def evaluate(self, a: Array, b: Array) -> Array:
        left = a.swapaxes(-1, -2) if self.transpose_a else a
        return np.asarray(left @ (b.swapaxes(-1, -2) if self.transpose_b else b))

    def layer(self) -> Layer:
        weights = self.b.const
        if self.transpose_b or weights is None or weights.ndim != 2 or weights.size > FOLDED_SIZE:
            return super().layer()
        # The runtime wants a row for each output, and would otherwise keep a transposed copy.
        return Layer((self.a, weights.T), {**self.attributes, "transpose_b": True})


class AddN(Op):
    """The sum of tensors of one shape."""

    terms: tuple[Value, ...]

    def infer(self) -> Fact:
        shape = self.terms[0].shape
        for term in self.terms[1:]:
            shape = self.same_shape(shape, term.shape, "the terms")
        low, high = (sum(term.bounds[end] for term in self.terms) for end in (0, 1))
        return Fact(common_type(self.terms), shape, (low, high))

    def lower(self) -> Value:
        first = self.terms[0]
        for term in self.terms[1:]:
            for axis in range(first.rank):
                check_same_size(first, axis, term, axis, "the terms differ in shape")
        return reduce(Value.__add__, self.terms)
