"""Finds integers among constant keys, by a direct table or by bisection on 32 bits."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from mo_ext.ir import (
    I32,
    I64,
    INT32_MAX,
    INT32_MIN,
    TYPE_BOUNDS,
    Array,
    Value,
    lowering,
)

from ..core.arithmetic import maximum, minimum
from ..core.constants import const
from ..core.elementwise import assume, cast, clamp, where
from ..core.indexing import gather
from ..core.logic import equal
from ..core.movement import full_like
from ..core.search import Bucketize
from ..sparse.lookup import FindKey
from ..sparse.ragged import starts_of
from .words import Words, word

_SLOTS_PER_KEY = 8  # a direct table may be this much longer than its keys
_FREE_SLOTS = 1 << 16
_FREE_SLOTS_IN_ALL = 1 << 19
_MIXERS = (0x9E3779B1, 0x2C1B3C6D, 0x6F4F2A35)  # any odd numbers with well-spread bits

_Spread = Callable[[Array], Value]


@lowering(FindKey)
def _find_key(op: FindKey) -> Value:
    keys = op.keys.array
    if not keys.size:
        return full_like(op.x, 0, I32)
    return find_among(op.x, [keys], lambda numbers: const(numbers[0]))


def _span(keys: Array) -> tuple[int, int]:
    """One number on each side of the keys stands for all that lie beyond."""
    least, most = TYPE_BOUNDS[keys.dtype]
    return max(int(keys.min()) - 1, least), min(int(keys.max()) + 1, most)


def way_to_find(keys: Array) -> Literal["table", "search", "wide search"]:
    first, last = _span(keys)
    if first < INT32_MIN or last > INT32_MAX:
        return "wide search"
    return "search" if last - first > _SLOTS_PER_KEY * keys.size + _FREE_SLOTS else "table"


def find_among(x: Value, vocabularies: Sequence[Array], spread: _Spread) -> Value:
    """`FindKey`, with each element in its own vocabulary.

    `spread` gives each element its vocabulary's number, from an array with one for each.
    """
    ways = set(map(way_to_find, vocabularies))
    if "wide search" in ways:
        words = Words.of(x)
        return _find_by_digest([words.low, words.high], vocabularies, spread)
    firsts, lasts = np.array([_span(keys) for keys in vocabularies]).T
    queries = cast(clamp(x, int(firsts.min()), int(lasts.max())), I32)
    total = sum(keys.size for keys in vocabularies)
    if "search" in ways or (lasts - firsts).sum() > _SLOTS_PER_KEY * total + _FREE_SLOTS_IN_ALL:
        return _find_by_digest([queries], vocabularies, spread)
    tables = []
    for keys, first, last in zip(vocabularies, firsts, lasts):
        tables.append(np.full(last - first + 1, keys.size, I32))
        tables[-1][keys.astype(I64) - first] = np.arange(keys.size)
    if len(tables) > 1:
        queries = minimum(maximum(queries, spread(firsts.astype(I32))), spread(lasts.astype(I32)))
    table, shifts = np.concatenate(tables), starts_of([*map(len, tables)]) - firsts
    return gather(const(table), assume(queries + spread(shifts.astype(I32)), 0, len(table) - 1))


def _find_by_digest(words: list[Value], vocabularies: Sequence[Array], spread: _Spread) -> Value:
    """Searches a 32-bit digest. With the high word and the vocabulary, it identifies a key."""
    keys, sizes = np.concatenate(vocabularies).astype(I64), np.array([*map(len, vocabularies)])
    (low, *others), known = words, [(keys >> 32).astype(I32)][: len(words) - 1]
    if len(vocabularies) > 1:
        others.append(spread(np.arange(len(sizes), dtype=I32)))
        known.append(np.arange(len(sizes), dtype=I32).repeat(sizes))

    def digest(low: Any, others: Sequence[Any], mixer: int) -> Any:
        return sum((x * word(mixer ** (k + 1)) for k, x in enumerate(others)), low)

    mixers = _MIXERS if known else _MIXERS[:1]
    digests = {mixer: digest(keys.astype(I32), known, mixer) for mixer in mixers}
    mixer = min(digests, key=lambda odd: _longest_run(np.sort(digests[odd])))
    found = _search([digest(low, others, mixer), *others], [digests[mixer], *known])
    if len(vocabularies) == 1:
        return found
    starts, missing = (spread(x.astype(I32)) for x in (starts_of(sizes), sizes))
    return assume(minimum(found - starts, missing), 0, int(sizes.max()))


def _search(queries: list[Value], keys: list[Array]) -> Value:
    """Bisects on the first of the int32 columns, then tries each key that shares its value."""
    order = np.argsort(keys[0], kind="stable").astype(I32)
    ordered = keys[0][order]
    tries = _longest_run(ordered)
    positions = const(np.pad(order, (0, tries), constant_values=order.size))
    columns = [const(np.pad(column[order], (0, tries), "edge")) for column in keys]
    start = Bucketize(queries[0], const(ordered), counts_equal=False)
    found = const(order.size, I32)
    for step in reversed(range(tries)):
        at = start + step
        differing = gather(columns[0], at) ^ queries[0]
        for column, query in zip(columns[1:], queries[1:]):
            differing |= gather(column, at) ^ query
        found = where(equal(differing, 0), gather(positions, at), found)
    return found


def _longest_run(ordered: Array) -> int:
    ends = np.flatnonzero(ordered[1:] != ordered[:-1])
    return int(np.diff(ends, prepend=-1, append=ordered.size - 1).max())
