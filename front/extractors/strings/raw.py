"""Reading the bytes of strings as numbers."""

from __future__ import annotations

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import BOOL, F32, I32, U8, DType, Value, type_name

from ...extractor import extractor
from ..math.bits import bitcast

_LIMITS = (
    "Integers, booleans, float16 and float32. A subnormal float32 counts as zero, and all NaNs "
    "as one. OpenVINO cannot be fed a string that ends in a zero byte."
)


def _positions(spans: ops.Spans, count: Value, dtype: DType, little_endian: bool) -> Value:
    """Where the bytes of each string's numbers lie: `[strings, count, bytes]`, the lowest first."""
    if dtype.kind not in "iub" and dtype not in (np.float16, F32):
        raise OpError(f"it cannot read {type_name(dtype)}")
    order = ops.const(np.arange(dtype.itemsize)[:: 1 if little_endian else -1], I32)
    return spans.begins[:, None, None] + (ops.arange(count, I32)[:, None] * dtype.itemsize + order)


def _numbers(strings: Value, count: Value, dtype: DType, little_endian: bool) -> Value:
    """The first `count` numbers of each string. Bytes beyond its end are zero."""
    spans = ops.unpack(strings).flat()
    positions, ends = _positions(spans, count, dtype, little_endian), spans.ends[:, None, None]
    data = ops.where(positions < ends, spans.bytes_at(ops.minimum(positions, ends)), 0)
    numbers: Value
    if dtype == np.float16:
        halves = np.arange(2**16, dtype=np.uint16).view(dtype)
        numbers = ops.gather(ops.const(halves), data[..., 0] | data[..., 1] << 8)
    elif dtype.itemsize == 1:
        numbers = data[..., 0] > 0 if dtype == BOOL else ops.cast(data[..., 0], dtype)
    else:
        numbers = bitcast(ops.cast(data, U8), type=dtype)
    return ops.reshape(numbers, [*ops.sizes(strings, I32), count])


@extractor("DecodeRaw", limits=_LIMITS)
def decode_raw(strings: Value, *, out_type: DType, little_endian: bool = True) -> Value:
    lengths = ops.unpack(strings).flat().lengths
    length = ops.longest_row(lengths)
    ops.check(ops.not_equal(lengths, length), "the strings differ in length")
    ops.check(length % out_type.itemsize > 0, "the length is no multiple of the type's size")
    return _numbers(strings, length // out_type.itemsize, out_type, little_endian)


@extractor("DecodePaddedRaw", limits=_LIMITS)
def decode_padded_raw(
    strings: Value, length: Value, *, out_type: DType, little_endian: bool = True
) -> Value:
    if length.rank:
        raise OpError("the length must be a scalar")
    is_bad = (length < 1) | (length % out_type.itemsize > 0)
    ops.check(is_bad, "the length is no positive multiple of the type's size")
    return _numbers(strings, ops.maximum(length, 0) // out_type.itemsize, out_type, little_endian)
