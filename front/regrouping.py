"""Combines successive constants as TensorFlow's optimizer does before it serves a model.

`(x + a) + b` runs there as `x + (a + b)`, and `(x * a) * b` as `x * (a * b)`. That rounds
differently, which moves values across the boundaries of buckets.
"""

from mo_ext import ops
from mo_ext.ir import Graph, Op, Value

_SUMS = ops.Add | ops.Subtract


def regroup_constants(flow: Graph) -> Graph:
    """The optimizer leaves a result that is read twice."""

    def is_outer(op: Op) -> bool:
        inner, _ = _split(op) or (None, None)
        is_alike = isinstance(inner, _SUMS if isinstance(op, _SUMS) else ops.Multiply)
        return bool(inner and is_alike and _split(inner) and len(flow.users[inner]) == 1)

    outer = set(filter(is_outer, flow.ops))
    if not outer:
        return flow
    return flow.rebuild(lambda old, new: _regrouped(new) if old in outer else None)


def _split(op: Value) -> tuple[Value, Value] | None:
    """The varying and the constant operand of a sum, difference or product of floats."""
    if not isinstance(op, _SUMS | ops.Multiply) or not op.is_float or op.const is not None:
        return None
    x, number = op.inputs if op.left.const is None else op.inputs[::-1]
    return None if number.const is None else (x, number)


def _regrouped(op: Op) -> Value | None:
    inner, b = _split(op) or (op, op)
    x, a = _split(inner) or (inner, inner)
    if isinstance(op, ops.Multiply):
        return x * (a * b)

    def is_subtracted(value: Value, step: Value) -> bool:
        return isinstance(step, ops.Subtract) and step.right is value

    flips = is_subtracted(inner, op)
    total = (-a if is_subtracted(a, inner) != flips else a) + (-b if is_subtracted(b, op) else b)
    return total - x if is_subtracted(x, inner) != flips else x + total
