"""Sorting numbers into buckets, and counting them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import F32, I32, I64, INT32_MAX, INT32_MIN, TYPE_BOUNDS, Array, DType, Value, dims

from ...extractor import extractor
from ..math.arithmetic import floor_div
from .ragged import whole_rows

_MOST_EDGES = 2**16


@extractor("Bucketize")
def bucketize(x: Value, *, boundaries: Sequence[float] = ()) -> Value:
    edges = np.array(boundaries, F32)
    if (edges[1:] < edges[:-1]).any():
        raise OpError("the boundaries are not sorted")
    if x.is_float:
        return ops.Bucketize(x, ops.const(edges, x.dtype), True)
    # Integer thresholds keep the choice exact, whatever precision the runtime computes floats in.
    highest = TYPE_BOUNDS[x.dtype][1]
    thresholds = [first for first in map(_first_integer_at, edges.tolist()) if first <= highest]
    near = [first for first in thresholds if INT32_MIN < first <= INT32_MAX]
    bucket: Value = ops.Bucketize(ops.as_index(x), ops.const(near, I32), True)
    for first in thresholds:
        if not INT32_MIN < first <= INT32_MAX:
            bucket += ops.cast(x >= max(first, TYPE_BOUNDS[x.dtype][0]), I32)
    return bucket


def _first_integer_at(edge: float) -> int:
    """The least integer that reaches `edge` once rounded to float32, as TensorFlow compares it."""
    if not abs(edge) <= 2**63:
        return -(2**63) if edge < 0 else 2**63
    if abs(edge) < 2**24:
        return int(np.ceil(edge))
    below = int(np.nextafter(np.float32(edge), np.float32(-np.inf)))
    candidates = range(max(below, -(2**63)), min(int(edge), 2**63 - 1) + 1)
    return candidates[bisect_left(candidates, edge, key=lambda n: float(np.int64(n).astype(F32)))]


class Batch(NamedTuple):
    """The row of each element of a flattened input, and how many rows there are, as int32."""

    rows: Value
    nrows: Value


def batch_of_matrix(x: Value) -> Batch:
    nrows = ops.size(x, 0, I32)
    rows = ops.broadcast_to(ops.arange(nrows, I32)[:, None], ops.shape_of(x))
    return Batch(ops.flatten(rows), nrows)


def batch_of_splits(splits: Value, values: Value) -> Batch:
    count = ops.size(values, dtype=I32)
    rows = whole_rows(splits, count)
    return Batch(rows.row_of(ops.arange(count, I32)), rows.nrows)


def weights_for(bins: Value, weights: Value) -> Value:
    """One weight for each of a vector's bins. No weights at all stand for ones."""
    weights, ones = ops.flatten(weights), ops.full_like(bins, 1, weights.dtype)
    if weights.shape == bins.shape or dims.upper_bound(weights.size) == 0:
        return weights if weights.shape == bins.shape else ones
    given, needed = ops.size(weights), ops.size(bins)
    ops.check((given > 0) & ops.not_equal(given, needed), "the weights do not match the input")
    return ops.concat([weights, ones])[:needed]


def _histogram(
    bins: Value,
    size: Value,
    weights: Value,
    is_binary: bool,
    batch: Batch | None = None,
) -> Value:
    """The total weight in each of `size` bins, for each row of a `batch`."""
    if size.rank:
        raise OpError("the size must be a scalar")
    shape = ops.dense_sizes(ops.vector([batch.nrows, size] if batch else [size]))
    bins, width = ops.as_index(ops.flatten(bins)), ops.cast(shape[-1], I32)
    weights, count = weights_for(bins, weights), ops.cast(ops.product_of(shape), I32)
    if batch:
        bins = ops.where(ops.outside(bins, width), -1, batch.rows * width + bins)
    if is_binary:
        weights = ops.full_like(weights, 1)
    zero = ops.zero_of(weights.dtype)
    totals = ops.combine_rows(weights, bins, count, zero, "none" if is_binary else "sum")
    return ops.reshape(totals, shape)


def check_bins(bins: Value) -> None:
    ops.check_index(bins < 0, "a value is negative")


@extractor("Bincount")
def bincount(bins: Value, size: Value, weights: Value) -> Value:
    check_bins(bins)
    return _histogram(bins, size, weights, False)


