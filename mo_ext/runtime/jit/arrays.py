"""Moves elements between numpy arrays and tensors. These functions need the interpreter's lock.

They read the fields of arrays and bytes objects directly, as C extensions do: a call for each input
would take longer than a small model.
"""

import numpy as np

from .compiling import inline, subroutine
from .memory import new_text, temporary
from .native import c_function
from .spans import TEXT, Span, copy, on_stack, read_at, span
from .steps import Step, Tensor, raw_bytes, strings
from .structs import Struct, struct_at

_HEAD = object.__basicsize__
_FIRST_BYTE = bytes.__basicsize__ - 1
FIRST_ITEM = tuple.__basicsize__
_CONTIGUOUS = 1
_new_bytes = c_function("PyBytes_FromStringAndSize", 2)
_utf8 = c_function("PyUnicode_AsUTF8AndSize", 2)
_clear_error, _let_go = c_function("PyErr_Clear", 0), c_function("Py_DecRef", 1)


class _Array(Struct):
    """numpy's `PyArrayObject`, after the head that all objects have."""

    data: int
    rank: int
    sizes: int
    strides: int
    base: int
    dtype: int
    flags: int


class Classes(Struct):
    """Addresses of classes, which differ from process to process."""

    array: int
    bytes: int
    str: int


_ARRAY = _Array.kind


def kind_of(dtype: np.dtype[np.generic]) -> int:
    """What `read_array` compares an array's type by."""
    return ord(dtype.kind) + (dtype.itemsize << 8)


@inline
def _word(address: int) -> int:
    return span(address, 1, np.int64)[0]  # type: ignore[no-any-return]


@inline
def _class_of(value: int) -> int:
    return _word(value + _HEAD - 8)


@inline
def _kind(dtype: int) -> int:
    fields = span(dtype + _HEAD, 32, np.uint8)
    is_native = fields[10] != ord(">")
    return fields[8] + (read_at(fields, 24, np.int64) << 8) if is_native else 0


@subroutine
def _read_strings(step: Step, classes: Classes, objects: Span[int], x: Tensor) -> bool:
    """The bytes are copied: another thread could drop them from the array during the call."""
    found, length, total = temporary(step, x.size, TEXT), on_stack(1, np.int64), 0
    for k in range(x.size):
        value = objects[k]
        if value and _class_of(value) == classes.bytes:
            found[k] = span(value + _FIRST_BYTE, _word(value + _HEAD), np.uint8)
        elif value and _class_of(value) == classes.str:
            start = _utf8(value, length.address)
            if not start:
                _clear_error()
                return False
            found[k] = span(start, length[0], np.uint8)
        else:
            return False
        total += len(found[k])
    x.address = new_text(step, 16 * x.size).address
    texts, room, used = strings(x), new_text(step, total), 0
    for k in range(x.size):
        texts[k] = room[used : used + len(found[k])]
        copy(texts[k], found[k])
        used += len(found[k])
    return True


@subroutine
def read_array(step: Step, classes: Classes, value: int, kind: int, x: Tensor) -> bool:
    """Make `x` stand for the object at `value`, if that is a contiguous array of its kind."""
    if _class_of(value) != classes.array:
        return False
    array, rank = struct_at(value + _HEAD, _ARRAY), len(x.shape)
    if np.int32(array.rank) != rank or _kind(array.dtype) != kind or not array.flags & _CONTIGUOUS:
        return False
    sizes, size = span(array.sizes, rank, np.int64), 1
    for axis in range(rank):
        x.shape[axis] = sizes[axis]
        size *= sizes[axis]
    x.address, x.size = array.data, size
    if kind & 0xFF == ord("O"):
        return _read_strings(step, classes, span(array.data, size, np.int64), x)
    return True


@subroutine
def write_array(x: Tensor, value: int) -> None:
    """Fill the new array at `value`, which has the type and shape of `x`."""
    array = struct_at(value + _HEAD, _ARRAY)
    if _kind(array.dtype) & 0xFF != ord("O"):
        copy(span(array.data, x.size * x.item_size, np.uint8), raw_bytes(x))
        return
    objects, texts = span(array.data, x.size, np.int64), strings(x)
    for k in range(x.size):
        made = _new_bytes(texts[k].address, len(texts[k]))
        if not made:
            _clear_error()
            raise MemoryError
        _let_go(objects[k])
        objects[k] = made
