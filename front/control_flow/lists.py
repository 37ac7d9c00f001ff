"""Tensor lists, as they pass from node to node."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import BOOL, I32, I64, INT32_MAX, DType, Scope, Value, current_scope, dims

from ..extractor import Handle

type ElementShape = Sequence[int | Value | None] | None
"""The sizes that are known of a list's elements, or `None` if not even their rank is."""
type KnownSize = Callable[[dims.Dim], Value | None]
"""Gives a size from inside a branch or loop, if it is known outside."""

_SCALARS = "scalars cannot be concatenated"
_UNWRITTEN = "an element was never written, and the others differ in shape"


class Carried(Handle, ABC):
    """A list, which passes through branches and loops as the tensors that it consists of."""

    @property
    @abstractmethod
    def form(self) -> Hashable:
        """What is known of it apart from its parts. A loop is traced until this stays the same."""

    @property
    @abstractmethod
    def parts(self) -> list[Value]: ...

    @abstractmethod
    def holding(self, *parts: Value) -> Carried:
        """The same kind of list, with other contents."""

    @abstractmethod
    def shaped_like(self, other: Carried, known: KnownSize) -> Carried:
        """The list, in a form that can hold the elements of `other` too."""


class Filling(NamedTuple):
    """The history of a list that began blank, and none of whose elements has been replaced."""

    home: Scope
    """Where the list was made."""
    positions: frozenset[int] = frozenset()
    """The constant ones that were written to."""
    has_others: bool = False
    """Whether further elements may have been written."""

    def with_others(self) -> Filling:
        return self._replace(has_others=True)


