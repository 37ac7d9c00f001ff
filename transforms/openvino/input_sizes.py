"""Reads the sizes of inputs where that costs the runtime least."""

from mo_ext import ops
from mo_ext.ir import Graph, Op, Parameter, Value


def read_sizes_cheaply(flow: Graph) -> Graph:
    """The runtime narrows a whole 64-bit input even for a ShapeOf, so that reads an existing copy.

    A size that a concatenation of inputs shares is read from that, so `load` need bind no other.
    """
    copies: dict[Value, Value] = {op.x: op for op in flow.ops if isinstance(op, ops.EdgeConvert)}
    concats = {
        _uncopied(part): op
        for op in flow.ops
        if isinstance(op, ops.Concat) and all(isinstance(_uncopied(x), Parameter) for x in op.parts)
        for part in op.parts
    }

    def change(old: Op, _: Op) -> Value | None:
        match old:
            case ops.Gather(ops.ShapeOf(Parameter() as x), axis) if x in concats and not axis.rank:
                if axis.const is not None and axis.const % x.rank != concats[x].axis:
                    return old.replace(data=ops.ShapeOf(concats[x]))
            case ops.ShapeOf(Parameter() as x) if x in copies:
                return ops.ShapeOf(copies[x])
        return None

    is_measured = any(isinstance(op, ops.ShapeOf) for op in flow.ops)
    return flow.rebuild(change) if is_measured and (copies or concats) else flow


def _uncopied(value: Value) -> Value:
    return value.x if isinstance(value, ops.EdgeConvert) else value
