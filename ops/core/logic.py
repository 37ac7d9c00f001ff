"""Comparisons, and logical and bitwise ops."""

import numpy as np

from mo_ext.ir import (
    BOOL,
    OPERATORS,
    TYPE_BOUNDS,
    Bounds,
    Dim,
    Fact,
    Layer,
    Operand,
    Value,
    dims,
    is_size_arithmetic,
)

from .constants import alike, common_type
from .elementwise import NUMPY_BROADCAST, Binary, Unary


class Comparison(Binary):
    """A test of two numbers. Bounds and symbolic sizes may decide it in advance."""

    def decide(self, a: Bounds, b: Bounds) -> bool | None:
        """The answer for all integers within `a` and `b`, if there is only one."""
        raise NotImplementedError

    def infer(self) -> Fact:
        dtype, shape = common_type(self.inputs), self.broadcast_shape()
        answer = self.decide(self.left.bounds, self.right.bounds) if dtype in TYPE_BOUNDS else None
        if answer is None and (rows := self.item_rows(shape)):
            answers = {self._decide_items(a, b) for a, b in rows}
            answer = answers.pop() if len(answers) == 1 else None
        return Fact(BOOL, shape, None if answer is None else (int(answer), int(answer)))

    def _decide_items(self, a: Dim, b: Dim) -> bool | None:
        if not (is_size_arithmetic(a) and is_size_arithmetic(b)):
            return None
        # Only the sign of the difference matters.
        low = 1 if dims.at_most(b + 1, a) else 0 if dims.at_most(b, a) else -1
        high = -1 if dims.at_most(a + 1, b) else 0 if dims.at_most(a, b) else 1
        return self.decide((low, high), (0, 0))


class Equal(Comparison, opset="opset1"):
    evaluate = staticmethod(np.equal)

    def decide(self, a: Bounds, b: Bounds) -> bool | None:
        return (
            False if a[1] < b[0] or b[1] < a[0] else True if a[0] == a[1] == b[0] == b[1] else None
        )


class NotEqual(Comparison, opset="opset1"):
    evaluate = staticmethod(np.not_equal)

    def decide(self, a: Bounds, b: Bounds) -> bool | None:
        return (
            True if a[1] < b[0] or b[1] < a[0] else False if a[0] == a[1] == b[0] == b[1] else None
        )


class Less(Comparison, opset="opset1"):
    evaluate = staticmethod(np.less)

    def decide(self, a: Bounds, b: Bounds) -> bool | None:
        return True if a[1] < b[0] else False if a[0] >= b[1] else None


class GreaterEqual(Comparison, opset="opset1"):
    evaluate = staticmethod(np.greater_equal)

    def decide(self, a: Bounds, b: Bounds) -> bool | None:
        return False if a[1] < b[0] else True if a[0] >= b[1] else None

    def layer(self) -> Layer:
        if self.left.is_float:  # the runtime's own GreaterEqual is true of NaN
            return Layer((self.right, self.left), NUMPY_BROADCAST, type="LessEqual")
        return super().layer()


class LogicalAnd(Binary, opset="opset1"):
    evaluate = staticmethod(np.logical_and)

    def span(self, a: Bounds, b: Bounds) -> Bounds:
        return a[0] & b[0], a[1] & b[1]


class LogicalOr(Binary, opset="opset1"):
    evaluate = staticmethod(np.logical_or)

    def span(self, a: Bounds, b: Bounds) -> Bounds:
        return a[0] | b[0], a[1] | b[1]


class LogicalXor(Binary, opset="opset1"):
    evaluate = staticmethod(np.logical_xor)


class LogicalNot(Unary, opset="opset1"):
    evaluate = staticmethod(np.logical_not)

    def infer(self) -> Fact:
        low, high = self.x.bounds
        return Fact(BOOL, self.x.shape, (1 - high, 1 - low))


class BitwiseAnd(Binary, opset="opset13"):
    evaluate = staticmethod(np.bitwise_and)

    def span(self, a: Bounds, b: Bounds) -> Bounds | None:
        ceilings = [high for low, high in (a, b) if low >= 0]
        return (0, min(ceilings)) if ceilings else _same_bit_length(a, b)


class BitwiseOr(Binary, opset="opset13"):
    evaluate = staticmethod(np.bitwise_or)

    def span(self, a: Bounds, b: Bounds) -> Bounds:
        return _same_bit_length(a, b)


class BitwiseXor(Binary, opset="opset13"):
    evaluate = staticmethod(np.bitwise_xor)

    def span(self, a: Bounds, b: Bounds) -> Bounds:
        return _same_bit_length(a, b)


def _same_bit_length(a: Bounds, b: Bounds) -> Bounds:
    limit = 1 << max((end if end >= 0 else ~end).bit_length() for end in (*a, *b))
    return (0 if min(a[0], b[0]) >= 0 else -limit), limit - 1


class BitwiseNot(Unary, opset="opset13"):
    evaluate = staticmethod(np.invert)

    def infer(self) -> Fact:
        return Fact(self.x.dtype, self.x.shape, (~self.x.bounds[1], ~self.x.bounds[0]))


class BitwiseLeftShift(Binary, opset="opset15"):
    """The count lies from zero to below the width of the type."""

    evaluate = staticmethod(np.left_shift)

    def span(self, a: Bounds, b: Bounds) -> Bounds | None:
        corners = [x << y for x in a for y in b] if 0 <= b[0] <= b[1] < 64 else None
        return (min(corners), max(corners)) if corners else None


class BitwiseRightShift(Binary, opset="opset15"):
    """Keeps the sign. The count lies from zero to below the width of the type."""

    evaluate = staticmethod(np.right_shift)

    def span(self, a: Bounds, b: Bounds) -> Bounds | None:
        corners = [x >> y for x in a for y in b] if 0 <= b[0] <= b[1] < 64 else None
        return (min(corners), max(corners)) if corners else None


def equal(a: Operand, b: Operand) -> Value:
    return Equal(*alike(a, b))


def not_equal(a: Operand, b: Operand) -> Value:
    return NotEqual(*alike(a, b))


def _by_type(logical: type[Binary], bitwise: type[Binary], a: Operand, b: Operand) -> Value:
    left, right = alike(a, b)
    return (logical if left.dtype == BOOL else bitwise)(left, right)


OPERATORS.update(
    {
        "<": lambda a, b: Less(*alike(a, b)),
        ">": lambda a, b: Less(*alike(b, a)),
        ">=": lambda a, b: GreaterEqual(*alike(a, b)),
        "<=": lambda a, b: GreaterEqual(*alike(b, a)),
        "&": lambda a, b: _by_type(LogicalAnd, BitwiseAnd, a, b),
        "|": lambda a, b: _by_type(LogicalOr, BitwiseOr, a, b),
        "^": lambda a, b: _by_type(LogicalXor, BitwiseXor, a, b),
        "~": lambda x, _: LogicalNot(x) if x.dtype == BOOL else BitwiseNot(x),
        "<<": lambda a, b: BitwiseLeftShift(*alike(a, b)),
        ">>": lambda a, b: BitwiseRightShift(*alike(a, b)),
    }
)
