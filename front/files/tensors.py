"""TensorFlow's types, shapes and stored constants."""

import enum
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from mo_ext.errors import OpError
from mo_ext.ir import Array
from mo_ext.limits import MAX_RANK, MAX_SPLAT_BYTES

from .wire import Buffer, MalformedError, Message, read_varint, reading

# `None` stands for an unknown dimension, or in place of the tuple for an unknown rank.
Shape = tuple[int | None, ...] | None

REFERENCE_OFFSET = 100


class DataType(enum.Enum):
    """An element type, under TensorFlow's number. Reference types read as their base type."""

    invalid = 0
    float32 = 1
    float64 = 2
    int32 = 3
    uint8 = 4
    int16 = 5
    int8 = 6
    string = 7
    complex64 = 8
    int64 = 9
    bool = 10
    qint8 = 11
    quint8 = 12
    qint32 = 13
    bfloat16 = 14
    qint16 = 15
    quint16 = 16
    uint16 = 17
    complex128 = 18
    float16 = 19
    resource = 20
    variant = 21
    uint32 = 22
    uint64 = 23
    float8_e5m2 = 24
    float8_e4m3fn = 25
    float8_e4m3fnuz = 26
    float8_e4m3b11fnuz = 27
    float8_e5m2fnuz = 28
    int4 = 29
    uint4 = 30
    int2 = 31
    uint2 = 32
    float4_e2m1fn = 33

    @classmethod
    def _missing_(cls, value: object) -> DataType:
        # A type newer than this list fails only the nodes that use it.
        if isinstance(value, int) and REFERENCE_OFFSET < value < 2 * REFERENCE_OFFSET:
            return cls(value - REFERENCE_OFFSET)
        return cls.invalid

    @property
    def numpy(self) -> np.dtype[Any]:
        """The same type in numpy. Strings are objects that hold `bytes`."""
        try:
            return _NUMPY_TYPES[self._name_]
        except KeyError:
            raise OpError(f"the type {self.name} is not supported") from None

    @property
    def storage(self) -> np.dtype[Any]:
        """The numpy type that holds the bits of this one."""
        return np.dtype(np.uint16) if self is DataType.bfloat16 else self.numpy

    def from_storage(self, stored: Array) -> Array:
        """The read-only values of an array of `storage`, with bfloat16 widened to float32."""
        if self is DataType.bfloat16:
            widened = stored.astype(np.uint32)
            widened <<= np.uint32(16)
            stored = widened.view(np.float32)
        stored.flags.writeable = False
        return stored


_NUMPY_TYPES: dict[str, np.dtype[Any]] = {"string": np.dtype(object)} | {
    name: np.dtype(name)
    for name in (
        *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
        *("float16", "float32", "float64", "complex64", "complex128"),
    )
}
# A quantised type is its integers. Their range travels beside them, in tensors of its own.
_NUMPY_TYPES |= {
    f"q{name}": np.dtype(name) for name in ("int8", "uint8", "int16", "uint16", "int32")
}

# The TensorProto field that lists a type's values. Other integers share `int_val`.
_FLOAT_FIELDS = {
    DataType.float32: (5, "<f4"),
    DataType.float64: (6, "<f8"),
    DataType.complex64: (9, "<f4"),
    DataType.complex128: (12, "<f8"),
}
_INTEGER_FIELDS = {DataType.int64: 10, DataType.bool: 11, DataType.uint32: 16, DataType.uint64: 17}
_INT_VAL, _STRING_VAL, _HALF_VAL = 7, 8, 13


def read_shape(message: Message) -> Shape:
    if message.integer(3):
        return None
    sizes = [dim.integer(1) for dim in message.children(2)]
    return tuple([size if size >= 0 else None for size in sizes])


def stored_shape(shape: Shape) -> tuple[int, ...]:
    """The shape of actual data, which must be whole and within what numpy can address."""
    sizes = tuple([size for size in shape or () if size is not None])
    if sizes != shape:
        raise MalformedError("a tensor's shape is not fully known")
    if len(sizes) > MAX_RANK:
        raise MalformedError(f"a tensor is past the limit of {MAX_RANK} dimensions")
    if math.prod(filter(None, sizes)) >> 56:
        raise MalformedError(f"no tensor can have the shape {list(sizes)}")
    return sizes


