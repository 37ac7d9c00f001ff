"""Computes once what a model repeats for each candidate.

A ranking model tiles one user's features across its candidates. Each rule moves such a repetition
below an op that treats all rows alike, so that the op sees the user's row only.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeGuard

import numpy as np

from mo_ext import ops
from mo_ext.ir import I64, Op, Value, dims

from ..rewriter import rule

_FEWEST_COPIES = 4
_NARROWEST_SHARE = 8  # columns of a product that are worth a product of their own
_NARROWEST_TILED_SHARE = 64  # where the result has to be tiled and added
_UNEVEN = "the concatenated tensors differ in size"


class Repeated(NamedTuple):
    """`source`, repeated along one axis."""

    source: Value
    axis: int
    times: Value
    """How many copies if it `is_tiled`, or else the new length of an axis of length one."""
    is_tiled: bool

    @property
    def pattern(self) -> object:
        """Equal for repetitions whose rows line up."""
        return self.times.as_dims(), self.is_tiled, self.source.shape[self.axis]

    def around(self, x: Value, axis: int) -> Value:
        """`x`, repeated in the same way along `axis`."""
        sizes = [ops.const(1)] * x.rank if self.is_tiled else ops.sizes(x)
        sizes[axis] = self.times
        return (ops.Tile if self.is_tiled else ops.Broadcast)(x, ops.vector(sizes))


def repeats_a_tensor(value: Value) -> TypeGuard[ops.Broadcast | ops.Tile]:
    return isinstance(value, ops.Broadcast | ops.Tile) and value.x.const is None


def _repeated(value: Value) -> Repeated | None:
    if not repeats_a_tensor(value) or 0 in value.shape:  # without elements, all sizes look alike
        return None
    x, counts = ops.expand_dims(value.x, range(value.rank - value.x.rank)), value.inputs[1]
    axes = [axis for axis in range(value.rank) if x.shape[axis] != value.shape[axis]]
    if len(axes) != 1:
        return None
    is_tiled = isinstance(value, ops.Tile)
    if not is_tiled and x.shape[axes[0]] != 1:
        return None
    return Repeated(x, axes[0], ops.cast(counts[axes[0]], I64), is_tiled)


def _alike(values: Sequence[Value]) -> list[Repeated] | None:
    """The repetitions, if each of the values is one, and all line up along one axis."""
    found = [each for value in values if (each := _repeated(value))]
    ways = {(each.pattern, each.axis) for each in found}
    return found if len(found) == len(values) and len(ways) == 1 else None


@rule(ops.Elementwise, stage="broadcasts")
def repeat_after_elementwise(op: ops.Elementwise) -> Value | None:
    """f(repeat(a), repeat(b), c) is repeat(f(a, b, c)), where c does not vary along the axis."""
    first = next(filter(None, map(_repeated, op.inputs)), None)
    if first is None:
        return None
    back = first.axis - first.source.rank
    sources = {}
    for x in op.inputs:
        if x.rank >= -back and x.shape[back] != 1:
            own = _repeated(x)
            if not own or own.pattern != first.pattern or own.axis - x.rank != back:
                return None
            sources[x] = own.source
    if not sources:
        return None
    return first.around(op.map_inputs(lambda x: sources.get(x, x)), op.rank + back)


def _only_if_used(ids: Value, repeated: Repeated) -> Value:
    """Without any candidate, TensorFlow does not look at the user's ids."""
    return ids if repeated.times.bounds[0] > 0 else ops.where(repeated.times > 0, ids, 0)


@rule(ops.Take, ops.Gather, stage="broadcasts")
def repeat_after_lookup(op: ops.Take | ops.Gather) -> Value | None:
    """table[repeat(ids)] is repeat(table[ids])."""
    ids = _repeated(op.indices)
    if not ids or op.batch_dims or dims.lower_bound(op.data.shape[op.axis]) < 1:
        return None
    given = _only_if_used(ids.source, ids) if isinstance(op, ops.Take) else ids.source
    return ids.around(op.replace(indices=given), op.axis + ids.axis)


