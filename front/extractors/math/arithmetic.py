"""Element-wise arithmetic, comparisons, casts and choices."""

from collections.abc import Callable

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import BOOL, I32, DType, Value, current_scope

from ...extractor import Extractor, extractor
from ...files import node_of
from ...importer import Context
from ..array.sizes import check_leading_sizes, check_same_shape
from .complex_numbers import Complex, as_complex

_MOST_LITERAL_NODES = 32


def _sign(x: Value) -> Value:
    return ops.where(x > 0, 1, ops.where(x < 0, -1, x) if x.dtype.kind != "u" else x)


def round_half_away(x: Value) -> Value:
    """The nearest whole number. Adding a half first would round the float just below it up."""
    whole: Value = ops.Floor(ops.Abs(x))
    whole += ops.cast(ops.Abs(x) - whole >= 0.5, x.dtype)
    return ops.where(x < 0, -whole, whole)


def _square(x: Value) -> Value:
    return x * x


def _reciprocal(x: Value) -> Value:
    return quotient(ops.like(1, x), x)


_UNARY: dict[str, Callable[[Value], Value]] = {
    "Abs": ops.Abs,
    "Ceil": ops.Ceiling,
    "Floor": ops.Floor,
    "Inv": _reciprocal,
    "IsFinite": ops.IsFinite,
    "IsInf": ops.IsInf,
    "IsNan": ops.IsNaN,
    "LogicalNot": ops.LogicalNot,
    "Neg": ops.Negative,
    "Reciprocal": _reciprocal,
    "Rint": ops.Round,
    "Round": lambda x: ops.Round(x) if x.is_float else x,
    "Rsqrt": lambda x: 1 / ops.Sqrt(x),
    "Sign": _sign,
    "Sqrt": ops.Sqrt,
    "Square": _square,
}

