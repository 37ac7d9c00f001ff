"""The ops on the entries of sparse tensors, as sorts and scatters."""

from collections.abc import Sequence
from functools import reduce

from mo_ext.ir import I32, I64, INT32_MAX, INT32_MIN, Dim, Value, lowering

from ...core.arithmetic import maximum, minimum
from ...core.checks import check, check_index, outside
from ...core.constants import const
from ...core.coordinates import one_for_each
from ...core.elementwise import as_index, assume, cast, clamp, where
from ...core.indexing import gather
from ...core.logic import equal, not_equal
from ...core.movement import arange, broadcast_to, full, full_like, pad
from ...core.reductions import CumSum
from ...core.scatter import ScatterElements
from ...core.search import NonZero
from ...core.shapes import (
    concat,
    expand_dims,
    flatten,
    product_of,
    size,
    stack,
    static_shape,
    vector,
)
from ...core.sorting import falls, stable_order
from ...sparse.entries import Coordinates, EntryRuns, MergeEntries, run_starts
from ...sparse.masks import compress
from ...sparse.sparse_tensors import SparseFillEmptyRows, SparseReshape, dense_sizes, elements_of


@lowering(SparseFillEmptyRows)
def _sparse_fill_empty_rows(op: SparseFillEmptyRows) -> Sequence[Value]:
    indices, values = op.indices, one_for_each(op.indices, op.values)
    slots, counts = _count_rows(op)
    is_empty = equal(counts[1:-1], 0)
    empty = flatten(NonZero(is_empty))
    given, added = size(slots, 0, I32), size(empty, 0, I32)

    # Merge two sorted lists: each element moves on by those of the other list before it.
    order = stable_order(slots)
    empty_before = CumSum(pad(cast(is_empty, I32), [2], [0]))
    given_places = arange(given, I32) + gather(empty_before, gather(slots, order))
    added_places = arange(added, I32) + gather(CumSum(counts), empty)
    sources = concat([order, arange(added, I32) + given])
    merged = ScatterElements(sources, concat([given_places, added_places]), sources)

    starts = pad(expand_dims(cast(empty, I64), 1), [0, 0], [0, size(indices, 1) - 1])
    return (
        gather(concat([indices, starts]), merged),
        gather(concat([values, broadcast_to(op.default, [added])]), merged),
        is_empty,
        cast(ScatterElements(order, order, assume(given_places, 0, INT32_MAX)), I64),
    )


def _count_rows(op: SparseFillEmptyRows) -> tuple[Value, Value]:
    """Each entry's slot, and each slot's count. Bad rows go to the first and the last slot."""
    (rows,) = dense_sizes(vector([op.dense_shape[0]]))
    count = assume(cast(rows, I32), 0, INT32_MAX - 2)
    row = as_index(gather(op.indices, 0, 1), rows.bounds[1])
    check_index(outside(row, count), "a row is out of range")
    slots = maximum(minimum(row, count), -1) + 1
    ones = full_like(slots, 1)
    return slots, ScatterElements(full([count + 2], 0, I32), slots, ones, 0, "sum")


@lowering(SparseReshape)
def _sparse_reshape(op: SparseReshape) -> Sequence[Value]:
    old_dims, new_dims = op.shape.as_dims(), op.outputs[1].as_dims()
    old, new = elements_of(op.shape), elements_of(op.new_shape)
    check(op.shape < 0, "a size is negative")
    check_index(outside(op.indices, op.shape), "an index is out of range")
    op.check_inferable()
    # Axes that stay as they are take no part, so that a huge one cannot overflow a position.
    front = _shared_length(old_dims, new_dims)
    back = _shared_length(old_dims[front:][::-1], new_dims[front:][::-1])
    old_end, new_end = len(old) - back, len(new) - back
    new[:front], new[new_end:] = old[:front], old[old_end:]
    # A kept axis of length zero makes any others fit.
    counted = [minimum(length, 1) for length in old[:front] + old[old_end:]]
    new[front:new_end] = _resolve(new[front:new_end], old[front:old_end], counted)

    columns = [gather(op.indices, axis, 1) for axis in range(len(old))]
    position = full([size(op.indices, 0)], 0, I64)
    for axis in range(front, old_end):
        position = columns[axis] if axis == front else position * old[axis] + columns[axis]
    columns[front:old_end] = _unravel(position, new[front:new_end])
    indices = stack(columns, 1) if columns else op.indices[:, :0]
    return indices, vector(new)


def _shared_length(a: Sequence[Dim], b: Sequence[Dim]) -> int:
    return next((k for k, (x, y) in enumerate(zip(a, b)) if x != y), min(len(a), len(b)))


def _resolve(new: Sequence[Value], old: Sequence[Value], kept: Sequence[Value]) -> list[Value]:
    """The sizes `new`, with -1 replaced so that they hold as many elements as `old`."""
    total = product_of(old)
    if product_of(new).items == total.items:
        return list(new)
    is_free = [equal(length, -1) for length in new]
    known = product_of([where(free, 1, length) for free, length in zip(is_free, new)])
    free_count = reduce(Value.__add__, [cast(free, I32) for free in is_free], const(0, I32))
    check(vector(new) < -1, "a size is negative")
    check(free_count > 1, "only one size can be -1")
    check((free_count > 0) & equal(known, 0), "the size for -1 cannot be inferred")
    rest = total // maximum(known, 1)
    resolved = [
        rest if free.is_always(True) else where(free, rest, length)
        for free, length in zip(is_free, new)
    ]
    differs = not_equal(product_of(resolved), total) & not_equal(product_of(kept), 0)
    check(differs, "the old and the new number of elements differ")
    return resolved


def _unravel(position: Value, extent: Sequence[Value]) -> list[Value]:
    columns = []
    for length in extent[:0:-1]:
        outer = position // maximum(length, 1)
        columns.append(position - outer * length)
        position = outer
    return [position, *columns[::-1]] if extent else []


@lowering(Coordinates)
def _coordinates(op: Coordinates) -> Value:
    if op.x.within(INT32_MIN, INT32_MAX):
        return op.x
    narrow = as_index(op.x)
    check(
        equal(narrow, INT32_MAX) | equal(narrow, INT32_MIN), "a coordinate does not fit in 32 bits"
    )
    return cast(clamp(narrow, INT32_MIN + 1, INT32_MAX - 1), op.dtype)


@lowering(MergeEntries)
def _merge_entries(op: MergeEntries) -> Sequence[Value]:
    a, b = ([gather(x, axis, 1) for axis in range(static_shape(x[:0])[1])] for x in (op.a, op.b))
    for keys in a, b:
        check(falls(keys), "the entries are not sorted; pass them through tf.sparse.reorder")
    keys = [concat(pair) for pair in zip(a, b)]
    order, a_count, b_count = stable_order(*keys), size(op.a, 0, I32), size(op.b, 0, I32)
    is_left, count = order < a_count, size(order, 0, I32)
    runs = EntryRuns(run_starts([gather(key, order) for key in keys], count))
    lefts = runs.combine(is_left, "sum")
    has_moved = ~is_left & (runs.offsets < 2 * lefts)
    places = arange(count, I32) - where(has_moved, lefts, 0)
    own_right = where(is_left, b_count, order - a_count)
    merged = where(is_left, order, a_count), ScatterElements(own_right, places, own_right)
    return [assume(compress(x, ~has_moved), *y.bounds) for x, y in zip(merged, op.outputs)]
