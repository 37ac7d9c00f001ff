"""Reading and writing at coordinates, through flat positions of 32 bits."""

from mo_ext.ir import I32, STRING, Value, current_scope, dims, lowering

from ...core.arithmetic import maximum
from ...core.checks import check, check_index, check_same_size
from ...core.constants import zero_of
from ...core.coordinates import (
    GatherNd,
    OneHot,
    ScatterAt,
    WithLength,
    flat_positions,
    one_for_each,
    scatter_rows,
    with_spare_row,
)
from ...core.elementwise import as_index, cast, where
from ...core.indexing import gather
from ...core.logic import equal, not_equal
from ...core.movement import arange, broadcast_to, full
from ...core.scatter import Combiner
from ...core.shapes import concat, expand_dims, expand_to_rank, product_of, reshape, size, sizes
from ...sparse.sparse_tensors import SparseToDense, dense_sizes


@lowering(GatherNd)
def _gather_nd(op: GatherNd) -> Value:
    extent, rest = sizes(op.params)[: op.depth], sizes(op.params)[op.depth :]
    positions, bad = flat_positions(op.indices, extent)
    _check_indices(bad, product_of(extent), op.ignores_bad)
    rows = reshape(op.params, [product_of(extent), *rest])
    if not rows.is_float and dims.lower_bound(rows.shape[0]) < 1:
        rows = with_spare_row(rows)  # the runtime would read outside an empty tensor
    picked = gather(rows, positions)
    if not (op.ignores_bad or current_scope().ignores_bad_indices):
        return picked
    return where(expand_to_rank(bad, picked.rank), zero_of(picked.dtype), picked)


@lowering(OneHot)
def _one_hot(op: OneHot) -> Value:
    check(op.depth < 0, "the depth is negative")
    chosen = expand_dims(as_index(op.indices, op.shape[op.axis]), op.axis)
    classes = expand_to_rank(arange(op.depth, I32), op.rank - op.axis)
    return where(equal(chosen, classes), op.on, op.off)


def _check_indices(bad: Value, count: Value, ignores_bad: bool) -> None:
    if ignores_bad:
        check_index(bad & equal(count, 0), "there are indices into an empty tensor")
    else:
        check_index(bad, "an index is out of range")


def _scatter_list(
    data: Value, indices: Value, updates: Value, reduction: Combiner, ignores_bad: bool = False
) -> Value:
    """`data`, updated at a matrix of `indices`. Of repeats that do not combine, the last wins."""
    depth = data.rank - updates.rank + 1
    extent, rest = sizes(data)[:depth], sizes(data)[depth:]
    updates = one_for_each(indices, updates)
    positions, bad = flat_positions(indices, extent)
    count = product_of(extent)
    _check_indices(bad, count, ignores_bad)
    rows = reshape(data, [count, *rest])
    skips = ignores_bad or current_scope().ignores_bad_indices
    if bad.is_always(False) or (count.bounds[0] > 0 and not skips):
        return reshape(scatter_rows(rows, positions, updates, reduction), sizes(data))
    positions = where(bad, cast(count, I32), positions)
    updated = scatter_rows(with_spare_row(rows), positions, updates, reduction)
    return reshape(updated[:-1], sizes(data))


@lowering(SparseToDense)
def _sparse_to_dense(op: SparseToDense) -> Value:
    indices, values = op.indices, op.values
    extent = dense_sizes(op.dense_shape)
    check_same_size(indices, 1, op.dense_shape, 0, "the indices do not have the shape's rank")
    if not values.rank:
        values = broadcast_to(values, [size(indices, 0)])
    dense = _scatter_list(broadcast_to(op.default, extent), indices, values, "none")
    if op.validate:
        positions, _ = flat_positions(indices, extent)
        check_index(positions[1:] <= positions[:-1], "an index is out of order or repeated")
    return dense


@lowering(ScatterAt)
def _scatter_at(op: ScatterAt) -> Value:
    data = broadcast_to(op.data, dense_sizes(op.extent)) if op.extent else op.data
    indices, updates = _as_list(data, op.indices, op.updates)
    if op.dtype != STRING or op.reduction == "none":
        return _scatter_list(data, indices, updates, op.reduction, op.ignores_bad)
    slots = full(sizes(data)[: op.depth], 0, I32)
    counts = _scatter_list(slots, indices, full([size(indices, 0)], 1, I32), "sum", True)
    check(counts > 1, "OpenVINO cannot join strings at a repeated index")
    return _scatter_list(data, indices, updates, "none", op.ignores_bad)


def _as_list(tensor: Value, indices: Value, updates: Value) -> tuple[Value, Value]:
    """The indices as a matrix, and the updates with one slice for each of its rows."""
    lead = indices.rank - 1
    depth = tensor.rank - (updates.rank - lead)
    problem = "the updates do not have the shape of the indexed slices"
    # `_scatter_list` compares the lengths of a plain list.
    matching = [(indices, axis, axis) for axis in range(lead if lead > 1 else 0)]
    matching += [(tensor, axis, axis - depth + lead) for axis in range(depth, tensor.rank)]
    for source, axis, updates_axis in matching:
        check_same_size(source, axis, updates, updates_axis, problem)
    check(not_equal(size(indices, -1), depth), "an index has the wrong length")
    count = product_of(sizes(indices)[:lead])
    rows = count if lead > 1 else size(updates, 0)
    slices = reshape(updates, [rows, *sizes(tensor)[depth:]])
    return reshape(indices, [count, depth]), slices


@lowering(WithLength)
def _with_length(op: WithLength) -> Value:
    """The check may come last, so the layers before it must not meet another length."""
    x, count, rest = op.x, op.length, sizes(op.x)[1:]
    if x.shape == op.shape:
        return x
    missing = broadcast_to(zero_of(x.dtype), [maximum(count - size(x, 0), 0), *rest])
    return reshape(concat([x, missing])[:count], [count, *rest])
