"""The few layers that the runtime runs on all 64 bits: they split inputs, join outputs and divide.

Layers that carry a mark in the IR keep their type. Only pdpd broadcasting takes such arithmetic to
kernels that have 64 bits, and it needs operands of one shape, or a scalar on the right.
"""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from mo_ext.ir import (
    I32,
    I64,
    Array,
    Const,
    DType,
    Fact,
    Graph,
    Layer,
    Op,
    Parameter,
    Scope,
    Value,
    in_order,
)

from ..core.constants import const, is_stored
from ..core.elementwise import cast
from ..core.randomness import Random
from .words import U32, Words, is_wide

PDPD_BROADCAST = {"auto_broadcast": "pdpd"}
_NATIVE_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Convert": np.asarray,
    "Divide": np.floor_divide,
    "Multiply": np.multiply,
}


class EdgeConvert(Op, opset="opset1"):
    """A cast next to an input or output. It sees the true value only there, so no rule moves it."""

    x: Value
    to: DType

    def infer(self) -> Fact:
        return Fact(self.to, self.x.shape)

    def evaluate(self, x: Array) -> Array:
        return x.astype(self.to)

    def layer(self) -> Layer:
        return Layer(self.inputs, {"destination_type": self.to}, "Convert")


class Unnarrowed(Op, opset="opset1"):
    """A layer that the writer marks, along with the 64-bit inputs and constants that it reads."""

    kind: str
    operands: tuple[Value, ...]
    to: DType

    def infer(self) -> Fact:
        return Fact(self.to, self.operands[0].shape)

    def evaluate(self, *operands: Array) -> Array:
        """For operands that turn out to be constants, which the runtime would saturate."""
        return np.asarray(_NATIVE_FUNCTIONS[self.kind](*operands)).astype(self.to)

    def layer(self) -> Layer:
        data = {"destination_type": self.to} if self.kind == "Convert" else PDPD_BROADCAST
        rounding = {"m_pythondiv": True} if self.kind == "Divide" else {}
        return Layer(self.inputs, {**data, **rounding}, self.kind)


class _MarkedConst(Const):
    """A constant that no other layer shares: one that is narrowed could not read it."""

    @classmethod
    def _key(cls, args: tuple[Any, ...]) -> object:
        return cls, super()._key(args)


def _native(kind: str, left: Value, right: Value) -> Value:
    right = right if right.const is None else _MarkedConst(right.const)
    return Unnarrowed(kind, (left, right), left.dtype)


def split_natively(x: Value) -> Words:
    """The words of an input, or of the result of a native layer."""
    low = EdgeConvert(x, I32)
    if x.dtype == U32:
        return Words.of_unsigned(low)
    return Words(low, EdgeConvert(_native("Divide", x, const(2**32, x.dtype)), I32))


def join_natively(words: Words, dtype: DType, anchor: Value | None = None) -> Value:
    """The integer that `words` spell, for an output. It broadcasts with the int32 `anchor`."""
    if anchor is None and (known := _computed_now(words.to_value(dtype))):
        return known
    # The runtime saturates what it folds, so each layer has to depend on something unknown.
    anchor = words.high if anchor is None else anchor
    low = words.low ^ anchor ^ anchor
    if dtype == U32:
        return EdgeConvert(low, dtype)
    high = Unnarrowed("Convert", (words.high + cast(low < 0, I32),), dtype)
    scaled = _native("Multiply", high, const(2**32, dtype))
    return _native("Add", scaled, Unnarrowed("Convert", (low,), dtype))


def divide_natively(dividend: Words, divisor: Words) -> Words:
    """The signed quotient, rounded down. Over zero it is the dividend."""
    known = divisor.to_value().const
    if known is not None and not known.ndim and known > 0:
        return split_natively(_native("Divide", join_natively(dividend, I64), Const(known)))
    # The processor traps on these two divisors.
    negates = divisor.equals(-1)
    safe = Words.of(1).select(negates | divisor.equals(0), divisor)
    anchor = dividend.low ^ dividend.high ^ safe.low
    left, right = (join_natively(words, I64, anchor) for words in (dividend, safe))
    return (-dividend).select(negates, split_natively(_native("Divide", left, right)))


def unnarrowed_ops(flow: Graph) -> set[Op]:
    """The layers that need the mark."""
    native = [op for op in flow.ops if isinstance(op, Unnarrowed)]
    read = [x for op in native for x in op.inputs]
    read += [x for op in flow.results if is_stored(x := op.value) and is_wide(x)]
    return {*native, *(x.op for x in read if not x.op.inputs and x.dtype != I32)}


def _computed_now(value: Value) -> Value | None:
    """`value` as a constant, however large, if it depends on no input."""
    upstream = in_order([value.op])
    if any(isinstance(op, Parameter | Random) for op in upstream):
        return None
    folded: dict[Value, Value] = {}
    with Scope() as scope:
        scope.fold_limit = inf  # type: ignore[assignment]
        for op in upstream:
            folded.update(zip(op.outputs, op.map_inputs(folded.__getitem__).outputs))
    return Const(folded[value].constant("a 64-bit result that depends on no input"))
