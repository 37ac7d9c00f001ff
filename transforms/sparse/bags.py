"""A lookup, the segment reduction after it and the handling of empty rows become one bag."""

from typing import NamedTuple

import numpy as np

from mo_ext import ops
from mo_ext.ir import Port, Value, dims

from ..rewriter import Declined, rule
from ..simplify.elementwise import uniform
from .lookups import as_lookup, without_casts
from .masks import as_masked, counted_by, data_under
from .repeats import counts_up


class Entries(NamedTuple):
    """Where a sparse tensor's entries lie, in the terms of an `EmbeddingBag`."""

    keep: Value | None
    rows: Value | None
    dense_shape: Value | None

    @classmethod
    def of_bag(cls, bag: ops.EmbeddingBag) -> Entries:
        return cls(bag.keep, bag.rows, bag.dense_shape)

    @classmethod
    def forms(cls, rows: Value, dense_shape: Value) -> list[Entries]:
        """The ways to describe entries with these rows or indices, the cheapest first."""
        plain = cls(None, rows, dense_shape)
        if isinstance(rows, ops.Where | ops.Ranks):
            is_padded = dense_shape.as_dims()[0] == rows.mask.shape[0]
            return [cls(rows.mask, None, None), plain] if is_padded else [plain]
        if isinstance(rows, ops.Unsqueeze) and rows.x.rank == 1 and rows.axes == (1,):
            rows = rows.x
        masked = as_masked(rows)
        if masked and masked.mask.rank == 1:
            return [cls(masked.mask, masked.data, dense_shape), plain]
        return [plain]

    def unmasked(self, values: Value) -> Value | None:
        """One value for each entry, as it was before `keep` selected from it."""
        return data_under(values, self.keep) if self.keep else values


def _before_filling(value: Value, fill: ops.SparseFillEmptyRows) -> tuple[Value, float] | None:
    """The values and the default, of a filling like `fill` that gives `value`."""
    match ops.unviewed(without_casts(value)):
        case Port(ops.SparseFillEmptyRows(indices, values, shape, default), "values"):
            if indices is fill.indices and shape is fill.dense_shape and default.const is not None:
                return values, default.const.item()
    return None


def _weighted_lookup(data: Value) -> tuple[Value, ops.Take | ops.Gather, Value | None]:
    """The table, the lookup and the weights. `data` has to be weighted rows of a table."""
    if found := as_lookup(data):
        return *found, None
    if isinstance(data, ops.Multiply):
        for rows, weights in (data.inputs, data.inputs[::-1]):
            is_one_each = weights.rank == rows.rank and set(weights.shape[1:]) <= {1}
            if is_one_each and weights.shape[0] != 1 and (found := as_lookup(rows)):
                return *found, weights
    if isinstance(data, ops.Take | ops.Gather):
        raise Declined("its lookup counts negative ids from the end, or reads no stored table")
    step = f"{type(data.op).__name__} at '{data.op.origin}'"
    raise Declined(f"its rows pass through {step} before they are combined")


def _as_matrix(table: Value) -> Value:
    if table.rank == 2:
        return table
    width = int(np.prod(ops.stored_shape(table)[1:]))
    return ops.map_rows(lambda rows: rows.reshape(len(rows), width), table)


def _shaped_like(bag: Value, table: Value) -> Value:
    return bag if table.rank == 2 else ops.reshape(bag, [-1, *ops.stored_shape(table)[1:]])


@rule(ops.SegmentReduce, stage="fuse")
def bag_of_segments(op: ops.SegmentReduce) -> Value | None:
    """The sum, mean or sqrtn of looked-up rows by segment is a bag."""
    if op.combiner not in ("sum", "mean", "sqrtn"):
        raise Declined(f"a bag takes the sum, mean or sqrtn of its rows, not the {op.combiner}")
    if op.segment_ids.rank != 1:
        raise Declined("its segment ids are not a vector")
    table, lookup, weights = _weighted_lookup(op.data)
    if lookup.indices.rank != 1:
        raise Declined("its ids are not a vector")
    if weights and op.combiner != "sum":
        raise Declined(f"it takes the {op.combiner} of rows that are weighted already")
    bag = _bag_of_filled_rows(op, table, lookup, weights) or _bag_of_rows(
        op, table, lookup, weights
    )
    return bag and _shaped_like(bag, table)


