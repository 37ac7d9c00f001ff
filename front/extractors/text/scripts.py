"""The scripts of code points, and the tokenizers that work on decoded text."""

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, Const, Value

from ...extractor import extractor

_LIMITS = "Characters are those of Unicode 16."


def _property(name: ops.CharacterProperty, points: Value, invalid: int) -> Value:
    starts, values = ops.property_runs(name)
    runs = ops.Bucketize(points, Const(np.append(starts, np.int32(ops.CODE_POINTS))), True)
    return ops.gather(Const(np.pad(values, 1, constant_values=invalid)), runs)


@extractor("UnicodeScript", limits=_LIMITS)
def script(points: Value) -> Value:
    return _property("script", points, -1)


@extractor("WhitespaceTokenizeWithOffsets", irrelevant=["Tsplits"])
def whitespace_tokenize(points: Value, splits: Value) -> dict[str, Value]:
    spaces = _property("whitespace", points, 0)
    return _tokens(points, splits, spaces, spaces < 1)


@extractor("UnicodeScriptTokenizeWithOffsets", irrelevant=["Tsplits"], limits=_LIMITS)
def script_tokenize(
    points: Value, splits: Value, *, keep_whitespace: bool = False
) -> dict[str, Value]:
    spaces = _property("whitespace", points, 0)
    if keep_whitespace:
        return _tokens(points, splits, script(points) * 2 + spaces, spaces > -1)
    return _tokens(points, splits, script(points), spaces < 1)


def _changes(x: Value) -> Value:
    """Whether each element differs from the one before it, as the first does."""
    return ops.not_equal(x, ops.concat([x[:1] - 1, x])[: ops.size(x)])


def _tokens(points: Value, splits: Value, kinds: Value, is_kept: Value) -> dict[str, Value]:
    """A token is what is kept of a run of one kind within a row."""
    if (points.rank, splits.rank) != (1, 1):
        raise OpError("it takes a vector of code points, and their row splits")
    count, edges = ops.size(points, 0, I32), ops.as_index(splits)
    problem = "the row splits do not cover the code points in order"
    ops.check(ops.size(edges) < 1, problem)
    ops.check(ops.not_equal(edges[:1], 0) | ops.not_equal(edges[-1:], count), problem)
    ops.check(edges[1:] < edges[:-1], problem)
    rows = ops.Bucketize(ops.arange(count, I32), edges[1:-1], True)
    runs = ops.CumSum(ops.cast(_changes(kinds) | _changes(rows), I32))
    places = ops.compress(ops.arange(count, I32), is_kept)
    kept = ops.size(places, 0, I32)
    firsts = ops.compress(ops.arange(kept, I32), _changes(ops.gather(runs, places)))
    inner = ops.concat([firsts, kept[None]])
    starts, lasts = ops.gather(places, firsts), ops.gather(places, inner[1:] - 1)
    row_starts = ops.take(edges, ops.gather(rows, starts))
    return {
        "output_values": ops.gather(points, places),
        "output_values_inner_splits": ops.cast(inner, splits.dtype),
        "output_offset_starts": ops.cast(starts - row_starts, I64),
        "output_offset_limits": ops.cast(lasts + 1 - row_starts, I64),
        "output_outer_splits": ops.cast(ops.Bucketize(edges, starts, False), splits.dtype),
    }
