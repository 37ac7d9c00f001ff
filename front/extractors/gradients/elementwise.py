"""Gradients of activations and other functions of single elements, and of a bias."""

from collections.abc import Callable

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import Value

from ...extractor import Extractor, extractor
from ..array.sizes import check_same_shape
from ..nn.activations import _SELU_ALPHA, _SELU_SCALE

type _Rule = Callable[[Value, Value], Value]


def _masked(dy: Value, keeps: Value) -> Value:
    """A product, as in TensorFlow: an infinite gradient gives NaN where it is dropped."""
    return dy * ops.cast(keeps, dy.dtype)


def _softsign(dy: Value, x: Value) -> Value:
    stretch = ops.Abs(x) + 1
    return dy / (stretch * stretch)


# The second input is the function's argument `x` or its result `y`.
_GRADIENT_FIRST: dict[str, _Rule] = {
    "EluGrad": lambda dy, y: ops.where(y < 0, (y + 1) * dy, dy),
    "Relu6Grad": lambda dy, x: _masked(dy, (x > 0) & (x < 6)),
    "ReluGrad": lambda dy, x: _masked(dy, x > 0),
    "SeluGrad": lambda dy, y: dy * ops.where(y < 0, y + _SELU_ALPHA * _SELU_SCALE, _SELU_SCALE),
    "SoftplusGrad": lambda dy, x: dy * ops.Sigmoid(x),
    "SoftsignGrad": _softsign,
}
_RESULT_FIRST: dict[str, _Rule] = {
    "InvGrad": lambda y, dy: -dy * y * y,
    "ReciprocalGrad": lambda y, dy: -dy * y * y,
    "RsqrtGrad": lambda y, dy: (dy * y) * (y * y) * -0.5,
    "SigmoidGrad": lambda y, dy: dy * y * (1 - y),
    "SqrtGrad": lambda y, dy: dy * 0.5 / y,
    "TanhGrad": lambda y, dy: dy * (1 - y * y),
}


def _paired(op_type: str, rule: _Rule) -> Extractor:
    @extractor(op_type)
    def gradient(first: Value, second: Value) -> Value:
        check_same_shape(first, second, "the inputs differ in shape")
        return rule(first, second)

    return gradient


GRADIENTS = [_paired(*entry) for entry in (_GRADIENT_FIRST | _RESULT_FIRST).items()]


@extractor("LeakyReluGrad")
def leaky_relu_gradient(dy: Value, x: Value, *, alpha: float = 0.2) -> Value:
    check_same_shape(dy, x, "the inputs differ in shape")
    return ops.where(x > 0, dy, dy * alpha)


@extractor("BiasAddGrad")
def bias_gradient(dy: Value, *, data_format: str = "NHWC") -> Value:
    if dy.rank < 2:
        raise OpError("it takes a tensor of rank 2 or more")
    channels = 1 if data_format == "NCHW" else dy.rank - 1
    return ops.reduce_sum(dy, [axis for axis in range(dy.rank) if axis != channels])
