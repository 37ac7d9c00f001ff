"""Ragged tensors: flat values under one or more row partitions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, DType, Value

from ...extractor import extractor


class Rows(NamedTuple):
    """Where each row starts and ends among the items below it. Even bad input stays inside them."""

    starts: Value
    ends: Value

    @classmethod
    def from_splits(cls, splits: Value, items: Value) -> Rows:
        if splits.rank != 1:
            raise OpError("row splits must be a vector")
        splits = ops.as_index(splits)
        ops.check(ops.equal(ops.size(splits), 0), "the row splits are empty")
        ops.check(splits[1:] < splits[:-1], "the row splits are not sorted")
        ops.check((splits < 0) | (splits > items), "a row split is out of range")
        splits = ops.maximum(ops.minimum(splits, items), 0)
        return cls(splits[:-1], splits[1:])

    @classmethod
    def from_row_ids(cls, row_ids: Value, count: Value) -> Rows:
        ops.check_sorted_segments(row_ids, count)
        rows, row_ids = ops.arange(count, I32), ops.as_index(row_ids)
        return cls(ops.Bucketize(rows, row_ids, False), ops.Bucketize(rows, row_ids, True))

    @property
    def nrows(self) -> Value:
        return ops.size(self.starts, 0, I32)

    @property
    def width(self) -> Value:
        """The length of the longest row."""
        return _greatest(self.ends - self.starts)

    def at(self, rows: Value) -> Rows:
        """Some of the rows. The one after the last is empty."""
        starts, ends = (ops.gather(ops.with_spare_row(x), rows) for x in self)
        return Rows(starts, ends)

    def row_of(self, items: Value) -> Value:
        """The row that holds each of these items, or the one after the last."""
        return ops.Bucketize(items, self.ends, True)


def _greatest(counts: Value) -> Value:
    return ops.assume(ops.longest_row(counts), 0, float("inf"))


def _check_first_split(splits: Value, matters: Value | bool = True) -> None:
    ops.check(ops.not_equal(splits[:1], 0) & matters, "the row splits do not start at zero")


def whole_rows(splits: Value, items: Value) -> Rows:
    """The rows of splits that have to cover all their items."""
    _check_first_split(splits)
    ops.check(ops.not_equal(ops.as_index(splits[-1:]), items), "the row splits miss some values")
    return Rows.from_splits(splits, items)


def item_counts(nested_splits: Sequence[Value], values: Value) -> list[Value]:
    """How many items each partition divides: the rows of the next, or the values."""
    if not (nested_splits and values.rank):
        raise OpError("it needs row splits, and values that have an axis")
    return [*(ops.size(x[1:], 0, I32) for x in nested_splits[1:]), ops.size(values, 0, I32)]


def _levels(tensors: Sequence[Value], kinds: Sequence[str], values: Value) -> list[Rows]:
    """The partitions of RaggedTensorToTensor, outermost first."""
    pairs = list(zip(tensors, kinds))
    count = None
    if kinds[0] == "FIRST_DIM_SIZE":
        count = ops.checked_size(ops.reshape(pairs.pop(0)[0], []), "the number of rows")
    levels = []
    for depth, (tensor, kind) in enumerate(pairs, 1):
        if kind == "VALUE_ROWIDS" and count:
            levels.append(Rows.from_row_ids(tensor, count))
            count = ops.size(tensor, 0, I32)
        elif kind == "ROW_SPLITS":
            count = (
                ops.size(values, 0, I32) if depth == len(pairs) else _greatest(ops.as_index(tensor))
            )
            levels.append(Rows.from_splits(tensor, count))
        else:
            raise OpError(f"a row partition of type {kind} cannot stand at depth {depth}")
    return levels


@extractor("RaggedTensorToTensor", irrelevant=["num_row_partition_tensors"])
def ragged_to_tensor(
    shape: Value, values: Value, default: Value, *partitions: Value, row_partition_types: list[str]
) -> Value:
    if not (partitions and values.rank) or len(partitions) != len(row_partition_types):
        raise OpError("it needs values that have an axis, and a type for each row partition")
    levels = _levels(partitions, row_partition_types, values)
    natural = [levels[0].nrows, *(rows.width for rows in levels), *ops.sizes(values, I32)[1:]]
    if shape.rank and shape.shape != (len(natural),):
        raise OpError(f"the shape must have {len(natural)} sizes")
    wanted = [_size_or(shape[k], size) if shape.rank else size for k, size in enumerate(natural)]
    for inner in range(len(levels) + 1, len(natural)):
        ops.check(ops.not_equal(wanted[inner], natural[inner]), "the shape does not fit the values")

    # Each place of the result finds its item, level by level. Padding finds the one after the last.
    counts = [*(rows.nrows for rows in levels), ops.size(values, 0, I32)]
    items = ops.minimum(ops.arange(wanted[0], I32), counts[0])
    for rows, width, count in zip(levels, wanted[1:], counts[1:]):
        starts, ends = rows.at(items)
        items = starts[..., None] + ops.arange(width, I32)
        ops.check(rows.ends > count, "a row partition is longer than what it divides")
        items = ops.where(items < ops.minimum(ends, count)[..., None], items, count)
    padding = ops.broadcast_to(default, [1, *ops.sizes(values)[1:]])
    result = ops.gather(ops.concat([values, padding]), items)
    for splits, kind in zip(partitions, row_partition_types):
        if kind == "ROW_SPLITS":  # TensorFlow looks at them only to fill a result.
            _check_first_split(splits, ops.size(result) > 0)
    return result


def _size_or(given: Value, natural: Value) -> Value:
    """A size of the result, where -1 stands for `natural`."""
    if given.is_always(-1):
        return natural
    is_open = ops.equal(given, -1)
    if is_open.is_always(False):
        return ops.checked_size(given, "a size")
    return ops.checked_size(ops.where(is_open, natural, ops.as_index(given)), "a size")


@extractor("RaggedTensorToSparse", irrelevant=["RAGGED_RANK", "Tsplits"])
def ragged_to_sparse(first: Value, *rest: Value) -> dict[str, Value]:
    *nested_splits, values = first, *rest
    levels = list(map(whole_rows, nested_splits, item_counts(nested_splits, values)))
    inner = ops.sizes(values, I32)[1:]
    items, coordinates = ops.arange(ops.size(values), I32), []
    for length in reversed(inner):
        coordinates.append(items % ops.maximum(length, 1))
        items = items // ops.maximum(length, 1)
    for rows in reversed(levels):
        parents = rows.row_of(items)
        coordinates.append(items - rows.at(parents).starts)
        items = parents
    return {
        "sparse_indices": ops.cast(ops.stack([items, *reversed(coordinates)], 1), I64),
        "sparse_values": ops.flatten(values),
        "sparse_dense_shape": ops.vector([levels[0].nrows, *(x.width for x in levels), *inner]),
    }


def _enumerate_rows(lengths: Value) -> tuple[Value, Value, Value]:
    """The splits of rows of these lengths, and each item's row and its position in that row."""
    splits, rows = ops.splits_of(lengths), ops.RowIds(lengths)
    return splits, rows, ops.arange(ops.size(rows), I32) - ops.gather(splits, rows)


