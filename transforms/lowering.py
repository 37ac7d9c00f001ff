"""Replaces every op that OpenVINO lacks by those that it has."""

from __future__ import annotations

from mo_ext import ops
from mo_ext.ir import STRING, Check, Op, Value, dims

from .rewriter import Replacement, rule


@rule(Op, stage="lower")
def lower(op: Op) -> Replacement:
    """An op without an opset is its lowering."""
    if op.opset is not None or isinstance(op, Check | ops.Assume | ops.WordMarker):
        return None
    return op.lower()


@rule(Op, stage="lower")
def nothing_to_compute(op: Op) -> Value | None:
    """A tensor that is always empty is only a shape. Many layers crash the runtime on one."""
    if op.opset is None or op.output_names is not None or 0 not in op.shape or not op.inputs:
        return None
    if op.dtype == STRING or not all(map(ops.has_value, op.shape)):
        return None
    if isinstance(op, ops.Broadcast) and op.x.const is not None:
        return None
    return ops.full([ops.dim_value(dim) for dim in op.shape], 0, op.dtype)


@rule(ops.Slice, stage="lower")
def forward_slice(op: ops.Slice) -> Value | None:
    """A backward slice is a forward one of the reversed tensor.

    It must be empty when it starts before the front, but the runtime then gives the first element.
    """
    (start,) = op.start.as_dims()
    if op.step > 0 or dims.at_most(-1, start) or dims.at_most(-op.x.shape[op.axis], start):
        return None
    backwards = op.x[(slice(None),) * op.axis + (slice(None, None, -1),)]
    return ops.Slice(backwards, -1 - op.start, -1 - op.stop, op.axis, -op.step)


@rule(ops.Gather, stage="lower")
def gather_without_batch(op: ops.Gather) -> Value | None:
    """A batch of one is no batch. The runtime crashes on it."""
    if not op.batch_dims or not op.data.shape[0] == op.indices.shape[0] == 1:
        return None
    data, indices = ops.squeeze(op.data, 0), ops.squeeze(op.indices, 0)
    return ops.expand_dims(ops.Gather(data, indices, op.axis - 1, op.batch_dims - 1), 0)


@rule(ops.Abs, stage="finish")
def magnitude_by_choice(op: ops.Abs) -> Value | None:
    """|x| is -x or x.

    The runtime takes a vector for a shape, and moves its Abs before any Concat that it finds there,
    even if others read that too.
    """
    return ops.Select(op.x < 0, -op.x, op.x) if op.rank == 1 else None