@dataclass(eq=False)
class TensorList(Carried):
    """A list whose elements are the rows of one tensor.

    A blank list has had no element yet. Only the length of its `rows` means something.
    """

    rows: Value
    is_open: Value
    """Whether, at run time, the sizes of the elements are still to be settled by a write."""
    dtype: DType
    is_blank: bool = False
    shape: ElementShape = None
    filled: Filling | None = None

    description = "a tensor list"

    @classmethod
    def of(cls, rows: Value, filled: Filling | None = None) -> TensorList:
        if not rows.rank:
            raise OpError("a scalar has no rows to make a list of")
        return cls(rows, ops.const(False), rows.dtype, filled=filled)

    @classmethod
    def blank(cls, length: Value, dtype: DType, shape: ElementShape) -> TensorList:
        rows = ops.full([length], False, BOOL)
        return cls(rows, ops.const(False), dtype, True, shape, Filling(current_scope()))

    @property
    def length(self) -> Value:
        return ops.size(self.rows, 0, I32)

    @property
    def form(self) -> Hashable:
        return self.is_blank

    @property
    def parts(self) -> list[Value]:
        return [self.rows, self.is_open]

    def holding(self, *parts: Value) -> TensorList:
        rows, is_open = parts
        return replace(
            self, rows=rows, is_open=is_open, filled=self.filled and self.filled.with_others()
        )

    def shaped_like(self, other: Carried, known: KnownSize) -> Carried:
        if isinstance(other, UnevenList) and self.is_blank:
            sizes = other.even.rows.shape[1:] if other.even else other.known
            ready = self.shaped([None if dim is None else known(dim) for dim in sizes])
            return UnevenList.unwritten(ready, other.known).shaped_like(other, known)
        if isinstance(other, UnevenList):
            return UnevenList.of(self).shaped_like(other, known)
        if not isinstance(other, TensorList) or other.is_blank or not self.is_blank:
            return self
        ready = self.shaped(list(map(known, other.rows.shape[1:])))
        if ready.is_open.is_always(False) or ready.rows.shape[0] == 1:
            return ready
        return UnevenList.unwritten(ready, _static(other.rows.shape[1:]))

    def shaped(self, sizes: Sequence[Value | None]) -> TensorList:
        """The list, ready for elements of these sizes, if it was blank."""
        if not self.is_blank:
            return self
        return TensorList(
            self._zeros(sizes), ops.const(None in sizes), self.dtype, filled=self.filled
        )

    def takes(self, shape: Sequence[dims.Dim]) -> bool:
        """Whether its elements provably keep one shape with a new one of this."""
        return self.is_blank or self.rows.shape[0] == 0 or self.rows.shape[1:] == tuple(shape)

    def put(self, position: Value, item: Value, grows: bool) -> TensorList:
        ready, position = self.shaped(ops.sizes(item)), ops.reshape(position, [])
        rows = ops.Put(ready.rows, position, item, ready.is_open, grows)
        if self.filled is None or position.const is None:
            return self.of(rows, self.filled and self.filled.with_others())
        written = self.filled.positions
        # A loop's variables are arguments, so a constant position is written by every step.
        if int(position.const) in written or isinstance(self.rows, ops.Argument):
            return self.of(rows)
        return self.of(rows, self.filled._replace(positions=written | {int(position.const)}))

    def append(self, item: Value) -> TensorList:
        ready = self.shaped(ops.sizes(item))
        rows = ops.Append(ready.rows, item, ready.is_open)
        return self.of(rows, self.filled and self.filled.with_others())

    def get(self, position: Value, element_shape: ElementShape = None) -> Value:
        return ops.take(self.to_read(element_shape), ops.reshape(position, []))

    def resized(self, count: Value) -> TensorList:
        rows = ops.extend_rows(self.rows, count)[:count]
        return replace(self, rows=rows, filled=self.filled if self.is_blank else None)

    def to_read(self, element_shape: ElementShape = None) -> Value:
        """The rows. Elements that were never written are zeros, of a shape that must be known."""
        if not self.is_blank:
            return self.rows
        shape = self.shape if element_shape is None else element_shape
        if shape is None:
            raise OpError("it reads a list before the rank of the list's elements is known")
        return self._zeros(shape)

    def joined(self, element_shape: ElementShape) -> tuple[Value, Value]:
        """The concatenation of the elements, and the length of each."""
        rows = self.to_read(element_shape)
        if rows.rank < 2:
            raise OpError(_SCALARS)
        count, each, *rest = ops.sizes(rows)
        return ops.reshape(rows, [count * each, *rest]), ops.broadcast_to(each, [count])

    def _zeros(self, shape: Sequence[int | Value | None]) -> Value:
        declared = shape if self.shape is None else self.shape
        if len(declared) != len(shape):
            raise OpError(f"the list's elements have rank {len(declared)}, not {len(shape)}")
        sizes = [(b if a is None else a) or 0 for a, b in zip(shape, declared)]
        return ops.broadcast_to(ops.zero_of(self.dtype), [self.length, *sizes])


