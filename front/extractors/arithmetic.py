"""Element-wise arithmetic, comparisons, logic and casts."""

from __future__ import annotations

from collections.abc import Callable

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import BOOL, DType, Value

from ..extractor import Extractor, extractor

_UNARY: dict[str, Callable[[Value], Value]] = {
    "Abs": ops.Abs,
    "Erf": ops.Erf,
    "Erfc": ops.Erfc,
    "Log1p": ops.log1p,
    "Reciprocal": lambda x: 1 / x,
    "Exp": ops.Exp,
    "Floor": ops.Floor,
    "Log": ops.Log,
    "LogicalNot": ops.LogicalNot,
    "Neg": ops.Negative,
    "Relu": lambda x: ops.Relu(x) if x.is_float else ops.maximum(x, 0),
    "Rsqrt": lambda x: 1 / ops.Sqrt(x),
    "Sigmoid": ops.Sigmoid,
    "Sqrt": ops.Sqrt,
    "Square": lambda x: x * x,
    "Tanh": ops.Tanh,
}

_BINARY: dict[str, Callable[[Value, Value], Value]] = {
    "Add": ops.Add,
    "AddV2": ops.Add,
    "DivNoNan": ops.DivideNoNan,
    "Greater": lambda x, y: x > y,
    "GreaterEqual": ops.GreaterEqual,
    "Less": ops.Less,
    "LessEqual": lambda x, y: x <= y,
    "LogicalAnd": ops.LogicalAnd,
    "LogicalOr": ops.LogicalOr,
    "Maximum": ops.Maximum,
    "Minimum": ops.Minimum,
    "Mul": ops.Multiply,
    "SquaredDifference": lambda x, y: (x - y) * (x - y),
    "Sub": ops.Subtract,
}


def unary_table(table: dict[str, Callable[[Value], Value]]) -> list[Extractor]:
    """Extractors for ops that take one tensor and have no attributes."""

    def row(build: Callable[[Value], Value]) -> Callable[[Value], Value]:
        return lambda x: build(x)

    return [extractor(name)(row(build)) for name, build in table.items()]


def binary_table(table: dict[str, Callable[[Value, Value], Value]]) -> list[Extractor]:
    """Extractors for ops that take two tensors and have no attributes."""

    def row(build: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
        return lambda x, y: build(x, y)

    return [extractor(name)(row(build)) for name, build in table.items()]


ONE_TO_ONE = [*unary_table(_UNARY), *binary_table(_BINARY)]


def _divisor(y: Value) -> Value:
    if y.is_float or y.bounds[0] > 0 or y.bounds[1] < 0:
        return y
    is_zero = ops.equal(y, 0)
    ops.check(is_zero, "integer division by zero")
    return ops.where(is_zero, 1, y)


@extractor("Div", "RealDiv")
def divide(x: Value, y: Value) -> Value:
    if x.is_float:
        return x / y
    y = _divisor(y)
    floor = x // y
    return floor + ops.cast((floor < 0) & ops.not_equal(floor * y, x), x.dtype)


@extractor("ClipByValue")
def clip_by_value(x: Value, low: Value, high: Value) -> Value:
    return ops.maximum(ops.minimum(x, high), low)


@extractor("FloorDiv")
def floor_div(x: Value, y: Value) -> Value:
    return x // _divisor(y)


@extractor("FloorMod")
def floor_mod(x: Value, y: Value) -> Value:
    return x % _divisor(y)


@extractor("Pow")
def power(x: Value, y: Value) -> Value:
    if not x.is_float:
        raise OpError("it takes floats only")
    return ops.Power(x, y)


@extractor("AddN")
def add_n(first: Value, *rest: Value) -> Value:
    return ops.AddN((first, *rest)) if rest else first


@extractor("Equal")
def equal(x: Value, y: Value, *, incompatible_shape_error: bool = True) -> Value:
    _refuse_lenient_shapes(x, y, incompatible_shape_error)
    return ops.Equal(x, y)


@extractor("NotEqual")
def not_equal(x: Value, y: Value, *, incompatible_shape_error: bool = True) -> Value:
    _refuse_lenient_shapes(x, y, incompatible_shape_error)
    return ops.NotEqual(x, y)


def _refuse_lenient_shapes(x: Value, y: Value, incompatible_shape_error: bool) -> None:
    pairs = zip(reversed(x.shape), reversed(y.shape))
    if not incompatible_shape_error and not all(a == b or 1 in (a, b) for a, b in pairs):
        raise OpError("incompatible_shape_error=False needs shapes that provably broadcast")


@extractor("Cast", irrelevant=["SrcT"])
def cast(x: Value, *, DstT: DType, Truncate: bool = False) -> Value:
    if Truncate and x.is_float and DstT.kind == "f" and DstT.itemsize < x.dtype.itemsize:
        raise OpError("Truncate=True between float types is not supported")
    if DstT == BOOL and x.dtype != BOOL:
        return ops.not_equal(x, 0)
    return ops.cast(x, DstT)


@extractor("SelectV2")
def select_v2(condition: Value, if_true: Value, if_false: Value) -> Value:
    return ops.Select(condition, if_true, if_false)


@extractor("Select")
def select(condition: Value, if_true: Value, if_false: Value) -> Value:
    if condition.rank not in (0, 1, if_true.rank) or if_true.rank != if_false.rank:
        raise OpError("the condition must be a scalar, a vector or of the choices' shape")
    return ops.Select(ops.expand_to_rank(condition, if_true.rank), if_true, if_false)
