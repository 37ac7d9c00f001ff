"""Finds distinct elements by sorting 32-bit keys."""

from collections.abc import Sequence

from mo_ext.errors import NeedsLoad
from mo_ext.ir import I32, INT32_MAX, INT32_MIN, STRING, Value, dims, lowering

from ...core.arithmetic import maximum
from ...core.elementwise import assume, cast, where
from ...core.indexing import gather
from ...core.logic import equal, not_equal
from ...core.movement import arange, full_like, transpose, zeros_like
from ...core.reductions import CumSum
from ...core.scatter import ScatterElements
from ...core.search import Bucketize, NonZero, TopK
from ...core.shapes import flatten, reshape, size
from ...core.sorting import stable_order
from ...sparse.unique import Unique, UniqueSlices
from ..strings.hashes import string_keys
from ..words import Words


@lowering(Unique)
def _unique(op: Unique) -> Sequence[Value]:
    return _distinct(op.x, 0, _keys(op.x))


@lowering(UniqueSlices)
def _unique_slices(op: UniqueSlices) -> Sequence[Value]:
    x, axis = op.x, op.axis
    others = [other for other in range(x.rank) if other != axis]
    width = dims.product(x.shape[other] for other in others)
    if not isinstance(width, int):
        raise NeedsLoad(op.origin, "the size of its slices is unknown")
    columns = reshape(transpose(x, [*others, axis]), [width, size(x, axis)])
    keys = [key for column in range(width) for key in _keys(columns[column])]
    return _distinct(x, axis, keys or [arange(size(x, axis), I32) * 0])


def _keys(x: Value) -> list[Value]:
    """Vectors of int32 that are all equal in two places exactly when `x` is."""
    if x.dtype == STRING:
        return string_keys(x)
    if x.within(INT32_MIN, INT32_MAX):
        return [cast(x, I32)]
    if not x.is_float:
        words = Words.of(x)
        return [words.high, words.low]
    # A number's key is its rank, and each NaN gets a negative key of its own.
    count, is_nan = size(x, 0, I32), not_equal(x, x)
    numbers = where(is_nan, 0, x)
    ascending = TopK(numbers, count, 0, "min", stable=False).outputs[0]
    return [where(is_nan, ~arange(count, I32), Bucketize(numbers, ascending, False))]


def _distinct(x: Value, axis: int, keys: Sequence[Value]) -> tuple[Value, Value, Value]:
    positions, order = arange(size(x, axis), I32), stable_order(*keys)
    # Equal elements now lie side by side, each run led by the one that occurs first.
    before = gather(order, maximum(positions - 1, 0))
    leads = equal(positions, 0)
    for key in keys:
        leads |= not_equal(gather(key, order), gather(key, before))
    runs = assume(CumSum(cast(leads, I32)) - 1, *positions.bounds)
    leaders = ScatterElements(full_like(order, positions.bounds[1]), runs, order, 0, "min")
    firsts = ScatterElements(positions, order, gather(leaders, runs))

    is_first = equal(firsts, positions)
    numbers = assume(CumSum(cast(is_first, I32), exclusive=True), *positions.bounds)
    inverse, kept = gather(numbers, firsts), flatten(NonZero(is_first))
    counts = ScatterElements(zeros_like(kept), inverse, full_like(inverse, 1), 0, "sum")
    return gather(x, kept, axis), inverse, counts
