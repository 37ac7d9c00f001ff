"""Lists of tensors, held as the rows of one tensor.

Until its first element arrives, a list may not know their sizes, and has zeros for them. A
boolean scalar, `is_open`, tells it from a list of empty elements.
"""

from collections.abc import Sequence
from functools import reduce

from mo_ext.ir import I32, Fact, Op, Value, unknown

from ..core.arithmetic import maximum
from ..core.checks import check, check_index, outside
from ..core.constants import common_type, const, zero_of
from ..core.elementwise import hull, or_zero, where
from ..core.logic import LogicalOr, equal, not_equal
from ..core.movement import arange, broadcast_to
from ..core.shapes import concat, expand_dims, expand_to_rank, reshape, size, sizes

UNEVEN_LIST = "the elements of a tensor list differ in shape"
OUTSIDE_LIST = "an index lies outside a tensor list"


class Put(Op):
    """`rows` with `row` at the int32 `position`. If it `grows`, rows of zeros fill any gap."""

    rows: Value
    position: Value
    row: Value
    is_open: Value
    grows: bool = False

    def infer(self) -> Fact:
        self.require(self.rows.rank == self.row.rank + 1, "the list's elements differ in rank")
        length = unknown(at_least=self.rows.shape[0]) if self.grows else self.rows.shape[0]
        dtype = common_type((self.rows, self.row))
        return Fact(dtype, (length, *self.row.shape), or_zero(hull((self.rows, self.row))))

    def lower(self) -> Value:
        row = expand_dims(self.row, 0)
        if self.rows.shape[0] == 1 and self.position.is_always(0):
            return row
        rows = fit_rows(self.rows, row, self.is_open)
        if self.grows:
            rows = extend_rows(rows, self.position + 1)
        count = size(rows, 0, I32)
        check_index(outside(self.position, count), OUTSIDE_LIST)
        is_written = equal(arange(count, I32), self.position)
        if rows.shape[0] == 1 and is_written.is_always(True):
            return row
        return where(expand_to_rank(is_written, rows.rank), row, rows)


class Append(Op):
    """`rows`, and then `row`."""

    rows: Value
    row: Value
    is_open: Value

    def infer(self) -> Fact:
        self.require(self.rows.rank == self.row.rank + 1, "the list's elements differ in rank")
        shape = (self.rows.shape[0] + 1, *self.row.shape)
        stored = (self.rows, self.row)
        return Fact(common_type(stored), shape, or_zero(hull(stored)))

    def lower(self) -> Value:
        last = expand_dims(self.row, 0)
        return concat([fit_rows(self.rows, last, self.is_open), last])


def extend_rows(rows: Value, count: Value) -> Value:
    """`rows`, with rows of zeros after them where there are fewer than `count`."""
    missing = maximum(count, size(rows, 0, count.dtype)) - size(rows, 0, count.dtype)
    return concat([rows, broadcast_to(zero_of(rows.dtype), [missing, *sizes(rows)[1:]])])


def fit_rows(rows: Value, model: Value, is_open: Value) -> Value:
    """`rows`, each with the shape of a row of `model`. It raises if they hold another."""
    if rows.shape[1:] == model.shape[1:]:
        return rows
    wanted = [size(rows, 0), *sizes(model)[1:]]
    check(sizes_differ(rows, wanted) & (size(rows, 0) > 0) & ~is_open, UNEVEN_LIST)
    if 0 in rows.shape:
        return broadcast_to(zero_of(rows.dtype), wanted)
    return force_shape(rows, wanted)


def sizes_differ(x: Value, wanted: Sequence[Value]) -> Value:
    return reduce(LogicalOr, map(not_equal, sizes(x), wanted), const(False))


def force_shape(x: Value, wanted: Sequence[Value]) -> Value:
    """`x`, cut or filled up with zeros to any shape, so that nothing after it fails."""
    total = reduce(Value.__mul__, wanted)
    return reshape(extend_rows(reshape(x, [size(x)]), total)[:total], wanted)
