"""Gives the sparse ops the types and forms that their kernels take."""

import numpy as np

from mo_ext import ops
from mo_ext.ir import F16, F32, I32, I64, Op, Value, current_scope

from ..rewriter import Replacement, rule
from ..sparse.repeats import counts_up

_INDEX_PORTS: dict[type[Op], tuple[str, ...]] = {
    ops.Bincount: ("bins", "width", "rows"),
    ops.GatherElements: ("indices",),
    ops.GatherNd: ("indices",),
    ops.OneHot: ("indices", "depth"),
    ops.RowIds: ("lengths",),
    ops.ScatterAt: ("indices", "extent"),
    ops.ScatterElements: ("indices",),
    ops.ScatterND: ("indices",),
    ops.SegmentCount: ("segment_ids",),
    ops.SegmentReduce: ("segment_ids", "count"),
    ops.StableOrder: ("keys",),
}


@rule(*_INDEX_PORTS, stage="instructions", is_needed=True)
def wide_positions(op: Op) -> Replacement:
    """Kernels read positions of 32 or 64 bits."""
    widened = op.map_inputs(
        lambda x: x if x.dtype in (I32, I64) else ops.cast(x, I64), _INDEX_PORTS[type(op)]
    )
    return None if widened is op else widened.outputs


_COMPUTING = ops.ScatterAt, ops.ScatterND, ops.SegmentReduce, ops.Unique, ops.UniqueSlices


@rule(*_COMPUTING, stage="instructions", is_needed=True)
def compute_halves_in_float32(op: Op) -> Replacement:
    """Kernels only move float16."""
    if op.outputs[0].dtype != F16:
        return None
    first, *others = op.map_inputs(lambda x: ops.cast(x, F32) if x.dtype == F16 else x).outputs
    if isinstance(op, ops.SegmentReduce) and op.combiner in ("max", "min") and not op.empty_is_zero:
        largest = float(np.finfo(F16).max)  # which is what an empty segment holds
        first = (
            ops.maximum(first, -largest) if op.combiner == "max" else ops.minimum(first, largest)
        )
    return ops.cast(first, F16), *others


@rule(ops.Coordinates, stage="instructions", is_needed=True)
def whole_coordinates(op: ops.Coordinates) -> Value:
    """Kernels sort all 64 bits."""
    return op.x


@rule(ops.WithLength, stage="instructions", is_needed=True)
def checked_length(op: ops.WithLength) -> Value:
    """A plan's checks come first, so the tensor has its length by now."""
    return ops.reshape(op.x, [op.length, *ops.sizes(op.x)[1:]])


@rule(ops.SegmentReduce, stage="instructions", is_needed=True)
def counted_segments(op: ops.SegmentReduce) -> Value | None:
    """The kernel is told how many segments there are."""
    return None if op.count else op.replace(count=op.row_count)


@rule(ops.UniqueSlices, stage="instructions", is_needed=True)
def unique_rows(op: ops.UniqueSlices) -> Replacement:
    """The distinct slices along any axis are distinct rows, between two transposes."""
    if not op.axis:
        return None
    order = list(range(op.x.rank))
    order[0], order[op.axis] = op.axis, 0
    rows, *others = ops.UniqueSlices(ops.transpose(op.x, order), 0).outputs
    return ops.transpose(rows, order), *others


@rule(ops.Bucketize, stage="instructions")
def rows_without_searching(op: ops.Bucketize) -> Value | None:
    """The buckets of 0, 1, 2 and so on follow from one pass over the boundaries."""
    if not (isinstance(op.x, ops.Range) and counts_up(op.x) and op.counts_equal):
        return None
    is_index = op.boundaries.dtype in (I32, I64) and op.x.dtype in (I32, I64)
    return ops.ItemRows(op.boundaries, op.x.stop) if is_index else None


@rule(ops.ReducedCells, stage="instructions", is_needed=True)
def spilling_cells(op: ops.ReducedCells) -> Value | None:
    """Only a request with coordinates outside the shape pays for following them."""
    if len(op.extent) < 2 or current_scope().ignores_bad_indices:
        return None
    positions, bad = ops.flat_positions(op.coordinates, op.extent)

    def spilled() -> list[Value]:
        keys = [ops.gather(op.coordinates, axis, 1) for axis in range(len(op.extent))]
        flat, count = keys[0], ops.product_of(op.extent)
        for key, length in zip(keys[1:], op.extent[1:]):
            flat = flat * ops.cast(length, I64) + key
        is_beyond = ops.outside(flat, ops.cast(count, I64))
        ops.check(is_beyond, "an index is out of range")
        cells = ops.cast(ops.where(is_beyond, -1, flat), I32)
        for key in keys[:-1]:
            greatest = ops.with_spare_row(ops.SegmentReduce(key, cells, count, "max", False))
            cells = ops.where(
                ops.equal(key, ops.gather(greatest, ops.maximum(cells, 0))), cells, -1
            )
        return [cells]

    return ops.cond(ops.reduce_any(bad), spilled, lambda: [positions])[0]
