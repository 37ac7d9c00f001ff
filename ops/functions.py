"""Functions of one float that the runtime has: rounding, trigonometry and the error function."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mo_ext.ir import BOOL, Array, Fact, Layer, Value

from .arithmetic import Abs, Exp, Log, maximum
from .elementwise import Unary, where
from .logic import equal

# A least-squares fit of log(erfc(x) / t) + x * x, in t = 1 / (1 + x / 2), for x from 0 to 11.
_ERFC_EXPONENT = (
    0.154171837, -0.730984214, 1.27426011, -0.85183967, 0.0475497176,
    -0.0660863502, 0.0572771672, 0.381955444, 0.999169977, -1.26547396,
)  # fmt: skip


class Ceiling(Unary, opset="opset1"):
    evaluate = staticmethod(np.ceil)


class Round(Unary, opset="opset5"):
    """Halves go to the even neighbour."""

    evaluate = staticmethod(np.rint)

    def layer(self) -> Layer:
        return Layer(self.inputs, {"mode": "half_to_even"})


class Erf(Unary, opset="opset1"):
    """The runtime's is right to about 1e-7 absolutely, so it is coarse near zero."""

    def evaluate(self, x: Array) -> Array:
        return np.asarray(np.frompyfunc(math.erf, 1, 1)(x), x.dtype)


class Sin(Unary, opset="opset1"):
    evaluate = staticmethod(np.sin)


class Cos(Unary, opset="opset1"):
    evaluate = staticmethod(np.cos)


class Tan(Unary, opset="opset1"):
    evaluate = staticmethod(np.tan)


class Asin(Unary, opset="opset1"):
    evaluate = staticmethod(np.arcsin)


class Acos(Unary, opset="opset1"):
    evaluate = staticmethod(np.arccos)


class Atan(Unary, opset="opset1"):
    evaluate = staticmethod(np.arctan)


class Sinh(Unary, opset="opset1"):
    evaluate = staticmethod(np.sinh)


class Cosh(Unary, opset="opset1"):
    evaluate = staticmethod(np.cosh)


class Asinh(Unary, opset="opset4"):
    evaluate = staticmethod(np.arcsinh)


class Acosh(Unary, opset="opset4"):
    evaluate = staticmethod(np.arccosh)


class Atanh(Unary, opset="opset4"):
    evaluate = staticmethod(np.arctanh)


class _Classification(Unary):
    def infer(self) -> Fact:
        self.require(self.x.is_float, "it takes floats only")
        return Fact(BOOL, self.x.shape)


class IsNaN(_Classification, opset="opset10"):
    evaluate = staticmethod(np.isnan)


class IsFinite(_Classification, opset="opset10"):
    evaluate = staticmethod(np.isfinite)


class IsInf(_Classification, opset="opset10"):
    evaluate = staticmethod(np.isinf)

    def layer(self) -> Layer:
        return Layer(self.inputs, {"detect_negative": True, "detect_positive": True})


class Erfc(Unary):
    """`1 - erf(x)`, without losing the small results of large arguments."""

    def lower(self) -> Value:
        x = self.x
        t = 1 / (1 + 0.5 * Abs(x))
        tail = t * Exp(polynomial(t, _ERFC_EXPONENT) - x * x)
        return where(x < 0, 2 - tail, tail)


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The polynomial of `x` with at least two coefficients, that of the highest power first."""
    total = x * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        total = total * x + coefficient
    return total


def log1p(x: Value) -> Value:
    """`log(1 + x)`. The ratio makes up for what rounding the sum loses of a small `x`."""
    total = x + 1
    # The maximum hides `(x + 1) - 1` from the runtime, which would simplify it to `x`.
    kept = maximum(total, 0) - 1
    return where(equal(kept, 0), x, Log(total) * where(x < 1, x / kept, 1))
