"""Bitwise ops, and reading one type's bits as another."""

from __future__ import annotations

from functools import reduce

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import F32, I32, INT32_MIN, U8, DType, Value, type_name

from ...extractor import extractor
from ..array.sizes import check_length
from .arithmetic import binary_table, unary_table

_FRACTION = 1 << 23  # the fraction of a float32 counts in steps of one over this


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
    "Bitcast", limits="Integers and float32 only. Subnormals count as zero, and all NaNs as one."
)
def bitcast(x: Value, *, type: DType) -> Value:
    if x.dtype == type:
        return x
    for dtype in (x.dtype, type):
        if dtype.kind not in "iu" and dtype != F32:
            raise OpError(f"the bits of {type_name(dtype)} are not available")
    bits = _regrouped(_bits_of(x) if x.is_float else x, I32 if type == F32 else type)
    return _float_with(bits) if type == F32 else bits


def _regrouped(x: Value, to: DType) -> Value:
    """The same little-endian bytes as integers of another width."""
    old, new = x.dtype.itemsize, to.itemsize
    if old == new:
        return ops.cast(x, to)
    if old > new:
        return ops.stack([ops.cast(x >> 8 * at, to) for at in range(0, old, new)], -1)
    check_length(x, -1, new // old, f"the last axis must have length {new // old}")
    digits = [ops.cast(x[..., k], to) & (1 << 8 * old) - 1 for k in range(new // old)]
    return reduce(ops.BitwiseOr, [digit << 8 * old * k for k, digit in enumerate(digits)])


def _powers() -> Value:
    """For each value of the exponent's bits, the float whose fraction is zero."""
    return ops.const((np.arange(256, dtype=I32) * _FRACTION).view(F32))


def _bits_of(x: Value) -> Value:
    size = ops.Abs(x)
    binade = ops.Bucketize(ops.flatten(size), _powers()[1:], True)
    exponent = ops.where(ops.IsFinite(x), ops.reshape(binade, ops.shape_of(x)), 255)
    fraction = ops.cast(size / ops.gather(_powers(), exponent) * _FRACTION, I32) - _FRACTION
    is_normal = (exponent > 0) & (exponent < 255)
    fraction = ops.where(is_normal, fraction, ops.cast(ops.IsNaN(x), I32) << 22)
    return exponent << 23 | fraction | ops.where(ops.is_negative(x), INT32_MIN, ops.const(0, I32))


def _float_with(bits: Value) -> Value:
    exponent, fraction = bits >> 23 & 255, bits & _FRACTION - 1
    size = ops.cast(fraction + _FRACTION, F32) / _FRACTION * ops.gather(_powers(), exponent)
    size = ops.where(ops.equal(exponent, 255) & (fraction > 0), np.nan, size)
    return size * ops.where(bits < 0, -1, ops.const(1, F32))  # negating would lose the sign of -0
