"""Computes in float32 what the model computes in float64, for `--float64_as_float32`."""

from collections.abc import Sequence

from mo_ext import ops
from mo_ext.ir import F32, F64, Graph, Op, Value
from mo_ext.limits import FOLDED_SIZE


def touches_float64(op: Op) -> bool:
    return any(value.dtype == F64 for value in (*op.inputs, *op.outputs))


def compute_in_float32(flow: Graph, float64_as_float32: bool) -> Graph:
    """Inputs and outputs keep their types, those of branches and loops too."""

    def narrowed(old: Op, op: Op) -> Sequence[Value] | None:
        if op.body_fields or not (op.inputs and op.outputs and touches_float64(op)):
            return None
        made: Sequence[Value]
        if isinstance(op, ops.Convert):
            made = [ops.cast(_narrow(op.x), F32 if op.to == F64 else op.to)]
        else:
            made = op.map_inputs(_narrow).outputs
        return [ops.cast(new, was.dtype) for new, was in zip(made, op.outputs)]

    return flow.rebuild(narrowed)


def _narrow(x: Value) -> Value:
    if x.dtype != F64:
        return x
    if isinstance(x, ops.Convert) and x.x.dtype == F32:
        return x.x
    if ops.is_stored(x) and (x.const is None or x.const.size > FOLDED_SIZE):
        return ops.map_rows(lambda rows: rows.astype(F32), x)
    return ops.cast(x, F32)