@extractor("DenseBincount")
def dense_bincount(
    bins: Value, size: Value, weights: Value, *, binary_output: bool = False
) -> Value:
    if bins.rank > 2:
        raise OpError("the input can have two axes at most")
    check_bins(bins)
    is_indicator = bins.rank == 2 and weights.is_float and weights.size == 0
    if is_indicator and isinstance(bins.shape[1], int) and not size.rank and size.const is not None:
        hot = ops.OneHot(bins, size, ops.like(1, weights), ops.like(0, weights), 2)
        counts = ops.reduce_sum(hot, 1)
        return ops.minimum(counts, 1) if binary_output else counts
    batch = batch_of_matrix(bins) if bins.rank == 2 else None
    return _histogram(bins, size, weights, binary_output, batch)


@extractor("SparseBincount")
def sparse_bincount(
    indices: Value,
    bins: Value,
    dense_shape: Value,
    size: Value,
    weights: Value,
    *,
    binary_output: bool = False,
) -> Value:
    ops.check_index(ops.outside(indices, ops.cast(dense_shape, I64)), "an index is out of range")
    bins, indices = ops.as_rows(bins, indices, "the indices do not match the values")
    if len(dense_shape.as_dims()) == 1:
        check_bins(bins)
        return _histogram(bins, size, weights, binary_output)
    nrows = ops.as_index(dense_shape[0])
    row = ops.maximum(ops.minimum(ops.as_index(indices[:, 0]), nrows), -1)
    return _histogram(bins, size, weights, binary_output, Batch(row, nrows))


@extractor("RaggedBincount")
def ragged_bincount(
    splits: Value, bins: Value, size: Value, weights: Value, *, binary_output: bool = False
) -> Value:
    check_bins(bins)
    return _histogram(bins, size, weights, binary_output, batch_of_splits(splits, bins))


@extractor(
    "HistogramFixedWidth",
    limits="TensorFlow finds the bins in float64. Unless the range and at most 65,536 bins are "
    "constants, a value within rounding of an edge may fall on its other side.",
)
def fixed_width(values: Value, value_range: Value, bins: Value, *, dtype: DType = I32) -> Value:
    if value_range.rank != 1 or dims.differ(value_range.shape[0], 2) or bins.rank:
        raise OpError("it takes a range of two numbers, and one number of bins")
    x, low, high = ops.flatten(values), value_range[0], value_range[1]
    ops.check(~(low < high) | (bins < 1), "the range is empty, or there are no bins")
    count = ops.maximum(bins, 1)
    if x.is_float:
        ops.check(ops.IsNaN(x), "a value is NaN")
    else:
        x, low, high = (ops.cast(number, I64) for number in (x, low, high))
    slots = ops.minimum(ops.maximum(_bin_of(x, low, high, count), 0), count - 1)
    ones = ops.full_like(slots, 1)
    return ops.cast(ops.ScatterElements(ops.full([count], 0, I32), slots, ones, 0, "sum"), dtype)


def _bin_of(x: Value, low: Value, high: Value, count: Value) -> Value:
    """TensorFlow divides in float64, which the runtime lacks, so known edges are found here."""
    is_listable = count.const is not None and count.within(1, _MOST_EDGES)
    if is_listable and low.const is not None and high.const is not None:
        first, last = float(low.const), float(high.const)
        reach = np.inf if x.is_float else 2**24  # float32 holds every integer up to there
        if -reach < first < last < reach:
            edges = ops.const(_edges(first, last, count.bounds[0]))
            return ops.Bucketize(ops.cast(x, F32), edges, True)
    scaled = (ops.minimum(ops.maximum(x, low), high) - low) * ops.cast(count, x.dtype)
    return ops.cast(floor_div(scaled, ops.where(low < high, high - low, 1)), I32)


def _edges(low: float, high: float, bins: int) -> Array:
    """The least float32 of each bin after the first, by bisection."""
    step, numbers = high / bins - low / bins, np.arange(1, bins)
    below, above = np.full(bins - 1, low), np.full(bins - 1, high)
    while True:
        middle = ((below + above) / 2).astype(F32).astype(np.float64)
        if not ((below < middle) & (middle < above)).any():
            return above.astype(F32)
        reaches = (middle - low) / step >= numbers
        below, above = np.where(reaches, below, middle), np.where(reaches, middle, above)
