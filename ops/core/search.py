"""Sorting and searching."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from mo_ext.ir import I32, INT32_MAX, Array, Dim, Fact, Layer, Op, Value, dims, unknown


def position_bounds(length: Dim) -> tuple[int, int]:
    """Bounds of a position on an axis of that length."""
    return 0, int(max(0, min(dims.upper_bound(length), INT32_MAX) - 1))


class NonZero(Op, opset="opset3"):
    """Coordinates of the true elements, one column each."""

    mask: Value

    def infer(self) -> Fact:
        mask = self.mask
        self.require(mask.rank > 0, "the mask must have an axis")
        bounds = max(map(position_bounds, mask.shape))
        return Fact(I32, (mask.rank, unknown(at_most=mask.size)), bounds)

    def evaluate(self, mask: Array) -> Array:
        return np.argwhere(mask).T

    def layer(self) -> Layer:
        return Layer(self.inputs, {"output_type": "i32"})


class TopK(Op, opset="opset11", outputs=("values", "indices")):
    """The `k` greatest or least elements along `axis`, in order; ties keep their order."""

    x: Value
    k: Value
    axis: int
    mode: Literal["max", "min"] = "max"
    stable: bool = True
    """Without it ties come in any order, but the runtime takes O(n log k) time, not O(n k)."""

    sized_by = ("k",)

    def infer(self) -> Sequence[Fact]:
        x, (k,) = self.x, self.k.as_dims()
        shape = (
            *x.shape[: self.axis],
            dims.minimum(k, x.shape[self.axis]),
            *x.shape[self.axis + 1 :],
        )
        return Fact(x.dtype, shape, x.bounds), Fact(I32, shape, position_bounds(x.shape[self.axis]))

    def evaluate(self, x: Array, k: Array) -> tuple[Array, Array]:
        keys = x if self.mode == "min" else -x if x.dtype.kind == "f" else ~x
        order = np.argsort(keys, self.axis, kind="stable")
        order = np.take(order, np.arange(min(int(k), x.shape[self.axis])), self.axis)
        return np.take_along_axis(x, order, self.axis), order

    def layer(self) -> Layer:
        data = {"sort": "value", "index_element_type": "i32"}
        return Layer(self.inputs, {**self.attributes, **data})


class Ranked(Op, outputs=("values", "positions")):
    """The `k` greatest or least of each row, best first, with ties in their order.

    `k` is an int32 that fits a row. NaN comes last, where TensorFlow mostly puts it.
    """

    x: Value
    k: Value
    mode: Literal["max", "min"] = "max"

    def infer(self) -> Sequence[Fact]:
        return ranked_facts(self.x.fact, self.k)

    def evaluate(self, x: Array, k: Array) -> tuple[Array, Array]:
        keys = x if self.mode == "min" else -x if x.dtype.kind == "f" else ~x
        order = np.lexsort((keys, x != x))[..., : int(k)]
        return np.take_along_axis(x, order, -1), order


def ranked_facts(x: Fact, k: Value) -> Sequence[Fact]:
    *others, length = x.shape
    shape = (*others, dims.minimum(k.as_dims()[0], length))
    return Fact(x.dtype, shape, x.bounds), Fact(I32, shape, position_bounds(length))


def ranked_positions(x: Value, k: Value, mode: Literal["max", "min"]) -> Value:
    return Ranked(x, k, mode).outputs[1]


class Bucketize(Op, opset="opset3"):
    """How many of the sorted `boundaries` lie below each element, or at it if `counts_equal`."""

    x: Value
    boundaries: Value
    counts_equal: bool

    def infer(self) -> Fact:
        self.require(self.boundaries.rank == 1, "the boundaries must be a vector")
        return Fact(I32, self.x.shape, position_bounds(self.boundaries.shape[0] + 1))

    def evaluate(self, x: Array, boundaries: Array) -> Array:
        return np.asarray(np.searchsorted(boundaries, x, "right" if self.counts_equal else "left"))

    def layer(self) -> Layer:
        return Layer(self.inputs, {"output_type": "i32", "with_right_bound": not self.counts_equal})
