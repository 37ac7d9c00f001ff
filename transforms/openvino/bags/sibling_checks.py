"""Assertions that each column makes for itself are made once, for all side by side."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mo_ext import ops
from mo_ext.ir import TYPE_BOUNDS, Check, Graph, Scope, Value

from ...columns.side_by_side import as_matrix, is_column, preparation, width_of
from ...rewriter import rule

_FEWEST_MERGED = 4
_DEEPEST_CONDITION = 4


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


def merge_checks(flow: Graph) -> Graph:
    """A merged check takes the place of its first member, as earlier failures are reported."""
    groups: dict[object, dict[Value, Check]] = defaultdict(dict)
    for check in flow.checks if len(flow.checks) >= _FEWEST_MERGED else ():
        groups[_kind(flow, check)].setdefault(check.violation, check)
    if all(len(group) < _FEWEST_MERGED for group in groups.values()):
        return flow
    places = {check: number for number, check in enumerate(flow.checks)}
    checks: dict[int, Check] = {}
    with Scope() as scope:
        for group in map(list, map(dict.values, groups.values())):
            scope.origin = group[0].origin
            merged = [_merged(group)] if len(group) >= _FEWEST_MERGED else group
            checks |= {places[old]: new for old, new in zip(group, merged)}
    return type(flow)(flow.parameters, flow.results, [checks[k] for k in sorted(checks)])


def _kind(flow: Graph, check: Check) -> object:
    x = check.violation
    if len(check.messages) > 1 or not isinstance(x, ops.Elementwise):
        return check
    if not x.rank:
        return tuple(preparation(x))
    return (flow.equal_dims.representative(x.shape[0]), *preparation(x)) if is_column(x) else check


def _merged(checks: Sequence[Check]) -> Check:
    violations, messages = [x.violation for x in checks], [x.messages[0] for x in checks]
    if not violations[0].rank:
        return Check(ops.stack(violations), tuple(messages))
    columns = [*map(as_matrix, violations)]
    by_column = np.repeat(np.array(messages, object), [*map(width_of, columns)])
    return Check(ops.join(columns, 1), tuple(by_column))
