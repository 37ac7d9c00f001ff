"""Segment reductions as scatters."""

import numpy as np

from mo_ext.ir import (
    F32,
    I32,
    INT32_MAX,
    INT32_MIN,
    TYPE_BOUNDS,
    Value,
    lowering,
)

from ...core.arithmetic import Sqrt, maximum
from ...core.checks import check_index
from ...core.constants import const
from ...core.elementwise import as_index, assume, cast, where
from ...core.indexing import gather
from ...core.logic import equal
from ...core.shapes import concat, expand_to_rank, size
from ...sparse.segments import (
    SegmentCount,
    SegmentReduce,
    as_rows,
    check_sorted_segments,
    checked_size,
    combine_rows,
    count_ids,
)
from ..words import is_wide


@lowering(SegmentCount)
def _segment_count(op: SegmentCount) -> Value:
    ids = op.segment_ids
    last = gather(concat([const([-1], I32), as_index(ids)]), size(ids, 0, I32))
    # An id beyond 32 bits wraps around to no segments at all, and so is out of range.
    return cast(assume(maximum(last + 1, 0), *op.bounds), op.dtype)


@lowering(SegmentReduce)
def _segment_reduce(op: SegmentReduce) -> Value:
    count = checked_size(op.row_count, "the number of segments")
    ids, data = as_rows(op.segment_ids, op.data, "the segment ids do not match the data")
    ids = as_index(ids)
    if op.is_sorted:
        check_sorted_segments(ids, count)
    else:
        check_index(ids >= count, "a segment id is out of range")
    if op.combiner == "prod":
        return combine_rows(data, ids, count, const(1, data.dtype), "prod")
    members = expand_to_rank(count_ids(ids, count), data.rank)
    if op.combiner == "max" or op.combiner == "min":
        start, empty = _far_ends(op)
        extremes = combine_rows(data, ids, count, const(start, data.dtype), op.combiner)
        if data.is_float:  # the runtime passes over NaN, where TensorFlow keeps it
            nans = where(equal(data, data), 0, data)
            extremes += combine_rows(nans, ids, count, const(0, data.dtype), "sum")
        return extremes if start == empty else where(equal(members, 0), empty, extremes)
    total = combine_rows(data, ids, count, const(0, data.dtype), "sum")
    if op.combiner == "sum":
        return total
    divisor = cast(maximum(members, 1), data.dtype)
    if data.is_integer:
        return where(total < 0, -(-total // divisor), total // divisor)
    return total / (Sqrt(divisor) if op.combiner == "sqrtn" else divisor)


def _far_ends(op: SegmentReduce) -> tuple[float, float]:
    """Where the search for a maximum or minimum starts, and the result for no elements."""
    end = op.combiner == "min"
    if op.data.is_integer:
        farthest = TYPE_BOUNDS[op.dtype][end]
        start = max(INT32_MIN, min(farthest, INT32_MAX))
        if op.data.const is not None and is_wide(op.data):
            start = farthest  # wide data raises at run time, but folds with all its bits
        return start, 0 if op.empty_is_zero else farthest
    sign = 1 if end else -1
    if op.empty_is_zero:
        return sign * np.inf, 0
    folds = all(x.const is not None for x in op.inputs)  # the runtime computes doubles as floats
    largest = sign * float(np.finfo(op.dtype if folds or op.dtype.itemsize < 4 else F32).max)
    return largest, largest
