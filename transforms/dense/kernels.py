"""Gathers the spellings of GELU, swish and layer normalisation into the runtime's kernels."""

import math
from typing import NamedTuple

from mo_ext import ops
from mo_ext.ir import Value

from ..rewriter import rule

_MOST_FACTORS = 6


def _number(value: Value) -> float | None:
    """The value of a constant float scalar."""
    return (
        float(value.const)
        if value.is_float and value.const is not None and not value.rank
        else None
    )


def _is_close(a: float | None, b: float) -> bool:
    return a is not None and math.isclose(a, b, rel_tol=1e-6)


class _Product(NamedTuple):
    """A number times some tensors, in whatever order and grouping they were multiplied."""

    number: float
    factors: list[Value]

    @classmethod
    def of(cls, value: Value, atom: Value | None = None) -> _Product:
        """`value` as a product, in which `atom` is not taken apart."""
        number, factors, pending = 1.0, [], [value]
        for _ in range(2 * _MOST_FACTORS):
            if not pending:
                break
            match factor := pending.pop():
                case _ if factor is atom:
                    factors.append(factor)
                case _ if (known := _number(factor)) is not None:
                    number *= known
                case ops.Multiply(a, b):
                    pending += (a, b)
                case ops.Negative(x):
                    number, pending = -number, [*pending, x]
                case ops.Divide(x, divisor) if known := _number(divisor):
                    number, pending = number / known, [*pending, x]
                case ops.Power(x, exponent) if (known := _number(exponent)) in (2, 3):
                    pending += [x] * int(known or 0)
                case _:
                    factors.append(factor)
        return cls(number, factors + pending)

    def is_power(self, number: float, x: Value, exponent: int) -> bool:
        return _is_close(self.number, number) and self.factors == [x] * exponent


def _orders(op: ops.Binary) -> tuple[tuple[Value, Value], ...]:
    return (op.left, op.right), (op.right, op.left)


def _plus_number(value: Value) -> tuple[Value, float] | None:
    """`value` as a tensor plus a number."""
    if isinstance(value, ops.Add):
        for term, other in _orders(value):
            if (number := _number(other)) is not None:
                return term, number
    return None


def _gate(value: Value, x: Value) -> tuple[Value, float] | None:
    """Where `x * value` is a number times a GELU of `x`: that GELU and that number."""
    number, factors = _Product.of(value, x)
    match factors:
        case [ops.Erfc(z)] if _Product.of(z, x).is_power(-math.sqrt(0.5), x, 1):
            return ops.Gelu(x), 2 * number
        case [total] if (parts := _plus_number(total)) is not None:
            slope, curve = _Product.of(parts[0], x)
            if _is_close(slope, parts[1]) and len(curve) == 1 and (gelu := _gelu(curve[0], x)):
                return gelu, 2 * number * slope
    return None


def _gelu(curve: Value, x: Value) -> Value | None:
    """`x * (1 + curve) / 2` as one op."""
    match curve:
        case ops.Erf(z) if _Product.of(z, x).is_power(math.sqrt(0.5), x, 1):
            return ops.Gelu(x)
        case ops.Tanh(z) if _is_tanh_argument(z, x):
            return ops.Gelu(x, "TANH")
    return None


def _is_tanh_argument(z: Value, x: Value) -> bool:
    """Whether `z` is `sqrt(2 / pi) * (x + 0.044715 * x**3)`, with `x` factored out or not."""
    number, factors = _Product.of(z, x)
    outside, others = factors.count(x), [factor for factor in factors if factor is not x]
    if not _is_close(number, math.sqrt(2 / math.pi)) or len(others) != 1:
        return False
    return isinstance(others[0], ops.Add) and any(
        _Product.of(linear, x).is_power(1, x, 1 - outside)
        and _Product.of(cubic, x).is_power(0.044715, x, 3 - outside)
        for linear, cubic in _orders(others[0])
        if outside <= 1
    )


def _unscaled(value: Value) -> list[tuple[Value, float]]:
    """The ways to read `value` as a tensor times a number."""
    ways = [(value, 1.0)]
    match value:
        case ops.Multiply():
            ways += [(x, n) for x, other in _orders(value) if (n := _number(other)) is not None]
        case ops.Divide(x, divisor) if number := _number(divisor):
            ways.append((x, 1 / number))
    return ways


