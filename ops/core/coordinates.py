"""Reading and writing a dense tensor at coordinates, which lie along the last axis of `indices`."""

from __future__ import annotations

from collections.abc import Sequence

from mo_ext.errors import OpError
from mo_ext.ir import BOOL, I32, Fact, Op, Value, current_scope, dims

from .arithmetic import maximum, minimum
from .checks import check, check_index, check_same_size, outside
from .constants import common_type, zero_of
from .elementwise import as_index, assume, cast, hull, where
from .indexing import gather
from .logic import equal
from .movement import arange, broadcast_to, full
from .scatter import Combiner, ScatterElements, ScatterND
from .search import position_bounds
from .shapes import Movement, concat, expand_dims, expand_to_rank, product_of, reshape, size, sizes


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

    def lower(self) -> Value:
        extent, rest = sizes(self.params)[: self.depth], sizes(self.params)[self.depth :]
        positions, bad = flat_positions(self.indices, extent)
        _check_indices(bad, product_of(extent), self.ignores_bad)
        rows = reshape(self.params, [product_of(extent), *rest])
        if not rows.is_float and dims.lower_bound(rows.shape[0]) < 1:
            rows = with_spare_row(rows)  # the runtime would read outside an empty tensor
        picked = gather(rows, positions)
        if not (self.ignores_bad or current_scope().ignores_bad_indices):
            return picked
        return where(expand_to_rank(bad, picked.rank), zero_of(picked.dtype), picked)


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

    def lower(self) -> Value:
        check(self.depth < 0, "the depth is negative")
        chosen = expand_dims(as_index(self.indices, self.shape[self.axis]), self.axis)
        classes = expand_to_rank(arange(self.depth, I32), self.rank - self.axis)
        return where(equal(chosen, classes), self.on, self.off)


def _check_indices(bad: Value, count: Value, ignores_bad: bool) -> None:
    if ignores_bad:
        check_index(bad & equal(count, 0), "there are indices into an empty tensor")
    else:
        check_index(bad, "an index is out of range")


def one_for_each(indices: Value, values: Value) -> Value:
    """`values`, which raise unless they have a row for each index. Even then they get as many."""
    if indices.shape[0] == values.shape[0]:
        return values
    if dims.differ(indices.shape[0], values.shape[0]):
        raise OpError("the numbers of indices and values differ")
    check_same_size(indices, 0, values, 0, "the numbers of indices and values differ")
    count, rest = size(indices, 0), sizes(values)[1:]
    missing = broadcast_to(zero_of(values.dtype), [maximum(count - size(values, 0), 0), *rest])
    return reshape(concat([values, missing])[:count], [count, *rest])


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


def scatter_nd(
    data: Value, indices: Value, updates: Value, reduction: Combiner, ignores_bad: bool = False
) -> Value:
    """`data`, updated at a matrix of `indices`. Of repeats that do not combine, the last wins."""
    depth = data.rank - updates.rank + 1
    extent, rest = sizes(data)[:depth], sizes(data)[depth:]
    updates = one_for_each(indices, updates)
    positions, bad = flat_positions(indices, extent)
    count = product_of(extent)
    _check_indices(bad, count, ignores_bad)
    rows = reshape(data, [count, *rest])
    skips = ignores_bad or current_scope().ignores_bad_indices
    if bad.is_always(False) or (count.bounds[0] > 0 and not skips):
        return reshape(scatter_rows(rows, positions, updates, reduction), sizes(data))
    positions = where(bad, cast(count, I32), positions)
    updated = scatter_rows(with_spare_row(rows), positions, updates, reduction)
    return reshape(updated[:-1], sizes(data))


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
