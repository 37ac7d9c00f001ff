"""Making strings from several others."""

from mo_ext.ir import I32, Value, lowering

from ...core.arithmetic import maximum
from ...core.constants import const
from ...core.indexing import gather
from ...core.movement import broadcast_to
from ...core.shapes import concat, shape_of, stack
from ...strings.joins import JoinRanges, JoinStrings, join_strings
from .spans import Marks, Pack, compact, unpack


@lowering(JoinStrings)
def _join_strings(op: JoinStrings) -> Value:
    model = next((part for part in op.parts if part.shape == op.shape), None)
    if model is None:
        first, *rest = (unpack(part).begins for part in op.parts)
        model = sum(rest, first)
    parts = [broadcast_to(part, shape_of(model)) for part in op.parts]
    begins, ends, pool = compact(unpack(stack(parts, -1)))
    return Pack(gather(begins, 0, -1), gather(ends, len(parts) - 1, -1), pool)


@lowering(JoinRanges)
def _join_ranges(op: JoinRanges) -> Value:
    strings, firsts, stops, separator = op.x, op.firsts, op.stops, op.separator
    if separator:
        if op.skips_leading_empty:
            firsts = Marks(unpack(strings).lengths > 0).first(firsts, stops)
        strings = join_strings([strings, const(separator)])
    _, ends, pool = compact(unpack(strings))
    edges = concat([const([0], I32), ends])
    begins = gather(edges, firsts)
    return Pack(begins, maximum(gather(edges, stops) - len(separator), begins), pool)