@rule(ops.Multiply, stage="fuse")
def gated_activation(op: ops.Multiply) -> Value | None:
    """x * sigmoid(x) is a swish, and x times the normal distribution function of x a GELU."""
    if not op.is_float or op.left.shape != op.right.shape:
        return None
    for scaled, gate in _orders(op):
        for x, scale in _unscaled(scaled):
            found = (ops.Swish(x), 1.0) if _is_sigmoid(gate, x) else _gate(gate, x)
            if found is not None:
                return found[0] * (found[1] * scale)
    return None


def _is_sigmoid(value: Value, x: Value) -> bool:
    return isinstance(value, ops.Sigmoid) and value.x is x


class _Moment(NamedTuple):
    x: Value
    axes: tuple[int, ...]


def _mean(value: Value) -> _Moment | None:
    """What `value` is the mean of, over last axes that it keeps."""
    match value:
        case ops.ReduceMean(x, axes, True) if axes[0] == x.rank - len(axes) > 0:
            return _Moment(x, axes)
    return None


def _centred(value: Value) -> _Moment | None:
    match value:
        case ops.Subtract(x, mean) if (moment := _mean(mean)) and moment.x is x:
            return moment
    return None


def _root_of_square(value: Value) -> Value | None:
    match value:
        case ops.Multiply(a, b) if a is b:
            return a
        case ops.Power(a, exponent) if _number(exponent) == 2:
            return a
    return None


def _mean_square(value: Value) -> _Moment | None:
    moment = _mean(value)
    root = moment and _root_of_square(moment.x)
    return _Moment(root, moment.axes) if moment and root else None


def _variance(value: Value) -> _Moment | None:
    """What `value` is the variance of, be it the mean of squared deviations or a difference."""
    match value:
        case ops.Maximum(inner, floor) if floor.is_always(0) and not floor.rank:
            return _variance(inner)
        case ops.Subtract(squares, square) if moment := _mean_square(squares):
            mean = _root_of_square(square)
            if mean is None or _mean(mean) != moment:
                return None
            # Taking the mean off first changes no variance.
            source = _centred(moment.x)
            return source if source and source.axes == moment.axes else moment
    moment = _mean_square(value)
    source = moment and _centred(moment.x)
    return source if moment and source and source.axes == moment.axes else None


def _standardized(moment: _Moment | None, deviation: Value) -> Value | None:
    """`(x - mean) / deviation` as one op, where `deviation` is `sqrt(variance + epsilon)`."""
    parts = _plus_number(deviation.x) if isinstance(deviation, ops.Sqrt) else None
    if moment and parts and parts[1] > 0 and _variance(parts[0]) == moment:
        return ops.Standardize(*moment, parts[1])
    return None


def _scaled(moment: _Moment | None, factor: Value) -> Value | None:
    """`(x - mean) * factor`, where `factor` is one over the deviation, perhaps times a gain."""
    pairs = _orders(factor) if isinstance(factor, ops.Multiply) else ((factor, None),)
    for inverse, gain in pairs:
        match inverse:
            case ops.Divide(one, deviation) if _number(one) == 1:
                if standard := _standardized(moment, deviation):
                    return standard if gain is None else standard * gain
    return None


@rule(ops.Multiply, ops.Divide, stage="fuse")
def layer_norm(op: ops.Binary) -> Value | None:
    """(x - mean) / sqrt(variance + epsilon) is one op."""
    if isinstance(op, ops.Divide):
        return _standardized(_centred(op.left), op.right)
    for centred, factor in _orders(op):
        if (moment := _centred(centred)) and (scaled := _scaled(moment, factor)):
            return scaled
    return None


def _offset(value: Value) -> tuple[Value, Value, Value | None] | None:
    """`value` as `shift - a * b`: gives a, b and the shift, which may lack."""
    match value:
        case ops.Subtract(shift, ops.Multiply(a, b)):
            return a, b, shift
        case ops.Add(ops.Multiply(ops.Negative(a), b), shift):
            return a, b, shift
        case ops.Multiply(ops.Negative(a), b):
            return a, b, None
    return None


@rule(ops.Add, stage="fuse")
def expanded_layer_norm(op: ops.Add) -> Value | None:
    """x * factor + (shift - mean * factor) is (x - mean) * factor + shift."""
    if not isinstance(op.left, ops.Multiply) or (offset := _offset(op.right)) is None:
        return None
    mean, factor, shift = offset
    moment = _mean(mean)
    if moment and (moment.x, factor) in _orders(op.left) and (scaled := _scaled(moment, factor)):
        return scaled if shift is None else scaled + shift
    return None
