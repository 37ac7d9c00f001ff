"""Writing elements by position."""

from typing import Literal

import numpy as np

from mo_ext.ir import Array, Bounds, Fact, Layer, Op, Value

from .constants import common_type
from .elementwise import hull, sum_bounds

Combiner = Literal["none", "sum", "prod", "min", "max"]

_UFUNCS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}


class _Scatter(Op):
    """Indices must be in range and not negative: the runtime may corrupt memory otherwise."""

    data: Value
    indices: Value
    updates: Value

    def scattered(self, reduction: Combiner) -> Fact:
        dtype = common_type((self.data, self.updates))
        self.moves = ("data", "updates") if reduction == "none" else ()  # type: ignore[misc]
        return Fact(dtype, self.data.shape, updated_bounds(self.data, self.updates, reduction))


def updated_bounds(data: Value, updates: Value, reduction: Combiner) -> Bounds | None:
    if reduction == "prod":
        return None
    if reduction != "sum":
        return hull((data, updates))
    (low, high), (down, up) = data.bounds, sum_bounds(updates, updates.size)
    return low + down, high + up


def _apply(data: Array, where: tuple[Array, ...], updates: Array, reduction: Combiner) -> Array:
    result = data.copy()
    if reduction == "none":
        result[where] = updates
    else:
        _UFUNCS[reduction].at(result, where, updates)
    return result


class ScatterND(_Scatter, opset="opset15"):
    """`data`, with the slices at the coordinates in the last axis of `indices` updated."""

    reduction: Combiner = "none"

    def infer(self) -> Fact:
        depth = self.indices.shape[-1]
        assert isinstance(depth, int)
        expected = (*self.indices.shape[:-1], *self.data.shape[depth:])
        self.same_shape(expected, self.updates.shape, "the indexed slices and the updates")
        return self.scattered(self.reduction)

    def evaluate(self, data: Array, indices: Array, updates: Array) -> Array:
        return _apply(data, tuple(np.moveaxis(indices, -1, 0)), updates, self.reduction)

    def layer(self) -> Layer:
        return Layer(self.inputs, self.attributes, type="ScatterNDUpdate")


class ScatterElements(_Scatter, opset="opset12"):
    """`data`, with single elements updated along `axis`. Repeated indices apply in order."""

    axis: int = 0
    reduction: Combiner = "none"

    def infer(self) -> Fact:
        self.same_shape(self.indices.shape, self.updates.shape, "the indices and the updates")
        return self.scattered(self.reduction)

    def evaluate(self, data: Array, indices: Array, updates: Array) -> Array:
        where: list[Array] = [np.asarray(grid) for grid in np.indices(indices.shape)]
        where[self.axis] = indices
        return _apply(data, tuple(where), updates, self.reduction)

    def layer(self) -> Layer:
        data = {"reduction": self.reduction, "use_init_val": True}
        return Layer((*self.inputs, np.array(self.axis)), data, type="ScatterElementsUpdate")
