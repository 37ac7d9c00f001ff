"""Exponentials, logarithms and activations of float32, in forms that vectorize.

Each is right to a few units in the last place. numpy computes float64 and float16.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...jit.compiling import fusing, inline
from ...jit.native import bit_cast
from ...plan.binding import F32, Call, Instruction, Register, binds
from ..elementwise import elementwise

f32: Any = np.float32
_ONE, _HALF, _INF = f32(1), f32(0.5), f32(np.inf)
_LN2_HIGH = f32(0.693359375)  # so few bits that its product with an exponent is exact
_LN2_LOW = f32(math.log(2) - 0.693359375)


def _polynomial(coefficients: Sequence[float]) -> Any:
    """Horner's rule, from the constant term up."""
    terms = tuple(map(f32, reversed(coefficients)))
    count = len(terms)

    @fusing
    def evaluate(x: float) -> float:
        total = terms[0]
        for k in range(1, count):
            total = total * x + terms[k]
        return total  # type: ignore[no-any-return]

    return evaluate


def _fitted(function: Callable[[float], float], end: float, degree: int) -> Any:
    """The Chebyshev interpolant on `0..end`, as a polynomial over `-1..1`."""
    on_interval = np.vectorize(lambda u: function((u + 1) * end / 2))
    series = np.polynomial.chebyshev.chebinterpolate(on_interval, degree)
    return _polynomial(np.polynomial.chebyshev.cheb2poly(series).round(12).tolist())


_expm1_over_x = _polynomial([1 / math.factorial(k) for k in range(1, 8)])
_atanh_over_x = _polynomial([1 / (2 * k + 1) for k in range(5)])
_erf_over_x = _fitted(lambda s: math.erf(math.sqrt(s)) / math.sqrt(s), 1, 6)
# In terms of t = 2 / (2 + x), erfc(x) is t * exp(-x^2) times a smooth function.
_LAST_ERFC = 12.0
_scaled_erfc = _fitted(
    lambda u: math.erfc(x := 2 * u / (1 - u)) * math.exp(x * x) / (1 - u),
    _LAST_ERFC / (2 + _LAST_ERFC),
    9,
)


@inline
def _two_to(power: Any) -> float:
    return bit_cast(np.int32(np.int32(power + 127) << 23), np.float32)  # type: ignore[no-any-return]


@fusing
def _split_exp(x: float) -> tuple[float, float, float]:
    """exp(x) is `(1 + excess) * a * b`. Two factors reach the ends of the range."""
    x = f32(-104) if x < f32(-104) else f32(89) if x > f32(89) else x
    shifted = x * f32(1 / math.log(2)) + f32(1.5 * 2**23)  # rounds, and leaves the integer's bits
    whole, power = shifted - f32(1.5 * 2**23), np.int32(bit_cast(shifted, np.int32) - 0x4B400000)
    half = np.int32(power >> 1)
    rest = x - whole * _LN2_HIGH - whole * _LN2_LOW
    return rest * _expm1_over_x(rest), _two_to(half), _two_to(np.int32(power - half))


@inline
def exp(x: float) -> float:
    excess, a, b = _split_exp(x)
    return (_ONE + excess) * a * b  # type: ignore[no-any-return]


@inline
def _expm1_of_negative(x: float) -> float:
    excess, a, b = _split_exp(x)
    return excess * (a * b) + (a * b - _ONE)  # type: ignore[no-any-return]


@inline
def log(x: float) -> float:
    is_tiny = x < f32(2**-126)
    bits = bit_cast(x * f32(2**24) if is_tiny else x, np.int32)
    power = np.int32(np.int32(bits - 0x3F3504F3) >> 23)  # leaves a factor from 1/sqrt(2) to sqrt(2)
    factor = bit_cast(np.int32(bits - (power << 23)), np.float32)
    whole, s = f32(power) - (f32(24) if is_tiny else f32(0)), (factor - _ONE) / (factor + _ONE)
    result = whole * _LN2_HIGH + (f32(2) * s * _atanh_over_x(s * s) + whole * _LN2_LOW)
    odd = -_INF if x == 0 else f32(np.nan) if x < 0 else x
    return result if (x > 0) & (x < _INF) else odd


@inline
def _sigmoid(x: float) -> float:
    return _ONE / (_ONE + exp(-x))  # type: ignore[no-any-return]


