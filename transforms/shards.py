"""A lookup in a partitioned table is a lookup in the whole table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mo_ext import ops
from mo_ext.ir import Array, Op, Port, Value

from .rewriter import rule

_DEEPEST_BRANCH = 16  # clipping by norm is seven ops deep


class _Shards(NamedTuple):
    """Reads the table that stored shards make. Equal shards make one table, so it is saved once."""

    parts: tuple[Value, ...]
    is_interleaved: bool

    def __call__(self, start: int, stop: int) -> Array:
        if not self.is_interleaved:
            return ops.read_rows(ops.join_rows(self.parts), start, stop)
        count, first = len(self.parts), self.parts[0]
        rows = np.empty((stop - start, *ops.stored_shape(first)[1:]), first.dtype)
        for offset, row in enumerate(range(start, stop)[:count]):
            places, begin = rows[offset::count], row // count
            places[...] = ops.read_rows(self.parts[row % count], begin, begin + len(places))
        return rows


@rule(ops.DynamicStitch, stage="fuse")
def sharded_lookup(op: ops.DynamicStitch) -> Value | None:
    """Dealing ids out to shards, looking them up and stitching the rows together is one lookup.

    What each branch does to its rows, one by one, is done to the rows of that lookup.
    """
    dealt = _partition_behind(op.indices)
    if not (dealt and dealt.count > 1 and _counts_up(dealt.data)):
        return None
    if dealt.data.shape != dealt.partitions.shape:
        return None
    return _Branches(dealt.partitions).merge(op.data, _DEEPEST_BRANCH)


def _partition_behind(parts: Sequence[Value]) -> ops.DynamicPartition | None:
    """The op whose outputs `parts` are, all of them and in order."""
    match parts[0]:
        case Port(ops.DynamicPartition() as source) if source.outputs == tuple(parts):
            return source
    return None


def _counts_up(x: Value) -> bool:
    """Whether `x` is 0, 1, 2 and so on."""
    if x.const is not None:
        return np.array_equal(x.const, np.arange(x.const.size))
    return isinstance(x, ops.Range) and x.start.is_always(0) and x.step.is_always(1)


class _Branches:
    """Turns one value from each shard's branch into the value that has the rows of them all."""

    def __init__(self, shard_of: Value) -> None:
        self.shard_of = shard_of
        self.merged: dict[tuple[Value, ...], Value | None] = {}

    def merge(self, values: tuple[Value, ...], depth: int) -> Value | None:
        if values not in self.merged:
            self.merged[values] = self._lookup(values) or self._row_by_row(values, depth)
        return self.merged[values]

    def _lookup(self, values: Sequence[Value]) -> Value | None:
        lookups = [x for x in values if isinstance(x, ops.Take | ops.Gather) and x.axis == 0]
        dealt = len(lookups) == len(values) and _partition_behind([x.indices for x in lookups])
        if not dealt or dealt.partitions is not self.shard_of:
            return None
        return _whole_lookup(tuple(x.data for x in lookups), self.shard_of, dealt.data)

    def _row_by_row(self, values: Sequence[Value], depth: int) -> Value | None:
        first = values[0].op
        is_alike = all(
            type(x) is type(first) and x.op.attributes == first.attributes for x in values
        )
        if not (depth and is_alike and _keeps_rows_apart(first)):
            return None
        merged = {}
        for inputs in zip(*(x.op.inputs for x in values)):
            if len(set(inputs)) == 1 and inputs[0].rank < first.rank and len(first.inputs) > 1:
                new: Value | None = inputs[0]  # the same for every row
            else:
                keeps_rank = len(first.inputs) == 1 or inputs[0].rank == first.rank
                new = self.merge(inputs, depth - 1) if keeps_rank else None
            if new is None or merged.setdefault(inputs[0], new) is not new:
                return None
        return first.map_inputs(merged.__getitem__)


def _keeps_rows_apart(op: Op) -> bool:
    if isinstance(op, ops.Reduction | ops.Unsqueeze):
        return 0 not in op.axes
    return isinstance(op, ops.Elementwise)


def _whole_lookup(shards: tuple[Value, ...], shard_of: Value, row_of: Value) -> Value | None:
    """`shards[shard_of][row_of]` as one lookup, if a strategy computes both from the same ids."""
    if not all(ops.is_stored(shard) and shard.is_float for shard in shards):
        return None
    shapes = [ops.stored_shape(shard) for shard in shards]
    count, total, row = len(shards), sum(shape[0] for shape in shapes), shapes[0][1:]
    # With any other sizes, other ids than those beyond the whole table would be errors.
    if shapes != [(len(range(k, total, count)), *row) for k in range(count)]:
        return None
    if ids := _ids_by_mod(shard_of, row_of, count):
        reader = _Shards(shards, is_interleaved=True)
    elif ids := _ids_by_div(shard_of, row_of, *divmod(total, count)):
        reader = _Shards(shards, is_interleaved=False)
    else:
        return None
    return ops.take(ops.Streamed(shards[0].dtype, (total, *row), reader), ids)


def _uncast(shard_of: Value) -> Value:
    is_cast = isinstance(shard_of, ops.Convert) and shard_of.to == np.int32
    return shard_of.op.inputs[0] if is_cast else shard_of


def _operand(x: Value, kind: type[ops.Binary], number: int) -> Value | None:
    """The integers on the left, if `x` is that op with `number` on the right."""
    if isinstance(x, kind) and x.left.is_integer and not x.right.rank and x.right.is_always(number):
        return x.left
    is_neutral = (kind, number) in ((ops.Subtract, 0), (ops.Divide, 1))
    return x if is_neutral else None


def _ids_by_mod(shard_of: Value, row_of: Value, count: int) -> Value | None:
    """Id k is row k // count of shard k % count."""
    ids = _operand(row_of, ops.Divide, count)
    return ids if ids is _operand(_uncast(shard_of), ops.FloorMod, count) else None


def _ids_by_div(shard_of: Value, row_of: Value, length: int, extras: int) -> Value | None:
    """Each shard holds `length` consecutive ids, and the first `extras` shards one more."""
    shard = _uncast(shard_of)
    if not isinstance(shard, ops.Maximum):
        return None
    ids, shifted = (
        _operand(shard.left, ops.Divide, length + 1),
        _operand(shard.right, ops.Divide, length),
    )
    if not (ids and shifted) or _operand(shifted, ops.Subtract, extras) is not ids:
        return None
    match row_of:
        case ops.Select(is_long, in_long, in_short):
            if _operand(is_long, ops.Less, extras) is not shard:
                return None
            if _operand(in_long, ops.FloorMod, length + 1) is not ids:
                return None
        case _ if not extras:
            in_short = row_of
        case _:
            return None
    return ids if _operand(in_short, ops.FloorMod, length) is shifted else None