_BINARY: dict[str, Callable[[Value, Value], Value]] = {
    "DivNoNan": ops.DivideNoNan,
    "Greater": lambda x, y: x > y,
    "GreaterEqual": ops.GreaterEqual,
    "Less": ops.Less,
    "LessEqual": lambda x, y: x <= y,
    "LogicalAnd": ops.LogicalAnd,
    "LogicalOr": ops.LogicalOr,
    "Maximum": ops.Maximum,
    "Minimum": ops.Minimum,
    "MulNoNan": lambda x, y: ops.where(ops.equal(y, 0), 0, x * y),
    "SquaredDifference": lambda x, y: _square(x - y),
    "Xdivy": lambda x, y: ops.where(ops.equal(x, 0), 0, x / y),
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


def _regroupable(kind: type[ops.Binary], *op_types: str) -> Extractor:
    @extractor(*op_types)
    def step(x: Value, y: Value, *, context: Context) -> Value:
        if x.is_float:
            position = int(x.const is None)
            may_be_literal = (x, y)[position].const is not None
            _note_step(context, may_be_literal and _is_literal(context, position))
        return kind(x, y)

    return step


def _note_step(context: Context, takes_literal: bool) -> None:
    context.frame.importer.arithmetic[current_scope().origin] = takes_literal


STEPS = [
    _regroupable(ops.Add, "Add", "AddV2"),
    _regroupable(ops.Subtract, "Sub"),
    _regroupable(ops.Multiply, "Mul"),
]

_FLOAT_REMAINDERS = "On OpenVINO alone, float remainders raise for quotients beyond 2^44."


def _divisor(x: Value, y: Value) -> Value:
    if y.is_float or y.bounds[0] > 0 or y.bounds[1] < 0:
        return y
    is_zero = ops.equal(y, 0)
    ops.check(is_zero & (ops.size(x) > 0), "integer division by zero")
    return ops.where(is_zero, 1, y)


def quotient(x: Value, y: Value) -> Value:
    """Integers round towards zero."""
    if x.is_float:
        return x / y
    y = _divisor(x, y)
    floor = x // y
    return floor + ops.cast((floor < 0) & ops.not_equal(floor * y, x), x.dtype)


@extractor("Div", "RealDiv")
def divide(x: Value, y: Value, *, context: Context | None = None) -> Value:
    """TensorFlow's optimizer multiplies by the reciprocal of a constant, which rounds twice."""
    is_by_constant = x.is_float and x.const is None and y.const is not None
    if is_by_constant and context and _is_literal(context, 1):
        _note_step(context, True)
        return x * (1 / y)
    return quotient(x, y)


def _is_literal(context: Context, position: int) -> bool:
    """Whether an input comes from `Const` nodes alone, unlike a variable or an argument."""
    pending, seen = [node_of(context.node.inputs[position])], set[str]()
    while pending and len(seen) < _MOST_LITERAL_NODES:
        node = context.frame.nodes.get(name := pending.pop())
        if node is None or not (node.inputs or node.op == "Const"):
            return False
        seen.add(name)
        pending += {*map(node_of, node.inputs)} - seen
    return not pending


@extractor("TruncateDiv")
def truncate_div(x: Value, y: Value) -> Value:
    if not x.is_float:
        return quotient(x, y)
    ratio = ops.exact_quotient(x, y)
    return ops.where(ratio < 0, ops.Ceiling(ratio), ops.Floor(ratio))


@extractor("FloorDiv")
def floor_div(x: Value, y: Value) -> Value:
    return ops.Floor(ops.exact_quotient(x, y)) if x.is_float else x // _divisor(x, y)


@extractor("Mod", "TruncateMod", limits=_FLOAT_REMAINDERS)
def truncate_mod(x: Value, y: Value) -> Value:
    return ops.FloatRemainder(x, y) if x.is_float else x - y * quotient(x, y)


@extractor("FloorMod", limits=_FLOAT_REMAINDERS)
def floor_mod(x: Value, y: Value) -> Value:
    if not x.is_float:
        return x % _divisor(x, y)
    rest = ops.FloatRemainder(x, y)
    return ops.where(((rest < 0) & (y > 0)) | ((rest > 0) & (y < 0)), rest + y, rest)


@extractor("Pow")
def power(x: Value, y: Value) -> Value:
    if x.is_float:
        return ops.Power(x, y)
    ops.check(y < 0, "an integer is raised to a negative power")
    # Only 0, 1 and -1 have greater powers that fit any type, and for those the parity decides.
    exponent = ops.cast(ops.clamp(y, 0, 63), I32)
    if y.bounds[1] > 63:
        exponent = ops.where(y > 63, ops.cast(y & 1, I32) + 62, exponent)
    result = ops.like(1, x)
    for bit in range(max(exponent.bounds[1].bit_length(), 1)):
        result = result * ops.where(ops.not_equal(exponent & (1 << bit), 0), x, 1)
        x = x * x
    return result


@extractor("AddN")
def add_n(first: Value, *rest: Value) -> Value:
    return ops.AddN((first, *rest)) if rest else first


accumulate_n = extractor("AccumulateNV2", irrelevant=["shape"])(add_n.function)


@extractor("ClipByValue")
def clip_by_value(x: Value, low: Value, high: Value) -> Value:
    for limit in (low, high):
        if limit.rank:
            check_same_shape(x, limit, "a limit is neither a scalar nor of the tensor's shape")
    return ops.maximum(ops.minimum(x, high), low)


@extractor("ApproximateEqual")
def approximate_equal(x: Value, y: Value, *, tolerance: float = 1e-5) -> Value:
    check_same_shape(x, y, "the inputs differ in shape")
    return ops.Abs(x - y) < tolerance


@extractor("Cast", irrelevant=["SrcT"], limits="No Truncate=True to a narrower float type.")
def cast(x: Value, *, DstT: DType, Truncate: bool = False) -> Value | Complex:
    if Truncate and x.is_float and DstT.kind == "f" and DstT.itemsize < x.dtype.itemsize:
        raise OpError("Truncate=True between float types is not supported")
    if DstT.kind == "c":
        return as_complex(x, DstT)
    if DstT == BOOL and x.dtype != BOOL:
        return ops.not_equal(x, 0)
    return ops.cast(x, DstT)


@extractor("SelectV2")
def select_v2(condition: Value, if_true: Value, if_false: Value) -> Value:
    return ops.Select(condition, if_true, if_false)


@extractor("Select")
def select(condition: Value, if_true: Value, if_false: Value) -> Value:
    check_same_shape(if_true, if_false, "the choices differ in shape")
    if condition.rank not in (0, 1, if_true.rank) or condition.rank > if_true.rank:
        raise OpError("the condition must be a scalar, a vector or of the choices' shape")
    check_leading_sizes(condition, if_true, "the condition does not fit the choices")
    return ops.Select(ops.expand_to_rank(condition, if_true.rank), if_true, if_false)
