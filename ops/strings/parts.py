"""Measuring strings and cutting parts out of them."""

from mo_ext.ir import I32, INT32_MAX, STRING, U8, Fact, Op, Value

from ..core.elementwise import Elementwise, broadcast_shapes

WHITESPACE = b" \t\n\v\f\r"


class StringMap(Op):
    """Maps each string of `x` to a string. Unlike an `Elementwise` op, it may raise."""

    x: Value

    def infer(self) -> Fact:
        self.require(self.x.dtype == STRING, "it takes strings")
        return Fact(STRING, self.x.shape)


class StringFunction(Elementwise):
    """A `StringMap` that never raises."""

    x: Value

    def infer(self) -> Fact:
        self.require(self.x.dtype == STRING, "it takes strings")
        return Fact(STRING, self.broadcast_shape())


class StringLength(Elementwise):
    """How many bytes each string has, or how many UTF-8 characters."""

    x: Value
    counts_characters: bool = False

    def infer(self) -> Fact:
        self.require(self.x.dtype == STRING, "it takes strings")
        return Fact(I32, self.x.shape, (0, INT32_MAX))


class StripString(StringFunction):
    """Each string without the ASCII whitespace at its ends."""


class Substring(Op):
    """TensorFlow's Substr. A negative `start` counts from the end. The inputs broadcast."""

    x: Value
    start: Value
    length: Value
    counts_characters: bool

    def infer(self) -> Fact:
        self.require(self.x.dtype == STRING, "it takes strings")
        places = broadcast_shapes(self.start.shape, self.length.shape)
        return Fact(STRING, broadcast_shapes(self.x.shape, places))


class LeadingBytes(Op):
    """The first `count` bytes of each string of a vector. Those beyond its end are zero."""

    x: Value
    count: Value

    def infer(self) -> Fact:
        self.require(self.x.dtype == STRING and self.x.rank == 1, "it takes a vector of strings")
        return Fact(U8, (*self.x.shape, *self.count.as_dims()))
