"""Reading and updating a dense tensor at coordinates."""

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import Value

from ...extractor import Extractor, extractor


def _ignores_bad(policy: str) -> bool:
    if policy not in ("", "DEFAULT", "ERROR", "IGNORE"):
        raise OpError(f"its bad_indices_policy '{policy}' is not supported")
    return policy == "IGNORE"


@extractor("GatherNd", limits="The length of an index must be known.")
def gather_nd(params: Value, indices: Value, *, bad_indices_policy: str = "") -> Value:
    return ops.GatherNd(params, indices, _ignores_bad(bad_indices_policy))


@extractor("ScatterNd", limits="On OpenVINO alone, repeated indices raise for strings.")
def scatter_nd(
    indices: Value, updates: Value, shape: Value, *, bad_indices_policy: str = ""
) -> Value:
    if not isinstance(shape.shape[0], int) and indices.rank and isinstance(indices.shape[-1], int):
        shape = ops.reshape(shape, [indices.shape[-1] + updates.rank - indices.rank + 1])
    zero = ops.zero_of(updates.dtype)
    return ops.ScatterAt(zero, indices, updates, shape, "sum", _ignores_bad(bad_indices_policy))


def _updating(reduction: ops.Combiner, *op_types: str, negates: bool = False) -> Extractor:
    @extractor(*op_types)
    def update(
        tensor: Value, indices: Value, updates: Value, *, bad_indices_policy: str = ""
    ) -> Value:
        updates = -updates if negates else updates
        if reduction in ("min", "max") and updates.is_float:
            # TensorFlow keeps the old value where the update is NaN.
            loser = np.inf if reduction == "min" else -np.inf
            updates = ops.where(ops.IsNaN(updates), loser, updates)
        return ops.scatter_nd(tensor, indices, updates, reduction, _ignores_bad(bad_indices_policy))

    return update


tensor_scatter_update = _updating("none", "TensorScatterUpdate")
tensor_scatter_add = _updating("sum", "TensorScatterAdd", "ScatterNdNonAliasingAdd")
tensor_scatter_sub = _updating("sum", "TensorScatterSub", negates=True)
tensor_scatter_min = _updating("min", "TensorScatterMin")
tensor_scatter_max = _updating("max", "TensorScatterMax")
