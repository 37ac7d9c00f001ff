"""Stable sorting in O(n log n).

The runtime's stable TopK is a bubble sort, which takes 0.9 s for 20,000 elements. Its heap sort is
fast but reorders ties. So keys are sorted one digit at a time, with each element's position packed
below its digit, which leaves no ties.
"""

from math import ceil

import numpy as np

from mo_ext.ir import F32, I32, INT32_MAX, INT32_MIN, Value, dims, lowering

from ...core.arithmetic import minimum
from ...core.checks import check
from ...core.constants import const
from ...core.elementwise import assume, cast, where
from ...core.indexing import gather
from ...core.movement import arange
from ...core.reductions import reduce_any, reduce_max
from ...core.scatter import ScatterElements
from ...core.search import Bucketize, TopK
from ...core.shapes import size
from ...core.sorting import StableOrder, falls
from ..words import Words

_MOST_SORTED = 2**24  # leaves eight bits of an int32 for a digit


_MOST_BUBBLED = 128  # up to here one quadratic pass beats several others


@lowering(StableOrder)
def _stable_order(op: StableOrder) -> Value:
    keys = [word for key in op.keys for word in _words(key)]
    most = dims.upper_bound(op.shape[0])
    count = size(keys[0], 0, I32)
    order = arange(count, I32)
    if most <= 1:
        return order
    if most <= _MOST_BUBBLED:
        for key in reversed(keys):
            order = gather(order, TopK(gather(key, order), count, 0, "min").outputs[1])
        return order
    # Where shapes vary anyway, passes that the data does not need run on no elements.
    skips = not op.is_static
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
    return assume(order, *op.bounds)


def _words(key: Value) -> list[Value]:
    """int32 vectors that sort as these integers do."""
    words = Words.of(key)
    return [words.low] if words.is_narrow else [words.high, words.low ^ INT32_MIN]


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
