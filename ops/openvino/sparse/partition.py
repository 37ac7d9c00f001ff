"""Partitions as masks, and stitching as a gather."""

from collections.abc import Sequence

from mo_ext.ir import I32, INT32_MAX, Value, lowering

from ...core.checks import check_index, outside
from ...core.constants import const
from ...core.coordinates import with_spare_row
from ...core.elementwise import as_index, assume
from ...core.indexing import gather
from ...core.logic import equal
from ...core.movement import arange
from ...core.reductions import reduce_max
from ...core.shapes import concat, size
from ...sparse.masks import compress
from ...sparse.partition import DynamicPartition, DynamicStitch
from ...sparse.segments import as_rows, checked_size, combine_rows


@lowering(DynamicPartition)
def _dynamic_partition(op: DynamicPartition) -> Sequence[Value]:
    partitions, rows = as_rows(op.partitions, op.data, "the partitions do not fit the data")
    check_index(outside(partitions, op.count), "a partition is out of range")
    return [compress(rows, equal(partitions, k)) for k in range(op.count)]


@lowering(DynamicStitch)
def _dynamic_stitch(op: DynamicStitch) -> Value:
    problem = "the indices do not fit the data"
    indices, rows = zip(*(as_rows(*pair, problem) for pair in zip(op.indices, op.data)))
    targets = as_index(concat(indices))
    check_index(targets < 0, "an index is negative")
    last = reduce_max(concat([const([-1], I32), targets]))
    count = checked_size(assume(last, -1, INT32_MAX) + 1, "the greatest index")
    given = size(targets, 0, I32)
    sources = combine_rows(arange(given, I32), targets, count, given, "none")
    return gather(with_spare_row(concat(rows)), sources)
