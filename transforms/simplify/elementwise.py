"""Identities of element-wise ops."""

from mo_ext import ops
from mo_ext.ir import STRING, TYPE_BOUNDS, Value

from ..rewriter import rule


def _as_result(value: Value, op: ops.Elementwise) -> Value | None:
    """`value` in the place of `op`, unless `op` broadcasts it."""
    return value if value.shape == op.shape else None


def uniform(value: Value) -> Value | None:
    """The scalar that `value` repeats, if it provably does."""
    if isinstance(value, ops.Broadcast) and value.x.size == 1:
        return ops.reshape(value.x, [])
    if value.dtype in TYPE_BOUNDS and value.bounds[0] == value.bounds[1]:
        return ops.const(value.bounds[0], value.dtype)
    return None


@rule(ops.Elementwise)
def known_result(op: ops.Elementwise) -> Value | None:
    """A result whose bounds leave one value is that value, repeated."""
    if op.dtype not in TYPE_BOUNDS or op.bounds[0] != op.bounds[1]:
        return None
    model = next((value for value in op.inputs if value.shape == op.shape), None)
    return model and ops.full_like(model, op.bounds[0], op.dtype)


@rule(ops.Elementwise)
def implicit_broadcast(op: ops.Elementwise) -> Value | None:
    """An input need not be broadcast where the op's other inputs give the result its shape."""
    for value in op.inputs:
        if isinstance(value, ops.Broadcast) and value.shape == op.shape:
            others = [other for other in op.inputs if other is not value]
            if any(other.shape == op.shape for other in others):
                return op.with_input(value, value.x)
            if not any(other.rank for other in others):
                return ops.Broadcast(op.with_input(value, value.x), value.target)
    return None


_NEUTRAL: dict[type[ops.Binary], tuple[int, bool]] = {
    # The neutral element, and whether it is neutral on the left too.
    ops.Add: (0, True),
    ops.Subtract: (0, False),
    ops.Multiply: (1, True),
    ops.Divide: (1, False),
    ops.Power: (1, False),
    ops.LogicalAnd: (1, True),
    ops.LogicalOr: (0, True),
    ops.BitwiseOr: (0, True),
    ops.BitwiseXor: (0, True),
}


@rule(*_NEUTRAL)
def neutral_operand(op: ops.Binary) -> Value | None:
    """x + 0, x * 1 and their like are x."""
    neutral, commutes = _NEUTRAL[type(op)]
    if op.right.is_always(neutral) and op.left.shape == op.shape:
        return op.left
    return _as_result(op.right, op) if commutes and op.left.is_always(neutral) else None


@rule(ops.LogicalAnd, ops.LogicalOr, ops.Maximum, ops.Minimum)
def same_operands(op: ops.Binary) -> Value | None:
    """x & x, x | x, max(x, x) and min(x, x) are x."""
    return op.left if op.left is op.right else None


@rule(ops.Maximum, ops.Minimum)
def decided_extreme(op: ops.Binary) -> Value | None:
    """The greater of two integers is known where their bounds do not overlap."""
    if not op.is_integer:
        return None
    for low, high in ((op.left, op.right), (op.right, op.left)):
        if low.bounds[1] <= high.bounds[0]:
            return _as_result(high if isinstance(op, ops.Maximum) else low, op)
    return None


@rule(ops.Clamp, ops.Assume)
def idle_limit(op: ops.Clamp | ops.Assume) -> Value | None:
    """A limit that bounds already prove changes nothing."""
    return op.x if op.is_integer and op.x.within(int(op.low), int(op.high)) else None


@rule(ops.Select)
def decided_choice(op: ops.Select) -> Value | None:
    """A choice whose condition is known, or whose alternatives are the same, is no choice."""
    if op.if_true is op.if_false or op.condition.is_always(True):
        return _as_result(op.if_true, op)
    return _as_result(op.if_false, op) if op.condition.is_always(False) else None


@rule(ops.LogicalNot)
def double_negation(op: ops.LogicalNot) -> Value | None:
    """not not x is x, and not (a == b) is a != b."""
    match op.x:
        case ops.LogicalNot(x):
            return x
        case ops.Equal(a, b):
            return ops.NotEqual(a, b)
        case ops.NotEqual(a, b):
            return ops.Equal(a, b)
    return None


@rule(ops.Add, is_needed=True)
def add_strings(op: ops.Add) -> Value | None:
    """Adding strings concatenates them."""
    return ops.join_strings(op.inputs) if op.dtype == STRING else None


@rule(ops.Convert)
def single_cast(op: ops.Convert) -> Value | None:
    """A cast between integer types that keeps every value may be skipped before another."""
    match op.x:
        case ops.Convert(x, to) if x.is_integer and to.kind in "iu" and x.within(*TYPE_BOUNDS[to]):
            return ops.cast(x, op.to)
    return op.x if op.x.dtype == op.to else None
