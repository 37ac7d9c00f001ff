"""Sums of many columns' terms, as in a linear model or a first layer over indicator columns."""

from functools import reduce

import numpy as np

from mo_ext import ops
from mo_ext.ir import F32, Value

from ..rewriter import rule

_WIDEST_TERM = 16  # a narrower product costs less than adding its result does
_MOST_EXPERTS = 8


@rule(ops.MatMul, stage="kernels")
def one_hot_as_lookup(op: ops.MatMul) -> Value | None:
    """one_hot(ids) @ w is a row of w, or zeros, where w is finite."""
    hot, weights = op.a.x if isinstance(op.a, ops.Convert) else op.a, op.b.const
    if not isinstance(hot, ops.OneHot) or weights is None or op.transpose_a or op.transpose_b:
        return None
    is_indicator = hot.on.is_always(1) and hot.off.is_always(0) and hot.rank == hot.axis + 1 == 2
    if not is_indicator or hot.shape[1] != len(weights) or weights.ndim != 2 or not weights.size:
        return None
    if not np.isfinite(weights).all():
        return None
    ids = hot.indices
    keep = None if ids.within(0, len(weights) - 1) else ~ops.outside(ids, len(weights))
    return ops.EmbeddingBag(op.b, ids, keep, None, None, None, lookup_node=hot.origin)


@rule(ops.ReduceSum, stage="instructions")
def weighted_sum_of_rows(op: ops.ReduceSum) -> Value | None:
    """Experts under a gate, or a sequence under attention, are added without storing the terms."""
    if not isinstance(op.x, ops.Multiply) or (op.axes, op.x.rank, op.dtype) != ((1,), 3, F32):
        return None
    rows, weights = op.x.inputs[::-1] if op.x.left.shape[-1:] == (1,) else op.x.inputs
    if rows.rank != 3 or weights.shape != (*rows.shape[:2], 1) or rows.shape[2] == 1:
        return None
    parts = rows.parts if isinstance(rows, ops.Stack) and rows.axis == 1 else ()
    if 0 < len(parts) <= _MOST_EXPERTS and len({x.shape for x in parts}) == 1:
        gates = [ops.gather(weights, k, 1) for k in range(len(parts))]
        total = reduce(Value.__add__, map(Value.__mul__, parts, gates))
        return ops.expand_dims(total, 1) if op.keep_dims else total
    total = ops.MatMul(ops.expand_dims(ops.squeeze(weights, 2), 1), rows)
    return total if op.keep_dims else ops.squeeze(total, 1)


def _only_adds(x: Value) -> bool:
    is_bag = isinstance(x, ops.EmbeddingBag) and x.combiner == "sum" and x.default_id is None
    return is_bag and x.dtype == F32


def _is_narrow_product(x: Value) -> bool:
    if not isinstance(x, ops.MatMul) or x.transpose_a or x.transpose_b or x.b.const is None:
        return False
    return x.a.rank == x.b.rank == 2 and len(x.b.const) <= _WIDEST_TERM


@rule(ops.AddN, stage="kernels")
def grouped_terms(op: ops.AddN) -> Value | None:
    """Bags add into one matrix, and narrow products are one product of their concatenation."""
    bags, products = ([*filter(test, op.terms)] for test in (_only_adds, _is_narrow_product))
    bags, products = (group if len(group) > 1 else [] for group in (bags, products))
    if not bags and not products:
        return None
    grouped = {*bags, *products}
    terms = [x for x in op.terms if x not in grouped]
    if bags:
        terms.append(ops.SumOfBags(tuple(bags)))
    if products:
        columns, weights = zip(*(x.op.inputs for x in products))
        stacked = np.concatenate([w.const for w in weights])
        terms.append(ops.MatMul(ops.concat(columns, 1), ops.const(stacked)))
    return ops.AddN(tuple(terms)) if len(terms) > 1 else terms[0]
