"""Padding rules of the ops that read or change a shape."""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from math import prod

import numpy as np

from mo_ext import ops
from mo_ext.ir import I32, Value

from .padding import Padded, Padding, capacity, is_fixed, pads, pick, places


def elements(vector: Padded) -> list[Value]:
    """The scalars of a vector of sizes, as int32."""
    return [ops.as_index(size) for size in ops.elements_of(vector.data)]


def product(lengths: Sequence[Value]) -> Value:
    return reduce(Value.__mul__, lengths) if lengths else ops.const(1, I32)


def broadcast_lengths(shapes: Sequence[Sequence[Value]]) -> list[Value]:
    """The lengths that some shapes broadcast to."""

    def broadcast(a: Value, b: Value) -> Value:
        if a is b or b.is_always(1):
            return a
        return b if a.is_always(1) else ops.where(ops.equal(a, 1), b, a)

    rank = max(map(len, shapes))
    return [
        reduce(broadcast, (s[axis] for s in shapes if len(s) >= -axis)) for axis in range(-rank, 0)
    ]


def stretched(x: Padded, lengths: Sequence[Value], kept: int = 0) -> Value:
    """The data of `x`, ready to broadcast to `lengths` on all but its last `kept` axes."""
    for axis, length in zip(reversed(range(x.data.rank - kept)), reversed(lengths)):
        own = x.lengths[axis]
        if own is length or own.is_always(1):
            continue
        is_single = ops.equal(own, 1)
        ops.check(ops.not_equal(own, length) & ~is_single, "the shapes do not broadcast")
        x = x.resized(axis, length)
        if not is_single.is_always(False) and capacity(length) > 1:
            x = x._replace(data=ops.where(is_single, ops.slice_axis(x.data, axis, 0, 1), x.data))
    return x.data


@pads(ops.ShapeOf)
def shape_of(op: ops.ShapeOf, padding: Padding) -> Padded:
    return Padded.whole(ops.vector(padding[op.x].lengths))


@pads(ops.Unsqueeze)
def unsqueeze(op: ops.Unsqueeze, padding: Padding) -> Padded:
    lengths = list(padding[op.x].lengths)
    for axis in op.axes:
        lengths.insert(axis, ops.const(1, I32))
    return Padded(padding.on_data(op), tuple(lengths))


@pads(ops.Squeeze)
def squeeze(op: ops.Squeeze, padding: Padding) -> Padded:
    x = padding[op.x]
    for axis in op.axes:
        x = x.resized(axis, ops.const(1, I32))
    kept = (length for axis, length in enumerate(x.lengths) if axis not in op.axes)
    return Padded(op.replace(x=x.data), tuple(kept))


@pads(ops.Transpose)
def transpose(op: ops.Transpose, padding: Padding) -> Padded:
    return Padded(padding.on_data(op), tuple(padding[op.x].lengths[axis] for axis in op.order))


@pads(ops.Broadcast)
def broadcast(op: ops.Broadcast, padding: Padding) -> Padded:
    lengths = padding.shape(op, elements(padding[op.target]))
    data = stretched(padding[op.x], lengths)
    return Padded(ops.broadcast_to(data, list(map(capacity, lengths))), lengths)


@pads(ops.Tile)
def tile(op: ops.Tile, padding: Padding) -> Padded:
    x, data = padding[op.x], padding[op.x].data
    repeats = elements(padding[op.repeats])
    lengths = padding.shape(op, [length * count for length, count in zip(x.lengths, repeats)])
    for axis, (old, new) in enumerate(zip(x.lengths, lengths)):
        if old is not new:
            data = pick(data, places(new) % ops.maximum(old, 1), axis)
    return Padded(data, lengths)


