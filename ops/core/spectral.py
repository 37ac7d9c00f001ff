"""Fourier transforms. A complex tensor has a last axis that holds the real and imaginary part."""

import numpy as np

from mo_ext.ir import Array, Fact, Layer, Op, Value


def _as_complex(pairs: Array) -> Array:
    return np.asarray(pairs[..., 0] + 1j * pairs[..., 1])


def _as_pairs(numbers: Array) -> Array:
    return np.stack([numbers.real, numbers.imag], -1)


class DFT(Op, opset="opset7"):
    x: Value
    axes: tuple[int, ...]
    inverse: bool

    def infer(self) -> Fact:
        return Fact(self.x.dtype, self.x.shape)

    def evaluate(self, x: Array) -> Array:
        transform = np.fft.ifftn if self.inverse else np.fft.fftn
        return _as_pairs(transform(_as_complex(x), axes=self.axes))

    def layer(self) -> Layer:
        return Layer((self.x, np.array(self.axes)), type="IDFT" if self.inverse else "DFT")


class RDFT(Op, opset="opset9"):
    """The transform of a real tensor along its last axes, without the half that mirrors."""

    x: Value
    axes: tuple[int, ...]

    def infer(self) -> Fact:
        return Fact(self.x.dtype, (*self.x.shape[:-1], self.x.shape[-1] // 2 + 1, 2))

    def evaluate(self, x: Array) -> Array:
        return _as_pairs(np.fft.rfftn(x, axes=self.axes))

    def layer(self) -> Layer:
        return Layer((self.x, np.array(self.axes)))


class IRDFT(Op, opset="opset9"):
    """The real tensor whose last axes have these `lengths`, and whose `RDFT` is `x`."""

    x: Value
    lengths: Value
    axes: tuple[int, ...]

    def infer(self) -> Fact:
        return Fact(self.x.dtype, (*self.x.shape[: self.axes[0]], *self.lengths.as_dims()))

    def evaluate(self, x: Array, lengths: Array) -> Array:
        return np.fft.irfftn(_as_complex(x), lengths.tolist(), self.axes)

    def layer(self) -> Layer:
        return Layer((self.x, np.array(self.axes), self.lengths))
