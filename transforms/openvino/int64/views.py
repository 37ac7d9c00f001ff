"""The 32-bit forms in which a wide integer can be read, each built only when it is asked for."""

from collections.abc import Callable

from mo_ext import ops
from mo_ext.ir import (
    F32,
    I32,
    I64,
    INT32_MAX,
    INT32_MIN,
    Array,
    Op,
    Parameter,
    Value,
    current_scope,
    in_order,
)
from mo_ext.ops import Words, is_wide

from .words import to_float, truncated, words_of_op

MONOTONE = (ops.Maximum, ops.Minimum, ops.Clamp)
"""These commute with rounding and with saturation, as moves do."""


class _View[T]:
    """`make` of a value, remembered. It reads the same view of inputs where `passes` holds."""

    def __init__(self, make: Callable[[Value], T], passes: Callable[[Op], object]) -> None:
        self.make, self.passes = make, passes
        self.made: dict[Value, T] = {}

    def __contains__(self, op: object) -> bool:
        """Whether asking for this op starts no long chain of further requests."""
        assert isinstance(op, Op)
        return (
            op in self.made or op.output_names is not None or not (is_wide(op) and self.passes(op))
        )

    def __call__(self, x: Value) -> T:
        if x not in self.made:
            scope = current_scope()
            asker = scope.origin
            pending: list[Value] = [*in_order([x.op], known=self)]
            for value in pending or [x]:
                scope.origin = value.op.origin
                self.made[value] = self.make(value)
            scope.origin = asker
        return self.made[x]


def _moves(op: Op) -> bool:
    return bool(op.moves) or isinstance(op, ops.Assume)


def _keeps_order(op: Op) -> bool:
    return _moves(op) or isinstance(op, MONOTONE)


def _is_source(x: Value) -> bool:
    return not (is_wide(x) and x.op.inputs)


def _applied(op: Op, view: Callable[[Value], Value]) -> Value:
    """An op that keeps order, on another form of its inputs."""
    match op:
        case ops.Assume(x):
            return view(x)
        case ops.Clamp(x, low, high):
            return ops.clamp(view(x), low, high)
    return op.map_inputs(view, op.moves or None)


def _stored(function: Callable[[Array], Array], x: Value) -> Value:
    return ops.map_rows(function, x) if x.const is None else ops.const(function(x.const))


class Views:
    """Reading an input's high word is slow, so ids avoid it wherever an answer does not need it."""

    def __init__(self) -> None:
        self.words = _View(self._words, lambda op: True)
        self.rounded = _View(self._rounded, _keeps_order)
        """As float32: exact within 2^24, and in the right order beyond."""
        self.saturated = _View(
            self._saturated, lambda op: _keeps_order(op) and not self.is_moved(op)
        )
        """The nearest int32."""
        self.is_moved = _View(self._is_moved, _moves)
        """Whether it only holds elements of inputs, constants and narrow values."""
        self.rounds_cheaply = _View(self._rounds_cheaply, _keeps_order)
        """Whether `rounded` needs no words."""

    def _is_moved(self, x: Value) -> bool:
        return _is_source(x) or (_moves(x.op) and all(map(self.is_moved, x.op.inputs)))

    def _rounds_cheaply(self, x: Value) -> bool:
        if _is_source(x) or (isinstance(x, ops.Convert) and x.x.is_float):
            return True
        return _keeps_order(x.op) and all(map(self.rounds_cheaply, x.op.inputs))

    def _words(self, x: Value) -> Words:
        if not is_wide(x):
            return Words.of(x)
        if ops.is_stored(x):
            low = _stored(lambda array: array.astype(I32), x)
            return Words(low, _stored(lambda array: (array.astype(I64) >> 32).astype(I32), x))
        return words_of_op(x.op, self.words)

    def _rounded(self, x: Value) -> Value:
        if not is_wide(x):
            return ops.cast(x, F32)
        if ops.is_stored(x):
            return _stored(lambda array: array.astype(F32), x)
        if isinstance(x, Parameter):
            return ops.EdgeConvert(x, F32)
        if isinstance(x, ops.Convert) and x.x.is_float:
            return truncated(x.x, x.dtype.kind == "i")
        if self.rounds_cheaply(x):
            return self.rounded_result(x.op)
        return to_float(self.words(x), x.dtype != ops.U64)

    def rounded_result(self, op: Op) -> Value:
        return _applied(op, self.rounded)

    def _saturated(self, x: Value) -> Value:
        if not is_wide(x):
            return ops.cast(x, I32)
        if x.const is not None:
            return ops.const(x.const.clip(max(x.bounds[0], INT32_MIN), INT32_MAX).astype(I32))
        if self.is_moved(x):
            return saturate(self.words(x).low, self.overflows(x), self.rounded(x) < 0, x)
        if _keeps_order(x.op):
            return self.saturated_result(x.op)
        words = self.words(x)
        return saturate(words.low, self.overflows(x), words.high < 0, x)

    def saturated_result(self, op: Op) -> Value:
        if isinstance(op, ops.Clamp):
            low, high = (min(max(end, INT32_MIN), INT32_MAX) for end in (op.low, op.high))
            return ops.clamp(self.saturated(op.x), low, high)
        return _applied(op, self.saturated)

    def overflows(self, x: Value) -> Value:
        """Whether each element lies outside int32."""
        words = self.words(x)
        if self.is_moved(x):
            return has_wrapped(words.low, self.rounded(x))
        if x.dtype.kind == "u":
            return ops.not_equal(words.high, 0) | (words.low < 0)
        return ops.not_equal(words.high + ops.cast(words.low < 0, I32), 0)


def has_wrapped(low: Value, estimate: Value) -> Value:
    """Whether the low word differs from the number, which it can only do by 2^32 or more."""
    return ops.Abs(estimate - ops.cast(low, F32)) >= 2.0**31


def saturate(low: Value, overflows: Value, is_negative: Value, like: Value) -> Value:
    """`low`, or the nearest int32 where it overflows. What is known of `like` stays known."""
    least, most = (min(max(end, INT32_MIN), INT32_MAX) for end in like.bounds)
    end = ops.const(INT32_MAX, I32)
    if like.bounds[0] < INT32_MIN:
        end = ops.where(is_negative, INT32_MIN, end)
    return ops.assume(ops.where(overflows, end, low), least, most)
