"""What is known about a tensor: its type and shape, and its bounds or elements."""

import numpy as np

from mo_ext.errors import OpError
from mo_ext.limits import MAX_OUTPUTS

from . import dims
from .dims import Dim, Polynomial, Shape
from .facts import (
    INT32_MAX,
    INT32_MIN,
    MOST_ITEMS,
    TYPE_BOUNDS,
    Array,
    Bounds,
    DType,
    Fact,
    type_name,
)

_SMALL_FACTOR = 2**20


class Tensor:
    """The facts of one tensor. `Value` adds its place in the graph."""

    dtype: DType
    shape: Shape
    rank: int
    const: Array | None = None
    items: tuple[Dim, ...] | None = None
    bounds: Bounds = (0, 0)
    """The least and greatest element. It means something for integers and booleans only."""

    @property
    def size(self) -> Dim:
        return self.shape[0] if self.rank == 1 else dims.product(self.shape)

    @property
    def is_static(self) -> bool:
        return Polynomial not in map(type, self.shape)

    @property
    def is_integer(self) -> bool:
        return self.dtype.kind in "iu"

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def fact(self) -> Fact:
        return Fact(self.dtype, self.shape, self.bounds, self.items)

    @property
    def may_wrap(self) -> bool:
        """Whether an element may differ from its item, which is exact where the type overflows."""
        floor, ceiling = TYPE_BOUNDS[self.dtype]
        return any(
            not (floor <= dims.lower_bound(item) and dims.upper_bound(item) <= ceiling)
            and not is_size_arithmetic(item)
            for item in self.items or ()
        )

    def within(self, low: int, high: int) -> bool:
        """Whether every element provably lies in `low..high`, inclusive."""
        return self.dtype in TYPE_BOUNDS and low <= self.bounds[0] and self.bounds[1] <= high

    def is_always(self, number: float) -> bool:
        """Whether every element is provably `number`."""
        if self.dtype in TYPE_BOUNDS:
            return self.bounds == (number, number)
        if self.const is None or not self.const.size or self.const.flat[0] != number:
            return False
        return bool((self.const == number).all())

    def as_dims(self) -> Shape:
        """The elements of an integer vector that is used as a shape."""
        if self.items is not None:
            return self.items
        if self.rank > 1 or not self.is_integer:
            raise OpError(f"a shape must be a vector of integers, not {self}")
        if self.const is not None:
            return tuple(self.const.tolist())
        if not isinstance(self.shape[0], int):
            raise OpError(
                "the result's rank depends on a shape vector of unknown length; "
                "give that input a size with --input"
            )
        if self.shape[0] > MAX_OUTPUTS:
            raise OpError(f"a list of {self.shape[0]:,} sizes is past the limit of {MAX_OUTPUTS:,}")
        return tuple(dims.unknown() for _ in range(self.shape[0]))

    def constant(self, role: str) -> Array:
        """The contents of an input that has to be known at conversion; `role` names it."""
        if self.const is None:
            raise OpError(f"{role} must be a constant; freeze it with --input 'NAME->VALUE'")
        return self.const

    def __repr__(self) -> str:
        return f"{type_name(self.dtype)}[{', '.join(map(str, self.shape))}]"

    def _learn(self, fact: Fact, const: Array | None) -> None:
        """Take on `fact`, and all that follows from it."""
        dtype, shape, bounds, items = fact
        if const is not None:
            shape = const.shape
        self.dtype, self.shape, self.rank = dtype, shape, len(shape)
        for axis, dim in enumerate(shape):
            if isinstance(dim, Polynomial) and dim.symbol and not dim.symbol.origin:
                dim.symbol.origin = (self, axis)
        if const is not None:
            self.const = const
        limits = TYPE_BOUNDS.get(dtype)
        if limits is None:
            return
        count = 1 if not shape else shape[0] if len(shape) == 1 else None
        itemised = isinstance(count, int) and count <= MOST_ITEMS and dtype.kind != "b"
        if const is not None:
            if itemised:
                self.items = known = tuple(const.reshape(-1).tolist())
                self.bounds = (min(known), max(known)) if known else (0, 0)
            else:
                self.bounds = (int(const.min()), int(const.max())) if const.size else (0, 0)
            return
        if bounds is None or bounds[0] < limits[0] or bounds[1] > limits[1]:
            bounds = limits  # a result beyond the type wraps around, to anywhere
        self.bounds = bounds
        if itemised and isinstance(count, int):
            self._learn_items(items, count)

    def _learn_items(self, items: tuple[Dim, ...] | None, count: int) -> None:
        if items is None or (self.dtype.itemsize < 4 or self.dtype.kind == "u"):
            items = tuple(dims.unknown(*self.bounds) for _ in range(count))
        self.items = items
        spans = []
        for position, item in enumerate(items):
            if (symbol := dims.symbol_of(item)) and not (symbol.origin or symbol.formula):
                symbol.origin, symbol.is_element = (self, position), True
            spans.append(self._span_of(item))
        if spans:
            low, high = min(span[0] for span in spans), max(span[1] for span in spans)
            self.bounds = (max(low, self.bounds[0]), min(high, self.bounds[1]))
        if Polynomial not in map(type, items):
            # Python's integers do not wrap; the type's do.
            wrapped = [item % 2**64 for item in items if isinstance(item, int)]
            const = np.array(wrapped, np.uint64).astype(self.dtype)
            self._learn(Fact(self.dtype, ()), const.reshape(() if not self.rank else count))

    def _span_of(self, item: Dim) -> Bounds:
        low, high = dims.bounds(item)
        if isinstance(item, Polynomial) and is_size_arithmetic(item):
            return int(max(low, INT32_MIN)), int(min(high, INT32_MAX))
        floor, ceiling = TYPE_BOUNDS[self.dtype]
        return (int(low), int(high)) if floor <= low and high <= ceiling else (floor, ceiling)


def is_size_arithmetic(dim: Dim) -> bool:
    """Whether `dim` is modest arithmetic on sizes of tensors, which stays within 32 bits."""
    if isinstance(dim, int):
        return True
    if any(abs(factor) > _SMALL_FACTOR for factor in dim.terms.values()):
        return False
    return not any(symbol.is_element for symbol in dims.symbols(dim))
