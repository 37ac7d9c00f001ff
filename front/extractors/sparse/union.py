"""Element-wise ops on two sparse tensors, over the union of their entries."""

from collections.abc import Callable
from typing import NamedTuple

from mo_ext import ops
from mo_ext.ir import BOOL, Value

from ...extractor import Extractor, extractor
from .sparse_tensor import SORT_LIMIT, SparseTensor, check_same_extent

_LIMITS = f"{SORT_LIMIT} So do unsorted entries there, unless the operands share their indices."


class _Union(NamedTuple):
    """The entries of two sparse tensors in one order. Each field has one row for each."""

    indices: Value
    left: Value
    """The first tensor's value here, or zero."""
    right: Value
    is_shared: Value
    """Whether both tensors have a value here."""


def _union(a: SparseTensor, b: SparseTensor) -> _Union:
    """Where an index repeats, its k-th entries in the two tensors are partners."""
    check_same_extent(a.shape, b.shape, "the shapes of the operands differ")
    if a.indices is b.indices:
        return _Union(a.indices, a.values, b.values, ops.full_like(a.values, True, BOOL))
    a, b = a.narrowed(), b.narrowed()
    left, right = ops.MergeEntries(a.indices, b.indices).outputs
    has_left = left < a.length
    return _Union(
        ops.gather(ops.concat([a.indices, b.indices]), ops.where(has_left, left, left + right)),
        ops.gather(ops.with_spare_row(a.values), left),
        ops.gather(ops.with_spare_row(b.values), right),
        has_left & (right < b.length),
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
    is_kept = ~union.is_shared | is_large
    kept = SparseTensor(union.indices, sums, a.shape).where(is_kept)
    return dict(zip(("sum_indices", "sum_values", "sum_shape"), kept))


def _extreme(op_type: str, function: Callable[[Value, Value], Value]) -> Extractor:
    @extractor(op_type, limits=_LIMITS)
    def choose(*inputs: Value) -> dict[str, Value]:
        a, b = SparseTensor.of(*inputs[:3]), SparseTensor.of(*inputs[3:])
        a.check_in_range()
        b.check_in_range()
        union = _union(a, b)
        return {"output_indices": union.indices, "output_values": function(union.left, union.right)}

    return choose


sparse_sparse_maximum = _extreme("SparseSparseMaximum", ops.maximum)
sparse_sparse_minimum = _extreme("SparseSparseMinimum", ops.minimum)
