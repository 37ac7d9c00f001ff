"""Pooling of looked-up rows that only the kernel for bags does faster than the steps apart."""

from mo_ext import ops
from mo_ext.ir import I32, Value, current_scope

from ..rewriter import rule
from ..sparse.dense_bags import as_mask, pooled, weighted_rows
from ..sparse.lookups import is_table_lookup, without_casts


@rule(ops.ReduceSum, ops.ReduceMean, stage="kernels")
def bag_of_any_width(op: ops.ReduceSum | ops.ReduceMean) -> Value | None:
    """The sum of the looked-up rows that a mask keeps is a bag, and so is a mean of maybe none."""
    if op.axes != (1,) or op.x.rank != 3:
        return None
    lookup, keep = op.x, None
    match op.x:
        case ops.Select(mask, rows, zero) if isinstance(op, ops.ReduceSum):
            mask, zero = (x.x if isinstance(x, ops.Broadcast) else x for x in (mask, zero))
            if (
                zero.is_always(0)
                and mask.shape == (*rows.shape[:2], 1)
                and rows.shape == op.x.shape
            ):
                lookup, keep = rows, _without_last_axis(mask)
    if not (isinstance(lookup, ops.Take | ops.Gather) and is_table_lookup(lookup)):
        return None
    if lookup.indices.rank != 2:
        return None
    is_mean = isinstance(op, ops.ReduceMean)
    bag = ops.EmbeddingBag(
        lookup.data, lookup.indices, keep, None, None, None, "mean" if is_mean else "sum",
        divides_by_zero=is_mean, lookup_node=lookup.origin, checks_dropped_ids=True,
    )  # fmt: skip
    return ops.expand_dims(bag, 1) if op.keep_dims else bag


def _without_last_axis(mask: Value) -> Value:
    matrix = ops.unviewed(mask)
    return matrix if matrix.shape == mask.shape[:2] else ops.squeeze(mask, 2)


@rule(ops.ReduceSum, stage="kernels")
def bag_with_weights_from_another_input(op: ops.ReduceSum) -> Value | None:
    """Ids and weights whose sizes may differ are broadcast, in place of the looked-up rows."""
    if op.axes != (1,) or op.x.rank != 3:
        return None
    lookup, weights = weighted_rows(op)
    if not (weights and isinstance(lookup, ops.Take | ops.Gather) and is_table_lookup(lookup)):
        return None
    if lookup.indices.rank != 2 or weights.shape[2:] != (1,) or lookup.shape[2] != op.x.shape[2]:
        return None
    ids, weights = lookup.indices, _without_last_axis(weights)
    if lookup.shape[:2] == weights.shape != op.x.shape[:2]:
        return None
    current_scope().origin = op.x.op.origin
    shape = [_broadcast_size(ids, weights, axis) for axis in range(2)]
    return pooled(op, lookup, ops.broadcast_to(ids, shape), ops.broadcast_to(weights, shape))


@rule(ops.ReduceSum, stage="kernels")
def weights_in_one_factor(op: ops.ReduceSum) -> Value | None:
    """Looked-up rows that are weighted and then masked need only the product of the two."""
    if op.axes != (1,) or op.x.rank != 3:
        return None
    match op.x:
        case ops.Multiply(ops.Multiply(rows, first), second) if is_table_lookup(rows):
            pass
        case _:
            return None
    if isinstance(second, ops.Broadcast) and second.x.shape[:-1] == second.shape[:-1]:
        second = second.x
    if any(x.shape[2:] != (1,) for x in (first, second)) or rows.shape[2:] != op.x.shape[2:]:
        return None
    current_scope().origin = op.x.op.origin
    return op.replace(x=rows * (first * second))


def _broadcast_size(a: Value, b: Value, axis: int) -> Value:
    own, other = ops.size(a, axis), ops.size(b, axis)
    return own if a.shape[axis] == b.shape[axis] else ops.where(ops.equal(own, 1), other, own)


@rule(ops.Divide, ops.DivideNoNan, stage="kernels")
def bag_over_its_kept_ids(op: ops.Binary) -> Value | None:
    """A sum over the number of ids that it keeps, be that at least one or not, is a mean."""
    bag, members, is_guarded = op.left, op.right, isinstance(op, ops.DivideNoNan)
    if not isinstance(bag, ops.EmbeddingBag) or members.shape != (bag.shape[0], 1):
        return None
    if bag.combiner != "sum" or bag.weights or bag.default_id is not None:
        return None
    match members:
        case ops.Maximum(x, floor) if not floor.rank and _is_tiny(floor):
            members, is_guarded = x, True
    match ops.unviewed(members):
        case ops.ReduceSum(x, (1,)) if (mask := as_mask(x)) and mask.shape == x.shape[:2]:
            if bag.keep is mask and not bag.rows:
                return bag.replace(combiner="mean", divides_by_zero=not is_guarded)
    return None


def _is_tiny(floor: Value) -> bool:
    """Whether it changes no count but zero."""
    return floor.const is not None and bool(0 < floor.const <= 1)


@rule(ops.EmbeddingBag, stage="instructions")
def bag_of_ragged_rows(bag: ops.EmbeddingBag) -> Value | None:
    """Padding that a bag drops need not be made."""
    padded, mask = without_casts(bag.ids), bag.keep
    if not isinstance(padded, ops.RaggedToTensor) or padded.rank != 2 or padded.default.rank:
        return None
    marker = padded.default.bounds[0]
    if not isinstance(mask, ops.NotEqual) or without_casts(mask.left) is not padded:
        return None
    if not (mask.right.is_always(marker) and padded.default.is_always(marker)):
        return None
    if bag.weights or not (padded.extent.is_always(-1) and 0 <= marker < bag.vocabulary):
        return None
    current_scope().origin = padded.origin
    (rows,), ids = padded.partitions, padded.values
    if padded.row_count:
        ops.check_sorted_segments(rows, padded.row_count)
        batch = padded.row_count
    else:
        splits = ops.RowSplits(rows, ops.size(ids, 0, I32), False)
        first, last = (ops.gather(splits, end) for end in (0, -1))
        ops.check((first > 0) & (last > first), "the row splits do not start at zero")
        rows, batch = ops.ItemRows(splits[1:], last - first), ops.size(rows, 0) - 1
    ids = ids[: ops.size(rows, 0)]
    keep = ops.not_equal(ids, marker)
    return bag.replace(ids=ids, keep=keep, rows=rows, dense_shape=ops.vector([batch]))
