"""The ops at the edges of every graph: inputs, constants, outputs and run-time checks."""

from collections.abc import Sequence
from typing import Any

from . import dims
from .dims import Shape
from .facts import BOOL, STRING, Array, Bounds, DType, Fact, element_type
from .op import Layer, Op, Value
from .scope import Scope

_COMPARED_BY_VALUE = 256  # larger constants are compared by identity, so that they are never read


class Parameter(Op, opset="opset1"):
    """An input. Its first name is the one that users see."""

    names: tuple[str, ...]
    declared_type: DType
    declared_shape: Shape
    declared_bounds: Bounds | None = None

    @classmethod
    def _key(cls, args: tuple[Any, ...]) -> object:
        return object()  # two inputs are never the same

    def infer(self) -> Fact:
        return Fact(self.declared_type, self.declared_shape, self.declared_bounds)

    def layer(self) -> Layer:
        shape = ",".join(map(dims.format_interval, self.shape))
        return Layer((), {"shape": shape, "element_type": element_type(self.dtype)}, "Parameter")


class Const(Op, opset="opset1"):
    """A tensor that is known at conversion. A large one is a view of the model's mapped file."""

    array: Array

    @classmethod
    def _key(cls, args: tuple[Any, ...]) -> object:
        (array,) = args
        if array.size > _COMPARED_BY_VALUE:
            start = array.__array_interface__["data"][0]
            return array.dtype, array.shape, array.strides, start
        contents = tuple(array.flat) if array.dtype == STRING else array.tobytes()
        return array.dtype, array.shape, contents

    def infer(self) -> Fact:
        return Fact(self.array.dtype, self.array.shape)

    def _fold(self, facts: Sequence[Fact], scope: Scope) -> Sequence[Array]:
        return (self.array,)


class Result(Op, opset="opset1", outputs=()):
    """An output. Its first name is the one that users see."""

    value: Value
    names: tuple[str, ...] = ()

    @classmethod
    def _key(cls, args: tuple[Any, ...]) -> object:
        return object()  # a body may return one value twice

    def infer(self) -> Sequence[Fact]:
        return ()

    def layer(self) -> Layer:
        return Layer(self.inputs, type="Result")


class Check(Op, outputs=()):
    """Makes the model raise when an element of `violation` is true.

    A check protects nothing: it may run last or be dropped, so every op is safe without it. With
    several `messages`, position k of the last axis of `violation` belongs to message k.
    """

    violation: Value
    messages: tuple[str, ...]

    def infer(self) -> Sequence[Fact]:
        self.require(self.violation.dtype == BOOL, "a check needs a boolean tensor")
        return ()

    @property
    def is_idle(self) -> bool:
        return self.violation.is_always(False) or self.violation.size == 0
