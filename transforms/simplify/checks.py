"""Identities of run-time checks."""

from mo_ext import ops
from mo_ext.ir import TYPE_BOUNDS, Check, Value

from ..rewriter import rule

_DEEPEST_CONDITION = 4


@rule(Check)
def check_before_reshaping(op: Check) -> Value | None:
    """Whether any element is true does not depend on the tensor's shape."""
    if isinstance(op.violation, ops.View) and len(op.messages) == 1:
        return Check(op.violation.x, op.messages)
    return None


@rule(Check, stage="fuse")
def check_of_each_element(op: Check) -> Value | None:
    """An integer tensor's maximum or minimum is out of range if any element is."""
    if len(op.messages) > 1 or op.violation.rank:
        return None
    violation = _by_element(op.violation, True, _DEEPEST_CONDITION)
    return violation and Check(violation, op.messages)


def _by_element(condition: Value, outcome: bool, depth: int) -> Value | None:
    """A mask that is true somewhere exactly when the scalar `condition` has this outcome."""
    match condition:
        case ops.LogicalNot(x) if depth:
            return _by_element(x, not outcome, depth - 1)
        case ops.LogicalAnd() | ops.LogicalOr() if depth:
            if outcome == isinstance(condition, ops.LogicalOr):
                a, b = (_by_element(x, outcome, depth - 1) for x in condition.inputs)
                return a | b if a and b and a.shape == b.shape else None
        case ops.Less(a, b) | ops.GreaterEqual(a, b) if a.is_integer:
            is_less = outcome == isinstance(condition, ops.Less)
            lower, upper = (a, b) if is_less else (b, a)
            compare = ops.Less if is_less else ops.GreaterEqual
            # Of no elements, the extreme is the far end of the type.
            least, most = TYPE_BOUNDS[a.dtype]
            if isinstance(upper, ops.ReduceMax) and lower.bounds[0] > least:
                return compare(a, upper.x) if is_less else compare(upper.x, b)
            if isinstance(lower, ops.ReduceMin) and upper.bounds[1] < most:
                return compare(lower.x, b) if is_less else compare(a, lower.x)
    return None
