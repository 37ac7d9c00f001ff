"""Lets rectifiers stay inside the kernels of convolutions, which turn NaN into zero.

Keeping NaN there takes a pass over each feature map, and nearly doubles a MobileNet's time. So the
IR raises if what enters the convolutions is not finite, and `load` then runs a slower copy.
"""

from collections.abc import Iterable, Sequence

from mo_ext import ops
from mo_ext.errors import NAN_IN_CONVOLUTIONS
from mo_ext.ir import F32, Graph, Op, Value

# These give finite numbers for finite ones, and are not how a model would get rid of a NaN.
_PASSING = (
    *(ops.Filtering, ops.Pooling, ops.Interpolate, ops.MatMul, ops.ReduceMean, ops.Standardize),
    *(ops.Add, ops.Subtract, ops.Multiply, ops.Convert),
    *(ops.View, ops.Transpose, ops.Concat, ops.Pad),
    *(ops.Sigmoid, ops.Tanh, ops.Swish, ops.Gelu, ops.Elu, ops.LeakyRelu),
)


def is_rectifier(op: Op) -> bool:
    is_relu6 = isinstance(op, ops.Clamp) and op.is_float and (op.low, op.high) == (0, 6)
    return is_relu6 or isinstance(op, ops.Relu)


def _passes_on(op: Op) -> bool:
    if isinstance(op, ops.Divide):
        return op.right.const is not None and bool(op.right.const.all())
    return isinstance(op, _PASSING) or is_rectifier(op)


def among_convolutions(flow: Graph) -> set[Op]:
    """The feature maps that convolutions have made."""
    maps: set[Op] = set()
    if any(isinstance(x, ops.PaddedInput) for x in flow.parameters):
        return maps  # padding may hold NaN on a valid request
    for op in flow.ops:
        is_fed = _passes_on(op) and op.rank > 2 and any(x.op in maps for x in op.inputs)
        if is_fed or isinstance(op, ops.Filtering):
            maps.add(op)
    return maps


def entrances(layers: Iterable[Op]) -> list[Value]:
    """The tensors through which NaN or an infinity could reach `layers`."""
    found: list[Value] = []
    pending = [x for op in layers for x in op.inputs]
    seen: set[Value] = set()
    while pending:
        x = pending.pop()
        if x in seen or not x.is_float or ops.is_stored(x):
            continue
        seen.add(x)
        if _passes_on(x.op):
            pending += x.op.inputs
        elif not (isinstance(x, ops.Gather) and ops.is_stored(x.data)):
            found.append(x)
    return found


def check_finite(values: Sequence[Value]) -> None:
    first, *others = (ops.cast(ops.reduce_sum(x), F32) for x in values)
    ops.check(~ops.SuitsConvolutions(ops.Abs(sum(others, first))), NAN_IN_CONVOLUTIONS)
