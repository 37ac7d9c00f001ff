"""Bitwise ops, and reading one type's bits as another."""

from functools import reduce

from mo_ext import ops
from mo_ext.ir import I32, U8, DType, Value

from ...extractor import extractor
from ..array.sizes import check_length
from .arithmetic import binary_table, unary_table


def _count(x: Value, count: Value) -> Value:
    return ops.clamp(count, 0, 8 * x.dtype.itemsize - 1)


ONE_TO_ONE = [
    *unary_table({"Invert": ops.BitwiseNot}),
    *binary_table(
        {
            "BitwiseAnd": ops.BitwiseAnd,
            "BitwiseOr": ops.BitwiseOr,
            "BitwiseXor": ops.BitwiseXor,
            "LeftShift": lambda x, count: x << _count(x, count),
            "RightShift": lambda x, count: x >> _count(x, count),
        }
    ),
]


@extractor("PopulationCount")
def population_count(x: Value) -> Value:
    words = [ops.cast(x >> 32, I32), ops.cast(x, I32)] if x.dtype.itemsize == 8 else []
    words = words or [ops.cast(x, I32) & _low_bits(x.dtype)]
    return ops.cast(reduce(Value.__add__, map(_count_ones, words)), U8)


def _low_bits(dtype: DType) -> int:
    """An int32 with as many bits set as the type has."""
    return -1 if dtype.itemsize == 4 else (1 << 8 * dtype.itemsize) - 1


def _count_ones(word: Value) -> Value:
    pairs = (word & 0x55555555) + (word >> 1 & 0x55555555)
    nibbles = (pairs & 0x33333333) + (pairs >> 2 & 0x33333333)
    return ((nibbles + (nibbles >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24 & 63


@extractor(
    "Bitcast",
    limits="On OpenVINO alone it reads no float16 or float64 and makes no float64, subnormals "
    "count as zero, and all NaNs as one.",
)
def bitcast(x: Value, *, type: DType) -> Value:
    old, new = x.dtype.itemsize, type.itemsize
    if x.dtype == type or (x.is_integer and type.kind in "iu" and old == new):
        return ops.cast(x, type)
    if old < new:
        check_length(x, -1, new // old, f"the last axis must have length {new // old}")
    return ops.Bitcast(x, type)