def _bag_of_filled_rows(
    op: ops.SegmentReduce, table: Value, lookup: ops.Take | ops.Gather, weights: Value | None
) -> Value | None:
    fill = ops.fill_of_rows(op.segment_ids)
    if fill is None or op.count or not (filled := _before_filling(lookup.indices, fill)):
        return None
    ids, default_id = filled
    if not 0 <= default_id < ops.stored_shape(table)[0] or ids.dtype.kind not in "iu":
        return None
    if weights:
        filled = _before_filling(weights, fill)
        if filled is None or filled[1] != 1 or filled[0].dtype != table.dtype:
            return None
        weights = filled[0]
    for entries in Entries.forms(fill.indices, fill.dense_shape):
        all_ids, all_weights = entries.unmasked(ids), weights and entries.unmasked(weights)
        if all_ids and (all_weights or not weights):
            keep, rows, dense_shape = entries
            return ops.EmbeddingBag(
                _as_matrix(table), all_ids, keep, all_weights, rows, dense_shape,
                op.combiner, int(default_id), False, lookup.origin, fill.origin,  # type: ignore[arg-type]
            )  # fmt: skip
    return None


def _bag_of_rows(
    op: ops.SegmentReduce, table: Value, lookup: ops.Take | ops.Gather, weights: Value | None
) -> Value | None:
    rows, ids = op.segment_ids, lookup.indices
    if weights and weights.shape[0] != ids.shape[0] and not dims.differ(weights.shape[0], 1):
        weights = ops.broadcast_to(ops.flatten(weights), ops.shape_of(ids))
    if op.is_sorted:
        ops.check_sorted_segments(rows, op.count)
    keep = None if op.is_sorted or rows.bounds[0] >= 0 else rows >= 0
    dense_shape = ops.vector([op.count or ops.segment_count(rows)])
    return ops.EmbeddingBag(
        _as_matrix(table), ids, keep, weights and ops.flatten(weights), rows, dense_shape,
        op.combiner, None, False, lookup.origin, op.origin,  # type: ignore[arg-type]
        checks_dropped_ids=True,
    )  # fmt: skip


@rule(ops.DivideNoNan, ops.Divide, stage="fuse")
def bag_over_its_weights(op: ops.Binary) -> Value | None:
    """A weighted sum over the sum of its weights is a mean; over their norm, a sqrtn."""
    bag = op.left
    if not isinstance(bag, ops.EmbeddingBag) or bag.combiner != "sum":
        return None
    combiner: ops.BagCombiner
    match op.right:
        case ops.SegmentReduce(weights, rows, None, "sum"):
            combiner = "mean"
        case ops.Sqrt(ops.SegmentReduce(ops.Power(weights, two), rows, None, "sum")):
            if not two.is_always(2) or two.rank:
                return None
            combiner = "sqrtn"
        case _:
            return None
    if bag.default_id is None:
        # A row without entries is zero in a bag, but NaN after a plain division.
        is_guarded = isinstance(op, ops.DivideNoNan)
        if not (is_guarded and op.shape == bag.shape and _has_weights(bag, weights, rows)):
            return None
        ops.check_same_size(weights, 0, rows, 0, "the weights and the ids differ in number")
        return bag.replace(combiner=combiner)
    fill = ops.fill_of_rows(rows)
    filled = fill and _before_filling(weights, fill)
    if not (fill and filled and _has_entries_of(bag, fill) and weights.shape[1:] == (1,)):
        return None
    unmasked = Entries.of_bag(bag).unmasked(filled[0])
    if filled[1] != 1 or unmasked is None or unmasked is not bag.weights:
        return None
    return bag.replace(combiner=combiner, divides_by_zero=isinstance(op, ops.Divide))


def _has_weights(bag: ops.EmbeddingBag, weights: Value, rows: Value) -> bool:
    """Whether all entries of the bag count, and have these rows and this column of weights."""
    own = bag.weights.x if isinstance(bag.weights, ops.Broadcast) else bag.weights
    if bag.keep or bag.needs_positive_weights or bag.rows is not rows or not own:
        return False
    return weights.shape[1:] == (1,) and ops.unviewed(weights) is ops.unviewed(own)