def view_numbers(data: Buffer, dtype: DataType, shape: tuple[int, ...]) -> Array:
    """Raw little-endian elements as an array, without a copy unless they must be widened."""
    needed = math.prod(shape) * dtype.storage.itemsize
    if len(data) != needed:
        raise MalformedError(
            f"it holds {len(data):,} bytes where {dtype.name} {list(shape)} takes {needed:,}"
        )
    return dtype.from_storage(np.frombuffer(data, dtype.storage).reshape(shape))


def split_strings(data: Buffer, shape: tuple[int, ...], gap: int = 0) -> Array:
    """Strings stored as all their lengths, then `gap` other bytes, then all their contents."""
    position = 0
    lengths = []
    for _ in range(math.prod(shape)):
        length, position = read_varint(data, position)
        lengths.append(length)
    position += gap
    if position + sum(lengths) != len(data):
        raise MalformedError(f"its strings do not fit the shape {list(shape)}")
    strings = []
    for length in lengths:
        strings.append(data[position : position + length])
        position += length
    return DataType.string.from_storage(_string_array(strings).reshape(shape))


def _string_array(strings: Iterable[Buffer]) -> Array:
    return np.fromiter(map(bytes, strings), object)


class Tensor:
    """A constant, decoded on demand."""

    __slots__ = ("_array", "_message", "_node", "dtype", "shape")

    def __init__(self, message: Message, node: str) -> None:
        self.dtype = DataType(message.integer(1))
        self.shape = stored_shape(read_shape(message.child(2)))
        self._message = message
        self._node = node
        self._array: Array | None = None

    def __repr__(self) -> str:
        return f"Tensor({self.dtype.name}, {list(self.shape)})"

    def array(self) -> Array:
        """The values, read-only. Large ones are views of the file; bfloat16 becomes float32."""
        if self._array is None:
            with reading(f"The tensor of node '{self._node}'"):
                self._array = self._decode()
        return self._array

    def _decode(self) -> Array:
        if content := self._message.blob(4):
            if self.dtype is DataType.string:
                return split_strings(content, self.shape)
            return view_numbers(content, self.dtype, self.shape)

        values = self.dtype.from_storage(self._listed_values())
        size = math.prod(self.shape)
        if len(values) == size:
            return values.reshape(self.shape)
        if len(values) > size:
            raise MalformedError(f"it lists {len(values):,} values for shape {list(self.shape)}")

        # A short list repeats its last value, and an empty one means zeros.
        text = values[-1] if self.dtype is DataType.string and len(values) else b""
        if size * (values.itemsize + len(text)) > MAX_SPLAT_BYTES:
            raise OpError(
                f"a repeated constant of shape {list(self.shape)} is past the limit of "
                f"{MAX_SPLAT_BYTES >> 30} GiB"
            )
        if len(values) == 0:
            values = np.array([b"" if self.dtype is DataType.string else 0], values.dtype)
        if len(values) == 1:
            return np.broadcast_to(values.reshape(()), self.shape)
        padded = np.pad(values, (0, size - len(values)), "edge").reshape(self.shape)
        padded.flags.writeable = False
        return padded

    def _listed_values(self) -> Array:
        dtype, message = self.dtype, self._message
        storage = dtype.storage
        if dtype is DataType.string:
            return _string_array(message.blobs(_STRING_VAL))
        if dtype in (DataType.float16, DataType.bfloat16):
            return message.integers(_HALF_VAL).astype(np.uint16).view(storage)
        if dtype not in _FLOAT_FIELDS:
            return message.integers(_INTEGER_FIELDS.get(dtype, _INT_VAL)).astype(storage)
        parts = message.fixed(*_FLOAT_FIELDS[dtype])
        if parts.nbytes % storage.itemsize:
            raise MalformedError("a complex number lacks its imaginary part")
        return parts.view(storage)
