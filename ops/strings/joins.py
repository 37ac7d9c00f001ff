"""Making strings from several others."""

from collections.abc import Sequence

from mo_ext.ir import I32, STRING, Fact, Op, Value

from ..core.constants import const
from ..core.elementwise import Elementwise
from ..core.indexing import gather
from ..core.movement import arange, transpose
from ..core.search import Bucketize
from ..core.shapes import flatten, product_of, reshape, sizes
from ..core.sorting import stable_order


class JoinStrings(Elementwise):
    """The strings of `parts`, one after the other."""

    parts: tuple[Value, ...]

    def infer(self) -> Fact:
        self.require(all(part.dtype == STRING for part in self.parts), "it takes strings")
        return Fact(STRING, self.broadcast_shape())


class JoinRanges(Op):
    """`separator.join(x[first:stop])` for each pair of int32 positions in a vector."""

    x: Value
    firsts: Value
    stops: Value
    separator: bytes
    skips_leading_empty: bool = False

    def infer(self) -> Fact:
        self.require(self.x.dtype == STRING and self.x.rank == 1, "it takes a vector of strings")
        return Fact(STRING, self.same_shape(self.firsts.shape, self.stops.shape, "the ranges"))


def join_strings(parts: Sequence[Value], separator: bytes = b"") -> Value:
    """Python's `separator.join`, element by element. The parts broadcast."""
    if separator:
        parts = [piece for part in parts for piece in (const(separator), part)][1:]
    return JoinStrings(tuple(parts)) if len(parts) > 1 else parts[0]


def join_trailing_axes(strings: Value, count: int, separator: bytes) -> Value:
    """Joins the strings along the last `count` axes."""
    lengths, kept = sizes(strings, I32), strings.rank - count
    rows, width = (product_of([const(1, I32), *part]) for part in (lengths[:kept], lengths[kept:]))
    firsts = reshape(arange(rows, I32) * width, lengths[:kept])
    return JoinRanges(flatten(strings), firsts, firsts + width, separator)


def join_segments(strings: Value, ids: Value, count: Value, separator: bytes) -> Value:
    """Row k joins the rows whose int32 id is k, each place from its first string that is not empty.

    Rows whose id lies outside `0..count-1` are left out.
    """
    order, (length, *inner) = stable_order(ids), sizes(strings, I32)
    width, segments = product_of([const(1, I32), *inner]), arange(count, I32)
    columns = flatten(transpose(reshape(gather(strings, order), [length, width])))
    firsts, stops = (
        Bucketize(segments, gather(ids, order), is_end)[:, None] + arange(width, I32) * length
        for is_end in (False, True)
    )
    return reshape(JoinRanges(columns, firsts, stops, separator, True), [count, *inner])
