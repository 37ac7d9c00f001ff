"""Weighted columns skip the pairing of ids and weights when both are padded in the same places.

TensorFlow drops the padding from ids and the zeros from weights, and pairs what is left in order.
Requests nearly always pad both alike, and then each weight belongs to the id in its own place.
"""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from mo_ext import ops
from mo_ext.ir import Value, current_scope

from ..rewriter import rule


def _conditions(mask: Value | None) -> list[Value]:
    """The masks of which `mask` is the conjunction."""
    found: dict[Value, None] = {}
    pending = [mask] if mask else []
    while pending and len(found) < 16:
        value = pending.pop()
        if isinstance(value, ops.LogicalAnd) and value.left.shape == value.right.shape:
            pending += value.right, value.left
        else:
            found[value] = None
    return [*found, *pending]


def _all_but(mask: Value | None, left_out: Iterable[Value]) -> Value | None:
    rest = [condition for condition in _conditions(mask) if condition not in left_out]
    return reduce(Value.__and__, rest) if rest else None


@rule(ops.EmbeddingBag, stage="bags")
def bag_of_positive_weights(op: ops.EmbeddingBag) -> Value | None:
    """A bag can itself drop the ids whose weight is not positive."""
    if op.weights is None:
        return None
    is_positive = op.weights > 0
    match op.keep:  # the bag itself compares the lengths of listed ids and weights
        case ops.LogicalAnd(keep, last) if last is is_positive and keep.shape == op.ids.shape:
            if op.ignores_surplus:
                return op.replace(keep=keep, needs_positive_weights=True)
    if is_positive not in _conditions(op.keep):
        return None
    return op.replace(keep=_all_but(op.keep, [is_positive]), needs_positive_weights=True)


@rule(ops.EmbeddingBag, stage="bags")
def bag_of_paired_weights(op: ops.EmbeddingBag) -> Value | None:
    """An id without a partner may stay in a bag that has no default, with a weight of zero."""
    match op.weights:
        case ops.Spread(ops.Compress(weights, given), slots, needed) if op.default_id is None:
            masks = slots, ops.unviewed(given)
            pairings = (x for x in _conditions(needed) if isinstance(x, ops.Paired))
            paired = [x for x in pairings if (x.slots, x.given) == masks]
            # A weight of zero then tells that an id has no partner, and may be out of range.
            drops_zeros = {ops.not_equal(weights, 0), weights > 0} & {*_conditions(given)}
            if paired and drops_zeros and not op.divides_by_zero:
                placed = ops.PairedWeights(weights, given, slots, _all_but(needed, paired) or slots)
                return op.replace(keep=_all_but(op.keep, paired), weights=placed)
    return None


@rule(ops.SiblingConcat, stage="columns")
def weights_in_place_when_padded_alike(op: ops.SiblingConcat) -> Value | None:
    """Where both masks are equal, paired weights are the weights as they were given."""
    parts = [part for part in op.parts if isinstance(part, ops.PairedWeights)]
    if len(parts) < len(op.parts) or any(x.weights.shape[1:] != x.shape[1:] for x in parts):
        return None
    ports = [
        ops.concat_siblings(list(port), op.axis) for port in zip(*(part.inputs for part in parts))
    ]
    weights, given, slots, _ = ports
    edges = np.cumsum([0, *(part.shape[1] for part in parts)]).tolist()

    def pair_each_column() -> list[Value]:
        columns = []
        for part, start, stop in zip(parts, edges, edges[1:]):
            current_scope().origin = part.origin
            columns.append(ops.PairedWeights(*(port[:, start:stop] for port in ports)))
        return [ops.concat(columns, 1)]

    same_batch = ops.equal(ops.size(slots, 0), ops.size(given, 0))
    alike = same_batch & ~ops.reduce_any(slots ^ given)
    return ops.cond(alike, lambda: [weights], pair_each_column)[0]
