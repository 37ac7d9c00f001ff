"""Sorting numbers into buckets, and counting them."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import F32, I32, I64, INT32_MAX, INT32_MIN, TYPE_BOUNDS, DType, Value, dims

from ...extractor import extractor
from .ragged import whole_rows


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
    """The row of each element of a flattened input, and how many rows there are."""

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


def _histogram(
    bins: Value,
    size: Value,
    weights: Value,
    is_binary: bool,
    batch: Batch | None = None,
) -> Value:
    """The total weight in each of `size` bins, for each row of `bins` or of a `batch`."""
    given = None if dims.upper_bound(weights.size) == 0 else ops.flatten(weights)
    rows, nrows = (batch.rows, ops.vector([batch.nrows])) if batch else (None, None)
    return ops.Bincount(bins, size, given, rows, nrows, weights.dtype, is_binary)


def check_bins(bins: Value) -> None:
    ops.check_index(bins < 0, "a value is negative")


@extractor("Bincount")
def bincount(bins: Value, size: Value, weights: Value) -> Value:
    check_bins(bins)
    return _histogram(ops.flatten(bins), size, weights, False)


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
    return _histogram(bins if bins.rank else bins[None], size, weights, binary_output)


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
    return _histogram(bins, size, weights, binary_output, Batch(indices[:, 0], dense_shape[0]))


@extractor("RaggedBincount")
def ragged_bincount(
    splits: Value, bins: Value, size: Value, weights: Value, *, binary_output: bool = False
) -> Value:
    check_bins(bins)
    return _histogram(
        ops.flatten(bins), size, weights, binary_output, batch_of_splits(splits, bins)
    )


@extractor(
    "HistogramFixedWidth",
    limits="On OpenVINO alone, unless the range and at most 65,536 bins are constants, a value "
    "within rounding of an edge may raise.",
)
def fixed_width(values: Value, value_range: Value, bins: Value, *, dtype: DType = I32) -> Value:
    if value_range.rank != 1 or dims.differ(value_range.shape[0], 2) or bins.rank:
        raise OpError("it takes a range of two numbers, and one number of bins")
    x, low, high = ops.flatten(values), value_range[0], value_range[1]
    ops.check(~(low < high) | (bins < 1), "the range is empty, or there are no bins")
    count = ops.maximum(bins, 1)
    if x.is_float:
        ops.check(ops.IsNaN(x), "a value is NaN")
    return ops.Bincount(ops.FixedWidthBin(x, low, high, count), count, None, None, None, dtype)
