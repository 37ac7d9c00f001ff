"""Element-wise ops on two sparse tensors, over the union of their entries."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from mo_ext import ops
from mo_ext.ir import BOOL, I32, Value

from ...extractor import Extractor, extractor
from .sparse_tensor import SORT_LIMIT, Runs, SparseTensor, check_same_extent, run_starts

_LIMITS = f"Unsorted entries raise, unless the operands share their indices. {SORT_LIMIT}"


class _Union(NamedTuple):
    """The entries of two sparse tensors in one order. Each field has one row for each."""

    indices: Value
    left: Value
    """The first tensor's value here, or zero."""
    right: Value
    is_shared: Value
    """Whether both tensors have a value here."""
    is_distinct: Value
    """False for an entry of the second tensor that went to its partner in the first."""


def _union(a: SparseTensor, b: SparseTensor) -> _Union:
    """Where an index repeats, its k-th entries in the two tensors are partners."""
    check_same_extent(a.shape, b.shape, "the shapes of the operands differ")
    if a.indices is b.indices:
        everywhere = ops.full_like(a.values, True, BOOL)
        return _Union(a.indices, a.values, b.values, everywhere, everywhere)
    a, b = a.narrowed(), b.narrowed()
    for keys in (a.keys(), b.keys()):
        ops.check(
            ops.falls(keys), "the entries are not sorted; pass them through tf.sparse.reorder"
        )
    both = a.followed_by(b)
    order = ops.stable_order(*both.keys())
    both, is_left = both.at(order), order < a.length
    runs = Runs(run_starts(both.keys(), both.length))
    lefts, rights = runs.combine(is_left, "sum"), runs.combine(~is_left, "sum")
    has_moved = ~is_left & (runs.offsets < 2 * lefts)
    places = ops.arange(both.length, I32) - ops.where(has_moved, lefts, 0)
    own_right = ops.where(is_left, 0, both.values)
    return _Union(
        both.indices,
        ops.where(is_left, both.values, 0),
        ops.ScatterElements(own_right, places, own_right),
        is_left & (runs.offsets < rights),
        ~has_moved,
    )


@extractor("SparseAdd", irrelevant=["Treal"], limits=_LIMITS)
def sparse_add(
    a_indices: Value,
    a_values: Value,
    a_shape: Value,
    b_indices: Value,
    b_values: Value,
    b_shape: Value,
    threshold: Value,
) -> dict[str, Value]:
    a = SparseTensor.of(a_indices, a_values, a_shape)
    union = _union(a, SparseTensor.of(b_indices, b_values, b_shape))
    sums = union.left + union.right
    is_large = ops.Abs(sums) >= ops.cast(threshold, sums.dtype)
    is_kept = union.is_distinct & (~union.is_shared | is_large)
    kept = SparseTensor(union.indices, sums, a.shape).where(is_kept)
    return dict(zip(("sum_indices", "sum_values", "sum_shape"), kept))


def _extreme(op_type: str, function: Callable[[Value, Value], Value]) -> Extractor:
    @extractor(op_type, limits=_LIMITS)
    def choose(*inputs: Value) -> dict[str, Value]:
        a, b = SparseTensor.of(*inputs[:3]), SparseTensor.of(*inputs[3:])
        a.check_in_range()
        b.check_in_range()
        union = _union(a, b)
        chosen = SparseTensor(union.indices, function(union.left, union.right), a.shape)
        return dict(zip(("output_indices", "output_values"), chosen.where(union.is_distinct)))

    return choose


sparse_sparse_maximum = _extreme("SparseSparseMaximum", ops.maximum)
sparse_sparse_minimum = _extreme("SparseSparseMinimum", ops.minimum)
