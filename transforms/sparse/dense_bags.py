"""Pooling over a matrix of ids, as Keras models spell it, becomes a bag."""

import numpy as np

from mo_ext import ops
from mo_ext.ir import BOOL, Value, dims

from ..rewriter import rule
from .lookups import is_table_lookup


@rule(ops.ReduceSum, ops.ReduceMean, stage="bags")
def bag_of_dense_rows(op: ops.Reduction) -> Value | None:
    """The sum or mean of the rows that a matrix of ids looks up, weighted or not, is a bag."""
    if op.axes != (1,) or op.x.rank != 3:
        return None
    lookup, weights = weighted_rows(op)
    if not is_table_lookup(lookup) or lookup.shape != op.x.shape:
        return None
    assert isinstance(lookup, ops.Take | ops.Gather)
    if lookup.indices.rank != 2 or (weights and weights.shape != (*lookup.shape[:2], 1)):
        return None
    if isinstance(op, ops.ReduceMean) and dims.lower_bound(lookup.shape[1]) < 1:
        return None
    return pooled(op, lookup, lookup.indices, weights and ops.squeeze(weights, 2))


def weighted_rows(op: ops.Reduction) -> tuple[Value, Value | None]:
    """What a reduction reads, as rows and their weights, if it is a sum of such a product."""
    if not (isinstance(op.x, ops.Multiply) and isinstance(op, ops.ReduceSum)):
        return op.x, None
    rows, weights = op.x.inputs if is_table_lookup(op.x.left) else op.x.inputs[::-1]
    if isinstance(weights, ops.Broadcast) and weights.x.shape[:-1] == weights.shape[:-1]:
        weights = weights.x
    return rows, weights


def pooled(
    op: ops.Reduction, lookup: ops.Take | ops.Gather, ids: Value, weights: Value | None
) -> Value:
    """The bag that stands for a reduction over the rows of a lookup."""
    bag = ops.EmbeddingBag(
        lookup.data, ids, None, weights, None, None,
        "mean" if isinstance(op, ops.ReduceMean) else "sum",
        lookup_node=lookup.origin, checks_dropped_ids=True,
    )  # fmt: skip
    return ops.expand_dims(bag, 1) if op.keep_dims else bag


def as_mask(weights: Value) -> Value | None:
    """The booleans of which `weights` are the ones and zeros, in any shape."""
    match ops.unviewed(weights):
        case ops.Convert(mask) if mask.dtype == BOOL:
            return ops.unviewed(mask)
    return None


@rule(ops.EmbeddingBag, stage="bags")
def weights_that_are_a_mask(op: ops.EmbeddingBag) -> Value | None:
    """Weights of one and zero keep and drop ids, unless the table holds a NaN or an infinity."""
    if (
        op.weights is None
        or op.keep
        or op.rows
        or op.combiner != "sum"
        or op.default_id is not None
    ):
        return None
    mask = as_mask(op.weights)
    if mask is None or mask.shape != op.ids.shape:
        return None
    if not all(np.isfinite(rows).all() for rows in ops.chunks(op.table)):
        return None
    return op.replace(keep=mask, weights=None, checks_dropped_ids=True)


@rule(ops.DivideNoNan, stage="bags")
def bag_over_its_count(op: ops.DivideNoNan) -> Value | None:
    """A sum over the number of ids that it keeps is a mean."""
    match op.left, op.right:
        case ops.EmbeddingBag(_, ids, keep, None, None, None, "sum", None) as bag, ops.ReduceSum(
            x, (1,)
        ):
            counts_rows = op.right.shape == (ids.shape[0], 1) and x.shape[:2] == ids.shape
            if keep and as_mask(x) is keep and counts_rows:
                return bag.replace(combiner="mean")
    return None
