"""Histograms as scatters."""

import numpy as np

from mo_ext.ir import F32, I32, I64, Array, Value, lowering

from ...core.arithmetic import maximum, minimum
from ...core.checks import outside
from ...core.constants import const, zero_of
from ...core.elementwise import as_index, cast, where
from ...core.movement import arange, full_like
from ...core.search import Bucketize
from ...core.shapes import flatten, product_of, reshape, shape_of, size, vector
from ...sparse.histograms import Bincount, FixedWidthBin, weights_for
from ...sparse.segments import combine_rows
from ...sparse.sparse_tensors import dense_sizes, elements_of

_MOST_EDGES = 2**16


@lowering(Bincount)
def _bincount(op: Bincount) -> Value:
    assert not op.validates and op.bins.rank <= 2, "only a plan counts in these ways"
    rows = op.dense_shape[:1] if op.dense_shape else shape_of(op.bins)[:-1]
    shape = dense_sizes(vector([*elements_of(rows), op.width]))
    bins, width = as_index(op.bins), cast(shape[-1], I32)
    if op.rank == 2:
        nrows = cast(shape[0], I32)
        if op.rows:
            row = maximum(minimum(as_index(op.rows), nrows), -1)
        else:
            row = arange(size(bins, 0), I32)[:, None]
        bins = flatten(where(outside(bins, width), -1, row * width + bins))
    weights = weights_for(bins, op.weights) if op.weights else None
    if op.is_binary or not weights:
        weights = full_like(bins, 1, op.of)
    count, reduction = cast(product_of(shape), I32), "none" if op.is_binary else "sum"
    return reshape(combine_rows(weights, bins, count, zero_of(op.of), reduction), shape)  # type: ignore[arg-type]


@lowering(FixedWidthBin)
def _fixed_width_bin(op: FixedWidthBin) -> Value:
    """TensorFlow divides in float64, which the runtime lacks, so known edges are found here."""
    x, low, high = (y if y.is_float else cast(y, I64) for y in (op.x, op.low, op.high))
    count = op.count
    is_listable = count.const is not None and count.within(1, _MOST_EDGES)
    if is_listable and low.const is not None and high.const is not None:
        first, last = float(low.const), float(high.const)
        reach = np.inf if x.is_float else 2**24  # float32 holds every integer up to there
        if -reach < first < last < reach:
            return Bucketize(cast(x, F32), const(_edges(first, last, count.bounds[0])), True)
    scaled = (minimum(maximum(x, low), high) - low) * cast(count, x.dtype)
    bins = cast(scaled // where(low < high, high - low, 1), I32)
    return minimum(maximum(bins, 0), count - 1)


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
