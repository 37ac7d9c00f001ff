"""Stable sorting in O(n log n).

The runtime's stable TopK is a bubble sort, which takes 0.9 s for 20,000 elements. Its heap sort is
fast but reorders ties. So keys are sorted one digit at a time, with each element's position packed
below its digit, which leaves no ties.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil

import numpy as np

from mo_ext.ir import F32, I32, INT32_MAX, INT32_MIN, Array, Fact, Op, Value, dims

from .arithmetic import minimum
from .checks import check
from .constants import const
from .elementwise import assume, cast, where
from .indexing import gather
from .logic import equal
from .movement import arange
from .reductions import reduce_any, reduce_max
from .scatter import ScatterElements
from .search import Bucketize, TopK, position_bounds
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
        keys, most = self.keys, dims.upper_bound(self.shape[0])
        count = size(keys[0], 0, I32)
        order = arange(count, I32)
        if most <= 1:
            return order
        if most <= _MOST_BUBBLED:
            for key in reversed(keys):
                order = gather(order, TopK(gather(key, order), count, 0, "min").outputs[1])
            return order
        # Where shapes vary anyway, passes that the data does not need run on no elements.
        skips = not self.is_static
        if skips:
            count *= cast(reduce_any(falls(keys)), I32)
        check(count > _MOST_SORTED, f"more than {_MOST_SORTED:,} entries cannot be sorted")
        most_bits = int(min(most, _MOST_SORTED) - 1).bit_length()
        position_bits = minimum(_bit_length(count - 1), most_bits)
        for key in map(_from_zero, reversed(keys)):
            is_signed = key.bounds[0] < 0
            bits, width = (key ^ INT32_MIN, 32) if is_signed else (key, key.bounds[1].bit_length())
            for digit in range(ceil(width / (32 - most_bits))):
                shift = (32 - position_bits) * digit
                length = count * cast(shift < _used_width(key), I32) if skips else count
                order = _sort_front(order, length, bits, minimum(shift, 31), position_bits)
        return assume(order, *self.bounds)


def _sort_front(order: Value, length: Value, key: Value, shift: Value, spare_bits: Value) -> Value:
    """`order`, with its first `length` elements sorted by the digit of `key` at `shift`."""
    positions = arange(length, I32)
    front = order if positions.shape == order.shape else gather(order, positions)
    packed = (gather(key, front) >> shift) * (1 << spare_bits) + positions + INT32_MIN
    moved = gather(front, TopK(packed, length, 0, "min", stable=False).outputs[1])
    return moved if front is order else ScatterElements(order, positions, moved)


def _from_zero(key: Value) -> Value:
    """`key`, moved up to zero if it has room for that."""
    low, high = key.bounds
    return key - low if low < 0 and high - low <= INT32_MAX else key


def _used_width(key: Value) -> Value:
    """How many low bits may differ among the elements. Rounding can only overstate that."""
    magnitudes = cast(key, F32)
    if key.bounds[0] < 0:
        magnitudes = where(magnitudes < 0, 2.0**31, magnitudes)
    return _bit_length(reduce_max(magnitudes))


def _bit_length(number: Value) -> Value:
    powers = const(2.0 ** np.arange(32), F32)
    return Bucketize(cast(number, F32)[None], powers, counts_equal=True)[0]


def stable_order(*keys: Value) -> Value:
    """The int32 permutation that sorts by `keys`. Tight bounds on them save passes."""
    return StableOrder(keys)


def precedes(a: Sequence[Value], b: Sequence[Value]) -> Value:
    """Whether each tuple of `a` comes strictly before that of `b`, as in a dictionary."""
    before = a[-1] < b[-1]
    for left, right in zip(a[-2::-1], b[-2::-1]):
        before = (left < right) | (equal(left, right) & before)
    return before


def falls(keys: Sequence[Value]) -> Value:
    """For each element but the first, whether its keys come before those of the one ahead of it."""
    return precedes([key[1:] for key in keys], [key[:-1] for key in keys])
