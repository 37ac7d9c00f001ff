"""Functions of floats that the runtime lacks, or computes too coarsely."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from mo_ext.ir import F32, I32, Array, Value

from .arithmetic import Abs, Exp, Floor, Log, Sqrt, Tanh
from .checks import check
from .constants import like
from .elementwise import Binary, Unary, cast, where
from .functions import Atan, IsFinite, IsInf, IsNaN, Round, Sin, Tan
from .logic import equal

# A least-squares fit of log(erfc(x) / t) + x * x, in t = 1 / (1 + x / 2), for x from 0 to 11.
_ERFC_EXPONENT = (
    0.154171837, -0.730984214, 1.27426011, -0.85183967, 0.0475497176,
    -0.0660863502, 0.0572771672, 0.381955444, 0.999169977, -1.26547396,
)  # fmt: skip
# Fits of erfinv(x) / x, with w = -log(1 - x * x): in w - 2.5 up to w = 5, and beyond that, divided
# by sqrt(w), in 1 / sqrt(w) - 0.25.
_ERFINV_CENTRE = (
    2.32807765e-08, 3.42631663e-07, -3.46330074e-06, -4.38463288e-06, 0.000218346729,
    -0.001253746, -0.00417738957, 0.246640757, 1.50140936,
)  # fmt: skip
_ERFINV_TAIL = (
    -246.374373, -31.0843647, 19.8203015, 7.3426582, -0.362841222,
    0.557027795, 0.0797194191, -0.198174409, 0.959946605,
)  # fmt: skip
_GAMMA_SHIFT = 4  # from here on, three terms of Stirling's series give full precision


class Erfc(Unary):
    """`1 - erf(x)`, without losing the small results of large arguments."""

    def evaluate(self, x: Array) -> Array:
        return np.asarray(np.frompyfunc(math.erfc, 1, 1)(x), x.dtype)

    def lower(self) -> Value:
        x = self.x
        t = 1 / (1 + 0.5 * Abs(x))
        tail = t * Exp(_polynomial(t, _ERFC_EXPONENT) - x * x)
        return where(x < 0, 2 - tail, tail)


class FloatRemainder(Binary):
    """C's `fmod`. The runtime's own rounds the multiple that it subtracts; this one does not."""

    evaluate = staticmethod(np.fmod)

    def lower(self) -> Value:
        x, y = cast(self.left, F32), cast(self.right, F32)
        rest: Value = Abs(x)
        step = Abs(y)
        is_far = IsFinite(x) & (step > 0) & (rest * 2.0**-44 > step)
        check(is_far, "the quotient of a float remainder is beyond 2^44")
        for _ in range(2):  # each round takes 22 bits off the quotient
            rest = _less_product(rest, Round(rest * (1 / step)), step)
            # Integers end the runtime's fused kernel, which would run out of registers on AVX2.
            rest = where((cast(IsNaN(rest), I32) ^ 1) > 0, rest, np.nan)
        rest = where(rest < 0, rest + step, rest)
        return cast(where(Abs(x) < step, x, where(x < 0, -rest, rest)), self.dtype)


class ExactDivide(Binary):
    """A division of floats that is right to the last bit, whatever follows it."""

    evaluate = staticmethod(np.divide)

    def lower(self) -> Value:
        """The runtime multiplies by a reciprocal, which rounds twice."""
        a, b = cast(self.left, F32), cast(self.right, F32)
        inverse = 1 / b
        rough = a * inverse
        mended = rough + _less_product(a, rough, b) * inverse
        return cast(where(IsFinite(mended), mended, rough), self.dtype)


def exact_quotient(x: Value, y: Value) -> Value:
    """`x / y` to the last bit."""
    is_power_of_two = y.const is not None and (np.abs(np.frexp(y.const)[0]) == 0.5).all()
    return x / y if is_power_of_two else ExactDivide(x, y)


def _less_product(x: Value, a: Value, b: Value) -> Value:
    """`x - a * b`, where the two nearly cancel, without rounding the product."""
    (a_high, a_low), (b_high, b_low), product = _halves(a), _halves(b), a * b
    error = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    return x - product - error


def _halves(x: Value) -> tuple[Value, Value]:
    """Two floats of 12 bits each that add up to `x`, so that their products are exact."""
    high = leading_bits(x, 12)
    return high, x - high


def leading_bits(x: Value, count: int) -> Value:
    """A float32, rounded to `count` significant bits by Veltkamp's splitting."""
    scaled = x * 2.0 ** (24 - count) + x
    return scaled - (scaled - x)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The polynomial of `x` with at least two coefficients, that of the highest power first."""
    total = x * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        total = total * x + coefficient
    return total


def log1p(x: Value) -> Value:
    """`log(1 + x)`. Near zero, where the sum would round, it is the series of `2 atanh(z)`."""
    z = x / (x + 2)
    return where(Abs(x) < 0.25, z * _polynomial(z * z, (2 / 7, 2 / 5, 2 / 3, 2)), Log(x + 1))


def expm1(x: Value) -> Value:
    """`exp(x) - 1`, without cancellation near zero."""
    return Tanh(x * 0.5) * (Exp(x) + 1)


def is_negative(x: Value) -> Value:
    """Whether the sign bit is set, as it is in -0 too."""
    return (x < 0) | (1 / x < 0)


def atan2(y: Value, x: Value) -> Value:
    """The angle of the point (x, y), from -pi to pi."""
    on_diagonal = like(math.pi / 4, x)
    angle = where(IsInf(x) & IsInf(y), on_diagonal, Atan(Abs(y) / Abs(x)))
    angle = where(equal(x, 0) & equal(y, 0), 0, angle)
    angle = where(is_negative(x), math.pi - angle, angle)
    return where(is_negative(y), -angle, angle)


def lgamma(x: Value) -> Value:
    """The logarithm of the gamma function's magnitude."""
    z = where(x < 0, 1 - x, x)
    is_small = z < _GAMMA_SHIFT
    far = where(is_small, z + _GAMMA_SHIFT, z)
    series = _polynomial(1 / (far * far), (1 / 1260, -1 / 360, 1 / 12)) / far
    stirling = (far - 0.5) * (Log(far) - 1) + series + (math.log(2 * math.pi) - 1) / 2
    rising = reduce(Value.__mul__, [z + k for k in range(_GAMMA_SHIFT)])
    positive = where(is_small, stirling - Log(rising), stirling)
    positive = where(equal(z, 1) | equal(z, 2), 0, positive)
    reflected = math.log(math.pi) - Log(Abs(Sin(_half_turns(x)))) - positive
    return where(IsInf(x), math.inf, where(x < 0, reflected, positive))


