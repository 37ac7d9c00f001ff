"""Moves constants as TensorFlow's optimizer does before it serves a model.

`(x + a) + b` runs there as `x + (a + b)`, and `(x * y) * c` as `x * (y * c)`. That rounds
differently, which moves values across the boundaries of buckets.
"""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import NamedTuple

from mo_ext import ops
from mo_ext.ir import F16, Const, Graph, Op, Scope, Value, everywhere

_SUMS = ops.Add | ops.Subtract
_MOST_ROUNDS = 8  # only long chains of `c - x` take more


class _Step(NamedTuple):
    """What stands in the place of a sum, difference or product."""

    kind: type[ops.Binary]
    left: Value
    right: Value


def regroup_constants(flow: Graph, written: Mapping[str, bool]) -> Graph:
    """`written` has the nodes that are such steps, and whether each takes a literal."""
    return everywhere(partial(_regrouped, written=written), flow)


def _regrouped(flow: Graph, written: Mapping[str, bool]) -> Graph:
    steps: dict[Value, _Step] = {
        op: _Step(type(op), op.left, op.right)
        for op in flow.ops
        if isinstance(op, _SUMS | ops.Multiply) and op.is_float and op.dtype != F16
    }
    decisive = cache(lambda: ops.decisive_arithmetic(flow)[0])

    def may_part(outer: Value, inner: Value, number: Value) -> bool:
        """Fusions expect two varying operands side by side, so they part only where it matters."""
        takers = (written.get(user.origin) for user in flow.users[number])
        return inner.op.origin in written and any(takers) and outer in decisive()

    with Scope():
        moved, current = _settled(flow, steps, may_part)
    if not moved:
        return flow

    def regrouped(old: Op, new: Op) -> Value | None:
        if old not in moved:
            current.update(zip(old.outputs, new.outputs))
            return None
        kind, left, right = steps[old]
        return current.setdefault(old, kind(current[left], current[right]))

    return flow.rebuild(regrouped)


def _settled(
    flow: Graph, steps: dict[Value, _Step], may_part: Callable[[Value, Value, Value], bool]
) -> tuple[set[Value], dict[Value, Value]]:
    """Changes `steps` round by round. Returns which it changed, and the value of each constant.

    What constants make, such as the reciprocal of a divisor, is a constant only in the next round.
    """
    known = {x: x for step in steps.values() for x in step[1:] if x.const is not None}
    constants: set[Value] = {x for x in known if isinstance(x, Const)}
    moved: set[Value] = set()
    for _ in range(_MOST_ROUNDS):
        is_settled = len(constants) == len(known)
        for outer, (kind, left, right) in steps.items():
            number, inner = (left, right) if left in constants else (right, left)
            if number not in constants or inner not in steps or len(flow.users[inner]) > 1:
                continue
            is_alike = (kind is ops.Multiply) == (steps[inner].kind is ops.Multiply)
            fixed = [x in known for x in steps[inner][1:]]
            if is_alike and not all(fixed) and (any(fixed) or may_part(outer, inner, number)):
                steps[outer], steps[inner] = _pushed(steps[outer], steps[inner], inner, constants)
                moved |= {outer, inner}
                kind, left, right = steps[inner]
                if left in known and right in known:
                    known[inner] = kind(known[left], known[right])
                is_settled = False
        if is_settled:
            break
        constants = set(known)
    return moved, known


def _pushed(outer: _Step, inner: _Step, place: Value, constants: set[Value]) -> tuple[_Step, _Step]:
    """The outer constant changes places with the first operand of the inner step that varies."""
    leads = outer.right is place
    number, skips_first = outer.left if leads else outer.right, inner.left in constants
    x, y = (inner.right, inner.left) if skips_first else (inner.left, inner.right)
    if outer.kind is ops.Multiply:
        return _Step(ops.Multiply, x, place), _Step(ops.Multiply, number, y)
    is_difference = outer.kind is ops.Subtract
    negates_left, negates_number = is_difference and leads, is_difference and not leads
    negates_right = negates_left != (inner.kind is ops.Subtract)
    negates_x, negates_y = (
        (negates_right, negates_left) if skips_first else (negates_left, negates_right)
    )
    if negates_number and negates_y:
        return _Step(ops.Subtract, x, place), _Step(ops.Add, y, number)
    pair = (y, number) if negates_number else (number, y)
    return (
        _Step(ops.Subtract, place, x) if negates_x else _Step(ops.Add, x, place),
        _Step(ops.Subtract if negates_number or negates_y else ops.Add, *pair),
    )
