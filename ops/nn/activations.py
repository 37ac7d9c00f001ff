"""Activations and normalisations that the runtime runs as one kernel."""

import math
from typing import Literal

import numpy as np

from mo_ext.ir import Array, Fact, Layer, Op, Value

from ..core.elementwise import Unary


class LeakyRelu(Unary, opset="opset1"):
    slope: float

    def evaluate(self, x: Array) -> Array:
        return np.where(x > 0, x, x * self.slope)

    def layer(self) -> Layer:
        return Layer((self.x, np.array([self.slope], self.dtype)), type="PReLU")


class Elu(Unary, opset="opset1"):
    alpha: float = 1.0

    def evaluate(self, x: Array) -> Array:
        return np.where(x > 0, x, self.alpha * np.expm1(x))


class SoftPlus(Unary, opset="opset4"):
    def evaluate(self, x: Array) -> Array:
        return np.asarray(np.logaddexp(x, 0))


class Swish(Unary, opset="opset4"):
    """`x * sigmoid(x)`."""

    def evaluate(self, x: Array) -> Array:
        return np.asarray(x / (1 + np.exp(-x)))


class Gelu(Unary, opset="opset7"):
    """`x` times the standard normal distribution function of `x`, or its usual approximation."""

    approximation_mode: Literal["ERF", "TANH"] = "ERF"

    def evaluate(self, x: Array) -> Array:
        if self.approximation_mode == "ERF":
            return np.asarray(x / 2 * np.frompyfunc(math.erfc, 1, 1)(-x / math.sqrt(2)), x.dtype)
        return np.asarray(x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))))


class Softmax(Op, opset="opset8"):
    x: Value
    axis: int

    def infer(self) -> Fact:
        return Fact(self.x.dtype, self.x.shape)

    def evaluate(self, x: Array) -> Array:
        powers = np.exp(x - x.max(self.axis, keepdims=True, initial=-np.inf))
        return np.asarray(powers / powers.sum(self.axis, keepdims=True))


class LogSoftmax(Op, opset="opset5"):
    x: Value
    axis: int

    def infer(self) -> Fact:
        return Fact(self.x.dtype, self.x.shape)

    def evaluate(self, x: Array) -> Array:
        shifted = x - x.max(self.axis, keepdims=True, initial=-np.inf)
        return np.asarray(shifted - np.log(np.exp(shifted).sum(self.axis, keepdims=True)))


class Standardize(Op, opset="opset6"):
    """`(x - mean) / sqrt(variance + epsilon)`, with both moments taken over `axes`."""

    x: Value
    axes: tuple[int, ...]
    epsilon: float

    def infer(self) -> Fact:
        return Fact(self.x.dtype, self.x.shape)

    def evaluate(self, x: Array) -> Array:
        centred = x - x.mean(self.axes, keepdims=True)
        return np.asarray(centred / np.sqrt(x.var(self.axes, keepdims=True) + self.epsilon))

    def layer(self) -> Layer:
        data = {"eps": self.epsilon, "normalize_variance": True, "eps_mode": "INSIDE_SQRT"}
        return Layer((self.x, np.array(self.axes)), data, type="MVN")
