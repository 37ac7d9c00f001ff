"""Splitting strings into tokens, and joining neighbouring tokens into n-grams."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from mo_ext.errors import NeedsLoad
from mo_ext.ir import I32, STRING, Value, lowering

from ...core.arithmetic import maximum, minimum
from ...core.checks import check
from ...core.constants import const
from ...core.elementwise import as_index, cast, where
from ...core.indexing import gather
from ...core.logic import equal, not_equal
from ...core.movement import arange, full_like
from ...core.reductions import CumSum, reduce_any
from ...core.search import Bucketize, NonZero
from ...core.shapes import concat, flatten, size, stack
from ...strings.joins import JoinRanges
from ...strings.parts import WHITESPACE
from ...strings.splits import NGrams, Split, SplitAtBytes, SplitAtWord
from .spans import Marks, Pack, Runs, Spans, is_one_of, unpack


def _places_in_groups(groups: Value) -> Value:
    """For each of some sorted numbers, how many before it are the same."""
    return arange(size(groups, 0), I32) - Bucketize(groups, groups, False)


def _kept(mask: Value, *vectors: Value) -> list[Value]:
    positions = flatten(NonZero(mask))
    return [gather(vector, positions) for vector in vectors]


def _separator_of(op: Split) -> bytes:
    if op.separator.const is None:
        raise NeedsLoad(op.origin, "the separator is no constant")
    return bytes(op.separator.const.item())


@lowering(SplitAtBytes)
def _split_at_bytes(op: SplitAtBytes) -> Sequence[Value]:
    spans, members = unpack(op.x), _separator_of(op)
    if not members:
        runs = Runs.of(spans.lengths)
        positions = runs.count_from(spans.begins)
        return runs.owners, runs.count_from(0), Pack(positions, positions + 1, spans.pool)
    split = _Cutter(members, False, op.skips_empty).split(spans)
    return split if op.skips_empty else _kept(gather(spans.lengths > 0, split[0]), *split)


@lowering(SplitAtWord)
def _split_at_word(op: SplitAtWord) -> Sequence[Value]:
    if op.most_cuts == 0:
        return _Cutter(b"", False, False).split(unpack(op.x))
    word = _separator_of(op)
    periods = _periods(word)
    if any(period % periods[0] for period in periods):
        raise NeedsLoad(op.origin, "the separator overlaps itself in two unrelated ways")
    return _Cutter(word or WHITESPACE, bool(word), not word, op.most_cuts).split(unpack(op.x))


def _periods(word: bytes) -> list[int]:
    return [shift for shift in range(1, len(word)) if word.startswith(word[shift:])]


class _Cutter(NamedTuple):
    """Cuts at each of the bytes in `separator`, or, if it `is_word`, at all of them in a row."""

    separator: bytes
    is_word: bool
    skips_empty: bool
    most_cuts: int = -1

    def split(self, spans: Spans) -> Sequence[Value]:
        rows, begins, ends = self._pieces(spans)
        keep = begins < ends if self.skips_empty else None
        if self.most_cuts > 0:
            counted = full_like(rows, 1) if keep is None else cast(keep, I32)
            earlier: Value = CumSum(counted, exclusive=True)
            earlier -= gather(earlier, Bucketize(rows, rows, False))
            string_ends, is_rest = gather(spans.ends, rows), equal(earlier, self.most_cuts)
            wanted = (counted > 0) | (is_rest & (begins > string_ends))
            keep = wanted & (earlier <= self.most_cuts)
            begins, ends = minimum(begins, string_ends), where(is_rest, string_ends, ends)
        if keep is not None:
            rows, begins, ends = _kept(keep, rows, begins, ends)
        return rows, _places_in_groups(rows), Pack(begins, ends, spans.pool)

    def _pieces(self, spans: Spans) -> tuple[Value, Value, Value]:
        """The row, begin and end of all that lies between two cuts."""
        # Each string gets a place after its last byte, where its last piece ends. A second place
        # gives one more piece, for a rest of which nothing is left.
        runs = Runs.of(spans.lengths + (2 if self.skips_empty and self.most_cuts > 0 else 1))
        positions = runs.count_from(spans.begins)
        left = gather(spans.ends, runs.owners) - positions
        cuts = flatten(NonZero((left <= 0) | self._starts_separator(spans, positions, left)))
        width = len(self.separator) if self.is_word else 1
        resumes = cuts + (where(gather(left, cuts) > 0, const(width, I32), 1) if width > 1 else 1)
        ends = gather(positions, cuts)
        lengths = cuts - concat([const([0], I32), resumes])[:-1]
        return gather(runs.owners, cuts), ends - lengths, ends

    def _starts_separator(self, spans: Spans, positions: Value, left: Value) -> Value:
        word = self.separator
        if not self.is_word or len(word) == 1:
            return is_one_of(spans.bytes_at(positions), word)
        tests = (equal(spans.bytes_at(positions + at), byte) for at, byte in enumerate(word))
        found = reduce(Value.__and__, tests, left >= len(word))
        if not (periods := _periods(word)):
            return found
        # Overlapping finds form a chain with even steps, of which each so many are real.
        step = periods[0]
        follows = concat([const([False] * step), found])[:-step]
        heads, places = Marks(found & ~follows), arange(size(found, 0), I32)
        distance = places - heads.position(heads.before(places + 1) - 1)
        return found & equal(distance % (-(-len(word) // step) * step), 0)


@lowering(NGrams)
def _ngrams(op: NGrams) -> tuple[Value, Value]:
    tokens, splits, widths, pad_width = op.tokens, op.splits, op.widths, op.pad_width
    starts, lengths = _rows(splits, size(tokens, 0, I32))
    paddings = [width - 1 if pad_width < 0 else min(pad_width, width - 1) for width in widths]
    has_tokens = cast(size(tokens, 0, I32) > 0, I32)
    counts = [
        maximum(lengths + (2 * padding - width + 1), 0) * has_tokens
        for width, padding in zip(widths, paddings)
    ]
    spreads = [full_like(lengths, width) for width in widths]
    if op.keeps_short and pad_width >= 0:
        is_short = reduce(Value.__and__, (equal(count, 0) for count in counts), lengths > 0)
        paddings.append(pad_width)
        counts.append(cast(is_short, I32))
        spreads.append(lengths + 2 * pad_width)
    if not counts:
        raise NeedsLoad(op.origin, "it has no n-gram widths")
    margin = max(paddings)
    if margin:
        tokens, starts = _padded(tokens, starts, lengths, margin, op.pads)
    runs = Runs.of(flatten(stack(counts, 1)))
    firsts = runs.count_from(flatten(stack([starts - padding for padding in paddings], 1)))
    stops = firsts + gather(flatten(stack(spreads, 1)), runs.owners)
    new_splits = concat([const([0], I32), runs.stops])[:: len(counts)]
    return JoinRanges(tokens, firsts, stops, op.separator), new_splits[: size(splits, 0)]


def _rows(splits: Value, count: Value) -> tuple[Value, Value]:
    """The start and length of each row. Whatever `splits` holds, they lie within `count`."""
    splits = as_index(splits)
    check(not_equal(splits[:1], 0), "the first split is not zero")
    check(not_equal(splits[-1:], count), "the last split is not the number of tokens")
    check(splits[1:] < splits[:-1], "the splits are not sorted")
    edges = minimum(maximum(splits, 0), count)
    lengths = edges[1:] - edges[:-1]
    return edges[:-1], where(reduce_any(lengths < 0), 0, lengths)


def _padded(
    tokens: Value, starts: Value, lengths: Value, margin: int, pads: tuple[bytes, bytes]
) -> tuple[Value, Value]:
    """The tokens with `margin` pads around each row, and where each row's own now start."""
    runs = Runs.of(lengths + 2 * margin)
    places = runs.count_from(-margin)
    inside = where(places < gather(lengths, runs.owners), runs.count_from(starts + (2 - margin)), 1)
    padded = gather(concat([const(pads, STRING), tokens]), where(places < 0, 0, inside))
    return padded, runs.starts + margin
