"""Identities that do once, for columns side by side, what each column did on its own."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from mo_ext import ops
from mo_ext.ir import BOOL, Op, Value

from .rewriter import rule
from .simplify import uniform

_MANY = 4


@rule(ops.Join, stage="columns")
def common_step_after_joining(op: ops.Join) -> Value | None:
    """join(f(a), f(b)) is f(join(a, b)), for an element-wise f whose constants may differ."""
    parts: list[Value] = []
    steps = [_as_step(part) for part in op.parts]
    for kind, run in groupby(zip(op.parts, steps), lambda pair: _kind(pair[1], op.axis)):
        originals, alike = zip(*run)
        parts += [_joined_step(alike, op.axis)] if kind and len(alike) > 1 else originals
    return ops.join(parts, op.axis) if len(parts) < len(op.parts) else None


def _as_step(part: Value) -> Value:
    """`part` with a change of shape moved before the element-wise op that it follows."""
    if not isinstance(part, ops.View) or not isinstance(step := part.x, ops.Elementwise):
        return part
    if any(x.rank and x.shape != step.shape for x in step.inputs):
        return part
    return step.map_inputs(lambda x: part.with_input(step, x) if x.rank else x)


def _kind(part: Value, axis: int) -> object:
    """Equal for parts that one op can compute together."""
    match part:
        case ops.Elementwise():
            roles = [_role(x, part, axis) for x in part.inputs]
            if None not in roles and "varying" in roles:
                return type(part), part.attributes, roles, [x.dtype for x in part.inputs]
        case ops.Gather(data, column, 1, 0) if axis == column.rank == 0 and part.is_in_range:
            return ops.Gather, column, data.dtype, data.shape[1:]
        case ops.Bucketize(x, boundaries, counts_equal):
            return ops.Bucketize, x.dtype, boundaries, counts_equal
    return None


def _role(x: Value, part: Value, axis: int) -> object:
    """How an input of an element-wise op is joined with its counterparts, if it can be."""
    if axis == 1 and x.const is not None and x.rank < 2:
        return "constant"
    if not x.rank:
        return x
    # The vectors of a sparse tensor are checked to be equally long, and so are their masks.
    is_mask = axis == 0 and x.dtype == BOOL == part.dtype and x.shape != (1,)
    return "varying" if x.shape == part.shape or is_mask else None


def _joined_step(steps: Sequence[Op], axis: int) -> Value:
    first = steps[0]
    ports = list(zip(*(step.inputs for step in steps)))
    if isinstance(first, ops.Elementwise):
        inputs = iter([_joined_operand(port, steps, axis) for port in ports])
    else:
        inputs = iter([ops.join(list(ports[0]), axis), *first.inputs[1:]])
    return first.map_inputs(lambda _: next(inputs))


def _joined_operand(port: Sequence[Value], steps: Sequence[Op], axis: int) -> Value:
    if port[0].rank == steps[0].rank:
        return ops.join(list(port), axis)
    if not port[0].rank and len(set(port)) == 1:
        return port[0]
    widths = [ops.size(step, 1).constant("a width").item() for step in steps]
    rows = [np.broadcast_to(x.constant("an operand"), width) for x, width in zip(port, widths)]
    return ops.const(np.concatenate(rows))


@rule(ops.Stack, ops.Concat)
def elements_of_joined_vectors(op: ops.Stack | ops.Concat) -> Value | None:
    """Single elements of many short vectors are gathered at once, from all the vectors joined."""
    if len(op.parts) < _MANY or op.shape != (len(op.parts),):
        return None
    starts: dict[Value, int] = {}
    positions, end = [], 0
    for part in op.parts:
        pick = part.x if isinstance(part, ops.View) else part
        if not isinstance(pick, ops.Gather) or not pick.is_in_range:
            return None
        if pick.indices.const is None or not pick.data.items:
            return None
        if pick.data not in starts:
            starts[pick.data], end = end, end + len(pick.data.items)
        positions.append(starts[pick.data] + pick.indices.const.item())
    return ops.gather(ops.concat(list(starts)), ops.const(positions))


def _as_columns(part: Value) -> tuple[Value, int, int] | None:
    """The matrix of which `part` is a run of columns, and where the run starts and stops."""
    match part:
        case ops.Slice(matrix, start, _, 1, 1) if matrix.rank == 2 and start.const is not None:
            first, width = start.const.item(), part.shape[1]
            if first >= 0 and isinstance(width, int):
                return matrix, first, first + width
    return None


@rule(ops.Concat, stage="columns")
def adjacent_slices(op: ops.Concat) -> Value | None:
    """Neighbouring slices of a matrix, side by side again, are one slice."""
    if op.axis != 1 or op.rank != 2:
        return None
    parts = [op.parts[0]]
    for part in op.parts[1:]:
        left, right = _as_columns(parts[-1]), _as_columns(part)
        if left and right and left[0] is right[0] and left[2] == right[1]:
            parts[-1] = left[0][:, left[1] : right[2]]
        else:
            parts.append(part)
    return ops.concat(parts, 1) if len(parts) < len(op.parts) else None


@rule(ops.Stack, ops.Concat, stage="columns")
def rows_of_columns(op: ops.Stack | ops.Concat) -> Value | None:
    """Slices joined in a tensor of rank 3 are the same slices side by side, reshaped."""
    if op.rank != 3 or not op.is_float or not all(isinstance(dim, int) for dim in op.shape[1:]):
        return None
    is_view = op.axis == 1 or (op.axis == 2 and op.shape[1] == 1)
    if (
        not is_view
        or 0 in op.shape
        or sum(bool(_as_columns(ops.unviewed(x))) for x in op.parts) < 2
    ):
        return None
    matrices = [ops.reshape(part, [-1, _row_width(part)]) for part in op.parts]
    return ops.reshape(ops.concat(matrices, 1), [-1, *ops.sizes(op)[1:]])


def _row_width(part: Value) -> Value:
    return ops.product_of(ops.sizes(part)[1:])


@rule(ops.MatMul, stage="columns")
def weights_in_the_order_of_columns(op: ops.MatMul) -> Value | None:
    """Columns may be concatenated in any order, if the rows of the weights follow it."""
    joined, weights = op.a, op.b.const
    if not isinstance(joined, ops.Concat) or joined.axis != 1 or joined.rank != 2:
        return None
    widths = [part.shape[1] for part in joined.parts if isinstance(part.shape[1], int)]
    if weights is None or weights.ndim != 2 or op.transpose_a or len(widths) < len(joined.parts):
        return None
    runs = [_as_columns(part) or (part, 0, 0) for part in joined.parts]
    sources = {matrix: number for number, (matrix, _, _) in reversed(list(enumerate(runs)))}
    order = sorted(range(len(runs)), key=lambda k: (sources[runs[k][0]], runs[k][1]))
    if order == sorted(order):
        return None
    rows = np.split(np.arange(np.sum(widths)), np.cumsum(widths)[:-1])
    reordered = np.take(weights, np.concatenate([rows[k] for k in order]), int(op.transpose_b))
    return op.replace(a=ops.concat([joined.parts[k] for k in order], 1), b=ops.const(reordered))


@rule(ops.AddN, stage="columns")
def one_product_for_all_terms(op: ops.AddN) -> Value | None:
    """a @ v + b @ w is concat(a, b) @ concat(v, w), and zeros add nothing."""
    needed = [x for x in op.terms if not _is_redundant_zero(x, op.terms)]
    products = [x for x in needed if _is_layer(x)]
    if len(products) > 1:
        inputs, weights = zip(*(product.op.inputs for product in products))
        merged = ops.MatMul(ops.concat(inputs, 1), ops.concat(weights, 0))
        needed = [merged, *(x for x in needed if not _is_layer(x))]
    if len(needed) == len(op.terms):
        return None
    return ops.AddN(tuple(needed)) if len(needed) > 1 else needed[0]


def _is_redundant_zero(term: Value, terms: Sequence[Value]) -> bool:
    filler = uniform(term)
    if filler is None or not filler.is_always(0):
        return False
    return any(other.shape == term.shape and not uniform(other) for other in terms)


def _is_layer(value: Value) -> bool:
    match value:
        case ops.MatMul(a, b, False, False):
            return a.rank == b.rank == 2 and b.const is not None and a.shape[1] == b.shape[0]
    return False
