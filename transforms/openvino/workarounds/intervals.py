"""Hides bounded sizes from the runtime where its interval arithmetic would go wrong.

It bounds a result by applying the op to the ends of its operands. So it takes `n % 3` for a
constant if n lies in 1..13, and rejects a shape whose lower bound comes out negative.
"""

from math import inf

from mo_ext import ops
from mo_ext.ir import MOST_ITEMS, Graph, Op, Value, dims

from .barriers import opaque


def hide_bounded_sizes(flow: Graph) -> Graph:
    derived: set[Op] = set()
    for op in flow.ops:
        if isinstance(op, ops.ShapeOf):
            if any(not isinstance(n, int) and dims.upper_bound(n) < inf for n in op.x.shape):
                derived.add(op)
        elif derived and _is_short_integer(op) and not derived.isdisjoint(op.inputs):
            derived.add(op)
    if not derived:
        return flow

    def change(old: Op, new: Op) -> Value | None:
        if _keeps_order(old) or derived.isdisjoint(old.inputs):
            return None
        sizes = {x for before, x in zip(old.inputs, new.inputs) if before in derived}
        return new.map_inputs(lambda x: ops.assume(opaque(x), *x.bounds) if x in sizes else x)

    return flow.rebuild(change)


def _is_short_integer(op: Op) -> bool:
    return op.output_names is None and op.is_integer and dims.upper_bound(op.size) <= MOST_ITEMS


def _keeps_order(op: Op) -> bool:
    """Whether larger operands never give a smaller result, as far as they are sizes."""
    match op:
        case ops.Add() | ops.Maximum() | ops.Minimum() | ops.Clamp() | ops.Assume():
            return True
        case ops.Convert():
            return op.is_integer
        case ops.Subtract(_, other):
            return other.const is not None
        case ops.Multiply(a, b):
            return a.bounds[0] >= 0 and b.bounds[0] >= 0
    return not isinstance(op, ops.Elementwise)
