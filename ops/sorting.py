"""Stable sorting in O(n log n).

The runtime's stable TopK is a bubble sort, which takes 0.9 s for 20,000 elements. Its heap sort is
fast but reorders ties. So keys are sorted one digit at a time, with each element's position packed
below its digit, which leaves no ties.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mo_ext.ir import I32, INT32_MIN, Array, Fact, Op, Value, dims

from .checks import check
from .elementwise import assume, cast
from .indexing import gather
from .logic import equal
from .movement import arange
from .reductions import reduce_any
from .scatter import ScatterElements
from .search import TopK, position_bounds
from .shapes import size

_MOST_SORTED = 2**24  # leaves eight bits of an int32 for a digit
_MOST_BUBBLED = 128  # up to here one quadratic pass beats several others


class StableOrder(Op):
    """The permutation that sorts int32 vectors, the first being the most significant."""

    keys: tuple[Value, ...]

    def infer(self) -> Fact:
        shape = self.keys[0].shape
        for key in self.keys:
            self.require(key.dtype == I32 and key.rank == 1, "sort keys must be int32 vectors")
            shape = self.same_shape(shape, key.shape, "the sort keys")
        return Fact(I32, shape, position_bounds(shape[0]))

    def evaluate(self, *keys: Array) -> Array:
        return np.asarray(np.lexsort(keys[::-1]))

    def lower(self) -> Value:
        count = size(self.keys[0], 0, I32)
        if self.is_static or dims.upper_bound(self.shape[0]) <= _MOST_BUBBLED:
            return _sort(self.keys)
        # Most keys arrive sorted. Then none of them enters the sort, and the time is linear.
        later, earlier = [key[1:] for key in self.keys], [key[:-1] for key in self.keys]
        unsorted = count * cast(reduce_any(precedes(later, earlier)), I32)
        order = _sort([key[:unsorted] for key in self.keys])
        whole = ScatterElements(arange(count, I32), arange(size(order), I32), order)
        return assume(whole, *self.bounds)


def _sort(keys: Sequence[Value]) -> Value:
    count, most = size(keys[0], 0, I32), dims.upper_bound(keys[0].shape[0])
    positions = order = arange(count, I32)
    if most == 0:
        return order
    check(count > _MOST_SORTED, f"more than {_MOST_SORTED:,} entries cannot be sorted")
    position_bits = max(1, int(min(most, _MOST_SORTED) - 1).bit_length())
    is_short = most <= _MOST_BUBBLED
    for key in reversed(keys):
        for digit in [key] if is_short else _digits(key, position_bits):
            ordered = digit if order is positions else gather(digit, order)
            packed = ordered if is_short else ordered | positions
            step = TopK(packed, count, 0, "min", stable=is_short).outputs[1]
            order = step if order is positions else gather(order, step)
    return order


def _digits(key: Value, position_bits: int) -> list[Value]:
    """The digits of `key`, the lowest first, each in the top bits of a signed number."""
    low, high = key.bounds
    offset = key - low if low else key
    return [
        ((offset >> shift if shift else offset) << position_bits) ^ INT32_MIN
        for shift in range(0, (high - low).bit_length(), 32 - position_bits)
    ]


def stable_order(*keys: Value) -> Value:
    """The int32 permutation that sorts by `keys`. Tight bounds on them save passes."""
    return StableOrder(keys)


def precedes(a: Sequence[Value], b: Sequence[Value]) -> Value:
    """Whether each tuple of `a` comes strictly before that of `b`, as in a dictionary."""
    before = a[-1] < b[-1]
    for left, right in zip(a[-2::-1], b[-2::-1]):
        before = (left < right) | (equal(left, right) & before)
    return before
