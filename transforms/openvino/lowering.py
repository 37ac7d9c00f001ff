"""Replaces every op that OpenVINO lacks, or would get wrong, by those that it has."""

from mo_ext import ops
from mo_ext.errors import NeedsLoad
from mo_ext.ir import I32, STRING, Check, Op, Value, dims

from ..rewriter import Replacement, rule


@rule(Op, stage="lower")
def lower(op: Op) -> Replacement:
    """An op without an opset is its lowering."""
    if op.opset is not None or isinstance(op, Check | ops.Assume | ops.WordMarker):
        return None
    if type(op).lower is Op.lower and type(op) in ops.INSTRUCTION_NAMES:
        raise NeedsLoad(op.origin, "it has no layers for this op")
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


@rule(ops.ScatterND, ops.ScatterElements, stage="lower")
def nothing_to_scatter(op: ops.ScatterND | ops.ScatterElements) -> Value | None:
    """No updates change nothing. The runtime sees that too, but fails on a branch so decided."""
    return op.data if op.updates.size == 0 and not op.equalities else None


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


@rule(ops.Pad, stage="lower")
def run_time_filler(op: ops.Pad) -> Value | None:
    """The padding is a choice, where its value is no constant: the runtime would pad with zeros."""
    if op.mode != "constant" or op.filler.const is not None:
        return None
    inside = ops.pad(ops.full_like(op.x, 1, I32), op.before, op.after) > 0
    return ops.Select(inside, ops.pad(op.x, op.before, op.after), op.filler)


@rule(ops.MatMul, stage="lower")
def rows_for_each_matrix(op: ops.MatMul) -> Value | None:
    """Rows are repeated for a constant stack of matrices. The runtime would not broadcast them."""
    if op.b.rank < 3 or not ops.is_stored(op.b) or op.a.shape[:-2] == op.shape[:-2]:
        return None
    own = [*[ops.const(1)] * (op.rank - op.a.rank), *ops.sizes(op.a)]
    stack = [1] * (op.rank - op.b.rank) + list(ops.stored_shape(op.b)[:-2])
    sizes = [mine if other == 1 else ops.const(other) for mine, other in zip(own, stack)]
    return op.replace(a=ops.broadcast_to(op.a, [*sizes, *own[-2:]]))


@rule(ops.Reshape, is_needed=True)
def size_beside_zero(op: ops.Reshape) -> Value | None:
    """The -1 of a new shape is spelled out where another size may be zero.

    The runtime would then take it for zero too.
    """
    wanted = op.target.as_dims()
    if -1 not in wanted or op.copies_zeros:
        return None
    axis = wanted.index(-1)
    dim, known = op.shape[axis], dims.product(wanted[:axis] + wanted[axis + 1 :])
    is_derived = all(s.origin and s.origin[0] is not op for s in dims.symbols(dim))
    if dims.lower_bound(known) > 0 or not is_derived:
        return None
    sizes = [ops.dim_value(dim) if k == axis else op.target[k] for k in range(op.rank)]
    return op.replace(target=ops.vector(sizes, op.target.dtype))


@rule(ops.MatMul, is_needed=True)
def empty_product(op: ops.MatMul) -> Value | None:
    """A product over no terms is zero. The runtime fails to compile one."""
    if op.a.shape[-2 if op.transpose_a else -1] != 0 or not all(map(ops.has_value, op.shape)):
        return None
    return ops.full([ops.dim_value(dim) for dim in op.shape], 0, op.dtype)
