"""Ragged rows as searches and gathers."""

from mo_ext.ir import I32, INT32_MAX, Value, lowering

from ...core.arithmetic import maximum, minimum
from ...core.checks import check
from ...core.constants import const
from ...core.elementwise import as_index, assume, cast, where
from ...core.indexing import gather
from ...core.logic import equal, not_equal
from ...core.movement import arange, broadcast_to
from ...core.search import Bucketize
from ...core.shapes import concat, size, sizes
from ...sparse.ragged import (
    RaggedRows,
    RaggedToTensor,
    RowIds,
    RowSplits,
    RunningMax,
    longest_row,
    splits_of,
)
from ...sparse.segments import check_sorted_segments, checked_size

_NOT_FROM_ZERO = "the row splits do not start at zero"


@lowering(RowIds)
def _row_ids(op: RowIds) -> Value:
    splits = splits_of(maximum(as_index(op.lengths), 0))
    check(splits < 0, "the rows hold 2^31 items or more")
    total = gather(splits, size(op.lengths, 0, I32))
    return assume(Bucketize(arange(total, I32), splits[1:], True), *op.bounds)


@lowering(RowSplits)
def _row_splits(op: RowSplits) -> Value:
    splits, items = as_index(op.splits), cast(op.count, I32)
    if op.is_whole:
        check(not_equal(splits[:1], 0), _NOT_FROM_ZERO)
        check(not_equal(splits[-1:], items), "the row splits miss some values")
    check(equal(size(splits), 0), "the row splits are empty")
    check(splits[1:] < splits[:-1], "the row splits are not sorted")
    check((splits < 0) | (splits > items), "a row split is out of range")
    return maximum(minimum(splits, items), 0)


@lowering(RunningMax)
def _running_max(op: RunningMax) -> Value:
    previous = concat([const([0], op.dtype), op.x])[:-1]
    check(op.x < previous, "the rows are not sorted, as OpenVINO needs them")
    return maximum(op.x, 0)


@lowering(RaggedToTensor)
def _ragged_to_tensor(op: RaggedToTensor) -> Value:
    values, default, levels = op.values, op.default, _levels(op)
    natural = [levels[0].nrows, *(rows.width for rows in levels), *sizes(values, I32)[1:]]
    wanted = [_size_or(op.extent[axis], length) for axis, length in enumerate(natural)]
    for inner in range(len(levels) + 1, len(natural)):
        check(not_equal(wanted[inner], natural[inner]), "the shape does not fit the values")

    # Each place of the result finds its item, level by level. Padding finds the one after the last.
    counts = [*(rows.nrows for rows in levels), size(values, 0, I32)]
    items = minimum(arange(wanted[0], I32), counts[0])
    for rows, width, count in zip(levels, wanted[1:], counts[1:]):
        starts, ends = rows.at(items)
        items = starts[..., None] + arange(width, I32)
        check(rows.ends > count, "a row partition is longer than what it divides")
        items = where(items < minimum(ends, count)[..., None], items, count)
    padding = broadcast_to(default, [1, *sizes(values)[1:]])
    result = gather(concat([values, padding]), items)
    for splits, is_row_ids in zip(op.partitions, op.are_row_ids):
        if not is_row_ids:  # TensorFlow looks at them only to fill a result.
            check(not_equal(splits[:1], 0) & (size(result) > 0), _NOT_FROM_ZERO)
    return result


def _levels(op: RaggedToTensor) -> list[RaggedRows]:
    count = checked_size(op.row_count or const(0), "the number of rows")
    levels = []
    for depth, (partition, is_row_ids) in enumerate(zip(op.partitions, op.are_row_ids), 1):
        narrow = as_index(partition)
        if is_row_ids:
            check_sorted_segments(partition, count)
            rows = arange(count, I32)
            levels.append(RaggedRows(Bucketize(rows, narrow, False), Bucketize(rows, narrow, True)))
            count = size(partition, 0, I32)
        else:
            is_last = depth == len(op.partitions)
            count = (
                size(op.values, 0, I32) if is_last else assume(longest_row(narrow), 0, INT32_MAX)
            )
            levels.append(RaggedRows.from_splits(partition, count))
    return levels


def _size_or(given: Value, natural: Value) -> Value:
    """A size of the result, where -1 stands for `natural`."""
    if given.is_always(-1):
        return natural
    is_open = equal(given, -1)
    if is_open.is_always(False):
        return checked_size(given, "a size")
    return checked_size(where(is_open, natural, as_index(given)), "a size")
