"""Finds the arithmetic whose last bit decides a bucket, an id, a comparison or a rounding."""

from mo_ext.ir import F16, F32, F64, Graph, Op

from ..core.arithmetic import (
    Abs,
    Add,
    Divide,
    DivideNoNan,
    Exp,
    Floor,
    Log,
    Maximum,
    Minimum,
    Multiply,
    Negative,
    Relu,
    Sigmoid,
    Sqrt,
    Subtract,
    Tanh,
)
from ..core.elementwise import Clamp, Convert
from ..core.functions import Ceiling, Round
from ..core.logic import Comparison
from ..core.reductions import AddN, MatMul, ReduceMax, ReduceMin
from ..core.search import Bucketize, TopK
from ..core.short_floats import RoundToShort
from ..core.special import ExactDivide, FloatRemainder
from ..core.special_float64 import SpecialFunction
from ..nn.activations import Softmax
from ..nn.convolution import Filtering

_STEPS = (
    *(Floor, Ceiling, Round, RoundToShort, FloatRemainder),
    *(Bucketize, Comparison, TopK),
)
_ARITHMETIC = (
    *(Add, Subtract, Multiply, Sqrt),
    *(Divide, ExactDivide, DivideNoNan, AddN),
)
_EXACT = (
    *(Abs, Negative, Maximum, Minimum, Clamp, Relu, Convert),
    *(ReduceMax, ReduceMin),
)
# TensorFlow's own last bit depends on the CPU or on the batch size here.
_BLURRING = (
    *(MatMul, Filtering, Exp, Log, Tanh, Sigmoid, Softmax),
    SpecialFunction,
)


def _is_step(op: Op) -> bool:
    if isinstance(op, Convert):
        return op.to not in (F32, F64) or op.x.dtype == F16
    return isinstance(op, _STEPS)


def decisive_arithmetic(flow: Graph) -> tuple[set[Op], set[Op]]:
    """The arithmetic that leads to a step, and that part of it which further arithmetic reads."""
    blurred: set[Op] = set()
    for op in flow.ops:
        sources = [x.op in blurred for x in op.inputs if x.is_float and x.const is None]
        if isinstance(op, _BLURRING) or (any(sources) and (all(sources) or not op.moves)):
            blurred.add(op)
    leading: set[Op] = set()
    nested: set[Op] = set()
    for op in reversed(flow.ops):
        passes = op in leading and (op.moves or isinstance(op, _ARITHMETIC + _EXACT))
        if passes or _is_step(op):
            floats = {x.op for x in op.inputs if x.is_float} - blurred
            leading |= floats
            if isinstance(op, _ARITHMETIC) or op in nested:
                nested |= floats
    return {op for op in leading if isinstance(op, _ARITHMETIC)}, nested
