"""Histograms as scatters."""

import numpy as np

from mo_ext.ir import F32, I32, I64, Array, Value, lowering

from ...core.arithmetic import Abs, Floor, maximum, minimum
from ...core.checks import check, outside
from ...core.constants import const, zero_of
from ...core.elementwise import as_index, cast, where
from ...core.logic import equal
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
    x, slices = minimum(maximum(x, low), high), maximum(cast(count, x.dtype), 1)
    span = where(low < high, high - low, 1)
    bins, is_doubtful = (_float_bins if x.is_float else _integer_bins)(x, low, high, span, slices)
    check(is_doubtful & (low < x) & (x < high), "OpenVINO cannot place a value so near an edge")
    return minimum(maximum(cast(bins, I32), 0), count - 1)


def _integer_bins(
    x: Value, low: Value, high: Value, span: Value, count: Value
) -> tuple[Value, Value]:
    """On an edge, TensorFlow's answer depends on how it has rounded the width of a bin."""
    scaled = (x - low) * count
    bins, is_whole = scaled // span, equal(low % count, 0) & equal(high % count, 0)
    return bins, equal(bins * span, scaled) & ~is_whole


def _float_bins(
    x: Value, low: Value, high: Value, span: Value, count: Value
) -> tuple[Value, Value]:
    """Near an edge, only short binary fractions leave no doubt about the side."""
    place, reach = (x - low) / span * count, maximum(Abs(low), Abs(high))
    edge = Floor(place + 0.5)
    is_near = Abs(place - edge) <= (reach / span + 1) * count * 2**-20
    first, last = (Floor(end / count * 256 + 0.5) / 256 for end in (low, high))
    is_short = equal(first * count, low) & equal(last * count, high) & (reach < 2**14)
    is_on_edge = is_short & equal(low + edge * (last - first), x)
    is_inner = (edge > 0) & (edge < count)
    return where(is_near, edge, Floor(place)), is_near & is_inner & ~is_on_edge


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
