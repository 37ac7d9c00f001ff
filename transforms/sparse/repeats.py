"""`tf.repeat` in linear time. TensorFlow tiles each row to the longest count and masks the rest."""

import numpy as np

from mo_ext import ops
from mo_ext.ir import I32, Value

from ..rewriter import rule


@rule(ops.Compress, stage="fuse")
def repeated_rows(op: ops.Compress) -> Value | None:
    """Keeping the first `lengths[k]` of the copies of each row k repeats it that often."""
    copies, mask = _before_reshaping(op.data), _before_reshaping(op.mask)
    if not (isinstance(copies, ops.Broadcast | ops.Tile) and isinstance(mask, ops.Less)):
        return None
    rows, slots, lengths = copies.x, mask.left, mask.right
    if mask.rank != 2 or copies.shape != (*mask.shape, *op.shape[1:]):
        return None
    count = mask.shape[0]
    if rows.shape != (count, 1, *op.shape[1:]) or lengths.shape != (count, 1):
        return None
    if not (counts_up(slots) and slots.shape == mask.shape[1:]):
        return None
    lengths = lengths.x if isinstance(lengths, ops.Unsqueeze) else lengths
    if not _reaches_the_longest(slots, lengths):
        lengths = ops.minimum(ops.as_index(lengths), ops.size(slots, 0, I32))
    row_ids, source = ops.RowIds(ops.flatten(lengths)), _without_copy_axis(rows)
    return ops.cast(row_ids, op.dtype) if counts_up(source) else ops.gather(source, row_ids)


def counts_up(x: Value) -> bool:
    """Whether `x` is the integers 0, 1, 2 and so on."""
    if x.const is not None:
        return x.is_integer and np.array_equal(x.const, np.arange(x.const.size))
    return (
        x.is_integer and isinstance(x, ops.Range) and x.start.is_always(0) and x.step.is_always(1)
    )


def _before_reshaping(x: Value) -> Value:
    return x.x if isinstance(x, ops.Reshape) else x


def _without_copy_axis(rows: Value) -> Value:
    return rows.x if isinstance(rows, ops.Unsqueeze) and rows.axes == (1,) else ops.squeeze(rows, 1)


def _reaches_the_longest(slots: Value, lengths: Value) -> bool:
    match slots:
        case ops.Range(_, ops.Maximum(_, ops.ReduceMax(x)) | ops.ReduceMax(x)):
            return x is lengths
    return False
