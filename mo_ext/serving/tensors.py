"""Turns `TensorProto` messages into arrays and back."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mo_ext.limits import MAX_RANK

from . import messages
from .status import RequestError

type Arrays = dict[str, NDArray[Any]]

_FIELDS = {
    "DT_FLOAT": ("float32", "float_val"),
    "DT_DOUBLE": ("float64", "double_val"),
    "DT_HALF": ("float16", "half_val"),
    "DT_STRING": ("object", "string_val"),
    "DT_BOOL": ("bool", "bool_val"),
    "DT_INT64": ("int64", "int64_val"),
    "DT_UINT32": ("uint32", "uint32_val"),
    "DT_UINT64": ("uint64", "uint64_val"),
} | {
    f"DT_{quantised}{name.upper()}": (name, "int_val")
    for quantised in ("Q", "")
    for name in ("int8", "uint8", "int16", "uint16", "int32")
}
# For each number of a type: the same type in numpy, and the field that lists its values.
_TYPES = {messages.DATA_TYPES[name]: (np.dtype(t), field) for name, (t, field) in _FIELDS.items()}
_NUMBERS = {dtype: number for number, (dtype, _) in _TYPES.items()}
_NAMES = {number: name for name, number in messages.DATA_TYPES.items()}


def type_number(dtype: np.dtype[Any]) -> int:
    """TensorFlow's number for a type, or 0 if the API cannot carry it."""
    return _NUMBERS.get(np.dtype(object) if dtype.kind == "S" else dtype, 0)


def numpy_type(name: str, number: int) -> np.dtype[Any]:
    if number not in _TYPES:
        raise RequestError(f"input {name!r} is {_NAMES.get(number, number)}, which is not served")
    return _TYPES[number][0]


def read_tensors(tensors: Mapping[str, Any], types: Mapping[str, int], most_bytes: int) -> Arrays:
    """The arrays, which must have these types. Repeated values may add `most_bytes` in all."""
    arrays = {}
    for name in tensors:
        tensor = tensors[name]
        number = tensor.dtype
        if number != types.get(name, number):
            given = _NAMES.get(number, number)
            raise RequestError(f"input {name!r} takes {_NAMES[types[name]]}, not {given}")
        shape = [dim.size for dim in tensor.tensor_shape.dim]
        size = prod(shape[:MAX_RANK])
        if len(shape) > MAX_RANK or min(shape, default=0) < 0 or prod(filter(None, shape)) >> 56:
            raise RequestError(f"input {name!r} cannot have the shape {shape[: MAX_RANK + 1]}")
        values, is_list = _values(name, tensor, numpy_type(name, number))
        if len(values) > size or (len(values) < size and not is_list):
            raise RequestError(f"input {name!r} has {len(values)} values for the shape {shape}")
        if len(values) < size:
            # A short list repeats its last value, and an empty one means zeros.
            is_text = values.dtype == object
            values = values if len(values) else np.array([b"" if is_text else 0], values.dtype)
            most_bytes -= size * (values.itemsize + (len(values[-1]) if is_text else 0))
            if most_bytes < 0:
                raise RequestError(f"input {name!r} of shape {shape} is past --max_request_bytes")
            values = np.pad(values, (0, size - len(values)), "edge")
        arrays[name] = values.reshape(shape)
    return arrays


def _values(name: str, tensor: Any, dtype: np.dtype[Any]) -> tuple[NDArray[Any], bool]:
    """The flat values, and whether they came as a list rather than as raw bytes."""
    if content := tensor.tensor_content:
        if dtype.hasobject or len(content) % dtype.itemsize:
            raise RequestError(f"input {name!r} has a tensor_content that does not suit its type")
        is_bool = dtype.kind == "b"
        return np.frombuffer(content, np.uint8) != 0 if is_bool else np.frombuffer(
            content, dtype
        ), False
    listed = getattr(tensor, _TYPES[tensor.dtype][1])
    if dtype.hasobject:
        return np.fromiter(listed[:], object, len(listed)), True
    if dtype == np.float16:
        return np.asarray(listed).astype(np.uint16).view(dtype), True
    return np.asarray(listed).astype(dtype, copy=False), True


def write_tensor(array: NDArray[Any], tensor: Any, as_content: bool = False) -> None:
    """Fill an empty message. Clients expect listed values, unless they chose `as_content`."""
    tensor.dtype = number = type_number(array.dtype)
    if not number:
        raise RequestError(f"an output is {array.dtype}, which is not served")
    tensor.tensor_shape.SetInParent()
    for size in array.shape:
        tensor.tensor_shape.dim.add(size=size)
    field = _TYPES[number][1]
    if as_content and field != "string_val":
        tensor.tensor_content = array.tobytes()
    elif field in ("float_val", "double_val"):
        tensor.MergeFromString(messages.RawTensor(**{field: array.tobytes()}).SerializeToString())
    else:
        bits = array.view(np.uint16) if field == "half_val" else array
        getattr(tensor, field).extend(bits.ravel().tolist())
