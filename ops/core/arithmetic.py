"""Element-wise arithmetic. Integers wrap around, as in TensorFlow."""

import numpy as np

from mo_ext.ir import OPERATORS, Array, Bounds, Dim, Fact, Layer, Operand, Value, dims

from .constants import alike
from .elementwise import NUMPY_BROADCAST, Binary, Unary, where
from .logic import equal


class Add(Binary, opset="opset1"):
    evaluate = staticmethod(np.add)
    is_modular = True

    def span(self, a: Bounds, b: Bounds) -> Bounds:
        return a[0] + b[0], a[1] + b[1]

    def symbolic(self, a: Dim, b: Dim) -> Dim:
        return a + b


class Subtract(Binary, opset="opset1"):
    evaluate = staticmethod(np.subtract)
    is_modular = True

    def span(self, a: Bounds, b: Bounds) -> Bounds:
        return a[0] - b[1], a[1] - b[0]

    def symbolic(self, a: Dim, b: Dim) -> Dim:
        return a - b


class Multiply(Binary, opset="opset1"):
    evaluate = staticmethod(np.multiply)
    is_modular = True

    def span(self, a: Bounds, b: Bounds) -> Bounds:
        corners = [x * y for x in a for y in b]
        return min(corners), max(corners)

    def symbolic(self, a: Dim, b: Dim) -> Dim:
        return a * b


class Divide(Binary, opset="opset1"):
    """True division of floats; integers round down. An integer over zero gives any number."""

    def evaluate(self, a: Array, b: Array) -> Array:
        return a / b if a.dtype.kind == "f" else a // b

    def span(self, a: Bounds, b: Bounds) -> Bounds:
        if b[0] > 0 or b[1] < 0:
            corners = [x // y for x in a for y in b]
            return min(corners), max(corners)
        largest = max(map(abs, a))
        return (0 if a[0] >= 0 and b[0] >= 0 else -largest), largest

    def symbolic(self, a: Dim, b: Dim) -> Dim | None:
        return None if b == 0 else a // b

    def layer(self) -> Layer:
        return Layer(self.inputs, {**NUMPY_BROADCAST, "m_pythondiv": True})


class FloorMod(Binary, opset="opset1"):
    """The remainder that has the sign of the divisor."""

    evaluate = staticmethod(np.mod)

    def span(self, a: Bounds, b: Bounds) -> Bounds:
        high = max(b[1] - 1, 0)
        return min(b[0] + 1, 0), min(high, a[1]) if a[0] >= 0 else high

    def symbolic(self, a: Dim, b: Dim) -> Dim | None:
        if isinstance(a, int) and isinstance(b, int) and b:
            return a % b
        return 0 if dims.exact_quotient(a, b) is not None else None


class Power(Binary, opset="opset1"):
    """For floats only."""

    evaluate = staticmethod(np.power)


class Maximum(Binary, opset="opset1"):
    evaluate = staticmethod(np.maximum)

    def span(self, a: Bounds, b: Bounds) -> Bounds:
        return max(a[0], b[0]), max(a[1], b[1])

    def symbolic(self, a: Dim, b: Dim) -> Dim:
        return dims.maximum(a, b)


class Minimum(Binary, opset="opset1"):
    evaluate = staticmethod(np.minimum)

    def span(self, a: Bounds, b: Bounds) -> Bounds:
        return min(a[0], b[0]), min(a[1], b[1])

    def symbolic(self, a: Dim, b: Dim) -> Dim:
        return dims.minimum(a, b)


class Negative(Unary, opset="opset1"):
    evaluate = staticmethod(np.negative)

    def infer(self) -> Fact:
        x = self.x
        items = x.items and tuple(-item for item in x.items)
        return Fact(x.dtype, x.shape, (-x.bounds[1], -x.bounds[0]), items)


class Abs(Unary, opset="opset1"):
    evaluate = staticmethod(np.abs)

    def infer(self) -> Fact:
        return Fact(self.x.dtype, self.x.shape, (0, max(map(abs, self.x.bounds))))


class Floor(Unary, opset="opset1"):
    evaluate = staticmethod(np.floor)


class Sqrt(Unary, opset="opset1"):
    evaluate = staticmethod(np.sqrt)


class Exp(Unary, opset="opset1"):
    evaluate = staticmethod(np.exp)


class Log(Unary, opset="opset1"):
    evaluate = staticmethod(np.log)


class Tanh(Unary, opset="opset1"):
    evaluate = staticmethod(np.tanh)


class Relu(Unary, opset="opset1"):
    """For floats only."""

    def evaluate(self, x: Array) -> Array:
        return np.maximum(x, 0)

    def layer(self) -> Layer:
        return Layer(self.inputs, type="ReLU")


class Sigmoid(Unary, opset="opset1"):
    def evaluate(self, x: Array) -> Array:
        return np.asarray(1 / (1 + np.exp(-x)))


class DivideNoNan(Binary):
    """`left / right`, and zero where `right` is zero."""

    def lower(self) -> Value:
        return where(equal(self.right, 0), 0, self.left / self.right)


def maximum(a: Operand, b: Operand) -> Value:
    return Maximum(*alike(a, b))


def minimum(a: Operand, b: Operand) -> Value:
    return Minimum(*alike(a, b))


def power(a: Operand, b: Operand) -> Value:
    return Power(*alike(a, b))


def _floor_divide(a: Operand, b: Operand) -> Value:
    quotient = Divide(*alike(a, b))
    return Floor(quotient) if quotient.is_float else quotient


OPERATORS.update(
    {
        "+": lambda a, b: Add(*alike(a, b)),
        "-": lambda a, b: Subtract(*alike(a, b)),
        "*": lambda a, b: Multiply(*alike(a, b)),
        "/": lambda a, b: Divide(*alike(a, b)),
        "//": _floor_divide,
        "%": lambda a, b: FloorMod(*alike(a, b)),
        "neg": lambda x, _: Negative(x),
    }
)
