"""Reading elements by position."""

import numpy as np

from mo_ext.errors import OpError
from mo_ext.ir import (
    I32,
    OPERATORS,
    Array,
    Fact,
    Layer,
    Value,
    current_scope,
    dims,
)

from .arithmetic import maximum, minimum
from .checks import check_index, outside
from .constants import const, zero_of
from .elementwise import as_index, or_zero, where
from .movement import slice_axis
from .shapes import Movement, expand_dims, normal_axis, size


class _Lookup(Movement):
    data: Value
    indices: Value
    axis: int = 0
    batch_dims: int = 0

    moves = ("data",)

    def infer(self) -> Fact:
        data, indices, shared = self.data, self.indices, self.batch_dims
        self.require(indices.is_integer, "the indices must be integers")
        self.require(shared <= min(self.axis, indices.rank), "batch_dims is too large")
        batch = self.same_shape(data.shape[:shared], indices.shape[:shared], "the batch axes")
        between, after = data.shape[shared : self.axis], data.shape[self.axis + 1 :]
        fact = self.moved((*batch, *between, *indices.shape[shared:], *after))
        if fact.bounds and not self.is_in_range:
            return fact._replace(bounds=or_zero(fact.bounds))
        return fact

    @property
    def is_in_range(self) -> bool:
        """Whether bounds prove that every index is a position on the axis."""
        low, high = self.indices.bounds
        return low >= 0 and high < dims.lower_bound(self.data.shape[self.axis])


class Gather(_Lookup, opset="opset8"):
    """The slices of `data` at `indices` along `axis`. Negative indices count from the end.

    Indices must be in range: for some types the runtime reads outside the tensor otherwise.
    """

    def evaluate(self, data: Array, indices: Array) -> Array:
        if self.batch_dims:
            lead = data.shape[: self.batch_dims]
            axis = self.axis - self.batch_dims
            picked = [_take(data[at], indices[at], axis) for at in np.ndindex(*lead)]
            after = (*indices.shape[self.batch_dims :], *data.shape[self.axis + 1 :])
            return np.array(picked, data.dtype).reshape(*data.shape[: self.axis], *after)
        return _take(data, indices, self.axis)

    def layer(self) -> Layer:
        return Layer((*self.inputs, np.array(self.axis)), {"batch_dims": self.batch_dims})


def _take(data: Array, indices: Array, axis: int) -> Array:
    length = data.shape[axis]
    if not length:
        return np.zeros((*data.shape[:axis], *indices.shape, *data.shape[axis + 1 :]), data.dtype)
    # Bad indices come with a check that fails, so any element will do for them.
    return np.asarray(np.take(data, np.clip(indices, -length, length - 1), axis), data.dtype)


class Take(_Lookup):
    """TensorFlow's gather: an index that is negative or too large raises."""

    def lower(self) -> Value:
        data, axis = self.data, self.axis
        if self.is_in_range:
            return Gather(data, self.indices, axis, self.batch_dims)
        positions = as_index(self.indices, data.shape[axis])
        count = size(data, axis, I32)
        bad = outside(positions, count)
        reported = bad
        for other in range(self.batch_dims, data.rank):
            if other != axis and dims.lower_bound(data.shape[other]) < 1:
                reported &= size(data, other) > 0  # with nothing to copy, no index is looked at
        check_index(reported, "an index is out of range")
        if not data.is_float:
            positions = maximum(minimum(positions, count - 1), 0)
        picked = Gather(data, positions, axis, self.batch_dims)
        if not current_scope().ignores_bad_indices:
            return picked
        end = axis + self.indices.rank - self.batch_dims
        around = (*range(self.batch_dims, axis), *range(end, picked.rank))
        return where(expand_dims(bad, around), zero_of(data.dtype), picked)


class GatherElements(Movement, opset="opset6"):
    """numpy's `take_along_axis`, without broadcasting. Indices must be in range."""

    data: Value
    indices: Value
    axis: int

    moves = ("data",)

    def infer(self) -> Fact:
        self.require(self.data.rank == self.indices.rank, "the indices need the data's rank")
        return self.moved(self.indices.shape)

    def evaluate(self, data: Array, indices: Array) -> Array:
        return np.take_along_axis(data, indices, self.axis)


def gather(data: Value, indices: Value | int, axis: int = 0, batch_dims: int = 0) -> Value:
    """Unchecked: the caller keeps `indices` in range."""
    positions = const(indices) if isinstance(indices, int) else indices
    return Gather(data, positions, normal_axis(axis, data.rank), batch_dims)


def take(data: Value, indices: Value | int, axis: int = 0, batch_dims: int = 0) -> Value:
    """Checked: the model raises on an index that is negative or too large."""
    positions = const(indices) if isinstance(indices, int) else indices
    checked = Take(data, positions, normal_axis(axis, data.rank), batch_dims)
    return Gather(*checked.args) if checked.is_in_range else checked


def _index(x: Value, key: object) -> Value:
    entries = list(key) if isinstance(key, tuple) else [key]
    if ... in entries:
        at, explicit = entries.index(...), sum(entry is not None for entry in entries) - 1
        entries[at : at + 1] = [slice(None)] * (x.rank - explicit)
    axis = 0
    for entry in entries:
        if entry is None:
            x = expand_dims(x, axis)
        elif isinstance(entry, slice):
            x = slice_axis(x, axis, entry.start, entry.stop, entry.step or 1)
        elif isinstance(entry, int):
            x = _element(x, axis, entry)
            continue
        else:
            raise TypeError("index with integers, slices, None and ...; for tensors use ops.gather")
        axis += 1
    return x


def _element(x: Value, axis: int, position: int) -> Value:
    length = x.shape[normal_axis(axis, x.rank)]
    if dims.upper_bound(length) < (position + 1 if position >= 0 else -position):
        raise OpError(f"index {position} is out of range for an axis of length {length}")
    if position >= 0:
        return take(x, position, axis)
    return take(x, length + position if isinstance(length, int) else size(x, axis) + position, axis)


OPERATORS["[]"] = _index
