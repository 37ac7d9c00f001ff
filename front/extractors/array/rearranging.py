"""Splitting, padding, reversing and rolling."""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, pairwise

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, Value, dims

from ...extractor import extractor
from .axes import Along, axis_mask, axis_matches, listed_axes
from .sizes import check_length


@extractor("Split")
def split(axis: Value, x: Value, *, num_split: int) -> list[Value]:
    along = Along(x, axis)
    if num_split < 1:
        raise OpError("it needs at least one part")
    length = ops.size(along.view, along.axis)
    ops.check(ops.not_equal(length % num_split, 0), f"the axis does not divide by {num_split}")
    return _cut(along, [length // num_split] * num_split)


@extractor("SplitV")
def split_v(x: Value, lengths: Value, axis: Value, *, num_split: int) -> list[Value]:
    along = Along(x, axis)
    if num_split < 1 or lengths.rank != 1 or dims.differ(lengths.shape[0], num_split):
        raise OpError("it needs one size for each part")
    given = [ops.cast(lengths[part], I64) for part in range(num_split)]
    rest = ops.size(along.view, along.axis) - reduce(
        Value.__add__, [ops.maximum(n, 0) for n in given]
    )
    parts = [_or_rest(length, rest) for length in given]
    open_ends = ops.reduce_sum(ops.cast(lengths < 0, I32))
    misfit = (rest < 0) | (open_ends > 1) | ((rest > 0) & (open_ends < 1))
    ops.check(misfit | (lengths < -1), "the sizes do not add up to the length of the axis")
    return _cut(along, parts)


def _or_rest(length: Value, rest: Value) -> Value:
    if length.bounds[0] >= 0:
        return length
    return ops.maximum(rest if length.is_always(-1) else ops.where(length < 0, rest, length), 0)


def _cut(along: Along, lengths: Sequence[Value]) -> list[Value]:
    ends = accumulate(lengths, initial=ops.const(0, I64))
    return [along.restore(ops.slice_axis(along.view, along.axis, *span)) for span in pairwise(ends)]


@extractor("Unpack")
def unpack(x: Value, *, num: int, axis: int = 0) -> list[Value]:
    along = ops.normal_axis(axis, x.rank)
    check_length(x, along, num, f"the axis does not have length {num}")
    return [ops.take(x, position, along) for position in range(num)]


def padding_widths(paddings: Value, rank: int) -> tuple[list[Value], list[Value]]:
    """How many elements go before and after each axis."""
    if paddings.rank != 2 or any(map(dims.differ, paddings.shape, (rank, 2))):
        raise OpError("the paddings need a pair of numbers for each axis")
    pairs = [(_entry(paddings, axis, 0), _entry(paddings, axis, 1)) for axis in range(rank)]
    ops.check(paddings < 0, "a padding is negative")
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def _entry(matrix: Value, row: int, column: int) -> Value:
    # Reading through a stack, and a slice of all of it, keeps what is known of each number.
    if isinstance(matrix, ops.Slice) and matrix.step == 1 and matrix.x.shape == matrix.shape:
        matrix = matrix.x
    vector = matrix.parts[row] if isinstance(matrix, ops.Stack) and not matrix.axis else matrix[row]
    return ops.maximum(ops.cast(vector[column], I64), 0)


@extractor("Pad", "PadV2")
def pad(x: Value, paddings: Value, filler: Value | None = None) -> Value:
    before, after = padding_widths(paddings, x.rank)
    return ops.pad(x, before, after, filler) if x.rank else x


@extractor("MirrorPad")
def mirror_pad(x: Value, paddings: Value, *, mode: str) -> Value:
    before, after = padding_widths(paddings, x.rank)
    if mode not in ("REFLECT", "SYMMETRIC"):
        raise OpError(f"the mode {mode!r} is unknown")
    for axis, length in enumerate(ops.sizes(x)):
        most = ops.maximum(length - int(mode == "REFLECT"), 0)
        for widths in (before, after):
            if not widths[axis].is_always(0):
                ops.check(widths[axis] > most, "a padding is longer than what it mirrors")
                widths[axis] = ops.minimum(widths[axis], most)
    if not x.rank:
        return x
    edges = ops.vector(before), ops.vector(after), ops.zero_of(x.dtype)
    return ops.Pad(x, *edges, "reflect" if mode == "REFLECT" else "symmetric")


@extractor("ReverseV2")
def reverse_v2(x: Value, axes: Value) -> Value:
    if axes.const is None:
        return _reversed(x, axis_mask(axes, x.rank))
    listed = listed_axes(axes, x.rank)
    return _reversed(x, ops.const([axis in listed for axis in range(x.rank)], bool))


@extractor("Reverse")
def reverse(x: Value, chosen: Value) -> Value:
    if chosen.rank != 1 or dims.differ(chosen.shape[0], x.rank):
        raise OpError("it needs one flag for each axis")
    return _reversed(x, chosen)


def _reversed(x: Value, chosen: Value) -> Value:
    for axis in range(x.rank):
        if not (flag := chosen[axis]).is_always(False):
            backwards = ops.slice_axis(x, axis, None, None, -1)
            x = backwards if flag.is_always(True) else ops.Select(flag, backwards, x)
    return x


@extractor("ReverseSequence")
def reverse_sequence(x: Value, lengths: Value, *, seq_dim: int, batch_dim: int = 0) -> Value:
    along, batch = ops.normal_axis(seq_dim, x.rank), ops.normal_axis(batch_dim, x.rank)
    if along == batch or lengths.rank != 1:
        raise OpError("it takes two different axes, and a vector of lengths")
    ops.check_same_size(x, batch, lengths, 0, "it needs one length for each sequence")
    steps = ops.size(x, along, I32)
    counts = ops.expand_dims(ops.as_index(lengths, x.shape[along] + 1), 1)
    ops.check(ops.outside(counts, steps + 1), "a length is out of range")
    counts, positions = ops.minimum(counts, steps), ops.arange(steps, I32)
    sources = ops.where(positions < counts, counts - 1 - positions, positions)
    order = [batch, along, *(axis for axis in range(x.rank) if axis not in (batch, along))]
    turned = ops.gather(ops.transpose(x, order), sources, 1, batch_dims=1)
    return ops.transpose(turned, [order.index(axis) for axis in range(x.rank)])


@extractor("Roll", irrelevant=["Tshift"])
def roll(x: Value, shifts: Value, axes: Value) -> Value:
    if not x.rank or shifts.rank != axes.rank or axes.rank > 1:
        raise OpError("it takes a tensor with axes, and one shift for each axis named")
    column = ops.reshape(shifts, [-1, 1])
    totals = ops.reduce_sum(ops.where(axis_matches(axes, x.rank), column, 0), 0)
    for axis, length in enumerate(ops.sizes(x, shifts.dtype)):
        if not totals[axis].is_always(0):
            moved = ops.cast(totals[axis] % ops.maximum(length, 1), I32)
            positions = ops.arange(length, I32) - moved
            wrapped = ops.where(positions < 0, positions + ops.cast(length, I32), positions)
            x = ops.gather(x, wrapped, axis)
    return x
