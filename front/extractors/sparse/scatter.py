"""Reading and updating a dense tensor at coordinates."""

from __future__ import annotations

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, STRING, Value, dims

from ...extractor import Extractor, extractor
from ..array.sizes import check_same_length


def _ignores_bad(policy: str) -> bool:
    if policy not in ("", "DEFAULT", "ERROR", "IGNORE"):
        raise OpError(f"its bad_indices_policy '{policy}' is not supported")
    return policy == "IGNORE"


@extractor("GatherNd", limits="The length of an index must be known.")
def gather_nd(params: Value, indices: Value, *, bad_indices_policy: str = "") -> Value:
    return ops.GatherNd(params, indices, _ignores_bad(bad_indices_policy))


def _as_list(tensor: Value, indices: Value, updates: Value) -> tuple[Value, Value]:
    """The indices as a matrix, and the updates with one slice for each of its rows."""
    lead = indices.rank - 1
    depth = tensor.rank - (updates.rank - lead)
    if lead < 1 or not 0 <= depth <= tensor.rank or dims.differ(indices.shape[-1], depth):
        raise OpError("the shapes of the tensor, the indices and the updates do not fit together")
    problem = "the updates do not have the shape of the indexed slices"
    # `scatter_nd` compares the lengths of a plain list.
    matching = [(indices, axis, axis) for axis in range(lead if lead > 1 else 0)]
    matching += [(tensor, axis, axis - depth + lead) for axis in range(depth, tensor.rank)]
    for source, axis, updates_axis in matching:
        check_same_length(source, axis, updates, updates_axis, problem)
    ops.check(ops.not_equal(ops.size(indices, -1), depth), "an index has the wrong length")
    count = ops.product_of(ops.sizes(indices)[:lead])
    rows = count if lead > 1 else ops.size(updates, 0)
    slices = ops.reshape(updates, [rows, *ops.sizes(tensor)[depth:]])
    return ops.reshape(indices, [count, depth]), slices


@extractor("ScatterNd", limits="Repeated indices raise for strings, which TensorFlow would join.")
def scatter_nd(
    indices: Value, updates: Value, shape: Value, *, bad_indices_policy: str = ""
) -> Value:
    if not isinstance(shape.shape[0], int) and indices.rank and isinstance(indices.shape[-1], int):
        shape = ops.reshape(shape, [indices.shape[-1] + updates.rank - indices.rank + 1])
    extent, ignores_bad = ops.dense_sizes(shape), _ignores_bad(bad_indices_policy)
    zeros = ops.broadcast_to(ops.zero_of(updates.dtype), extent)
    indices, updates = _as_list(zeros, indices, updates)
    if updates.dtype != STRING:
        return ops.scatter_nd(zeros, indices, updates, "sum", ignores_bad)
    slots = ops.full(extent[: zeros.rank - updates.rank + 1], 0, I32)
    counts = ops.scatter_nd(slots, indices, ops.full([ops.size(indices, 0)], 1, I32), "sum", True)
    ops.check(counts > 1, "joining strings at a repeated index is not supported")
    return ops.scatter_nd(zeros, indices, updates, "none", ignores_bad)


def _updating(reduction: ops.Combiner, *op_types: str, negates: bool = False) -> Extractor:
    @extractor(*op_types)
    def update(
        tensor: Value, indices: Value, updates: Value, *, bad_indices_policy: str = ""
    ) -> Value:
        indices, updates = _as_list(tensor, indices, -updates if negates else updates)
        return ops.scatter_nd(tensor, indices, updates, reduction, _ignores_bad(bad_indices_policy))

    return update


tensor_scatter_update = _updating("none", "TensorScatterUpdate")
tensor_scatter_add = _updating("sum", "TensorScatterAdd", "ScatterNdNonAliasingAdd")
tensor_scatter_sub = _updating("sum", "TensorScatterSub", negates=True)
tensor_scatter_min = _updating("min", "TensorScatterMin")
tensor_scatter_max = _updating("max", "TensorScatterMax")
