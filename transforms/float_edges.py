"""Gets TensorFlow's answers where the runtime's differ: NaN, quotients, padding, empty sums."""

from __future__ import annotations

import numpy as np

from mo_ext import ops
from mo_ext.ir import I32, Op, Value

from .rewriter import Flow, rule

_STEP_FUNCTIONS = (ops.Floor, ops.Ceiling, ops.Round, ops.Bucketize, ops.Comparison)
_MENDED = (ops.Maximum, ops.Minimum, ops.Exp, ops.Divide, ops.Relu, ops.Clamp)
_FEWEST_UNCHAINED = 9  # rows; which of fewer are chained depends on the number of threads
_DEPTH = 4  # how far back to look for the proof that a tensor holds no NaN


def _may_be_nan(value: Value, depth: int = _DEPTH) -> bool:
    if not value.is_float:
        return False
    if value.const is not None:
        return bool(np.isnan(value.const).any())
    if depth and isinstance(value, ops.Convert | ops.Movement):
        return any(_may_be_nan(source, depth - 1) for source in value.inputs)
    match value:
        case ops.ReduceSum(ops.Convert(counted)):
            return counted.is_float
    return True


def _is_rectifier(op: Op) -> bool:
    is_relu6 = isinstance(op, ops.Clamp) and (op.low, op.high) == (0, 6)
    return is_relu6 or isinstance(op, ops.Relu)


def _is_dense_layer(value: Value, depth: int = _DEPTH) -> bool:
    if depth and isinstance(value, ops.Add | ops.View):
        return any(_is_dense_layer(source, depth - 1) for source in value.inputs)
    return isinstance(value, ops.MatMul)


def _keeping_nan(op: Op) -> Value | None:
    """These give NaN for NaN. The runtime's kernels give a limit, the other operand or infinity."""
    if not (isinstance(op, ops.Maximum | ops.Minimum | ops.Exp) or _is_rectifier(op)):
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


def mend_floats(flow: Flow) -> Flow:
    """No rule can do it, since what replaces an op here holds that op again."""
    if not any(isinstance(op, _MENDED) and op.is_float for op in flow.ops):
        return flow
    has_feature_maps = any(isinstance(op, ops.Filtering) for op in flow.ops)

    def mended(_: Op, op: Op) -> Value | None:
        if _is_rectifier(op) and (
            _is_dense_layer(op.inputs[0]) or (has_feature_maps and op.rank > 2)
        ):
            return None  # it stays in its layer's kernel, where TensorFlow's drops NaN as well
        return _keeping_nan(op) or _with_true_quotients(op)

    return flow.rebuild(mended)


@rule(ops.Pad, stage="lower")
def run_time_filler(op: ops.Pad) -> Value | None:
    """The padding is a choice, where its value is no constant: the runtime would pad with zeros."""
    if op.mode != "constant" or op.filler.const is not None:
        return None
    inside = ops.pad(ops.full_like(op.x, 1, I32), op.before, op.after) > 0
    return ops.Select(inside, ops.pad(op.x, op.before, op.after), op.filler)


@rule(ops.MatMul)
def empty_product(op: ops.MatMul) -> Value | None:
    """A product over no terms is zero. The runtime fails to compile one."""
    if op.a.shape[-2 if op.transpose_a else -1] != 0 or not all(map(ops.has_value, op.shape)):
        return None
    return ops.full([ops.dim_value(dim) for dim in op.shape], 0, op.dtype)


@rule(ops.DFT, ops.RDFT, ops.IRDFT)
def empty_transform(op: Op) -> Value | None:
    """The transform of no signals is empty. The runtime crashes on one."""
    if op.size != 0 or not all(map(ops.has_value, op.shape)):
        return None
    return ops.full([ops.dim_value(dim) for dim in op.shape], 0, op.dtype)


@rule(ops.Reshape, stage="finish")
def scalar_by_squeezing(op: ops.Reshape) -> Value | None:
    """A scalar is a squeezed vector. Reshaping a matrix product to one crashes the runtime."""
    if op.rank or op.x.rank < 2:
        return None
    return ops.Squeeze(ops.Reshape(op.x, ops.const([1])), (0,))


def _is_chainable(op: Op) -> bool:
    """Whether the runtime would join this layer and its like into one kernel."""
    if not (isinstance(op, ops.MatMul) and op.rank == 2 and op.is_static and not op.transpose_a):
        return False
    return (
        op.shape[0] in range(1, _FEWEST_UNCHAINED)
        and op.b.is_static
        and max(ops.static_shape(op.b)) <= 256
    )


@rule(ops.MatMul, stage="finish")
def unchained_product(op: ops.MatMul) -> Value | None:
    """Spare rows keep small layers apart: the runtime crashes on compiling some such chains."""
    if not _is_chainable(op):
        return None
    seen: set[Op] = set()
    pending = [op.a.op]
    while pending and not _is_chainable(pending[-1]):
        source = pending.pop()
        if isinstance(source, ops.Elementwise | ops.Softmax) and source not in seen:
            seen.add(source)
            pending += (x.op for x in source.inputs if x.is_float)
    if not pending:
        return None
    rows, width = ops.static_shape(op.a)
    longer = ops.concat([op.a, ops.full([_FEWEST_UNCHAINED - rows, width], 0, op.dtype)])
    return op.replace(a=longer)[:rows]