@dataclass(eq=False)
class UnevenList(Carried):
    """A list whose elements may differ in shape. They lie flat in `values`, in order of writing."""

    values: Value
    used: Value
    """The size of `values`. A loop that only adds to them then need not carry them."""
    layout: Value
    """A row for each element: one more than its start, and its sizes. Unwritten, it is zeros."""
    known: tuple[int | None, ...]
    """The sizes that all elements have."""
    even: TensorList | None = None
    """The same list as rows, which raise on a second shape. So does stacking, which is far quicker
    on these. They are dropped once an element may have been replaced or removed."""

    description = "a tensor list"

    @classmethod
    def unwritten(cls, items: TensorList, known: tuple[int | None, ...]) -> UnevenList:
        nothing = ops.broadcast_to(ops.zero_of(items.dtype), [0])
        layout = ops.full([items.length, len(known) + 1], 0, I32)
        return cls(nothing, ops.const(0, I32), layout, known, items)

    @classmethod
    def of(cls, items: TensorList | UnevenList) -> UnevenList:
        if isinstance(items, UnevenList):
            return items
        rows, even = items.rows, None if items.filled is None else items
        is_unwritten = items.is_open
        if items.filled and not items.filled.has_others:
            written = ops.const([-1, *items.filled.positions], I32)
            differs = ops.not_equal(ops.arange(items.length, I32)[:, None], written)
            is_unwritten = ops.reduce_all(differs, 1, keep_dims=True)
        layout = ops.where(is_unwritten, 0, _layout(rows, ops.const(0, I32)))
        used = ops.size(rows, None, I32)
        return cls(ops.flatten(rows), used, layout, _static(rows.shape[1:]), even)

    @classmethod
    def parted(cls, tensor: Value, lengths: Value) -> UnevenList:
        """Runs of the rows of `tensor`, whose int32 `lengths` cover it."""
        rest = ops.sizes(tensor, I32)[1:]
        starts = ops.CumSum(lengths, exclusive=True) * _product(rest) + 1
        columns = [starts, lengths, *(ops.broadcast_to(x, ops.shape_of(lengths)) for x in rest)]
        used, known = ops.size(tensor, None, I32), (None, *_static(tensor.shape[1:]))
        return cls(ops.flatten(tensor), used, ops.stack(columns, 1), known)

    @property
    def length(self) -> Value:
        return self.even.length if self.even else ops.size(self.layout, 0, I32)

    @property
    def form(self) -> Hashable:
        return self.known, self.even is None

    @property
    def parts(self) -> list[Value]:
        return [self.values, self.used, self.layout, *(self.even.parts if self.even else ())]

    def holding(self, *parts: Value) -> UnevenList:
        values, used, layout, *rest = parts
        return UnevenList(values, used, layout, self.known, self.even and self.even.holding(*rest))

    def shaped_like(self, other: Carried, known: KnownSize) -> UnevenList:
        if isinstance(other, TensorList) and not other.is_blank:
            sizes, is_filled = _static(other.rows.shape[1:]), other.filled is not None
        elif isinstance(other, UnevenList):
            sizes, is_filled = other.known, other.even is not None
        else:
            return self
        if len(sizes) != len(self.known):
            return self
        return replace(self, known=self._shared(sizes), even=self.even if is_filled else None)

    def put(self, position: Value, item: Value, grows: bool) -> UnevenList:
        layout = TensorList.of(self.layout).put(position, self._entry(item), grows)
        return self._added(
            item, item.shape, layout, self.even and self.even.put(position, item, grows)
        )

    def append(self, item: Value) -> UnevenList:
        layout = TensorList.of(self.layout).append(self._entry(item))
        return self._added(item, item.shape, layout, self.even and self.even.append(item))

    def with_rows(
        self, rows: Value, place: Callable[[TensorList, Value], TensorList]
    ) -> UnevenList:
        """With new elements. `place` puts their rows of the layout where they belong."""
        self._shared(rows.shape[1:])
        layout = place(TensorList.of(self.layout), _layout(rows, self.used))
        return self._added(rows, rows.shape[1:], layout, None)

    def selected(self, positions: Value) -> UnevenList:
        return replace(self, layout=ops.take(self.layout, positions), even=None)

    def resized(self, count: Value) -> UnevenList:
        return replace(self, layout=TensorList.of(self.layout).resized(count).rows, even=None)

    def get(self, position: Value, element_shape: ElementShape = None) -> Value:
        entry = ops.take(self.layout, ops.reshape(position, []))
        is_unwritten, (largest, differs) = ops.equal(entry[0], 0), self._common(element_shape)
        ops.check(is_unwritten & ops.reduce_any(differs), _UNWRITTEN)
        sizes = self._sizes(ops.where(is_unwritten, largest, entry[1:]))
        start = ops.maximum(entry[0] - 1, 0)
        stored = self.values[start : start + ops.where(is_unwritten, 0, _product(sizes))]
        return ops.reshape(ops.extend_rows(stored, _product(sizes)), sizes)

    def to_read(self, element_shape: ElementShape = None) -> Value:
        if self.even:
            return self.even.rows
        largest, differs = self._common(element_shape)
        ops.check(differs, ops.UNEVEN_LIST)
        sizes = self._sizes(largest)
        counts = ops.broadcast_to(_product(sizes), [self.length])
        return self._packed(counts, [self.length, *sizes])

    def joined(self, element_shape: ElementShape) -> tuple[Value, Value]:
        if not self.known:
            raise OpError(_SCALARS)
        is_unwritten = ops.equal(self.layout[:, 0], 0)
        largest, differs = self._common(element_shape)
        ops.check(differs[1:], ops.UNEVEN_LIST)
        ops.check(is_unwritten & differs[0], _UNWRITTEN)
        longest, *rest = self._sizes(largest)
        lengths = ops.where(is_unwritten, longest, self.layout[:, 1])
        total = ops.assume(ops.reduce_sum(lengths), 0, INT32_MAX)
        return self._packed(lengths * _product(rest), [total, *rest]), ops.cast(lengths, I64)

    def _entry(self, item: Value) -> Value:
        self._shared(item.shape)
        return ops.vector([self.used + 1, *ops.sizes(item, I32)], I32)

    def _added(
        self, new: Value, shape: Sequence[dims.Dim], layout: TensorList, even: TensorList | None
    ) -> UnevenList:
        values = ops.concat([self.values, ops.flatten(new)])
        used = self.used + ops.size(new, None, I32)
        # Where nothing stacks the rows they are pruned, but not from within two bodies at once.
        scope = current_scope()
        near = scope, scope.outer if isinstance(scope, ops.Trace) else scope
        is_kept = even and even.filled and even.filled.home in near
        return UnevenList(values, used, layout.rows, self._shared(shape), even if is_kept else None)

    def _shared(self, shape: Sequence[dims.Dim | None]) -> tuple[int | None, ...]:
        if len(shape) != len(self.known):
            raise OpError("the list's elements differ in rank")
        return tuple(a if a == b else None for a, b in zip(self.known, shape))

    def _common(self, element_shape: ElementShape) -> tuple[Value, Value]:
        """The greatest size on each axis, and whether some written element has another."""
        hints = element_shape if len(element_shape or ()) == len(self.known) else None
        least = ops.vector([hint or 0 for hint in hints or self.known], I32)
        largest = ops.reduce_max(ops.concat([least[None], self.layout[:, 1:]]), 0)
        differs = (self.layout[:, :1] > 0) & ops.not_equal(self.layout[:, 1:], largest)
        return largest, ops.reduce_any(differs, 0)

    def _sizes(self, found: Value) -> list[Value]:
        return [
            ops.assume(found[axis], 0, INT32_MAX) if size is None else ops.const(size, I32)
            for axis, size in enumerate(self.known)
        ]

    def _packed(self, counts: Value, shape: Sequence[Value]) -> Value:
        """`counts` values of each element, one after another. An unwritten one gives zeros."""
        owners = ops.RowIds(counts)
        offsets = ops.arange(ops.size(owners, 0, I32), I32)
        offsets -= ops.gather(ops.CumSum(counts, exclusive=True), owners)
        starts = ops.gather(self.layout[:, 0], owners)
        padded = ops.concat([ops.zero_of(self.values.dtype)[None], self.values])
        positions = ops.minimum(ops.where(starts > 0, starts + offsets, 0), self.used)
        return ops.reshape(ops.gather(padded, positions), shape)


def _static(shape: Sequence[dims.Dim]) -> tuple[int | None, ...]:
    return tuple(dim if isinstance(dim, int) else None for dim in shape)


def _product(sizes: Sequence[Value]) -> Value:
    return ops.product_of(sizes) if sizes else ops.const(1, I32)


def _layout(rows: Value, start: Value) -> Value:
    """That of elements which lie one after another from `start` on."""
    count, *sizes = ops.sizes(rows, I32)
    starts = ops.arange(count, I32) * _product(sizes) + start + 1
    return ops.stack([starts, *(ops.broadcast_to(size, [count]) for size in sizes)], 1)
