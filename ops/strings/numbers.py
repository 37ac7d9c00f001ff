"""Writing numbers as strings, and reading them."""

import math
from typing import Literal

import numpy as np

from mo_ext.ir import F64, STRING, Array, DType, Fact, Op, Value

from ..core.elementwise import Elementwise
from .parts import StringFunction


class _Numeral(Elementwise):
    x: Value
    zero_width: int = 0
    """The length that zeros after the sign fill up to."""
    plus: bytes = b""
    """The sign of a number that is not negative."""

    def infer(self) -> Fact:
        return Fact(STRING, self.x.shape)


class Decimal(_Numeral):
    """Each integer in decimal digits."""


class FormatFloat(_Numeral):
    """Each float32 or float64 as C's `printf` writes it: exactly, with ties rounded to even."""

    precision: int = 6
    notation: Literal["f", "e", "g"] = "f"
    keeps_point: bool = False
    """C's flag `#`."""

    def evaluate(self, x: Array) -> Array:
        flags = self.plus + b"#" * self.keeps_point
        form = b"%%%b0%d.%d%b" % (flags, self.zero_width, self.precision, self.notation.encode())
        # TensorFlow's threads read a subnormal as zero.
        numbers = np.where(abs(x) < np.finfo(x.dtype).tiny, x * 0, x).astype(F64).ravel()
        texts = np.fromiter(map(form.__mod__, numbers.tolist()), STRING, numbers.size)
        for k in np.flatnonzero(~np.isfinite(numbers)):
            sign = b"-" if math.copysign(1, numbers[k]) < 0 else self.plus
            texts[k] = sign + b"%f" % abs(numbers[k])
        return texts.reshape(x.shape)


class Justify(StringFunction):
    """Each string, with spaces that make it at least `width` bytes long."""

    width: int
    to_left: bool


class ParseNumber(Op):
    """The number that each string spells. It raises if there is none of that type."""

    x: Value
    to: DType

    def infer(self) -> Fact:
        self.require(self.x.dtype == STRING, "it takes strings")
        is_known = self.to.kind in "iuf" and self.to.itemsize >= 4
        self.require(is_known, "it reads only integers and floats of 32 or 64 bits")
        return Fact(self.to, self.x.shape)


def as_string(integers: Value) -> Value:
    """Each integer in decimal digits. Strings stay as they are."""
    return integers if integers.dtype == STRING else Decimal(integers)
