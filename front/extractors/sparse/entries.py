"""Ops that rearrange a sparse tensor's entries, or make it dense."""

from itertools import pairwise

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I64, Value

from ...extractor import extractor
from ..array.axes import axis_of
from .sparse_tensor import SORT_LIMIT, SparseTensor, check_same_extent, with_rank


@extractor(
    "SparseFillEmptyRows", limits="On OpenVINO alone, more than 2^24 unsorted entries raise."
)
def sparse_fill_empty_rows(
    indices: Value, values: Value, dense_shape: Value, default: Value
) -> dict[str, Value]:
    if dense_shape.items is None and indices.rank == 2 and isinstance(indices.shape[1], int):
        indices, dense_shape = with_rank(indices, dense_shape)
    names = ("output_indices", "output_values", "empty_row_indicator", "reverse_index_map")
    return dict(zip(names, ops.SparseFillEmptyRows(indices, values, dense_shape, default).outputs))


@extractor("SparseToDense")
def sparse_to_dense(
    indices: Value, shape: Value, values: Value, default: Value, *, validate_indices: bool = True
) -> Value:
    if indices.rank < 2:
        indices = ops.reshape(indices, [ops.size(indices), 1])
    if shape.items is None:
        indices, shape = with_rank(indices, shape)
    return ops.SparseToDense(indices, shape, values, default, validate_indices)


@extractor(
    "SparseReshape",
    limits="The new rank must be known. On OpenVINO alone, indices out of range raise.",
)
def sparse_reshape(indices: Value, shape: Value, new_shape: Value) -> dict[str, Value]:
    if shape.items is None:
        indices, shape = with_rank(indices, shape)
    reshaped = ops.SparseReshape(indices, shape, new_shape)
    return dict(zip(("output_indices", "output_shape"), reshaped.outputs))


@extractor("SparseReorder", limits=SORT_LIMIT)
def sparse_reorder(indices: Value, values: Value, shape: Value) -> dict[str, Value]:
    ordered = SparseTensor.of(indices, values, shape).sorted()
    return {"output_indices": ordered.indices, "output_values": ordered.values}


@extractor("SparseSlice")
def sparse_slice(
    indices: Value, values: Value, shape: Value, start: Value, size: Value
) -> dict[str, Value]:
    indices, shape, start, size = with_rank(indices, shape, start, size)
    ops.check(size < 0, "a size is negative")
    tensor = SparseTensor.of(indices, values, shape)
    is_inside = (tensor.indices >= start) & (tensor.indices < start + size)
    kept = tensor.where(ops.reduce_all(is_inside, 1))
    new_shape = ops.maximum(ops.minimum(shape - start, size), 0)
    return SparseTensor(kept.indices - start, kept.values, new_shape).outputs


@extractor("SparseSplit", limits="The axis must be a constant.")
def sparse_split(
    split_dim: Value, indices: Value, values: Value, shape: Value, *, num_split: int
) -> dict[str, list[Value]]:
    tensor = SparseTensor.of(indices, values, shape)
    if num_split < 1:
        raise OpError("num_split must be positive")
    axis = ops.normal_axis(axis_of(split_dim), tensor.rank)
    length, column = tensor.shape[axis], ops.gather(tensor.indices, axis, 1)
    ops.check(length < num_split, "there are more pieces than the axis is long")
    tensor.check_in_range()
    # The first pieces are one longer than the others.
    short, longer = length // num_split, length % num_split
    ends = [short * piece + ops.minimum(longer, piece) for piece in range(num_split + 1)]
    pieces = []
    for start, stop in pairwise(ends):
        kept = tensor.where((column >= start) & (column < stop))
        moved = kept.indices - _along(axis, start, tensor.rank)
        pieces.append(SparseTensor(moved, kept.values, _resized(tensor.shape, axis, stop - start)))
    return {name: [piece.outputs[name] for piece in pieces] for name in tensor.outputs}


@extractor("SparseConcat", limits=SORT_LIMIT)
def sparse_concat(*inputs: Value, concat_dim: int) -> dict[str, Value]:
    count = len(inputs) // 3
    parts = [SparseTensor.of(*inputs[part::count]).narrowed() for part in range(count)]
    shape = parts[0].shape
    axis = ops.normal_axis(concat_dim, parts[0].rank)
    length, moved = ops.const(0, I64), []
    for part in parts:
        if part.rank != parts[0].rank:
            raise OpError("the ranks differ")
        check_same_extent(_resized(shape, axis, part.shape[axis]), part.shape, "the shapes differ")
        ops.check_index(ops.equal(part.shape, 0) & (part.length > 0), "an empty tensor has entries")
        moved.append(part.indices + _along(axis, ops.Coordinates(length), part.rank))
        length += part.shape[axis]
    values = ops.concat([part.values for part in parts])
    return SparseTensor(ops.concat(moved), values, _resized(shape, axis, length)).sorted().outputs


def _along(axis: int, distance: Value, rank: int) -> Value:
    return ops.vector([distance if other == axis else 0 for other in range(rank)])


def _resized(shape: Value, axis: int, length: Value) -> Value:
    lengths = ops.elements_of(shape)
    return ops.vector([*lengths[:axis], length, *lengths[axis + 1 :]])
