"""Comparing strings, and finding them among keys."""

from mo_ext.ir import I32, Fact, Op, Value, lowering

from ...core.constants import const
from ...core.logic import equal, not_equal
from ...core.movement import arange, full_like
from ...core.shapes import reshape, shape_of
from ...sparse.lookup import FindString
from .spans import Spans, unpack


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


@lowering(FindString)
def _find_string(op: FindString) -> Value:
    count = op.keys.array.size
    queries = unpack(op.x)
    if op.x.const is not None:
        positions = {key: at for at, key in reversed(list(enumerate(op.keys.array.flat)))}
        found = const([positions.get(query, count) for query in op.x.const.flat], I32)
    elif count:
        numbers, default = arange(count, I32), const(count, I32)
        found = VocabEncoder(tuple(queries.flat()), tuple(unpack(op.keys)), numbers, default)
    else:
        return full_like(op.x, 0, I32)
    return reshape(found, shape_of(queries.begins))


def equal_spans(a: Spans, b: Spans) -> Value:
    """Whether the strings are equal. Their shapes broadcast."""
    same_length = equal(a.lengths, b.lengths)
    if a.pool.size == 0 or b.pool.size == 0:
        return same_length
    a, b = (spans.broadcast_like(same_length).flat() for spans in (a, b))
    return not_equal(reshape(EqualStr((*a, *b)), shape_of(same_length)), 0)
