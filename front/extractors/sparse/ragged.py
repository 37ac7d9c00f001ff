"""Ragged tensors: flat values under one or more row partitions."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, DType, Value

from ...extractor import extractor


def whole_rows(splits: Value, items: Value) -> ops.RaggedRows:
    """The rows of splits that have to cover all their items."""
    return ops.RaggedRows.from_splits(splits, items, is_whole=True)


def item_counts(nested_splits: Sequence[Value], values: Value) -> list[Value]:
    """How many items each partition divides: the rows of the next, or the values."""
    if not (nested_splits and values.rank):
        raise OpError("it needs row splits, and values that have an axis")
    return [*(ops.size(x[1:], 0, I32) for x in nested_splits[1:]), ops.size(values, 0, I32)]


@extractor("RaggedTensorToTensor", irrelevant=["num_row_partition_tensors"])
def ragged_to_tensor(
    shape: Value, values: Value, default: Value, *partitions: Value, row_partition_types: list[str]
) -> Value:
    if not (partitions and values.rank) or len(partitions) != len(row_partition_types):
        raise OpError("it needs values that have an axis, and a type for each row partition")
    kinds, row_count = list(row_partition_types), None
    if kinds[0] == "FIRST_DIM_SIZE":
        row_count, partitions, kinds = ops.reshape(partitions[0], []), partitions[1:], kinds[1:]
    if not kinds or (kinds[0] == "VALUE_ROWIDS" and not row_count):
        raise OpError("its first row partition must be row splits, or row ids after their number")
    if unknown := set(kinds) - {"VALUE_ROWIDS", "ROW_SPLITS"}:
        raise OpError(f"a row partition of type {min(unknown)} cannot stand there")
    are_row_ids = tuple(kind == "VALUE_ROWIDS" for kind in kinds)
    if not shape.rank:
        shape = ops.const([-1] * (len(kinds) + values.rank))
    if default.size == 1:
        default = ops.reshape(default, [])
    elif default.rank:
        default = ops.broadcast_to(default, ops.sizes(values)[1:])
    row_count = row_count if are_row_ids[0] else None
    return ops.RaggedToTensor(values, default, shape, row_count, partitions, are_row_ids)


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
    levels = list(
        map(ops.RaggedRows.from_splits, nested_splits, item_counts(nested_splits, values))
    )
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
