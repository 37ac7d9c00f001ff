"""Keeping the elements that a mask selects: the algebra in which sparse subgraphs simplify."""

from __future__ import annotations

from mo_ext.ir import BOOL, I32, I64, Fact, Op, Value, unknown

from ..core.arithmetic import minimum
from ..core.checks import check, check_index
from ..core.coordinates import with_spare_row
from ..core.elementwise import cast, or_zero
from ..core.indexing import gather
from ..core.logic import not_equal
from ..core.movement import arange, broadcast_to, transpose
from ..core.reductions import CumSum
from ..core.search import NonZero, position_bounds
from ..core.shapes import (
    Movement,
    View,
    expand_dims,
    flatten,
    reshape,
    shape_of,
    size,
    sizes,
    stack,
)


class Count(Op):
    """How many elements of `mask` are true. All that the mask selects shares this size."""

    mask: Value

    def infer(self) -> Fact:
        mask = self.mask
        self.require(mask.dtype == BOOL and mask.rank, "the mask must be a boolean tensor")
        count = mask.size if mask.is_always(True) else unknown(at_most=mask.size)
        return Fact(I64, (), position_bounds(mask.size + 1), (count,))

    def lower(self) -> Value:
        mask = self.mask
        return size(mask) if mask.is_always(True) else size(NonZero(flatten(mask)), 1)


class Where(Op):
    """Coordinates of the true elements, one row each."""

    mask: Value
    count: Value

    def infer(self) -> Fact:
        shape = (*self.count.as_dims(), self.mask.rank)
        return Fact(I64, shape, max(map(position_bounds, self.mask.shape)))

    def lower(self) -> Value:
        found = NonZero(self.mask)
        return cast(reshape(found, [-1, 1]) if self.mask.rank == 1 else transpose(found), I64)


class Ranks(Op):
    """Coordinates of a matrix's true elements, once they have moved to the front of their rows."""

    mask: Value
    count: Value

    def infer(self) -> Fact:
        return Fact(I64, (*self.count.as_dims(), 2), max(map(position_bounds, self.mask.shape)))

    def lower(self) -> Value:
        mask = self.mask
        ranks = cast(CumSum(cast(mask, I32), 1, exclusive=True), I64)
        rows = broadcast_to(expand_dims(arange(size(mask, 0)), 1), shape_of(mask))
        return Compress(stack([rows, ranks], 2), mask, self.count)


class Compress(Movement):
    """The slices of `data` at which `mask` is true. The mask has the shape of its leading axes."""

    data: Value
    mask: Value
    count: Value

    moves = ("data",)

    def infer(self) -> Fact:
        leading = self.mask.rank
        self.same_shape(self.data.shape[:leading], self.mask.shape, "the tensor and its mask")
        return self.moved((*self.count.as_dims(), *self.data.shape[leading:]))

    def lower(self) -> Value:
        data, mask = self.data, self.mask
        rows = reshape(data, [size(mask), *sizes(data)[mask.rank :]])
        return gather(rows, flatten(NonZero(flatten(mask))))


class Spread(Op):
    """The inverse of a compress: slice k of `data` goes where `slots` is true for the k-th time.

    It raises if `data` is too short for a place that is `needed`. Others that it misses are zero.
    """

    data: Value
    slots: Value
    needed: Value

    def infer(self) -> Fact:
        data = self.data
        return Fact(data.dtype, (*self.slots.shape, *data.shape[1:]), or_zero(data.bounds))

    def lower(self) -> Value:
        data, slots = self.data, self.slots
        if slots.is_always(True):
            ranks = arange(size(slots), I32)
        else:
            ranks = CumSum(cast(flatten(slots), I32), exclusive=True)
        rank = reshape(ranks, shape_of(slots))
        available = size(data, 0, I32)
        check_index(self.needed & (rank >= available), "an index is out of range")
        return gather(with_spare_row(data), minimum(rank, available))


class Paired(Op):
    """Whether what `slots` selects finds partners among what `given` selects, at each of `slots`.

    It raises unless both select equally many, or `given` selects one, or they select one in all.
    """

    slots: Value
    given: Value

    def infer(self) -> Fact:
        return Fact(BOOL, self.slots.shape)

    def lower(self) -> Value:
        wanted, given = Count(self.slots), Count(self.given)
        differ = not_equal(wanted, given) & not_equal(given, 1) & (wanted + given > 1)
        check(differ, "the numbers of ids and weights differ")
        return broadcast_to(given > 0, shape_of(self.slots))


class PairedWeights(Op):
    """The weights that `given` selects, in order, at the places that `slots` selects."""

    weights: Value
    given: Value
    slots: Value
    needed: Value

    def infer(self) -> Fact:
        return Fact(self.weights.dtype, self.slots.shape)

    def lower(self) -> Value:
        needed = self.needed & Paired(self.slots, self.given)
        return Spread(compress(self.weights, self.given), self.slots, needed)


def unviewed(x: Value) -> Value:
    """The tensor of which `x` is only another shape."""
    while isinstance(x, View) and x.x.rank:
        x = x.x
    return x


def argwhere(mask: Value) -> Value:
    return Where(mask, Count(unviewed(mask)))


def compress(data: Value, mask: Value) -> Value:
    """`data[mask]`, as in numpy."""
    return Compress(data, mask, Count(unviewed(mask)))
