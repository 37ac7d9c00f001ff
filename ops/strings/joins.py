"""Making strings from several others."""

from __future__ import annotations

from collections.abc import Sequence

from mo_ext.ir import I32, STRING, Fact, Value

from ..core.arithmetic import maximum
from ..core.constants import const
from ..core.elementwise import Elementwise
from ..core.indexing import gather
from ..core.movement import arange, broadcast_to, transpose
from ..core.search import Bucketize
from ..core.shapes import concat, flatten, product_of, reshape, shape_of, sizes, stack
from ..core.sorting import stable_order
from ..openvino.strings.spans import Marks, Pack, compact, unpack


class JoinStrings(Elementwise):
    """The strings of `parts`, one after the other."""

    parts: tuple[Value, ...]

    def infer(self) -> Fact:
        self.require(all(part.dtype == STRING for part in self.parts), "it takes strings")
        return Fact(STRING, self.broadcast_shape())

    def lower(self) -> Value:
        model = next((part for part in self.parts if part.shape == self.shape), None)
        if model is None:
            first, *rest = (unpack(part).begins for part in self.parts)
            model = sum(rest, first)
        parts = [broadcast_to(part, shape_of(model)) for part in self.parts]
        begins, ends, pool = compact(unpack(stack(parts, -1)))
        return Pack(gather(begins, 0, -1), gather(ends, len(parts) - 1, -1), pool)


def join_strings(parts: Sequence[Value], separator: bytes = b"") -> Value:
    """Python's `separator.join`, element by element. The parts broadcast."""
    if separator:
        parts = [piece for part in parts for piece in (const(separator), part)][1:]
    return JoinStrings(tuple(parts)) if len(parts) > 1 else parts[0]


def join_ranges(strings: Value, firsts: Value, stops: Value, separator: bytes) -> Value:
    """`separator.join(strings[first:stop])` for each pair of int32 positions in a vector."""
    if separator:
        strings = join_strings([strings, const(separator)])
    _, ends, pool = compact(unpack(strings))
    edges = concat([const([0], I32), ends])
    begins = gather(edges, firsts)
    return Pack(begins, maximum(gather(edges, stops) - len(separator), begins), pool)


def join_trailing_axes(strings: Value, count: int, separator: bytes) -> Value:
    """Joins the strings along the last `count` axes."""
    lengths, kept = sizes(strings, I32), strings.rank - count
    rows, width = (product_of([const(1, I32), *part]) for part in (lengths[:kept], lengths[kept:]))
    firsts = reshape(arange(rows, I32) * width, lengths[:kept])
    return join_ranges(flatten(strings), firsts, firsts + width, separator)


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
    if separator:
        firsts = Marks(unpack(columns).lengths > 0).first(firsts, stops)
    return reshape(join_ranges(columns, firsts, stops, separator), [count, *inner])