@extractor("RaggedRange")
def ragged_range(
    starts: Value, limits: Value, deltas: Value, *, Tsplits: DType = I64
) -> dict[str, Value]:
    if max(starts.rank, limits.rank, deltas.rank) > 1:
        raise OpError("the starts, limits and deltas must be scalars or vectors")
    vectors = [x for x in (starts, limits, deltas) if x.rank]
    for other in vectors[1:]:
        ops.check_same_size(vectors[0], 0, other, 0, "the starts, limits and deltas differ in size")
    count = reduce(ops.minimum, map(ops.size, vectors)) if vectors else ops.const(1)
    starts, limits, deltas = (
        x[:count] if x.rank else ops.broadcast_to(x, [count]) for x in (starts, limits, deltas)
    )
    is_stuck = ops.equal(deltas, 0)
    ops.check(is_stuck, "a delta is zero")
    lengths = ops.maximum(-((starts - limits) // ops.where(is_stuck, 1, deltas)), 0)
    too_long = ~(lengths < 2**31 - 1)
    ops.check(too_long, "a range is too long")
    splits, rows, steps = _enumerate_rows(ops.cast(ops.where(too_long, 0, lengths), I32))
    values = ops.gather(starts, rows) + ops.cast(steps, starts.dtype) * ops.gather(deltas, rows)
    return {"rt_nested_splits": ops.cast(splits, Tsplits), "rt_dense_values": values}


@extractor("RaggedGather", irrelevant=["Tvalues", "PARAMS_RAGGED_RANK", "OUTPUT_RAGGED_RANK"])
def ragged_gather(
    first: Value, second: Value, *rest: Value, Tsplits: DType = I64
) -> dict[str, Value | list[Value]]:
    *nested_splits, values, indices = first, second, *rest
    levels = list(map(Rows.from_splits, nested_splits, item_counts(nested_splits, values)))
    items = ops.as_index(ops.flatten(indices))
    bad = ops.outside(items, levels[0].nrows)
    ops.check_index(bad, "an index is out of range")
    items = ops.where(bad, levels[0].nrows, items)

    made, count = [], ops.const(1, I32)
    lengths = ops.sizes(indices, I32)
    for outer, inner in pairwise(lengths):
        count = count * outer
        made.append(ops.arange(count + 1, I32) * inner)
    for rows in levels:
        starts, ends = rows.at(items)
        splits, parents, steps = _enumerate_rows(ops.maximum(ends - starts, 0))
        made.append(splits)
        items = ops.gather(starts, parents) + steps
    return {
        "output_nested_splits": [ops.cast(x, Tsplits) for x in made[0 if indices.rank else 1 :]],
        "output_dense_values": ops.gather(values, items),
    }


@extractor("RaggedFillEmptyRows")
def ragged_fill_empty_rows(
    row_ids: Value, values: Value, nrows: Value, default: Value
) -> dict[str, Value]:
    filled = ops.SparseFillEmptyRows(row_ids[:, None], values, ops.vector([nrows]), default)
    indices, *others = filled.outputs
    names = "output_value_rowids", "output_values", "empty_row_indicator", "reverse_index_map"
    return dict(zip(names, [indices[:, 0], *others], strict=True))
