"""Making constants, and reading weights that are too large to hold in memory."""

import mmap
from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from mo_ext.errors import OpError
from mo_ext.ir import STRING, Array, Const, DType, Fact, Op, Operand, Value, type_name

_CHUNK_BYTES = 4 << 20
_BAND, _BAND_SIZE = 8, 2048  # columns that are copied together, and the fewest elements that pay


def const(contents: object, dtype: DType | type | None = None) -> Value:
    """A constant. Without `dtype`, Python's integers become int64 and its bytes a string."""
    array = np.asarray(contents, STRING if isinstance(contents, bytes) else dtype)
    return Const(array)


def like(operand: Operand, other: Value) -> Value:
    """`operand` as a value. A plain constant takes the type of `other`."""
    return operand if isinstance(operand, Value) else const(operand, other.dtype)


def alike(a: Operand, b: Operand) -> tuple[Value, Value]:
    """Two operands as values, a plain one taking the type of the other."""
    if isinstance(a, Value):
        return a, like(b, a)
    if isinstance(b, Value):
        return like(a, b), b
    first = const(a)
    return first, like(b, first)


def zero_of(dtype: DType) -> Value:
    return const(b"" if dtype == STRING else 0, dtype)


def common_type(values: Sequence[Value]) -> DType:
    """The type that all `values` must have."""
    dtype = values[0].dtype
    for value in values:
        if value.dtype != dtype:
            raise OpError(f"the types differ: {type_name(dtype)} and {type_name(value.dtype)}")
    return dtype


class Stacking(NamedTuple):
    """A constant is these, one below the other."""

    parts: tuple[Value, ...]


class Recoding(NamedTuple):
    """A constant has the elements of `source` in order, in another shape or in fewer bits."""

    source: Value
    row_scales: Value | None = None


class Reordering(NamedTuple):
    """A constant is `source`, taken in this `order` along an axis."""

    source: Value
    axis: int
    order: tuple[int, ...]


class Reordered(Const):
    """A constant that knows its source, so that the plan need not store that too."""

    made_from: Reordering

    @classmethod
    def _key(cls, args: tuple[Any, ...]) -> object:
        return super()._key(args[:1])

    @classmethod
    def of(cls, source: Value, order: Array, axis: int) -> Value:
        array = np.take(source.constant("a weight"), order, axis)
        return cls(array, Reordering(source, axis, tuple(order.tolist())))


class Streamed(Op, opset="opset1"):
    """A constant whose rows are computed piece by piece, while the IR is being written."""

    stored_type: DType
    stored_shape: tuple[int, ...]
    read: Callable[[int, int], Array]
    """Gives the rows from a start up to a stop."""
    made_from: Stacking | Recoding | None = None
    """Lets the plan read its sources from it, so that they are not stored twice."""

    def infer(self) -> Fact:
        return Fact(self.stored_type, self.stored_shape)


def is_stored(value: Value) -> bool:
    """Whether `read_rows` can read `value`."""
    return value.const is not None or isinstance(value, Streamed)


def stored_shape(value: Value) -> tuple[int, ...]:
    return value.stored_shape if isinstance(value, Streamed) else value.constant("a weight").shape


def read_rows(value: Value, start: int, stop: int) -> Array:
    """Some rows of a stored value. Reading on does not pile up pages of the model's file."""
    if isinstance(value, Streamed):
        return value.read(start, stop)
    array = value.constant("a weight")
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)
    return array[start:stop]


def chunks(value: Value) -> Iterator[Array]:
    """A stored value in pieces of a few megabytes."""
    shape = stored_shape(value)
    if not shape:
        yield value.constant("a weight")
        return
    step = _rows_in_chunk(value)
    for start in range(0, shape[0], step):
        yield read_rows(value, start, min(start + step, shape[0]))


def contiguous(array: Array) -> Array:
    """`array` in C order. A large transposed view is copied three times as fast in narrow bands."""
    is_transposed = array.ndim > 1 and array.strides[0] < array.strides[1]
    if not is_transposed or array[:, :_BAND].size < _BAND_SIZE:
        return np.ascontiguousarray(array)
    copy = np.empty(array.shape, array.dtype)
    for start in range(0, array.shape[1], _BAND):
        copy[:, start : start + _BAND] = array[:, start : start + _BAND]
    return copy


def _rows_in_chunk(value: Value) -> int:
    return max(1, _CHUNK_BYTES // max(1, prod(stored_shape(value)[1:]) * value.dtype.itemsize))


def join_rows(parts: Sequence[Value]) -> Value:
    """Stored values, one below the other, without reading them yet."""
    if len(parts) == 1:
        return parts[0]
    ends = np.cumsum([stored_shape(part)[0] for part in parts]).tolist()
    spans = list(zip(parts, [0, *ends], ends))

    def read(start: int, stop: int) -> Array:
        pieces = [
            read_rows(part, max(start, first) - first, min(stop, last) - first)
            for part, first, last in spans
            if start < last and first < stop
        ]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    return Streamed(
        common_type(parts), (ends[-1], *stored_shape(parts[0])[1:]), read, Stacking(tuple(parts))
    )


def map_rows(
    function: Callable[..., Array], *sources: Value, made_from: Recoding | None = None
) -> Value:
    """`function` of stored values with equally many rows, where it treats each row on its own."""

    step = min(map(_rows_in_chunk, sources))  # the result's rows may be much shorter

    def read(start: int, stop: int) -> Array:
        pieces = [
            function(*(read_rows(source, at, min(at + step, stop)) for source in sources))
            for at in range(start, stop, step) or [start]
        ]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    rows = stored_shape(sources[0])[0]
    sample = read(0, min(rows, 1))
    return Streamed(sample.dtype, (rows, *sample.shape[1:]), read, made_from)
