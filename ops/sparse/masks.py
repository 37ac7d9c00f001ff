"""Keeping the elements that a mask selects: the algebra in which sparse subgraphs simplify."""

from mo_ext.ir import BOOL, I64, Fact, Op, Value, unknown

from ..core.elementwise import or_zero
from ..core.search import position_bounds
from ..core.shapes import (
    Movement,
    View,
)


class Count(Op):
    """How many elements of `mask` are true. All that the mask selects shares this size."""

    mask: Value

    def infer(self) -> Fact:
        mask = self.mask
        self.require(mask.dtype == BOOL and mask.rank, "the mask must be a boolean tensor")
        count = mask.size if mask.is_always(True) else unknown(at_most=mask.size)
        return Fact(I64, (), position_bounds(mask.size + 1), (count,))


class Where(Op):
    """Coordinates of the true elements, one row each."""

    mask: Value
    count: Value

    def infer(self) -> Fact:
        shape = (*self.count.as_dims(), self.mask.rank)
        return Fact(I64, shape, max(map(position_bounds, self.mask.shape)))


class Ranks(Op):
    """Coordinates of a matrix's true elements, once they have moved to the front of their rows."""

    mask: Value
    count: Value

    def infer(self) -> Fact:
        return Fact(I64, (*self.count.as_dims(), 2), max(map(position_bounds, self.mask.shape)))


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


class Paired(Op):
    """Whether what `slots` selects finds partners among what `given` selects, at each of `slots`.

    It raises unless both select equally many, or either selects one, which broadcasts. A single
    slot that is `needed` cannot have several partners.
    """

    slots: Value
    given: Value
    needed: Value

    def infer(self) -> Fact:
        return Fact(BOOL, self.slots.shape)


class PairedWeights(Op):
    """The weights that `given` selects, in order, at the places that `slots` selects."""

    weights: Value
    given: Value
    slots: Value
    needed: Value

    def infer(self) -> Fact:
        return Fact(self.weights.dtype, self.slots.shape)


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
