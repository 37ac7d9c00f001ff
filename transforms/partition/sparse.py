"""Gives the sparse ops the types and forms that their kernels take."""

from mo_ext import ops
from mo_ext.ir import F16, F32, I32, I64, Op, Value

from ..rewriter import Replacement, rule

_INDEX_PORTS: dict[type[Op], tuple[str, ...]] = {
    ops.GatherElements: ("indices",),
    ops.GatherNd: ("indices",),
    ops.OneHot: ("indices", "depth"),
    ops.ScatterAt: ("indices", "extent"),
    ops.ScatterElements: ("indices",),
    ops.ScatterND: ("indices",),
    ops.StableOrder: ("keys",),
}


@rule(*_INDEX_PORTS, stage="instructions", is_needed=True)
def wide_positions(op: Op) -> Replacement:
    """Kernels read positions of 32 or 64 bits."""
    widened = op.map_inputs(
        lambda x: x if x.dtype in (I32, I64) else ops.cast(x, I64), _INDEX_PORTS[type(op)]
    )
    return None if widened is op else widened.outputs


@rule(ops.ScatterAt, ops.ScatterND, stage="instructions", is_needed=True)
def combine_in_float32(op: Op) -> Value | None:
    """Kernels only move float16."""
    if op.dtype != F16:
        return None
    return ops.cast(op.map_inputs(lambda x: ops.cast(x, F32) if x.dtype == F16 else x), F16)
