"""What is known of a tensor before the model runs."""

from typing import Any, NamedTuple

import numpy as np

from .dims import Dim, Shape

type Array = "np.ndarray[Any, np.dtype[Any]]"
type DType = "np.dtype[Any]"
type Bounds = tuple[int, int]

BOOL: DType = np.dtype(np.bool_)
I32: DType = np.dtype(np.int32)
I64: DType = np.dtype(np.int64)
U8: DType = np.dtype(np.uint8)
F16: DType = np.dtype(np.float16)
F32: DType = np.dtype(np.float32)
F64: DType = np.dtype(np.float64)
STRING: DType = np.dtype(object)  # each element is a `bytes`

MOST_ITEMS = 8  # integer scalars and vectors up to this length are followed element by element
INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1

TYPE_BOUNDS: dict[DType, Bounds] = {BOOL: (0, 1)}
for _bits in (8, 16, 32, 64):
    TYPE_BOUNDS[np.dtype(f"int{_bits}")] = (-(2 ** (_bits - 1)), 2 ** (_bits - 1) - 1)
    TYPE_BOUNDS[np.dtype(f"uint{_bits}")] = (0, 2**_bits - 1)


class Fact(NamedTuple):
    """One output of an op, as `infer` describes it. It holds on each call that does not raise."""

    dtype: DType
    shape: Shape
    bounds: Bounds | None = None
    """The least and greatest element of an integer or boolean tensor, if narrower than its type."""
    items: tuple[Dim, ...] | None = None
    """The elements of a short integer vector or scalar, so that shape arithmetic resolves."""


def type_name(dtype: DType) -> str:
    return "string" if dtype == STRING else str(dtype.name)


def element_type(dtype: DType) -> str:
    """OpenVINO's short name of a type."""
    if dtype.kind in "fiu":
        return f"{dtype.kind}{8 * dtype.itemsize}"
    return "boolean" if dtype == BOOL else "string"
