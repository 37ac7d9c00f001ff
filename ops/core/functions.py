"""Functions of one float that the runtime has: rounding, trigonometry and the error function."""

import math

import numpy as np

from mo_ext.ir import BOOL, Array, Fact, Layer

from .elementwise import Unary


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