@inline
def _tanh(x: float) -> float:
    below = _expm1_of_negative(f32(-2) * abs(x))
    return math.copysign(below / (f32(2) + below), x)


@inline
def _log1p(x: float) -> float:
    """The quotient makes up for the rounding of the sum."""
    rounded = _ONE + x
    return x if (rounded == _ONE) | (x == _INF) else log(rounded) * (x / (rounded - _ONE))


@inline
def _softplus(x: float) -> float:
    return (f32(0) if x < 0 else x) + _log1p(exp(-abs(x)))


@inline
def _erfc_of_positive(x: float) -> float:
    x = f32(_LAST_ERFC) if x > f32(_LAST_ERFC) else x
    t = f32(2) / (f32(2) + x)
    place = (_ONE - t) * f32(2 * (2 + _LAST_ERFC) / _LAST_ERFC) - _ONE
    head = bit_cast(np.int32(bit_cast(x, np.int32) & -4096), np.float32)  # whose square is exact
    return t * _scaled_erfc(place) * exp((head - x) * (head + x)) * exp(-head * head)  # type: ignore[no-any-return]


@inline
def _erf(x: float) -> float:
    far = math.copysign(_ONE - _erfc_of_positive(abs(x)), x)
    return x * _erf_over_x(f32(2) * x * x - _ONE) if abs(x) < _ONE else far


@inline
def _erfc(x: float) -> float:
    tail = _erfc_of_positive(abs(x))
    return f32(2) - tail if x < 0 else tail


@inline
def _tanh_gelu(x: float) -> float:
    return x * _sigmoid(f32(2 * math.sqrt(2 / math.pi)) * (x + f32(0.044715) * x * x * x))


_FUNCTIONS: dict[str, tuple[Callable[..., Any], float]] = {
    "exp": (lambda _, x: exp(x), 0.3),
    "log": (lambda _, x: log(x), 0.4),
    "sigmoid": (lambda _, x: _sigmoid(x), 0.4),
    "tanh": (lambda _, x: _tanh(x), 0.4),
    "softplus": (lambda _, x: _softplus(x), 0.8),
    "swish": (lambda _, x: x * _sigmoid(x), 0.4),
    "erf": (lambda _, x: _erf(x), 1),
    "erfc": (lambda _, x: _erfc(x), 1),
    "sin": (lambda _, x: math.sin(x), 4),
    "cos": (lambda _, x: math.cos(x), 4),
    "power": (lambda _, a, b: math.pow(a, b), 6),
}
_SPECIAL: dict[str, Callable[..., Any]] = {"log1p": lambda _, x: _log1p(x)}
_GELUS: dict[str, Callable[..., Any]] = {
    "ERF": lambda _, x: _HALF * x * _erfc(x * f32(-math.sqrt(0.5))),
    "TANH": lambda _, x: _tanh_gelu(x),
}
_SLOPED: dict[str, Callable[..., Any]] = {
    "leaky_relu": lambda _, x, slope: x if x > 0 else x * slope,
    "elu": lambda _, x, alpha: x if x > 0 else alpha * _expm1_of_negative(x),
}


@binds(*_FUNCTIONS)
def float_function(step: Instruction, **operands: Register) -> Call | None:
    function, time = _FUNCTIONS[step.name]
    if [x.dtype for x in step.inputs] != [F32] * (function.__code__.co_argcount - 1):
        return None
    return elementwise(step, function, step.inputs, F32, nanoseconds=time)


@binds("special_function")
def special_function(step: Instruction, x: Register, *, name: str) -> Call | None:
    if name not in _SPECIAL or x.dtype != F32:
        return None
    return elementwise(step, _SPECIAL[name], [x], F32, nanoseconds=0.5)


@binds("gelu")
def gelu(step: Instruction, x: Register, *, approximation_mode: str) -> Call | None:
    function = _GELUS[approximation_mode]
    return elementwise(step, function, [x], F32, nanoseconds=1) if x.dtype == F32 else None


@binds(*_SLOPED)
def sloped(step: Instruction, x: Register, **factor: float) -> Call | None:
    operands = [x, Register.of(np.array([*factor.values()], F32).reshape(()))]
    function = _SLOPED[step.name]
    return elementwise(step, function, operands, F32, nanoseconds=0.3) if x.dtype == F32 else None