@rule(ops.EmbeddingBag, stage="broadcasts")
def repeat_after_bag(op: ops.EmbeddingBag) -> Value | None:
    """The bags of repeated rows of ids are one bag, repeated."""
    ports = [x for x in (op.ids, op.keep, op.weights) if x]
    if op.rows or not (found := _alike(ports)) or found[0].axis:
        return None
    sources = {x: each.source for x, each in zip(ports, found)}
    sources[op.ids] = _only_if_used(sources[op.ids], found[0])
    return found[0].around(op.map_inputs(lambda x: sources.get(x, x)), 0)


def _axis_after(op: Op, axis: int) -> int | None:
    """Where an axis of the first input ends up, if `op` treats all positions along it alike."""
    match op:
        case ops.Reduction(_, axes, keep_dims) if axis not in axes:
            return axis if keep_dims else axis - sum(other < axis for other in axes)
        case ops.Standardize(_, axes) if axis not in [other % op.rank for other in axes]:
            return axis
        case ops.Softmax() | ops.LogSoftmax() | ops.CumSum() | ops.Slice():
            return axis if op.axis % op.rank != axis else None
        case ops.Transpose(_, order):
            return order.index(axis)
        case ops.OneHot():
            return axis + (op.axis <= axis)
        case ops.Gather(_, indices, along, 0) if along != axis:
            return axis if axis < along else axis + indices.rank - 1
    return None


@rule(
    *(ops.Reduction, ops.Standardize, ops.Softmax, ops.LogSoftmax, ops.CumSum, ops.Slice),
    *(ops.Transpose, ops.OneHot, ops.Gather),
    stage="broadcasts",
)
def repeat_after_other_axes(op: Op) -> Value | None:
    """An op that works along other axes commutes with a repetition."""
    x = _repeated(op.inputs[0])
    if not x or (axis := _axis_after(op, x.axis)) is None:
        return None
    return x.around(op.map_inputs(lambda _: x.source, op.fields[:1]), axis)


@rule(ops.View, stage="broadcasts")
def repeat_after_view(op: ops.View) -> Value | None:
    """A change of shape that leaves the repeated axis whole commutes with the repetition."""
    x = _repeated(op.x)
    if not x or op.equalities or op.size != op.x.size:
        return None
    before, length = dims.product(op.x.shape[: x.axis]), op.x.shape[x.axis]
    for axis in range(op.rank):
        others = (*op.shape[:axis], *op.shape[axis + 1 :])
        is_kept = op.shape[axis] == length and dims.product(op.shape[:axis]) == before
        if is_kept and all(dims.lower_bound(dim) > 0 or dim in x.source.shape for dim in others):
            shape = (*op.shape[:axis], x.source.shape[x.axis], *op.shape[axis + 1 :])
            if all(map(ops.has_value, shape)) and _reads_no_sizes(op):
                return x.around(ops.reshape(x.source, [*map(ops.dim_value, shape)]), axis)
    return None


def _reads_no_sizes(op: ops.View) -> bool:
    """Whether inference proved the new shape, so that no error is lost with the op."""
    if not isinstance(op, ops.Reshape):
        return True
    return all(wanted in (dim, -1) for wanted, dim in zip(op.target.as_dims(), op.shape))


@rule(ops.Concat, stage="fuse")
def copies_as_broadcast(op: ops.Concat) -> Value | None:
    """Many copies of one slice, as Keras's `repeat_elements` makes them, are a broadcast."""
    x = op.parts[0]
    if len(op.parts) < _FEWEST_COPIES or len(set(op.parts)) > 1 or x.shape[op.axis] != 1:
        return None
    return Repeated(x, op.axis, ops.const(len(op.parts)), False).around(x, op.axis)


