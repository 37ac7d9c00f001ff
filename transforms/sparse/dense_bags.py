"""Pooling over a matrix of ids, as Keras models spell it, becomes a bag."""

from __future__ import annotations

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
    lookup, weights = op.x, None
    if isinstance(op.x, ops.Multiply) and isinstance(op, ops.ReduceSum):
        lookup, weights = op.x.inputs if is_table_lookup(op.x.left) else op.x.inputs[::-1]
        if isinstance(weights, ops.Broadcast):
            weights = weights.x
        if weights.shape != (*lookup.shape[:2], 1) or lookup.shape[2:] != op.x.shape[2:]:
            return None
    if not is_table_lookup(lookup):
        return None
    assert isinstance(lookup, ops.Take | ops.Gather)
    ids, is_mean = lookup.indices, isinstance(op, ops.ReduceMean)
    if ids.rank != 2 or (is_mean and dims.lower_bound(ids.shape[1]) < 1):
        return None
    bag = ops.EmbeddingBag(
        lookup.data, ids, None, weights and ops.squeeze(weights, 2), None, None,
        "mean" if is_mean else "sum", lookup_node=lookup.origin, checks_dropped_ids=True,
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
