"""Strings as spans of a pool of bytes, and the ways into and out of that form.

The runtime can do little with a tensor of strings. So a string op lowers to `Unpack`, integer
code on the spans, and `Pack`; the "strings" stage then cancels all of those but the outermost.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mo_ext.ir import (
    I32,
    INT32_MAX,
    STRING,
    U8,
    Array,
    Fact,
    Layer,
    Op,
    Shape,
    Value,
    unknown,
)

from ...core.arithmetic import maximum, minimum
from ...core.constants import const
from ...core.elementwise import assume, cast
from ...core.indexing import gather
from ...core.movement import arange, broadcast_to, full, full_like
from ...core.reductions import CumSum
from ...core.scatter import ScatterElements
from ...core.search import NonZero
from ...core.shapes import Concat, concat, flatten, reshape, shape_of, size
from ...sparse.ragged import splits_of


class Spans(NamedTuple):
    """Each string is `pool[begin:end]`. Spans may overlap and come in any order."""

    begins: Value
    ends: Value
    pool: Value

    @property
    def lengths(self) -> Value:
        return assume(self.ends - self.begins, 0, INT32_MAX)

    def flat(self) -> Spans:
        return Spans(flatten(self.begins), flatten(self.ends), self.pool)

    def shaped_like(self, model: Value) -> Spans:
        shape = shape_of(model)
        return Spans(reshape(self.begins, shape), reshape(self.ends, shape), self.pool)

    def broadcast_like(self, model: Value) -> Spans:
        shape = shape_of(model)
        return Spans(broadcast_to(self.begins, shape), broadcast_to(self.ends, shape), self.pool)

    def bytes_at(self, positions: Value) -> Value:
        """Bytes of the pool as int32. A position just outside it gives any byte."""
        # The runtime's Gather checks positions in bytes, unless there are none to pick from.
        return cast(gather(concat([self.pool, const([0], U8)]), positions), I32)


def span_facts(shape: Shape) -> Sequence[Fact]:
    offsets = Fact(I32, shape, (0, INT32_MAX))
    return offsets, offsets, Fact(U8, (unknown(),))


class _FromSpans(Op):
    begins: Value
    ends: Value
    pool: Value

    def infer(self) -> Fact:
        return Fact(STRING, self.begins.shape)

    def evaluate(self, begins: Array, ends: Array, pool: Array) -> Array:
        text = pool.tobytes()
        strings = [text[begin:end] for begin, end in zip(begins.flat, ends.flat)]
        return np.array(strings, STRING).reshape(begins.shape)


class _ToSpans(Op, outputs=("begins", "ends", "pool")):
    strings: Value

    def infer(self) -> Sequence[Fact]:
        self.require(self.strings.dtype == STRING, "it takes strings")
        return span_facts(self.strings.shape)


class Pack(_FromSpans):
    """The strings that spans stand for."""

    def lower(self) -> Value:
        return self


class Unpack(_ToSpans):
    """Spans that stand for strings."""

    def lower(self) -> Value:
        return self


class StringTensorPack(_FromSpans, opset="opset15"):
    """The runtime's `Pack`, for spans that follow one another. Given none, it raises."""


class StringTensorUnpack(_ToSpans, opset="opset15"):
    """The runtime's `Unpack`. Given no strings, it repeats the previous call's result."""


class FlattenStrings(Op, opset="opset1"):
    """The runtime's own Reshape of strings, which no rule takes for a move."""

    strings: Value

    def infer(self) -> Fact:
        return Fact(STRING, (self.strings.size,))

    def layer(self) -> Layer:
        return Layer((self.strings, np.array([-1])), {"special_zero": False}, "Reshape")


class AppendString(Op, opset="opset1"):
    """A vector of strings and one more, by the runtime's own Concat."""

    strings: Value

    def infer(self) -> Fact:
        return Fact(STRING, (self.strings.size + 1,))

    def layer(self) -> Layer:
        return Layer((self.strings, np.array([b"."], STRING)), {"axis": 0}, "Concat")


class ConcatStrings(Op, opset="opset1"):
    """The runtime's own Concat, for inputs, which are then unpacked at once."""

    parts: tuple[Value, ...]
    axis: int

    def infer(self) -> Fact:
        return Fact(STRING, Concat(self.parts, self.axis).shape)

    def layer(self) -> Layer:
        return Layer(self.inputs, self.attributes, "Concat")


class PickStrings(Op, opset="opset8"):
    """The runtime's own Gather from a vector of strings."""

    strings: Value
    positions: Value

    def infer(self) -> Fact:
        return Fact(STRING, self.positions.shape)

    def layer(self) -> Layer:
        return Layer((*self.inputs, np.array(0)), {"batch_dims": 0}, "Gather")


def unpack(strings: Value) -> Spans:
    if isinstance(strings, Pack):
        return Spans(*strings.inputs)
    if strings.const is None or strings.dtype != STRING:
        return Spans(*Unpack(strings).outputs)
    texts = strings.const.ravel().tolist()
    lengths = np.fromiter(map(len, texts), I32, len(texts)).reshape(strings.const.shape)
    ends = lengths.cumsum(dtype=I32).reshape(lengths.shape)
    return Spans(const(ends - lengths), const(ends), byte_vector(b"".join(texts)))


def byte_vector(text: bytes) -> Value:
    return const(np.frombuffer(text, U8))


class Runs(NamedTuple):
    """Runs of given lengths, laid end to end."""

    starts: Value
    stops: Value
    owners: Value
    """For each place, the run that it belongs to."""

    @classmethod
    def of(cls, lengths: Value) -> Runs:
        edges = splits_of(lengths)
        total = assume(gather(edges, -1), 0, INT32_MAX)
        stops = edges[1:]
        passed = ScatterElements(full([total + 1], 0, I32), stops, full_like(stops, 1), 0, "sum")
        return cls(stops - lengths, stops, assume(CumSum(passed[:-1]), 0, INT32_MAX))

    def count_from(self, firsts: Value | int) -> Value:
        """For each place, the first number of its run plus the number of places before it there."""
        return arange(size(self.owners, 0), I32) + gather(firsts - self.starts, self.owners)


def compact(spans: Spans) -> Spans:
    """The same strings in a pool that holds them in order, and nothing else."""
    flat = spans.flat()
    runs = Runs.of(flat.lengths)
    pool = gather(spans.pool, runs.count_from(flat.begins))
    return Spans(runs.starts, runs.stops, pool).shaped_like(spans.begins)


class Marks:
    """Some bytes of a pool, for counting and finding them within spans."""

    def __init__(self, mask: Value) -> None:
        self._mask = mask

    def before(self, positions: Value) -> Value:
        """How many marks lie before each position."""
        return gather(splits_of(cast(self._mask, I32)), positions)

    def between(self, begins: Value, ends: Value) -> Value:
        return assume(self.before(ends) - self.before(begins), 0, INT32_MAX)

    def position(self, numbers: Value) -> Value:
        """Where the marks of these numbers are. Beyond them lie -1 and the length of the pool."""
        found = flatten(NonZero(concat([const([True]), self._mask, const([True])]))) - 1
        return gather(found, minimum(maximum(numbers + 1, 0), size(found, 0, I32) - 1))

    def first(self, begins: Value, ends: Value) -> Value:
        """The first mark in each range, or its end."""
        return minimum(self.position(self.before(begins)), ends)


def is_one_of(data: Value, members: Iterable[int]) -> Value:
    """Whether each byte is among `members`."""
    return gather(const(np.isin(np.arange(256), list(members))), cast(data, I32))
