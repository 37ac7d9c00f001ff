"""Comparing strings, and finding them among keys."""

from __future__ import annotations

from mo_ext.ir import I32, STRING, Const, Fact, Op, Value

from ..core.constants import const
from ..core.elementwise import Elementwise
from ..core.logic import equal, not_equal
from ..core.movement import arange, full_like
from ..core.shapes import reshape, shape_of
from ..openvino.strings.spans import Spans, unpack


class EqualStr(Op, opset="extension"):
    """1 where two vectors of spans hold the same string, else 0."""

    spans: tuple[Value, ...]

    def infer(self) -> Fact:
        return Fact(I32, self.spans[0].shape, (0, 1))


class VocabEncoder(Op, opset="extension"):
    """The number of the first key that equals each query. The runtime keeps a hash table."""

    queries: tuple[Value, ...]
    keys: tuple[Value, ...]
    numbers: Value
    default: Value

    def infer(self) -> Fact:
        return Fact(I32, self.queries[0].shape, (0, self.default.bounds[1]))


class FindString(Elementwise):
    """The position of each string among `keys`, or the number of keys if it is none of them."""

    x: Value
    keys: Const

    def infer(self) -> Fact:
        self.require(self.x.dtype == STRING, "it takes strings")
        return Fact(I32, self.x.shape, (0, self.keys.array.size))

    def lower(self) -> Value:
        count = self.keys.array.size
        queries = unpack(self.x)
        if self.x.const is not None:
            positions = {key: at for at, key in reversed(list(enumerate(self.keys.array.flat)))}
            found = const([positions.get(query, count) for query in self.x.const.flat], I32)
        elif count:
            numbers, default = arange(count, I32), const(count, I32)
            found = VocabEncoder(tuple(queries.flat()), tuple(unpack(self.keys)), numbers, default)
        else:
            return full_like(self.x, 0, I32)
        return reshape(found, shape_of(queries.begins))


def equal_spans(a: Spans, b: Spans) -> Value:
    """Whether the strings are equal. Their shapes broadcast."""
    same_length = equal(a.lengths, b.lengths)
    if a.pool.size == 0 or b.pool.size == 0:
        return same_length
    a, b = (spans.broadcast_like(same_length).flat() for spans in (a, b))
    return not_equal(reshape(EqualStr((*a, *b)), shape_of(same_length)), 0)
