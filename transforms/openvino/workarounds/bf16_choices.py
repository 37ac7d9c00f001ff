"""Keeps the floats that become ids, buckets or conditions out of the runtime's bf16 mode.

That mode spares a layer only if a path leads from it to an output without crossing a matrix product
or a similar heavy layer. A zero that is computed from it and tied to an output is such a path.
"""

from __future__ import annotations

from collections.abc import Iterable

from mo_ext import ops
from mo_ext.ir import I32, Graph, Op, Value, in_order

# The classes of the layers at which the runtime stops looking, by name.
_HEAVY = {"MatMul", "Convolution", "Interpolate", "_SequenceKernel"}


def exposed_values(flow: Graph) -> list[Value]:
    """Inputs of heavy layers, from which all the choices are reached that no output or check is."""
    heavy = [op for op in flow.ops if type(op).__name__ in _HEAVY]
    if not heavy:
        return []
    seen = set(heavy)
    choices = _choices(flow, seen)

    def finds_choice(roots: Iterable[Op]) -> bool:
        reached = in_order(roots, known=seen)
        seen.update(reached)
        return not choices.isdisjoint(reached)

    finds_choice((*flow.results, *flow.checks))
    return [x for op in heavy for x in op.inputs if finds_choice([x.op])]


def _choices(flow: Graph, heavy: set[Op]) -> set[Op]:
    """The ops that turn floats into something discrete, unless a heavy layer has blurred them."""
    blurred, choices = set(heavy), set()
    for op in flow.ops:
        floats = [x.op for x in op.inputs if x.is_float]
        if not blurred.isdisjoint(floats):
            blurred.add(op)
        elif floats and not isinstance(op, ops.ShapeOf | ops.IsNaN):
            is_discrete = not all(x.is_float for x in op.outputs) or isinstance(op, ops.Floor)
            if is_discrete or op.body_fields:
                choices.add(op)
    return choices


def zero_from(values: list[Value]) -> Value:
    """An int32 scalar zero that depends on each of `values`, but reads one element of each."""
    firsts = [ops.flatten(x)[:1] for x in values]
    return ops.cast(ops.reduce_any(ops.concat([x < x for x in firsts])), I32)
