"""Reading and writing a dense tensor at coordinates, which lie along the last axis of `indices`."""

from collections.abc import Sequence

from mo_ext.errors import OpError
from mo_ext.ir import BOOL, I32, Fact, Op, Value, dims

from .arithmetic import maximum, minimum
from .checks import check_same_size, outside
from .constants import common_type, zero_of
from .elementwise import as_index, assume, cast, hull, or_zero, where
from .indexing import gather
from .movement import arange, broadcast_to, full
from .scatter import Combiner, ScatterElements, ScatterND, updated_bounds
from .search import position_bounds
from .shapes import Movement, concat, expand_dims, product_of, size, sizes


class GatherNd(Movement):
    """The slices of `params` at `indices`. Bad ones raise, or give zeros if it `ignores_bad`."""

    params: Value
    indices: Value
    ignores_bad: bool = False

    moves = ("params",)

    def infer(self) -> Fact:
        params, indices = self.params, self.indices
        self.require(params.rank and indices.rank, "the tensor and the indices need an axis")
        self.require(indices.is_integer, "the indices must be integers")
        self.require(self.depth <= params.rank, "an index is longer than the tensor's rank")
        fact = self.moved((*indices.shape[:-1], *params.shape[self.depth :]))
        return fact._replace(bounds=hull((params, zero_of(params.dtype))))

    @property
    def depth(self) -> int:
        """How many coordinates make an index."""
        depth = self.indices.shape[-1]
        if not isinstance(depth, int):
            raise OpError(
                "the result's rank depends on the last axis of the indices, whose length is "
                "unknown; give that input a size with --input"
            )
        return depth


class OneHot(Op):
    """`on` at each index along the new `axis`, which has length `depth`, and `off` elsewhere."""

    indices: Value
    depth: Value
    on: Value
    off: Value
    axis: int

    moves = ("on", "off")

    def infer(self) -> Fact:
        choices, shape = (self.on, self.off), self.indices.shape
        self.require(not any(x.rank for x in self.inputs[1:]), "depth and values must be scalars")
        self.require(self.depth.bounds[1] >= 0, "the depth is negative")
        self.require(0 <= self.axis <= len(shape), "the axis is out of range")
        shape = (*shape[: self.axis], *self.depth.as_dims(), *shape[self.axis :])
        return Fact(common_type(choices), shape, hull(choices))


class ScatterAt(Op):
    """`data`, with the slices at `indices` updated. Of repeats that do not combine, the last wins.

    With an `extent`, `data` is a scalar that fills a tensor of that shape. Bad indices raise, or
    are skipped if it `ignores_bad`. The sum of strings joins them.
    """

    data: Value
    indices: Value
    updates: Value
    extent: Value | None
    reduction: Combiner
    ignores_bad: bool = False

    def infer(self) -> Fact:
        indices, updates = self.indices, self.updates
        shape = self.extent.as_dims() if self.extent else self.data.shape
        self.require(all(dims.upper_bound(dim) >= 0 for dim in shape), "a size is negative")
        depth = len(shape) - updates.rank + indices.rank - 1
        self.require(
            indices.rank > 1 and 0 <= depth <= len(shape),
            "the shapes of the tensor, the indices and the updates do not fit together",
        )
        expected = (*indices.shape[:-1], *shape[depth:], depth)
        self.require(
            not any(map(dims.differ, expected, (*updates.shape, indices.shape[-1]))),
            "the updates do not have the shape of the indexed slices",
        )
        bounds = updated_bounds(self.data, updates, self.reduction)
        return Fact(common_type((self.data, updates)), shape, bounds)

    @property
    def depth(self) -> int:
        """How many coordinates make an index."""
        return self.rank - self.updates.rank + self.indices.rank - 1


def scatter_nd(
    data: Value, indices: Value, updates: Value, reduction: Combiner, ignores_bad: bool = False
) -> Value:
    """`ScatterAt` on a whole tensor."""
    return ScatterAt(data, indices, updates, None, reduction, ignores_bad)


class WithLength(Op):
    """`x`, which a check elsewhere requires to have `length` rows."""

    x: Value
    length: Value

    def infer(self) -> Fact:
        x = self.x
        return Fact(x.dtype, (*self.length.as_dims(), *x.shape[1:]), or_zero(x.bounds))


def one_for_each(indices: Value, values: Value) -> Value:
    """`values`, which raise unless they have a row for each index."""
    if indices.shape[0] == values.shape[0]:
        return values
    if dims.differ(indices.shape[0], values.shape[0]):
        raise OpError("the numbers of indices and values differ")
    check_same_size(indices, 0, values, 0, "the numbers of indices and values differ")
    return WithLength(values, size(indices, 0))


def with_spare_row(x: Value) -> Value:
    """`x` and one more row of zeros, where bad indices can go."""
    return concat([x, broadcast_to(zero_of(x.dtype), [1, *sizes(x)[1:]])])


def coordinate(indices: Value, axis: int, length: Value) -> tuple[Value, Value]:
    """One coordinate of each index as int32, moved into `0..length-1`, and whether it was bad."""
    given = as_index(gather(indices, axis, -1), max(0, length.bounds[1]))
    count = as_index(length)
    return maximum(minimum(given, count - 1), 0), outside(given, count)


def flat_positions(indices: Value, extent: Sequence[Value]) -> tuple[Value, Value]:
    """Each index's int32 position in a flattened tensor of that `extent`, and whether it is bad.

    The position of a bad index is still inside the tensor, unless that is empty.
    """
    if not extent:
        lead = sizes(indices)[:-1]
        return full(lead, 0, I32), full(lead, False, BOOL)
    positions, bad = coordinate(indices, 0, extent[0])
    for axis, length in enumerate(extent[1:], 1):
        inner, inner_bad = coordinate(indices, axis, length)
        positions, bad = positions * as_index(length) + inner, bad | inner_bad
    total = product_of(extent)
    if len(extent) > 1 and total.bounds[0] < 1:
        positions = where(bad, 0, positions)  # an empty axis leaves no position to the others
    return assume(positions, *position_bounds(total.bounds[1])), bad


def scatter_rows(data: Value, rows: Value, updates: Value, reduction: Combiner = "none") -> Value:
    """`data`, updated in order at a vector of int32 `rows`, which must be in range."""
    if data.dtype == BOOL and reduction == "sum":
        return scatter_rows(cast(data, I32), rows, cast(updates, I32), "max") > 0
    if data.rank == 1:
        return ScatterElements(data, rows, updates, 0, reduction)
    if reduction == "none":
        # The runtime writes slices in parallel, so all repeats have to carry the last one's.
        slots = full([size(data, 0)], 0, I32)
        last = ScatterElements(slots, rows, arange(size(rows), I32))
        updates = gather(updates, gather(last, rows))
    return ScatterND(data, expand_dims(rows, 1), updates, reduction)