@pads(ops.Range)
def numbers(op: ops.Range, padding: Padding) -> Padded:
    start, stop, step = (padding[value].data for value in op.inputs)
    if op.is_float:
        count = ops.cast(ops.Ceiling((stop - start) / step), I32)
    elif step.is_always(1):
        count = stop - start
    else:
        span = ops.where(step < 0, start - stop, stop - start)
        count = (span - 1) // ops.maximum(ops.Abs(step), 1) + 1
    length = padding.length(op, 0, count)
    return Padded(start + step * ops.cast(places(length), op.dtype), (length,))


@pads(ops.Reshape)
def reshape(op: ops.Reshape, padding: Padding) -> Padded:
    x, wanted = padding[op.x], elements(padding[op.target])
    if op.copies_zeros:
        wanted = [x.lengths[k] if size.is_always(0) else size for k, size in enumerate(wanted)]
    total = product(x.lengths)
    known = product([size if size.bounds[0] >= 0 else ops.Abs(size) for size in wanted])
    rest = total // ops.maximum(known, 1)
    resolved = [_unless_negative(size, rest) for size in wanted]
    lengths, problem = padding.shape(op, resolved), "the new shape does not fit the tensor"
    if op.size != op.x.size:
        ops.check(ops.not_equal(total, product(lengths)), problem)
    if op.target.const is None and op.target.items != op.shape:
        differs = ops.not_equal(ops.stack(resolved), ops.stack(lengths))
        ops.check(differs & (known > 0), problem)  # beside a zero, no quotient tells what -1 is
        ops.check(padding[op.target].data < -1, problem)
    shape = list(map(capacity, lengths))
    if not (prod(shape) and x.data.size):
        return Padded(ops.full(shape, 0, op.dtype), lengths)
    if _layout(x.lengths) == _layout(lengths):
        return Padded(ops.reshape(x.data, shape), lengths)
    # Elements move in rows, as wide as the fixed sizes at the end of both shapes allow.
    width = int(np.gcd(_fixed_tail(x.lengths), _fixed_tail(lengths)))
    rows = ops.reshape(x.data, [-1, width])
    old, new = _in_rows(x.lengths, width), _in_rows(lengths, width)
    if len(old) == len(new) == 1:
        rows = Padded.whole(rows).resized(0, new[0]).data
    else:
        rows = pick(rows, _padded_positions(_ranks(new), old))
    return Padded(ops.reshape(rows, shape), lengths)


def _unless_negative(size: Value, other: Value) -> Value:
    low, high = size.bounds
    return size if low >= 0 else other if high < 0 else ops.where(size < 0, other, size)


def _layout(lengths: Sequence[Value]) -> list[Value | int]:
    """The varying lengths, and the products of the fixed ones around them."""
    layout: list[Value | int] = []
    fixed = 1
    for length in lengths:
        if is_fixed(length):
            fixed *= capacity(length)
        else:
            layout += fixed, length
            fixed = 1
    return [*layout, fixed]


def _fixed_tail(lengths: Sequence[Value]) -> int:
    tail = _layout(lengths)[-1]
    assert isinstance(tail, int)
    return tail


