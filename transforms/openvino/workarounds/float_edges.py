"""Gets TensorFlow's floats where the runtime's differ: NaN, last bits and fused constants."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from mo_ext import ops
from mo_ext.ir import Array, Graph, Op, Value

from .barriers import opaque

_STEP_FUNCTIONS = (ops.Floor, ops.Ceiling, ops.Round, ops.Bucketize, ops.Comparison)
_MENDED = (
    ops.Maximum,
    ops.Minimum,
    ops.Exp,
    ops.Divide,
    ops.Relu,
    ops.Clamp,
    ops.Reduction,
    ops.MatMul,
)
_DEPTH = 4  # how far back to look for the proof that a tensor holds no NaN
_Extreme = ops.Maximum | ops.Minimum


def _may_be_nan(value: Value, depth: int = _DEPTH) -> bool:
    if not value.is_float:
        return False
    if value.const is not None:
        return bool(np.isnan(value.const).any())
    if depth and isinstance(value, ops.Convert | ops.EdgeConvert | ops.Movement | _Extreme):
        return any(_may_be_nan(source, depth - 1) for source in value.inputs)
    match value:
        case ops.ReduceSum(ops.Convert(counted)):
            return counted.is_float
    return True


def _is_rectifier(op: Op) -> bool:
    is_relu6 = isinstance(op, ops.Clamp) and (op.low, op.high) == (0, 6)
    return is_relu6 or isinstance(op, ops.Relu)


def _is_dense_layer(value: Value, depth: int = _DEPTH) -> bool:
    if depth and isinstance(value, ops.Add | ops.View | ops.Slice):
        return any(_is_dense_layer(source, depth - 1) for source in value.inputs)
    return isinstance(value, ops.MatMul)


def _keeping_nan(op: Op) -> Value | None:
    """These give NaN for NaN. The runtime's kernels give a limit, the other operand or infinity."""
    if not (isinstance(op, _Extreme | ops.Exp) or _is_rectifier(op)):
        return None
    result: Value = op
    for value in filter(_may_be_nan, op.inputs):
        result = ops.Select(ops.IsNaN(value), value, result)
    return None if result is op else result


def _is_rounded_twice(value: Value) -> bool:
    """The runtime always multiplies by the reciprocal; TensorFlow only by that of a constant."""
    return isinstance(value, ops.Divide) and value.is_float and value.right.const is None


def _with_true_quotients(op: Op) -> Value | None:
    """Before a step function the last bit matters: 41 * (1 / 41) rounds down to zero."""
    is_step = isinstance(op, _STEP_FUNCTIONS) or (isinstance(op, ops.Convert) and op.is_integer)
    if not (is_step and any(map(_is_rounded_twice, op.inputs))):
        return None
    return op.map_inputs(lambda x: ops.exact_quotient(*x.op.inputs) if _is_rounded_twice(x) else x)


def _fused_constants(flow: Graph, op: Op) -> Iterator[Array]:
    """The constants of the arithmetic that the runtime could move into `op`'s kernel."""
    while len(users := set(flow.users[op])) == 1:
        op = users.pop()
        if isinstance(op, ops.Elementwise):
            yield from (x.const for x in op.inputs if x.const is not None)
        elif not isinstance(op, ops.View | ops.Transpose):
            return


def _would_misplace_constant(flow: Graph, op: Op) -> bool:
    """These kernels can apply a vector of numbers along the wrong axis."""
    if isinstance(op, ops.Reduction) and op.is_float and op.x.rank > 2:
        return any(x.size > 1 for x in _fused_constants(flow, op))
    if isinstance(op, ops.MatMul) and op.is_float and op.rank > 2:
        return any(x.size > 1 and x.shape[-1] == 1 for x in _fused_constants(flow, op))
    return False


def mend_floats(flow: Graph) -> Graph:
    """No rule can do it, since what replaces an op here holds that op again."""
    if not any(isinstance(op, _MENDED) and op.is_float for op in flow.ops):
        return flow
    has_feature_maps = any(isinstance(op, ops.Filtering) for op in flow.ops)

    def mended(old: Op, op: Op) -> Value | None:
        if _would_misplace_constant(flow, old):
            return opaque(op)
        if _is_rectifier(op) and (
            _is_dense_layer(op.inputs[0]) or (has_feature_maps and op.rank > 2)
        ):
            return None  # it stays in its layer's kernel, where TensorFlow's drops NaN as well
        return _keeping_nan(op) or _with_true_quotients(op)

    return flow.rebuild(mended)
