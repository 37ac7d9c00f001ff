"""Reading the bytes of strings as numbers, and Base64."""

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import BOOL, I32, DType, Value

from ...extractor import extractor
from ..math.bits import bitcast

_NEEDS_LOAD = "On OpenVINO alone it does not run."
_LIMITS = "On OpenVINO alone it has the limits of Bitcast, and no string may end in a zero byte."


def _numbers(strings: Value, length: Value, dtype: DType, little_endian: bool) -> Value:
    """The numbers in the first `length` bytes of each string. Bytes beyond its end are zero."""
    vector, count = ops.flatten(strings), length // dtype.itemsize
    data: Value = ops.LeadingBytes(vector, count * dtype.itemsize)
    if dtype.itemsize > 1:
        data = ops.reshape(data, [ops.size(vector, 0, I32), count, dtype.itemsize])
        data = data if little_endian else data[..., ::-1]
    numbers = ops.cast(data, I32) > 0 if dtype == BOOL else bitcast(data, type=dtype)
    return ops.reshape(numbers, [*ops.sizes(strings, I32), count])


@extractor("DecodeRaw", limits=_LIMITS)
def decode_raw(strings: Value, *, out_type: DType, little_endian: bool = True) -> Value:
    lengths = ops.StringLength(ops.flatten(strings))
    length = ops.longest_row(lengths)
    ops.check(ops.not_equal(lengths, length), "the strings differ in length")
    ops.check(length % out_type.itemsize > 0, "the length is no multiple of the type's size")
    return _numbers(strings, length, out_type, little_endian)


@extractor("DecodePaddedRaw", limits=_LIMITS)
def decode_padded_raw(
    strings: Value, length: Value, *, out_type: DType, little_endian: bool = True
) -> Value:
    if length.rank:
        raise OpError("the length must be a scalar")
    is_bad = (length < 1) | (length % out_type.itemsize > 0)
    ops.check(is_bad, "the length is no positive multiple of the type's size")
    return _numbers(strings, ops.maximum(length, 0), out_type, little_endian)


@extractor("EncodeBase64", limits=_NEEDS_LOAD)
def encode_base64(x: Value, *, pad: bool = False) -> Value:
    return ops.EncodeBase64(x, pad)


@extractor("DecodeBase64", limits=_NEEDS_LOAD)
def decode_base64(x: Value) -> Value:
    return ops.DecodeBase64(x)
