"""Gets TensorFlow's floats where the runtime's differ: NaN, last bits and fused constants."""

from collections.abc import Iterator

import numpy as np

from mo_ext import ops
from mo_ext.ir import Array, Graph, Op, Parameter, Value, in_order

from .barriers import opaque
from .feature_maps import among_convolutions, check_finite, entrances, is_rectifier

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
    ops.Gelu,
    ops.Softmax,
    ops.LogSoftmax,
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


def _is_dense_layer(value: Value) -> bool:
    """Whether `value` is a product with weights, and any bias that joins its kernel."""
    match value:
        case ops.Add(product, bias) if bias.const is not None and bias.shape == product.shape[-1:]:
            value = product
    return isinstance(value, ops.MatMul) and ops.is_stored(value.b)


def _keeping_nan(op: Op) -> Value | None:
    """These give NaN for NaN. The runtime's kernels give a limit, the other operand or infinity."""
    if not (isinstance(op, _Extreme | ops.Exp) or is_rectifier(op)):
        return None
    if isinstance(op, ops.Relu) and (_is_dense_layer(op.x) or isinstance(op.x, ops.Slice)):
        # The first op of a kernel keeps its operands' order, and x86 then gives the second's NaN.
        return ops.maximum(0, op.x)
    result: Value = op
    for value in filter(_may_be_nan, op.inputs):
        result = ops.Select(ops.IsNaN(value), value, result)
    return None if result is op else result


def _at_the_far_ends(flow: Graph, old: Op, op: Op) -> Value | None:
    """Kernels that give NaN where TensorFlow's do not, or the reverse."""
    match op:
        case ops.Gelu(x) if not _spoils_whole_rows(flow, old):
            return ops.where(ops.equal(x, np.inf), x, op)
        case ops.Softmax(x, axis) if _may_be_nan(x) and not _is_self_attention(flow, old):
            return ops.where(ops.reduce_all(x < np.inf, axis, keep_dims=True), op, np.nan)
        case ops.LogSoftmax(_, axis):
            return ops.where(ops.reduce_any(ops.IsNaN(op), axis, keep_dims=True), np.nan, op)
    return None


def _is_self_attention(flow: Graph, softmax: Op) -> bool:
    """Whether it only weighs rows of the same inputs, whose NaN then spreads by itself."""

    def sources(op: Op) -> set[Op]:
        return {x for x in in_order([op]) if isinstance(x, Parameter) and x.is_float}

    return all(
        isinstance(user, ops.MatMul)
        and user.a is softmax
        and sources(softmax) <= sources(user.b.op)
        for user in flow.users[softmax]
    )


def _spoils_whole_rows(flow: Graph, gelu: Op) -> bool:
    """Whether an infinity leaves only NaN after the next layer, in TensorFlow too.

    Weights of both signs make a minus infinity of it, whose GELU is NaN.
    """
    layer = gelu.inputs[0].op
    if not _is_dense_layer(layer):
        return False
    product = layer if isinstance(layer, ops.MatMul) else layer.inputs[0]
    assert isinstance(product, ops.MatMul)
    weights, units = product.b.const, -2 if product.transpose_b else -1
    is_hidden = all(
        isinstance(user, ops.MatMul) and user.a is gelu and not user.transpose_a
        for user in flow.users[gelu]
    )
    if weights is None or not weights.size or not is_hidden:
        return False
    return bool(((weights.min(units) <= 0) & (weights.max(units) >= 0)).all())


def _is_rounded_twice(value: Value) -> bool:
    """The runtime always multiplies by the reciprocal; TensorFlow only by that of a constant."""
    return isinstance(value, ops.Divide) and value.is_float and value.right.const is None


def _with_true_quotients(op: Op) -> Value | None:
    """Before a step function the last bit matters: 41 * (1 / 41) rounds down to zero."""
    is_step = isinstance(op, _STEP_FUNCTIONS) or (isinstance(op, ops.Convert) and op.is_integer)
    if not (is_step and any(map(_is_rounded_twice, op.inputs))):
        return None
    return op.map_inputs(
        lambda x: ops.ExactDivide(*x.op.inputs).lower() if _is_rounded_twice(x) else x
    )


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


def ranks_floats(op: Op) -> bool:
    return isinstance(op, ops.TopK) and _may_be_nan(op.x)


def refuse_ranking_nan(flow: Graph) -> Graph:
    """This comes before a static IR's padding, which may hold NaN on a valid request."""

    def checked(old: Op, op: Op) -> None:
        if ranks_floats(op):
            ops.check(ops.IsNaN(op.inputs[0]), "OpenVINO cannot sort or rank NaN")

    return flow.rebuild(checked)


def mend_floats(flow: Graph) -> Graph:
    """No rule can do it, since what replaces an op here holds that op again."""
    if not any(isinstance(op, _MENDED) and op.outputs[0].is_float for op in flow.ops):
        return flow
    maps = among_convolutions(flow)
    fused = {op for op in maps if is_rectifier(op) or isinstance(op, ops.Gelu)}
    checked = set(entrances(fused))
    entering: list[Value] = []

    def mended(old: Op, op: Op) -> Value | None:
        entering.extend(y for x, y in zip(old.outputs, op.outputs) if x in checked)
        if entering and len(entering) == len(checked):
            check_finite(entering)
            entering.clear()
        if _would_misplace_constant(flow, old):
            return opaque(op)
        if old in fused:
            return None
        return _keeping_nan(op) or _at_the_far_ends(flow, old, op) or _with_true_quotients(op)

    return flow.rebuild(mended)
