"""Identities that do once, for columns side by side, what each column did on its own."""

from collections.abc import Sequence

import numpy as np

from mo_ext import ops
from mo_ext.ir import BOOL, Value

from ...columns.side_by_side import merge_runs, spreader, width_of
from ...rewriter import rule
from ...simplify.elementwise import uniform

_MANY = 4


@rule(ops.SiblingConcat, stage="columns")
def common_step_after_joining(op: ops.SiblingConcat) -> Value | None:
    """concat(f(a), f(b)) is f(concat(a, b)), for an element-wise f whose constants may differ."""
    return merge_runs(
        op,
        lambda part: _kind(_as_step(part), op.axis),
        lambda run: _merged_step([*map(_as_step, run)], op.axis),
    )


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
    """How an input of an element-wise op is concatenated with its counterparts, if it can be."""
    if axis == 1 and x.const is not None and x.rank < 2:
        return "constant"
    if part.rank == 1 and x.const is not None and not x.rank and x.is_integer:
        return "constant"
    if not x.rank:
        return x
    # The vectors of a sparse tensor are checked to be equally long, and so are their masks.
    is_mask = axis == 0 and x.dtype == BOOL == part.dtype and x.shape != (1,)
    return "varying" if x.shape == part.shape or is_mask else None


def _merged_step(steps: Sequence[Value], axis: int) -> Value:
    first = steps[0].op
    ports = list(zip(*(step.op.inputs for step in steps)))
    if isinstance(first, ops.Elementwise):
        inputs = iter([_merged_operand(port, steps, axis) for port in ports])
    else:
        inputs = iter([ops.concat_siblings(list(ports[0]), axis), *first.inputs[1:]])
    return first.map_inputs(lambda _: next(inputs))


def _merged_operand(port: Sequence[Value], steps: Sequence[Value], axis: int) -> Value:
    if port[0].rank == steps[0].rank:
        return ops.concat_siblings(list(port), axis)
    if not port[0].rank and len(set(port)) == 1:
        return port[0]
    if not axis:
        varying = [max(step.op.inputs, key=lambda x: x.rank) for step in steps]
        numbers = np.array([x.constant("an operand") for x in port])
        return spreader(varying, ops.concat_siblings(varying, 0))(numbers)
    rows = [np.broadcast_to(x.constant("an operand"), width_of(y)) for x, y in zip(port, steps)]
    return ops.const(np.concatenate(rows))


@rule(ops.Stack, stage="concats")
def common_step_after_stacking(op: ops.Stack) -> Value | None:
    """stack(f(a), f(b)) is f(stack(a, b)), for many scalars and an element-wise f."""
    first = op.parts[0]
    if len(op.parts) < _MANY or first.rank or not isinstance(first, ops.Elementwise):
        return None
    kinds = [(type(x), x.op.attributes, [y.dtype for y in x.op.inputs]) for x in op.parts]
    if len(set(op.parts)) < _MANY or any(kind != kinds[0] for kind in kinds):
        return None
    ports = zip(*(part.op.inputs for part in op.parts))
    inputs = (port[0] if len(set(port)) == 1 else ops.stack(port) for port in ports)
    return first.map_inputs(lambda _: next(inputs))


@rule(ops.Stack, ops.Concat)
def elements_of_joined_vectors(op: ops.Stack | ops.Concat) -> Value | None:
    """Single elements of many short vectors are gathered at once, from their concatenation."""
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
