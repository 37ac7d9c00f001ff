"""The marks and layers that keep the runtime from changing the precision of floats."""

import numpy as np

from mo_ext.errors import KEEPS_FLOAT32
from mo_ext.ir import BOOL, Array, Fact, Graph, Layer, Op, Value, dims, element_type

from ..core.elementwise import NUMPY_BROADCAST, Unary
from ..nn.image import Interpolate

ALLOWS_BF16 = "allows_bf16"
"""The attribute of a graph whose floats are left to the runtime's choice of precision."""


def allow_bf16(flow: Graph, bf16: bool) -> Graph:
    allowed = Graph(flow.parameters, flow.results, flow.checks)
    allowed.graph.update({ALLOWS_BF16: bf16})
    return allowed


def precision_marks(op: Op, keeps_64_bits: bool, keeps_f32: bool) -> dict[str, str]:
    """The entry for the `rt_info` of `op`'s layer. Its value lists what must not become what."""
    barred = [f"{element_type(op.dtype)}:i32"] if keeps_64_bits else []
    if keeps_f32 and any(value.is_float for value in (*op.inputs, *op.outputs)):
        barred.append("dynamic:bf16,f16")
    return {"DisablePrecisionConversion": ";".join(barred)} if barred else {}


class FirstElement(Op, opset="opset8"):
    """The first element along every axis. Unlike flattening, it suits any memory layout."""

    x: Value

    def infer(self) -> Fact:
        return Fact(self.x.dtype, tuple(dims.minimum(dim, 1) for dim in self.x.shape))

    def layer(self) -> Layer:
        ones = np.ones(self.x.rank, np.int64)
        return Layer((self.x, ones - 1, ones, ones), type="Slice")


class BelowItself(Op, opset="opset1"):
    """`x < x`, which is never true. `load` finds the layer by its name."""

    x: Value

    def infer(self) -> Fact:
        return Fact(BOOL, self.x.shape)

    def layer(self) -> Layer:
        return Layer((self.x, self.x), NUMPY_BROADCAST, "Less", KEEPS_FLOAT32)


class OlderInterpolate(Interpolate, opset="opset4"):
    """The revision that the runtime runs. It would rebuild a later one without its mark."""

    def layer(self) -> Layer:
        (x, lengths, axes), data, *_ = super().layer()
        return Layer((x, lengths, np.ones(2, np.float32), axes), data, "Interpolate")


class Barrier(Unary, opset="opset1"):
    """`x`, which the runtime cannot merge with the arithmetic around it, as it is read twice."""

    def evaluate(self, x: Array) -> Array:
        return x

    def layer(self) -> Layer:
        return Layer((self.x, self.x), NUMPY_BROADCAST, "Maximum")
