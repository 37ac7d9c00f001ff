"""Complex tensors, which exist only between real ones: each is a pair of real tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import DType, Value

from ...extractor import Handle, extractor
from ...files import Node
from ...interface.readers import SHAPE_READERS

# These treat the real and the imaginary part alike, and each on its own.
_LINEAR = frozenset(
    {
        "Add", "AddN", "AddV2", "BroadcastTo", "Concat", "ConcatV2", "Cumsum", "EnsureShape",
        "ExpandDims", "Fill", "Gather", "GatherV2", "Mean", "MirrorPad", "Neg", "Pack", "Pad",
        "PadV2", "Reshape", "ReverseV2", "Roll", "Select", "SelectV2", "Slice", "Split", "SplitV",
        "Squeeze", "StridedSlice", "Sub", "Sum", "Tile", "Transpose", "Unpack", "ZerosLike",
    }
)  # fmt: skip


class Complex(Handle):
    description = "a complex tensor"

    def __init__(self, real: Value, imag: Value) -> None:
        self.real, self.imag = real, imag

    def stand_in(
        self, node: Node, inputs: Sequence[Any], extract: Callable[[Sequence[Any]], Any]
    ) -> Any:
        def on_part(part: str) -> Any:
            return extract([getattr(x, part) if isinstance(x, Complex) else x for x in inputs])

        if node.op in SHAPE_READERS:
            return on_part("real")
        if node.op in _ARITHMETIC:
            return _ARITHMETIC[node.op](*inputs)
        if node.op == "Cast":
            real = on_part("real")
            return Complex(real.real, on_part("imag").real) if isinstance(real, Complex) else real
        if node.op not in _LINEAR and node.op != "ConjugateTranspose":
            return None
        real, imag = on_part("real"), on_part("imag")
        if isinstance(real, list):
            return list(map(Complex, real, imag))
        return Complex(real, imag if node.op in _LINEAR else -imag)


def as_complex(real: Value, dtype: DType) -> Complex:
    part = ops.cast(real, np.finfo(dtype).dtype)
    return Complex(part, ops.zeros_like(part))


def require_complex(x: object) -> Complex:
    if not isinstance(x, Complex):
        raise OpError("its input must be a complex tensor that was computed from real ones")
    return x


def _multiply(a: Complex, b: Complex) -> Complex:
    return Complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def _divide(a: Complex, b: Complex) -> Complex:
    size = _magnitude(b)
    turned = _multiply(a, Complex(b.real / size, -b.imag / size))
    return Complex(turned.real / size, turned.imag / size)


def _exp(z: Complex) -> Complex:
    size, is_real = ops.Exp(z.real), ops.equal(z.imag, 0)  # the size may be infinite
    return Complex(size * ops.Cos(z.imag), ops.where(is_real, z.imag, size * ops.Sin(z.imag)))


def _magnitude(z: Complex) -> Value:
    """Scaled by the larger part, so that no square overflows or vanishes."""
    a, b = ops.Abs(z.real), ops.Abs(z.imag)
    larger = ops.where(a < b, b, a)
    ratio = ops.where(ops.equal(a, b), 1, ops.where(a < b, a, b) / larger)
    return larger * ops.Sqrt(ratio * ratio + 1)


_ARITHMETIC: dict[str, Callable[..., Complex]] = {
    "Div": _divide,
    "Exp": _exp,
    "Mul": _multiply,
    "RealDiv": _divide,
    "Square": lambda z: _multiply(z, z),
}


@extractor(
    "Complex",
    irrelevant=["Tout"],
    limits="Complex tensors may be moved, added, multiplied, divided, exponentiated and "
    "transformed, but not enter or leave the model.",
)
def complex_(real: Value, imag: Value) -> Complex:
    if real.shape == imag.shape:
        return Complex(real, imag)
    return Complex(real - ops.zeros_like(imag), imag - ops.zeros_like(real))


@extractor("Real", irrelevant=["Tout"])
def real(z: Handle) -> Value:
    return require_complex(z).real


@extractor("Imag", irrelevant=["Tout"])
def imag(z: Handle) -> Value:
    return require_complex(z).imag


@extractor("Conj")
def conj(z: Handle) -> Complex:
    return Complex(real(z), -imag(z))


@extractor("ComplexAbs", irrelevant=["Tout"])
def complex_abs(z: Handle) -> Value:
    return _magnitude(require_complex(z))


@extractor("Angle", irrelevant=["Tout"])
def angle(z: Handle) -> Value:
    return ops.atan2(imag(z), real(z))
