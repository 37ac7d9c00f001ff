"""Special functions in float64. Each lowers to its recipe, which is right to float32's digits."""

import math
from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np

from mo_ext.ir import F32, F64, Array, Value

from . import special
from .elementwise import Unary, cast

# The coefficients of digamma's asymptotic series, from Bernoulli's numbers, in 1 / x**2.
_DIGAMMA_SERIES = (1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12, 0)
_DIGAMMA_SHIFT = 12


def _lgamma(x: float) -> float:
    is_infinite = (x <= 0 and x.is_integer()) or abs(x) > 2.5e305
    return math.inf if is_infinite else math.lgamma(x)


def _digamma(x: Array) -> Array:
    z = np.where(x < 0, 1 - x, x)
    far = z + _DIGAMMA_SHIFT
    steps = sum(1 / (z + k) for k in range(_DIGAMMA_SHIFT))
    positive = np.log(far) - 0.5 / far - np.polyval(_DIGAMMA_SERIES, far**-2.0) - steps
    reflected = positive - np.pi / np.tan(np.pi * (x - np.rint(x)))
    return np.where((x < 0) & (x == np.floor(x)), np.nan, np.where(x < 0, reflected, positive))


@partial(np.vectorize, otypes=[float])
def _ndtri(p: float) -> float:
    from statistics import NormalDist  # which takes 1% of a small conversion

    if 0 < p < 1:
        return NormalDist().inv_cdf(p)
    return {0.0: -math.inf, 1.0: math.inf}.get(p, math.nan)


class SpecialFunction(Unary):
    """A function that numpy computes to the full precision of float64."""

    name: str

    functions: ClassVar[dict[str, Callable[[Array], Array]]] = {
        "digamma": _digamma,
        "erfinv": lambda x: _ndtri(0.5 * x + 0.5) / math.sqrt(2),
        "lgamma": np.vectorize(_lgamma, [float]),
        "log1p": np.log1p,
        "ndtri": _ndtri,
    }

    def evaluate(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self.functions[self.name](x.astype(F64)), x.dtype)

    def lower(self) -> Value:
        recipe: Value = getattr(special, self.name)(self.x)
        return recipe


def special_function(name: str, x: Value) -> Value:
    """One of `SpecialFunction.functions`, in the precision of `x`."""
    if x.dtype == F64:
        return SpecialFunction(x, name)
    whole = SpecialFunction(cast(x, F32), name)
    # The plan has a kernel for log1p. For the others, their recipes are quicker than numpy.
    return cast(whole if name == "log1p" else whole.lower(), x.dtype)
