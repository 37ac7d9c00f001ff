"""Arithmetic on sparse tensors. None of it makes the sparse operand dense."""

from collections.abc import Callable

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, Value, dims

from ...extractor import Extractor, extractor
from ..math.arithmetic import quotient
from .sparse_tensor import SORT_LIMIT, SparseTensor, check_same_extent, with_rank


@extractor("SparseTensorDenseAdd")
def sparse_tensor_dense_add(indices: Value, values: Value, shape: Value, dense: Value) -> Value:
    dense_shape = ops.shape_of(dense, shape.dtype)
    indices, shape, _ = with_rank(indices, shape, dense_shape)
    check_same_extent(shape, dense_shape, "the shapes of the operands differ")
    tensor = SparseTensor.of(indices, values, shape)
    return ops.scatter_nd(dense, tensor.indices, tensor.values, "sum")


@extractor("SparseTensorDenseMatMul")
def sparse_tensor_dense_mat_mul(
    indices: Value,
    values: Value,
    shape: Value,
    b: Value,
    *,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Value:
    if b.rank != 2:
        raise OpError("the dense operand must be a matrix")
    indices, shape, _ = with_rank(indices, shape, ops.shape_of(b))
    a, b = SparseTensor.of(indices, values, shape), ops.transpose(b) if adjoint_b else b
    outer, inner = (1, 0) if adjoint_a else (0, 1)
    check_same_extent(shape[inner][None], ops.size(b, 0)[None], "the inner sizes differ")
    rows, columns = (ops.gather(a.indices, axis, 1) for axis in (outer, inner))
    ops.check_index(rows < 0, "an index is out of range")
    if b.shape[1] == 1:  # the runtime scatters single numbers much faster than rows of one
        products = ops.take(ops.flatten(b), columns) * a.values
        return ops.SegmentReduce(products, rows, shape[outer], "sum", False)[:, None]
    products = ops.take(b, columns) * a.values[:, None]
    return ops.SegmentReduce(products, rows, shape[outer], "sum", False)


def _dense_at_entries(tensor: SparseTensor, dense: Value) -> Value:
    """The element of `dense`, broadcast to the sparse tensor's shape, at each entry."""
    problem = "the dense operand does not broadcast to the sparse one's shape"
    skipped = tensor.rank - dense.rank
    if skipped < 0:
        raise OpError(problem)
    bad = ops.reduce_any(tensor.check_in_range(), 1)
    if not dense.rank:
        return ops.zero_where_ignored(bad, ops.broadcast_to(dense, [tensor.length]))
    lengths, wanted = ops.shape_of(dense), tensor.shape[skipped:]
    if any(dims.differ(n, 1) and dims.differ(n, m) for n, m in zip(dense.shape, wanted.as_dims())):
        raise OpError(problem)
    ops.check(ops.not_equal(lengths, 1) & ops.not_equal(lengths, wanted), problem)
    indices = ops.minimum(ops.as_index(tensor.indices[:, skipped:]), ops.cast(lengths, I32) - 1)
    return ops.zero_where_ignored(bad, ops.GatherNd(dense, indices))


def _divide(x: Value, divisor: Value) -> Value:
    ops.check(ops.equal(divisor, 0), "the divisor is zero")  # here even for floats
    return quotient(x, divisor)


def _with_dense(op_type: str, function: Callable[[Value, Value], Value]) -> Extractor:
    @extractor(op_type)
    def combine(indices: Value, values: Value, shape: Value, dense: Value) -> Value:
        tensor = SparseTensor.of(indices, values, shape)
        return function(tensor.values, _dense_at_entries(tensor, dense))

    return combine


sparse_dense_add = _with_dense("SparseDenseCwiseAdd", ops.Add)
sparse_dense_multiply = _with_dense("SparseDenseCwiseMul", ops.Multiply)
sparse_dense_divide = _with_dense("SparseDenseCwiseDiv", _divide)


def _kept_axes(tensor: SparseTensor, axes: Value) -> list[int]:
    reduced = {ops.normal_axis(int(axis), tensor.rank) for axis in axes.constant("the axes").flat}
    return [axis for axis in range(tensor.rank) if axis not in reduced]


def _reducing_to_dense(op_type: str, combiner: ops.SegmentCombiner) -> Extractor:
    limits = "The axes must be constant. On OpenVINO alone, indices out of range raise."

    @extractor(op_type, limits=limits)
    def reduce(
        indices: Value, values: Value, shape: Value, axes: Value, *, keep_dims: bool = False
    ) -> Value:
        tensor = SparseTensor.of(indices, values, shape)
        kept = _kept_axes(tensor, axes)
        extent = ops.dense_sizes(ops.vector([tensor.shape[axis] for axis in kept]))
        coordinates = ops.gather(tensor.indices, ops.const(kept, I32), 1)
        cells, count = ops.ReducedCells(coordinates, tuple(extent)), ops.product_of(extent)
        flat = ops.SegmentReduce(tensor.values, cells, count, combiner, False, empty_is_zero=True)
        reduced = [axis for axis in range(tensor.rank) if keep_dims and axis not in kept]
        return ops.expand_dims(ops.reshape(flat, extent), reduced)

    return reduce


def _reducing_to_sparse(op_type: str, combiner: ops.SegmentCombiner) -> Extractor:
    @extractor(op_type, limits=f"The axes must be constant. {SORT_LIMIT}")
    def reduce(
        indices: Value, values: Value, shape: Value, axes: Value, *, keep_dims: bool = False
    ) -> dict[str, Value]:
        tensor = SparseTensor.of(indices, values, shape)
        kept = _kept_axes(tensor, axes)
        tensor = tensor.sorted(kept)
        runs = ops.EntryRuns(ops.run_starts(tensor.keys(kept), tensor.length))
        firsts = tensor._replace(values=runs.combine(tensor.values, combiner)).where(runs.starts)
        shown = range(tensor.rank) if keep_dims else kept
        indices = ops.gather(firsts.indices, ops.const(shown, I32), 1)
        indices *= ops.const([axis in kept for axis in shown], I64)
        shape = ops.vector([tensor.shape[axis] if axis in kept else 1 for axis in shown])
        return SparseTensor(indices, firsts.values, shape).outputs

    return reduce


sparse_reduce_sum = _reducing_to_dense("SparseReduceSum", "sum")
sparse_reduce_max = _reducing_to_dense("SparseReduceMax", "max")
sparse_reduce_sum_sparse = _reducing_to_sparse("SparseReduceSumSparse", "sum")
sparse_reduce_max_sparse = _reducing_to_sparse("SparseReduceMaxSparse", "max")


@extractor("SparseSoftmax", limits=SORT_LIMIT)
def sparse_softmax(indices: Value, values: Value, shape: Value) -> Value:
    # TensorFlow gives the results in sorted order, whatever the order of the indices.
    tensor = SparseTensor.of(indices, values, shape).sorted()
    if tensor.rank < 2:
        raise OpError("the sparse tensor needs two axes or more")
    rows = ops.EntryRuns(ops.run_starts(tensor.keys()[:-1], tensor.length))
    powers = ops.Exp(tensor.values - rows.combine(tensor.values, "max"))
    return powers / rows.combine(powers, "sum")
