"""Combines successive constants as TensorFlow's optimizer does before it serves a model.

`(x + a) + b` runs there as `x + (a + b)`, and `(x * a) * b` as `x * (a * b)`. That rounds
differently, which moves values across the boundaries of buckets.
"""

from collections.abc import Container, Iterable

from mo_ext import ops
from mo_ext.ir import Graph, Op, Value, in_order

_SUMS = ops.Add | ops.Subtract


def regroup_constants(flow: Graph, variables: Iterable[Value]) -> Graph:
    """The optimizer takes no variable for a constant, and leaves a result that is read twice."""
    stored = {x.op.key for x in variables}

    def is_outer(op: Op) -> bool:
        inner, _ = _split(op, stored) or (None, None)
        is_alike = isinstance(inner, _SUMS if isinstance(op, _SUMS) else ops.Multiply)
        if not (inner and is_alike and len(flow.users[inner]) == 1):
            return False
        # A variable on the right meets the constant first too, though only at run time.
        return bool(_split(inner, stored if inner.op.inputs[0].const is not None else ()))

    outer = set(filter(is_outer, flow.ops))
    if not outer:
        return flow
    return flow.rebuild(lambda old, new: _regrouped(new) if old in outer else None)


def _split(op: Value, variables: Container[object] = ()) -> tuple[Value, Value] | None:
    """The varying and the constant operand of a sum, difference or product of floats."""
    if not isinstance(op, _SUMS | ops.Multiply) or not op.is_float or op.const is not None:
        return None
    x, number = op.inputs if op.left.const is None else op.inputs[::-1]
    if number.const is None or any(source.key in variables for source in in_order([number.op])):
        return None
    return x, number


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
