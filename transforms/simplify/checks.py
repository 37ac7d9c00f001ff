"""Identities of run-time checks."""

from collections.abc import Sequence

from mo_ext import ops
from mo_ext.ir import TYPE_BOUNDS, Check, Graph, Op, Scope, Value

from ..rewriter import rule

_DEEPEST_CONDITION = 4


def keep_index_errors(flow: Graph) -> Graph:
    """A gather whose values cannot matter, as in `x % 1`, is checked before rules drop it."""
    risky = [op for op in flow.ops if isinstance(op, ops.Take) and not op.is_in_range]
    if not risky:
        return flow
    matters: dict[Op, bool] = {}  # for the ops of which more than the shape is read
    for op in reversed(flow.ops):
        if (op in matters or not op.outputs) and not isinstance(op, ops.Size):
            needed = _needed_inputs(op) if matters.get(op, True) else ()
            for x in op.inputs:
                matters[x.op] = x in needed or matters.get(x.op, False)
    with Scope() as scope:
        for op in risky:
            if not matters.get(op, True):
                scope.origin = op.origin
                op.lower()
    if not scope.checks:
        return flow
    return Graph(flow.parameters, flow.results, [*scope.checks, *flow.checks])


def _needed_inputs(op: Op) -> Sequence[Value]:
    """The inputs whose values can change the result."""
    if op.output_names is not None:
        return op.inputs
    if 0 in op.shape or (isinstance(op, ops.Elementwise) and _is_known(op)):
        return ()
    if isinstance(op, ops.Select) and _is_known(op.condition):
        return (op.if_true if op.condition.is_always(True) else op.if_false,)
    return op.inputs


def _is_known(x: Value) -> bool:
    return x.dtype in TYPE_BOUNDS and x.bounds[0] == x.bounds[1]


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