@rule(ops.Divide, stage="fuse")
def bag_over_its_segments(op: ops.Divide) -> Value | None:
    """A sum over the number of ids in each segment, be that at least one or not, is a mean."""
    bag, members, is_guarded = op.left, op.right, False
    if not isinstance(bag, ops.EmbeddingBag) or members.rank != 2 or op.shape[1:] != bag.shape[1:]:
        return None
    if bag.combiner != "sum" or bag.weights or bag.keep or bag.default_id is not None:
        return None
    match members:
        case ops.Maximum(x, floor) if floor.is_always(1) and not floor.rank:
            members, is_guarded = x, True
    match ops.unviewed(members) if members.shape[1] == 1 else members:
        case ops.SegmentReduce(ones, bag.rows, count, "sum") as sums if count and bag.dense_shape:
            is_one_each = (
                (one := uniform(ones)) and one.is_always(1) and sums.shape[0] == members.shape[0]
            )
            if is_one_each and count.as_dims() == bag.dense_shape.as_dims():
                return bag.replace(combiner="mean", divides_by_zero=not is_guarded)
    return None


def _has_entries_of(bag: ops.EmbeddingBag, fill: ops.SparseFillEmptyRows) -> bool:
    return Entries.of_bag(bag) in Entries.forms(fill.indices, fill.dense_shape)


@rule(ops.Select, stage="fuse")
def bag_with_zeros_for_empty_rows(op: ops.Select) -> Value | None:
    """A bag whose filled rows are replaced by zeros needs no default."""
    bag, zero, condition = op.if_false, uniform(op.if_true) or op.if_true, op.condition
    if not isinstance(bag, ops.EmbeddingBag) or not zero.is_always(0) or op.shape != bag.shape:
        return None
    if isinstance(condition, ops.Broadcast):
        condition = condition.x
    match ops.unviewed(condition):
        case Port(ops.SparseFillEmptyRows() as fill, "empty_rows"):
            if condition.shape[1:] == (1,) and _has_entries_of(bag, fill):
                return bag.replace(default_id=None)
    return None


@rule(ops.EmbeddingBag, stage="bags")
def bag_of_whole_tensors(op: ops.EmbeddingBag) -> Value | None:
    """A bag compares the lengths of a sparse tensor's parts itself, so none is cut to another."""
    if op.rows is None or counted_by(op.ids):  # masks may select unequally many
        return None
    keep, weights = (x and _uncut(x, 0) for x in (op.keep, op.weights))
    rows = _uncut(op.rows, 0)
    ignores_surplus = op.ignores_surplus or rows is not op.rows
    return op.replace(keep=keep, weights=weights, rows=rows, ignores_surplus=ignores_surplus)


def _uncut(value: Value, depth: int) -> Value:
    if isinstance(value, ops.Spread) and value.slots.is_always(True):
        return value.data
    if isinstance(value, ops.Paired) and value.slots.is_always(True):
        return value.slots
    if isinstance(value, ops.Elementwise) and value.rank == 1 and depth < 6:
        return value.map_inputs(lambda x: _uncut(x, depth + 1))
    return value


@rule(ops.EmbeddingBag, stage="bags")
def bag_of_full_rows(op: ops.EmbeddingBag) -> Value | None:
    """Listed ids whose rows count up, each equally often, are padded ids without padding."""
    if op.rows is None or op.dense_shape is None:
        return None
    if op.rows.rank == 2:
        return op.replace(rows=ops.gather(op.rows, 0, 1))
    numbers = ops.unviewed(without_casts(op.rows))
    batch, places = op.shape[0], dims.exact_quotient(op.rows.size, op.shape[0])
    if isinstance(numbers, ops.Broadcast) and numbers.x.shape == (batch, 1) and numbers.rank == 2:
        numbers = ops.unviewed(numbers.x)
    if numbers.size != batch or not counts_up(ops.flatten(numbers)):
        return None
    if not isinstance(places, int) or not places:
        return None
    tensors = [x for x in (op.ids, op.keep, op.weights) if x]
    if any(x.shape != op.rows.shape for x in tensors):
        return None
    ids, keep, weights = (x and ops.reshape(x, [-1, places]) for x in (op.ids, op.keep, op.weights))
    return op.replace(ids=ids, keep=keep, weights=weights, rows=None, dense_shape=None)
