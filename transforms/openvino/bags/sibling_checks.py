"""Assertions that each column makes for itself are made once, for all side by side."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mo_ext import ops
from mo_ext.ir import Check, Graph, Scope, Value

from ...columns.side_by_side import as_matrix, is_column, preparation, width_of

_FEWEST_MERGED = 4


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
    return Check(ops.concat_siblings(columns, 1), tuple(by_column))