def _in_rows(lengths: Sequence[Value], width: int) -> list[Value]:
    """The same arrangement of rows of that width, on as few axes as keep padding at their ends."""
    layout = [*_layout(lengths)[:-1], _fixed_tail(lengths) // width]
    merged: list[Value] = []
    for entry in layout:
        if isinstance(entry, Value):
            merged.append(entry)
        elif merged:
            merged[-1] *= entry
        elif entry != 1 or len(layout) == 1:
            merged.append(ops.const(entry, I32))
    return merged


def _ranks(lengths: Sequence[Value]) -> Value:
    """For each place of a padded tensor, how many real elements come before it."""
    ranks = places(lengths[0])
    for length in lengths[1:]:
        ranks = ops.flatten(ops.expand_dims(ranks * length, 1) + places(length))
    return ranks


def _padded_positions(ranks: Value, lengths: Sequence[Value]) -> Value:
    """Where the real elements of these ranks lie in a flattened, padded tensor."""
    positions, stride = ops.const(0, I32), 1
    for length in lengths[:0:-1]:
        outer = ranks // ops.maximum(length, 1)
        positions += (ranks - outer * length) * stride
        ranks, stride = outer, stride * capacity(length)
    return positions + ranks * stride


@pads(ops.Concat)
def concat(op: ops.Concat, padding: Padding) -> Padded:
    parts, axis = [padding[part] for part in op.parts], op.axis
    sizes = [part.lengths[axis] for part in parts]
    edges = list(accumulate(map(capacity, sizes)))
    ends = ops.CumSum(ops.stack(sizes))
    least = sum(size.bounds[0] for size in sizes)
    total = sizes[0] + sizes[1] if len(sizes) == 2 else ops.assume(ends[-1], least, edges[-1])
    first = parts[0].lengths
    lengths = padding.shape(op, [*first[:axis], total, *first[axis + 1 :]])
    fitted = [x.fitted([*lengths[:axis], x.lengths[axis], *lengths[axis + 1 :]]) for x in parts]
    concatenated = ops.concat([part.data for part in fitted], axis)
    if all(map(is_fixed, sizes[:-1])):
        return Padded(concatenated, lengths)
    # Each place skips the padding of all parts before its own.
    positions = places(lengths[axis])
    if len(parts) == 2:
        skipped = ops.cast(positions >= sizes[0], I32) * (edges[0] - sizes[0])
    else:
        gaps = ops.concat([ops.const([0], I32), np.array(edges) - ends])
        skipped = ops.gather(gaps, ops.Bucketize(positions, ends, counts_equal=True))
    return Padded(pick(concatenated, positions + skipped, axis), lengths)


@pads(ops.Slice)
def slice_axis(op: ops.Slice, padding: Padding) -> Padded:
    x, axis, step = padding[op.x], op.axis, op.step
    size, most = x.lengths[axis], capacity(x.lengths[axis])
    ends = [ops.clamp(elements(padding[end])[0], -most - 1, most) for end in (op.start, op.stop)]
    start, stop = (_unless_negative(end, end + size) for end in ends)
    if step > 0:
        start = ops.maximum(start, 0)
        span = ops.minimum(stop, size) - start
    else:
        start = ops.minimum(start, size - 1)
        span = start - ops.maximum(stop, -1)
    count = span if abs(step) == 1 else (ops.maximum(span, 0) + abs(step) - 1) // abs(step)
    length = padding.length(op, axis, count)
    if not is_fixed(start):
        data = pick(x.data, start + places(length) * step, axis)
    else:
        data = ops.slice_axis(x.data, axis, capacity(start), None, step)
    return x._replace(data=data).resized(axis, length)


@pads(ops.Pad)
def pad(op: ops.Pad, padding: Padding) -> Padded:
    x, filler = padding[op.x], padding[op.filler].data
    margins = list(zip(elements(padding[op.before]), elements(padding[op.after])))
    lengths = padding.shape(op, [size + a + b for size, (a, b) in zip(x.lengths, margins)])
    data = x.data
    for axis, (size, length, (before, _)) in enumerate(zip(x.lengths, lengths, margins)):
        if size is length:
            continue
        positions = places(length) - before
        if op.mode == "constant":
            inside = x.along((positions >= 0) & (positions < size), axis)
            data = ops.where(inside, pick(data, positions, axis), filler)
        else:
            data = pick(data, _mirrored(positions, size, op.mode), axis)
    return Padded(data, lengths)


def _mirrored(positions: Value, size: Value, mode: str) -> Value:
    if mode == "edge":
        return ops.minimum(positions, size - 1)
    repeats_edge = int(mode == "symmetric")
    positions = ops.maximum(positions, -repeats_edge - positions)
    return ops.minimum(positions, size * 2 - (2 - repeats_edge) - positions)
