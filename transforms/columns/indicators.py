"""Indicator columns: counting ids without a one-hot tensor, and products with them as lookups."""

import numpy as np

from mo_ext import ops
from mo_ext.ir import I32, Dim, DType, Graph, Op, Operand, Value, dims

from ..rewriter import rule
from .side_by_side import as_slices_of, find_siblings, merge_siblings, preparation, width_of

# A product takes about this many of its terms in the time that a lookup takes one.
_TERMS_PER_LOOKUP = 32
_TYPICAL_PLACES = 8


def _is_indicator(op: Value) -> bool:
    if not isinstance(op, ops.OneHot) or not op.is_float or op.axis != op.rank - 1:
        return False
    return op.on.is_always(1) and op.off.is_always(0) and isinstance(op.shape[-1], int)


def _counted_ids(part: Value) -> Value | None:
    """The matrix of ids, if `part` counts how often each id occurs in each of its rows."""
    match part:
        case ops.ReduceSum(ops.OneHot(ids) as hot, (1,), False) if ids.rank == 2:
            return ids if _is_indicator(hot) else None
        case ops.OneHot(ids) if ids.rank == 1 and _is_indicator(part):
            return ops.expand_dims(ids, 1)
    return None


def _pays_as_lookup(part: Value) -> bool:
    if (ids := _counted_ids(part)) is None:
        return False
    places = ids.shape[1] if isinstance(ids.shape[1], int) else _TYPICAL_PLACES
    return dims.at_most(max(places, 1) * _TERMS_PER_LOOKUP, part.shape[1])


@rule(ops.MatMul, stage="bags")
def indicators_as_lookups(op: ops.MatMul) -> Value | None:
    """counts(ids) @ w is the sum of w's rows at those ids, where w is finite."""
    if op.b.const is None or op.transpose_a or op.a.rank != 2 or op.b.rank != 2:
        return None
    parts = op.a.parts if isinstance(op.a, ops.Concat) and op.a.axis == 1 else (op.a,)
    widths = [part.shape[1] for part in parts if isinstance(part.shape[1], int)]
    if len(widths) < len(parts) or not any(map(_pays_as_lookup, parts)):
        return None
    weights = op.b.const.T if op.transpose_b else op.b.const
    if not np.isfinite(weights).all():
        return None
    terms: list[Value] = []
    for part, rows in zip(parts, np.split(weights, np.cumsum(widths)[:-1])):
        if _pays_as_lookup(part) and (ids := _counted_ids(part)):
            keep = ~ops.outside(ids, len(rows)) if ids.bounds[1] >= len(rows) else ids >= 0
            terms.append(
                ops.EmbeddingBag(
                    ops.const(rows), ids, keep, None, None, None, lookup_node=part.op.origin
                )
            )
        else:
            terms.append(ops.MatMul(part, ops.const(rows)))
    return ops.AddN(tuple(terms)) if len(terms) > 1 else terms[0]


@rule(ops.ReduceSum, stage="columns")
def count_by_scattering(op: ops.ReduceSum) -> Value | None:
    """The sum of one-hot rows adds one at each id."""
    ids = _counted_ids(op)
    if ids is None or ids.shape[1] == 1 or not dims.at_most(_TERMS_PER_LOOKUP, op.shape[1]):
        return None
    return _counts(ops.as_index(ids, op.shape[1]), ops.size(op, 1, I32), 0, op.shape[1], op.dtype)


def _counts(ids: Value, depths: Value, starts: Operand, width: Dim, dtype: DType) -> Value:
    """How often each row holds each id below its depth, in the columns from its start on."""
    is_inside = ~ops.outside(ids, depths)
    zeros = ops.full([ops.size(ids, 0), ops.dim_value(width)], 0, dtype)
    ones = ops.where(is_inside, ops.const(1, dtype), 0)
    return ops.ScatterElements(zeros, ops.where(is_inside, ids, 0) + starts, ones, 1, "sum")


def merge_indicators(flow: Graph) -> Graph:
    """Sibling indicator columns are counted at once, in a matrix of which each is a slice."""
    if not any(isinstance(op, ops.OneHot) for op in flow.ops):
        return flow
    groups = find_siblings(flow, _padded_ids, lambda op, _: op.dtype)
    return merge_siblings(flow, (x for x in groups if len(x) > 1), _counted_together)


def _padded_ids(op: Op) -> Value | None:
    ids = _counted_ids(op)
    is_padded = ids and isinstance(ids.shape[1], int) and 0 not in (ids.shape[1], op.shape[1])
    return ids if is_padded else None


def _counted_together(columns: dict[Value, Value]) -> dict[Value, Value]:
    group = sorted(columns.items(), key=lambda pair: preparation(pair[1]))
    depths = np.array([op.shape[1] for op, _ in group])
    places = [width_of(ids) for _, ids in group]
    ids = ops.concat_siblings([ops.as_index(ids, int(depths.max())) for _, ids in group], 1)
    limits, starts = (ops.const(np.repeat(x, places), I32) for x in (depths, ops.starts_of(depths)))
    counts = _counts(ids, limits, starts, int(depths.sum()), group[0][0].dtype)
    return as_slices_of(counts, [op for op, _ in group])
