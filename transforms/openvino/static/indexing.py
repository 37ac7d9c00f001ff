"""Padding rules of the ops that find, read or write elements by position."""

from collections.abc import Sequence
from math import inf

import numpy as np

from mo_ext import ops
from mo_ext.ir import BOOL, I32, INT32_MAX, INT32_MIN, TYPE_BOUNDS, Value

from .padding import (
    Padded,
    Padding,
    capacity,
    confined,
    is_fixed,
    pads,
    places,
    with_capacity,
)


@pads(ops.NonZero)
def non_zero(op: ops.NonZero, padding: Padding) -> Padded:
    """Each true element writes its position at its rank. False ones write to a spare place."""
    mask = padding[op.mask]
    shape, rank = ops.static_shape(mask.data), ops.const(op.mask.rank, I32)
    if 0 in shape:
        return Padded.whole(ops.full([rank, 0], 0, I32))
    flags = ops.cast(ops.cast(ops.flatten(mask.filled(0)), BOOL), I32)
    counts, (size,) = ops.CumSum(flags), ops.static_shape(flags)
    slots = ops.full([size + 1], 0, I32)
    rest = ops.ScatterElements(slots, counts * flags, ops.arange(size, I32))[1:]
    coordinates = []
    for length in shape[:0:-1]:
        outer = rest // length
        coordinates.append(ops.assume(rest - outer * length, 0, length - 1))
        rest = outer
    return Padded(ops.stack([rest, *reversed(coordinates)]), (rank, counts[-1]))


@pads(ops.Gather)
def gather(op: ops.Gather, padding: Padding) -> Padded:
    axis, shared, indices = op.axis, op.batch_dims, padding[op.indices]
    source = padding[op.data].fitted(indices.lengths[:shared])
    size, positions = source.lengths[axis], indices.data
    lengths = (*source.lengths[:axis], *indices.lengths[shared:], *source.lengths[axis + 1 :])
    if not capacity(size):
        return Padded(ops.full(list(map(capacity, lengths)), 0, op.dtype), lengths)
    if not (op.is_float and is_fixed(size)):  # of floats, the runtime reads zeros outside the data
        positions = ops.as_index(positions)
        if op.indices.bounds[0] < 0:
            positions += ops.cast(positions < 0, I32) * size
        positions = confined(positions, capacity(size))
    return Padded(op.replace(data=source.data, indices=positions), lengths)


@pads(ops.GatherElements)
def gather_elements(op: ops.GatherElements, padding: Padding) -> Padded:
    source, indices = padding[op.data], padding[op.indices]
    most = max(capacity(source.lengths[op.axis]), 1)
    data = source.fitted(_replaced(indices.lengths, op.axis, ops.const(most, I32))).data
    return indices._replace(data=op.replace(data=data, indices=confined(indices.data, most)))


def _replaced(lengths: Sequence[Value], axis: int, length: Value) -> tuple[Value, ...]:
    return (*lengths[:axis], length, *lengths[axis + 1 :])


def _operand(op: ops.ScatterElements | ops.ScatterND, x: Padded) -> Padded:
    return x if op.reduction == "none" else x.tamed()


@pads(ops.ScatterElements)
def scatter_elements(op: ops.ScatterElements, padding: Padding) -> Padded:
    """Padded updates go to a spare slice behind the data."""
    target, indices, axis = _operand(op, padding[op.data]), padding[op.indices], op.axis
    if 0 in (target.data.size, indices.data.size):
        return target
    most, mask = capacity(target.lengths[axis]), indices.mask()
    positions, data = confined(indices.data, most), target.data
    updates = _operand(op, padding[op.updates]).fitted(indices.lengths).data
    if mask is None:
        return target._replace(data=op.replace(data=data, indices=positions, updates=updates))
    room = [max(pair) for pair in zip(ops.static_shape(data), ops.static_shape(positions))]
    room[axis] = most + 1
    for other, size in enumerate(room):
        data = with_capacity(data, other, size)
    data = op.replace(data=data, indices=ops.where(mask, positions, most), updates=updates)
    return Padded.whole(data).fitted(target.lengths)