def digamma(x: Value) -> Value:
    """The derivative of `lgamma`."""
    z = where(x < 0, 1 - x, Abs(x))
    far = z + _GAMMA_SHIFT
    series = _polynomial(1 / (far * far), (-1 / 240, 1 / 252, -1 / 120, 1 / 12, 0))
    steps = reduce(Value.__add__, [1 / (z + k) for k in range(_GAMMA_SHIFT)])
    positive = Log(far) - 0.5 / far - series - steps
    reflected = where(equal(x, Floor(x)), math.nan, positive - math.pi / Tan(_half_turns(x)))
    return where(x < 0, reflected, positive)


def _half_turns(x: Value) -> Value:
    """`pi * x`, less whole half turns, which would cost precision."""
    return (x - Round(x)) * math.pi


def erfinv(x: Value) -> Value:
    """The inverse of the error function."""
    return _erfinv(x, (1 - x) * (1 + x))


def ndtri(p: Value) -> Value:
    """The quantiles of the standard normal distribution."""
    return _erfinv(2 * p - 1, 4 * p * (1 - p)) * math.sqrt(2)


def _erfinv(x: Value, one_minus_square: Value) -> Value:
    w = -Log(one_minus_square)
    root = Sqrt(w)
    tail = _polynomial(1 / root - 0.25, _ERFINV_TAIL) * root
    return x * where(w < 5, _polynomial(w - 2.5, _ERFINV_CENTRE), tail)
