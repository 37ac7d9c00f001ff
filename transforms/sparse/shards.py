"""A lookup in a partitioned table is a lookup in the whole table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mo_ext import ops
from mo_ext.ir import Array, Op, Port, Value

from ..rewriter import rule
from .lookups import row_function
from .masks import data_under
from .repeats import counts_up


@dataclass(frozen=True)
class _Shards:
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
    if not (dealt and dealt.count > 1 and counts_up(dealt.data)):
        return None
    if dealt.data.shape != dealt.partitions.shape:
        return None
    branches = [_branch(rows) for rows in op.data]
    found = [branch for branch in branches if branch]
    if len(found) < len(branches):
        return None
    ids = _partition_behind([branch.lookup.indices for branch in found])
    if not ids or ids.partitions is not dealt.partitions:
        return None
    rows = _whole_lookup(tuple(branch.lookup.data for branch in found), ids.partitions, ids.data)
    # Equal ops are one object, so branches that do the same give the same value.
    results = {branch.applied_to(rows) for branch in found} if rows else set()
    return results.pop() if len(results) == 1 else None


class _Branch(NamedTuple):
    """A lookup in one shard, and the ops that then work on each of its rows."""

    lookup: ops.Take | ops.Gather
    steps: list[Op]

    def applied_to(self, rows: Value) -> Value:
        rebuilt: dict[Value, Value] = {self.lookup: rows}
        for step in self.steps:
            rows = rebuilt[step] = step.map_inputs(lambda value: rebuilt.get(value, value))
        return rows


def _branch(rows: Value) -> _Branch | None:
    lookups: set[ops.Take | ops.Gather] = set()

    def is_lookup(value: Value) -> bool:
        if isinstance(value, ops.Take | ops.Gather) and not value.axis:
            lookups.add(value)
        return value in lookups

    steps = row_function(rows, is_lookup)
    return _Branch(lookups.pop(), steps) if steps is not None and len(lookups) == 1 else None


def _partition_behind(parts: Sequence[Value]) -> ops.DynamicPartition | None:
    """The op whose outputs `parts` are, all of them and in order."""
    match parts[0]:
        case Port(ops.DynamicPartition() as source) if source.outputs == tuple(parts):
            return source
    return None


def _whole_lookup(shards: tuple[Value, ...], shard_of: Value, row_of: Value) -> Value | None:
    """`shards[shard_of][row_of]` as one lookup, if a strategy computes both from the same ids."""
    if not all(ops.is_stored(shard) and shard.is_float for shard in shards):
        return None
    shapes = [ops.stored_shape(shard) for shard in shards]
    count, total, row = len(shards), sum(shape[0] for shape in shapes), shapes[0][1:]
    # With any other sizes, other ids than those beyond the whole table would be errors.
    if shapes != [(len(range(k, total, count)), *row) for k in range(count)]:
        return None
    mask = None
    if isinstance(shard_of, ops.Compress) and (unmasked := data_under(row_of, shard_of.mask)):
        mask, shard_of, row_of = shard_of.mask, shard_of.data, unmasked
    if ids := _ids_by_mod(shard_of, row_of, count):
        reader = _Shards(shards, is_interleaved=True)
    elif ids := _ids_by_div(shard_of, row_of, *divmod(total, count)):
        reader = _Shards(shards, is_interleaved=False)
    else:
        return None
    table = ops.Streamed(shards[0].dtype, (total, *row), reader)
    return ops.take(table, ops.compress(ids, mask) if mask else ids)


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