@pads(ops.ScatterND)
def scatter_nd(op: ops.ScatterND, padding: Padding) -> Padded:
    """Padded updates go to a spare row behind the data."""
    target, indices = _operand(op, padding[op.data]), padding[op.indices]
    if 0 in (target.data.size, indices.data.size):
        return target
    depth = capacity(indices.lengths[-1])
    extent = np.array(ops.static_shape(target.data)[:depth])
    positions = confined(indices.data, int(extent.max()))
    if depth > 1:
        positions = ops.minimum(positions, extent - 1)
    updates = (
        _operand(op, padding[op.updates])
        .fitted([*indices.lengths[:-1], *target.lengths[depth:]])
        .data
    )
    data = target.data
    if mask := indices.mask():
        data = with_capacity(data, 0, int(extent[0]) + 1)
        positions = ops.where(mask, positions, extent * (np.arange(depth) == 0))
    data = op.replace(data=data, indices=positions, updates=updates)
    return Padded.whole(data).fitted(target.lengths)


@pads(ops.BagSum)
def bag_sum(op: ops.BagSum, padding: Padding) -> Padded:
    """Padded bags are empty, and padded ids make one more bag, which is dropped."""
    table, ids, offsets = (padding[value] for value in op.inputs)
    lengths = (*offsets.lengths, *table.lengths[1:])
    if 0 in (table.data.size, ids.data.size, offsets.data.size):
        return Padded(ops.full(list(map(capacity, lengths)), 0, op.dtype), lengths)
    rows, (count,) = confined(ids.data, capacity(table.lengths[0])), ids.lengths
    if not (ids.padded_axes or offsets.padded_axes):
        return Padded(ops.BagSum(table.data, rows, offsets.data), lengths)
    starts = ops.concat([ops.minimum(offsets.filled(count), count), count[None]])
    sums = ops.BagSum(table.data, with_capacity(rows, 0, capacity(count) + 1), starts)
    return Padded.whole(sums).fitted(lengths)


@pads(ops.Bucketize)
def bucketize(op: ops.Bucketize, padding: Padding) -> Padded:
    x, boundaries = padding[op.x].tamed(), padding[op.boundaries]
    last = inf if op.boundaries.is_float else min(boundaries.data.bounds[1], INT32_MAX)
    buckets = op.replace(x=x.data, boundaries=boundaries.filled(last))
    return x._replace(data=ops.minimum(buckets, boundaries.lengths[0]))


@pads(ops.TopK)
def top_k(op: ops.TopK, padding: Padding) -> Sequence[Padded]:
    """Padding sorts last."""
    x, axis = padding[op.x].tamed(), op.axis
    size = x.lengths[axis]
    length = padding.length(
        op.outputs[0], axis, ops.minimum(ops.as_index(padding[op.k].data), size)
    )
    lengths = _replaced(x.lengths, axis, length)
    if not (x.data.size and capacity(length)):
        shape = list(map(capacity, lengths))
        return [Padded(ops.full(shape, 0, output.dtype), lengths) for output in op.outputs]
    worst = _worst(x.data, op.mode == "min")
    keys = x.filled(worst, [axis])
    values, order = op.replace(x=keys, k=ops.const(capacity(length), I32)).outputs
    may_tie = op.x.is_float or x.data.bounds[0] <= worst <= x.data.bounds[1]
    if may_tie and not op.stable and not is_fixed(size):
        order = _ties_in_order(order, ops.equal(keys, worst), x.along(places(size), axis), axis)
    return Padded(values, lengths), Padded(order, lengths)


def _worst(keys: Value, is_ascending: bool) -> float:
    """A key that sorts behind all others or, if the type has no room for that, with the last."""
    if keys.is_float:
        return inf if is_ascending else -inf
    (low, high), (floor, ceiling) = keys.bounds, TYPE_BOUNDS[keys.dtype]
    return min(high + 1, ceiling, INT32_MAX) if is_ascending else max(low - 1, floor, INT32_MIN)


def _ties_in_order(order: Value, is_last: Value, positions: Value, axis: int) -> Value:
    """`order`, where the elements that tie for last keep theirs, which puts padding at the end."""
    count = ops.static_shape(order)[axis]
    ranks_from_end = ops.CumSum(ops.cast(is_last, I32), axis, reverse=True)
    slots = ops.where(is_last, ops.size(is_last, axis, I32) - ranks_from_end, count)
    updates = ops.broadcast_to(positions, ops.sizes(is_last))
    longer = with_capacity(order, axis, count + 1)
    mended = ops.ScatterElements(longer, confined(slots, count + 1), updates, axis)
    return with_capacity(mended, axis, count)
