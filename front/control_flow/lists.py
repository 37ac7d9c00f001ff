"""Tensor lists, as they pass from node to node."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Self

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import BOOL, I32, DType, Value, dims

from ..extractor import Handle

ElementShape = Sequence[int | Value | None] | None
"""The sizes that are known of a list's elements, or `None` if not even their rank is."""
KnownSize = Callable[[dims.Dim], Value | None]
"""Gives a size from inside a branch or loop, if it is known outside."""


class Carried(Handle, ABC):
    """A list, which passes through branches and loops as the tensors that it consists of."""

    is_blank: bool
    """Whether it has had no element yet."""

    @property
    @abstractmethod
    def parts(self) -> list[Value]: ...

    @abstractmethod
    def holding(self, *parts: Value) -> Carried:
        """The same kind of list, with other contents."""

    @abstractmethod
    def shaped_like(self, other: Carried, known: KnownSize) -> Carried:
        """The list, ready for elements like those of `other`, if it was blank."""


class TensorList(Carried):
    """A list whose elements are the rows of one tensor.

    A blank list has had no element yet. Only the length of its `rows` means something.
    """

    description = "a tensor list"

    def __init__(
        self,
        rows: Value,
        is_open: Value,
        dtype: DType,
        is_blank: bool = False,
        shape: ElementShape = None,
    ) -> None:
        self.rows = rows
        self.is_open = is_open
        """Whether, at run time, the sizes of the elements are still to be settled by a write."""
        self.dtype = dtype
        self.is_blank = is_blank
        self.shape = shape

    @classmethod
    def of(cls, rows: Value) -> Self:
        if not rows.rank:
            raise OpError("a scalar has no rows to make a list of")
        return cls(rows, ops.const(False), rows.dtype)

    @classmethod
    def blank(cls, length: Value, dtype: DType, shape: ElementShape) -> Self:
        return cls(ops.full([length], False, BOOL), ops.const(False), dtype, True, shape)

    @property
    def length(self) -> Value:
        return ops.size(self.rows, 0, I32)

    @property
    def parts(self) -> list[Value]:
        return [self.rows, self.is_open]

    def holding(self, *parts: Value) -> TensorList:
        rows, is_open = parts
        return TensorList(rows, is_open, self.dtype, self.is_blank, self.shape)

    def shaped_like(self, other: Carried, known: KnownSize) -> TensorList:
        if not isinstance(other, TensorList) or other.is_blank:
            return self
        return self.shaped(list(map(known, other.rows.shape[1:])))

    def shaped(self, sizes: Sequence[Value | None]) -> TensorList:
        """The list, ready for elements of these sizes, if it was blank."""
        if not self.is_blank:
            return self
        return TensorList(self._zeros(sizes), ops.const(None in sizes), self.dtype)

    def put(self, position: Value, item: Value, grows: bool) -> TensorList:
        ready = self.shaped(ops.sizes(item))
        return self.of(ops.Put(ready.rows, ops.reshape(position, []), item, ready.is_open, grows))

    def append(self, item: Value) -> TensorList:
        ready = self.shaped(ops.sizes(item))
        return self.of(ops.Append(ready.rows, item, ready.is_open))

    def to_read(self, element_shape: ElementShape = None) -> Value:
        """The rows. Elements that were never written are zeros, of a shape that must be known."""
        if not self.is_blank:
            return self.rows
        shape = self.shape if element_shape is None else element_shape
        if shape is None:
            raise OpError("it reads a list before the rank of the list's elements is known")
        return self._zeros(shape)

    def _zeros(self, shape: Sequence[int | Value | None]) -> Value:
        declared = shape if self.shape is None else self.shape
        if len(declared) != len(shape):
            raise OpError(f"the list's elements have rank {len(declared)}, not {len(shape)}")
        sizes = [(b if a is None else a) or 0 for a, b in zip(shape, declared)]
        return ops.broadcast_to(ops.zero_of(self.dtype), [self.length, *sizes])
