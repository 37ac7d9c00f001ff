"""Reads the sizes of 64-bit inputs without having the runtime copy them."""

from __future__ import annotations

from mo_ext import ops
from mo_ext.ir import Parameter, Scope, Value

from .rewriter import Flow


def size_converted_inputs(flow: Flow) -> Flow:
    """The runtime narrows a whole input even for a ShapeOf, so that reads an existing copy."""
    copies = {op.x: op for op in flow.ops if isinstance(op, ops.EdgeConvert)}
    shapes: dict[Value, Value] = {}
    with Scope() as scope:
        for op in flow.ops:
            if isinstance(op, ops.ShapeOf) and isinstance(op.x, Parameter) and op.x in copies:
                scope.origin = op.origin
                shapes[op] = ops.ShapeOf(copies[op.x])
    return flow.replace(shapes) if shapes else flow