@rule(ops.Concat, ops.Stack, stage="broadcasts")
def repeat_after_concat(op: ops.Concat | ops.Stack) -> Value | None:
    """Parts that are all repeated alike are put together first."""
    if not (found := _alike(op.parts)):
        return None
    axis, joined = found[0].axis, tuple(each.source for each in found)
    if isinstance(op, ops.Stack):
        return found[0].around(op.replace(parts=joined), axis + (op.axis <= axis))
    return found[0].around(op.replace(parts=joined), axis) if axis != op.axis else None


@rule(ops.MatMul, stage="broadcasts")
def repeat_after_product(op: ops.MatMul) -> Value | None:
    """A repeated operand is left to broadcast, or else the product is repeated."""
    for port, other in ("a", op.b), ("b", op.a):
        if not (x := _repeated(getattr(op, port))):
            continue
        back = x.axis - x.source.rank
        if back >= -2:
            if port == "a" and back == (-1 if op.transpose_a else -2):
                return x.around(op.replace(a=x.source), op.rank - 2)
        elif other.rank < -back or other.shape[back] == 1:
            return x.around(op.replace(**{port: x.source}), op.rank + back)
        elif not x.is_tiled and other.shape[back] == getattr(op, port).shape[back]:
            return op.replace(**{port: x.source})
    return None


@rule(ops.MatMul, stage="broadcasts")
def product_by_shares(op: ops.MatMul) -> Value | None:
    """concat(repeat(user), item) @ w is user @ w_user + item @ w_item."""
    a, weights = op.a, op.b.const
    if not isinstance(a, ops.Concat) or a.axis != a.rank - 1 or op.transpose_a:
        return None
    widths = [width for x in a.parts if isinstance(width := x.shape[-1], int)]
    if weights is None or weights.ndim != 2 or len(widths) < len(a.parts):
        return None
    rows = np.split(np.arange(sum(widths)), np.cumsum(widths)[:-1])
    groups: dict[object, list[int]] = defaultdict(list)
    for k, x in enumerate(map(_repeated, a.parts)):
        groups[x and x.axis != a.axis and (x.pattern, x.axis)].append(k)
    shares = [
        members
        for way, members in groups.items()
        if way and sum(len(rows[k]) for k in members) >= _least_share(a.parts[members[0]])
    ]
    rest = [k for k in range(len(rows)) if not any(k in members for members in shares)]
    if not shares or not rest:
        return None

    def product(members: Sequence[int], parts: Sequence[Value]) -> Value:
        own = np.take(weights, np.concatenate([rows[k] for k in members]), int(op.transpose_b))
        return op.replace(a=ops.concat(parts, -1), b=ops.const(own))

    # A sum would broadcast a row that the concatenation rejects.
    for axis in range(a.rank - 1):
        for members in shares:
            ops.check_same_size(a.parts[members[0]], axis, a.parts[rest[0]], axis, _UNEVEN)
    total = product(rest, [a.parts[k] for k in rest])
    for members in shares:
        first = a.parts[members[0]]
        found = _alike([a.parts[k] for k in members])
        assert found
        share = product(members, [each.source for each in found])
        total += found[0].around(share, found[0].axis) if isinstance(first, ops.Tile) else share
    return total


@rule(ops.Add, stage="broadcasts")
def bias_in_the_share(op: ops.Add) -> Value | None:
    """(items + user) + bias is items + (user + bias), where both are products."""
    match op:
        case ops.Add(ops.Add(ops.MatMul() as items, ops.MatMul() as user), bias):
            is_shared = any(a == 1 != b for a, b in zip(user.shape, items.shape))
            if is_shared and bias.const is not None and bias.rank <= 1:
                return items + (user + bias)
    return None


def _least_share(part: Value) -> int:
    return _NARROWEST_TILED_SHARE if isinstance(part, ops.Tile) else _NARROWEST_SHARE
