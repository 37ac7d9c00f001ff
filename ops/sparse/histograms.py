"""Counting what falls into bins."""

import numpy as np

from mo_ext.ir import I32, Array, DType, Fact, Op, Value, dims

from ..core.checks import check
from ..core.elementwise import sum_bounds
from ..core.logic import not_equal
from ..core.movement import full_like
from ..core.search import position_bounds
from ..core.shapes import concat, flatten, size


class Bincount(Op):
    """The total weight in each of `width` bins. Any other bin, or any other row, is left out.

    Without `rows`, the last axis of `bins` is counted. With them, `bins` is a vector, and `rows`
    and `dense_shape` are those of an `EmbeddingBag`. Absent or empty `weights` stand for ones.
    """

    bins: Value
    width: Value
    weights: Value | None
    rows: Value | None
    dense_shape: Value | None
    of: DType
    is_binary: bool = False
    """Whether a bin holds one if anything falls into it."""
    validates: bool = False
    """Whether `rows` are the indices of a matrix, which raise where `SparseToDense` would."""

    def infer(self) -> Fact:
        self.require(self.width.rank == 0, "the size must be a scalar")
        rows = self.dense_shape.as_dims()[:1] if self.dense_shape else self.bins.shape[:-1]
        shape = (*rows, *self.width.as_dims())
        self.require(all(dims.upper_bound(dim) >= 0 for dim in shape), "a size is negative")
        if self.is_binary:
            return Fact(self.of, shape, (0, 1))
        most = self.bins.size
        bounds = sum_bounds(self.weights, most) if self.weights else (0, 0)
        return Fact(self.of, shape, (bounds[0], max(bounds[1], position_bounds(most + 1)[1])))


class FixedWidthBin(Op):
    """Which of `count` equal bins from `low` to `high` holds each number, as found in float64."""

    x: Value
    low: Value
    high: Value
    count: Value

    def infer(self) -> Fact:
        return Fact(I32, self.x.shape, position_bounds(max(self.count.bounds[1], 1)))

    def evaluate(self, x: Array, low: Array, high: Array, count: Array) -> Array:
        first, last = float(low), float(high)
        steps = (np.maximum(x, low).astype(np.float64) - first) / (last / count - first / count)
        return np.asarray(np.nan_to_num(steps).clip(0, count - 1).astype(I32))


def weights_for(bins: Value, weights: Value) -> Value:
    """One weight for each of a vector's bins. No weights at all stand for ones."""
    weights, ones = flatten(weights), full_like(bins, 1, weights.dtype)
    if weights.shape == bins.shape or dims.upper_bound(weights.size) == 0:
        return weights if weights.shape == bins.shape else ones
    given, needed = size(weights), size(bins)
    check((given > 0) & not_equal(given, needed), "the weights do not match the input")
    return concat([weights, ones])[:needed]
