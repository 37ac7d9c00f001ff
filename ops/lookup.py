"""Finding integers among constant keys."""

from __future__ import annotations

import numpy as np

from mo_ext.ir import I32, I64, INT32_MAX, INT32_MIN, STRING, TYPE_BOUNDS, Array, Const, Fact, Value

from .constants import const
from .elementwise import Elementwise, cast, clamp, where
from .indexing import gather
from .logic import equal
from .movement import full_like
from .search import Bucketize
from .string_lookups import FindString
from .words import Words, word

_SLOTS_PER_KEY = 8  # a direct table may be this much longer than its keys
_FREE_SLOTS = 1 << 14
_MIXERS = (0x9E3779B1, 0x2C1B3C6D, 0x6F4F2A35)  # any odd numbers with well-spread bits


class FindKey(Elementwise):
    """The position of each integer among distinct `keys`, or their number if it is none of them."""

    x: Value
    keys: Const

    def infer(self) -> Fact:
        self.require(self.x.is_integer, "the keys are integers, but the queries are not")
        return Fact(I32, self.x.shape, (0, self.keys.array.size))

    def lower(self) -> Value:
        x, keys = self.x, self.keys.array
        if not keys.size:
            return full_like(x, 0, I32)
        # One number on each side of the keys stands for all that lie beyond.
        least, most = TYPE_BOUNDS[x.dtype]
        first, last = max(int(keys.min()) - 1, least), min(int(keys.max()) + 1, most)
        if first < INT32_MIN or last > INT32_MAX:
            return _search_wide(Words.of(x), keys.astype(I64))
        queries = cast(clamp(x, first, last), I32)
        if last - first > _SLOTS_PER_KEY * keys.size + _FREE_SLOTS:
            return _search([queries], [keys.astype(I32)])
        table = np.full(last - first + 1, keys.size, I32)
        table[keys.astype(I64) - first] = np.arange(keys.size)
        return gather(const(table), queries - first)


def _search_wide(queries: Words, keys: Array) -> Value:
    """Searches a 32-bit digest. Together with the high word, it identifies a key."""
    low, high = keys.astype(I32), (keys >> 32).astype(I32)
    mixer = min(map(word, _MIXERS), key=lambda odd: _longest_run(np.sort(low + high * odd)))
    return _search([queries.low + queries.high * mixer, queries.high], [low + high * mixer, high])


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


def find_key(queries: Value, keys: Array) -> Value:
    """The int32 position of each query in a vector of distinct keys, or `len(keys)` if absent."""
    if queries.dtype == STRING:
        return FindString(queries, Const(keys))
    return FindKey(queries, Const(keys))
