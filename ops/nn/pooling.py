"""Pooling and local normalisation, of tensors whose axis 1 holds the channels."""

import numpy as np

from mo_ext.ir import Fact, Layer, Op, Value

from .convolution import Sliding


class Pooling(Sliding):
    """Padding takes no part in a window's result."""

    widths: tuple[int, ...]

    def infer(self) -> Fact:
        return Fact(self.x.dtype, (*self.x.shape[:2], *self.stops(self.widths)))

    def layer(self) -> Layer:
        data = {**self.spelled_slides(), "kernel": self.widths, "rounding_type": "floor"}
        del data["dilations"]
        return Layer(self.inputs, data)


class MaxPool(Pooling, opset="opset1"):
    pass


class AvgPool(Pooling, opset="opset1"):
    def layer(self) -> Layer:
        return Layer(self.inputs, {**super().layer().data, "exclude-pad": True})


class LocalResponseNorm(Op, opset="opset1"):
    """`x / (bias + alpha * s) ** beta`, where `s` sums the squares within `radius` channels."""

    x: Value
    radius: int
    bias: float
    alpha: float
    beta: float

    treats_rows_apart = True

    def infer(self) -> Fact:
        return Fact(self.x.dtype, self.x.shape)

    def layer(self) -> Layer:
        width = 2 * self.radius + 1
        data = {"alpha": self.alpha * width, "beta": self.beta, "bias": self.bias, "size": width}
        return Layer((self.x, np.array([1])), data, "LRN")
