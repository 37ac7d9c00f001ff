"""Ops on strings."""

from collections.abc import Sequence
from typing import Literal

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import BOOL, F32, F64, I64, STRING, DType, Value

from ...extractor import extractor
from ..array.axes import listed_axes

_WIDEST = 4096
_MOST_PADDED = 38
_PADDED_NOTATIONS = f"without zeros to fill it, and with a precision up to {_MOST_PADDED}"
_PATTERN_LIMITS = (
    "On OpenVINO alone the pattern is a constant that has no `\\C` or `\\pC`, repeats nothing that "
    "can be empty, and has no `\\B` if it can be empty itself. On OpenVINO alone the model raises "
    "on invalid UTF-8, and if matching one string backtracks too far."
)
_REWRITE_LIMITS = (
    "On OpenVINO alone a pattern other than one class of ASCII characters has the limits of "
    "StaticRegexFullMatch, and the model raises if a string grows over fourfold. On OpenVINO alone "
    "the rewrite is a constant whose groups take part in every match, and which inserts no text "
    "where the pattern may match nothing at many places."
)
_CASE_LIMITS = (
    "Letters are those of Unicode 16. On OpenVINO alone, with utf-8, the model raises on invalid "
    "text."
)
_SEPARATOR_LIMITS = "On OpenVINO alone the separator is a constant"


def _one_string(value: Value, role: str) -> Value:
    if value.size != 1 or value.dtype != STRING:
        raise OpError(f"{role} must be one string")
    return ops.reshape(value, [])


def _counts_characters(unit: str) -> bool:
    if unit not in ("BYTE", "UTF8_CHAR"):
        raise OpError(f"the unit '{unit}' is unknown")
    return unit == "UTF8_CHAR"


@extractor(
    "AsString",
    limits=f"Widths and precisions up to {_WIDEST}. The scientific and the shortest notation take "
    f"a width only {_PADDED_NOTATIONS}. On OpenVINO alone floats have up to 32 bits, "
    "fixed notation and up to 9 decimals, and a NaN has no sign.",
)
def as_string(
    x: Value,
    *,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: bytes = b"",
) -> Value:
    if (precision >= 0 or scientific or shortest) and not (x.is_float or x.dtype == STRING):
        raise OpError("a precision or a notation applies to floats only")
    if scientific and shortest:
        raise OpError("the notation cannot be both scientific and shortest")
    if fill not in (b"", b" ", b"+", b"-", b"0", b"#"):
        raise OpError("the fill must be one of ' +-0#'")
    if max(width, precision) > _WIDEST:
        raise OpError(f"the width and the precision must be at most {_WIDEST}")
    if (scientific or shortest) and width > 0 and (fill == b"0" or precision > _MOST_PADDED):
        # TensorFlow then pads only the numbers of some magnitudes.
        raise OpError(f"this notation takes a width only {_PADDED_NOTATIONS}")
    if x.dtype == BOOL:
        return ops.where(x, b"true", b"false")
    zero_width = max(width, 0) if fill == b"0" else 0
    plus = fill if fill in (b"+", b" ") and x.dtype.kind != "u" else b""
    if x.is_integer:
        x = ops.Decimal(x, zero_width, plus)
    elif x.is_float:
        wide, digits = (
            ops.cast(x, F64 if x.dtype == F64 else F32),
            6 if precision < 0 else precision,
        )
        notation: Literal["f", "e", "g"] = "e" if scientific else "g" if shortest else "f"
        x = ops.FormatFloat(wide, zero_width, plus, digits, notation, fill == b"#")
    elif width > 0 and precision >= 0:
        x = ops.Substring(x, ops.const(0), ops.const(precision), False)
    return ops.Justify(x, width, to_left=fill == b"-") if width > 0 else x


@extractor("StringToHashBucketFast")
def string_to_hash_bucket_fast(x: Value, *, num_buckets: int) -> Value:
    return ops.FingerprintBucket(x, num_buckets)


@extractor("StringToHashBucket")
def string_to_hash_bucket(x: Value, *, num_buckets: int) -> Value:
    return ops.MurmurBucket(x, num_buckets)


@extractor("StringToHashBucketStrong")
def string_to_hash_bucket_strong(x: Value, *, num_buckets: int, key: Sequence[int]) -> Value:
    if len(key) != 2:
        raise OpError("the key must be two numbers")
    return ops.SipBucket(x, num_buckets, (key[0], key[1]))


@extractor("Fingerprint", limits="On OpenVINO alone it takes no floats.")
def fingerprint(data: Value, method: Value) -> Value:
    if _one_string(method, "the method").constant("the method").item() != b"farmhash64":
        raise OpError("the only method is farmhash64")
    return ops.RowFingerprint(data)


def _sparse_tokens(strings: Value, split: Sequence[Value]) -> dict[str, Value]:
    rows, columns, tokens = split
    width = ops.longest_row(columns + 1)
    return {
        "indices": ops.cast(ops.stack([rows, columns], 1), I64),
        "values": tokens,
        "shape": ops.vector([ops.size(strings, 0), width]),
    }


@extractor("StringSplit", limits=f"{_SEPARATOR_LIMITS}.")
def string_split(x: Value, delimiter: Value, *, skip_empty: bool = True) -> dict[str, Value]:
    split = ops.SplitAtBytes(x, _one_string(delimiter, "the delimiter"), skip_empty)
    return _sparse_tokens(x, split.outputs)


@extractor(
    "StringSplitV2",
    limits=f"{_SEPARATOR_LIMITS} that overlaps itself in at most one way, unlike `aabaa`.",
)
def string_split_v2(x: Value, sep: Value, *, maxsplit: int = -1) -> dict[str, Value]:
    split = ops.SplitAtWord(x, _one_string(sep, "the separator"), max(maxsplit, -1))
    return _sparse_tokens(x, split.outputs)


@extractor("StringNGrams", irrelevant=["Tsplits"], limits=f"Widths up to {_WIDEST}.")
def string_ngrams(
    data: Value,
    data_splits: Value,
    *,
    separator: bytes,
    ngram_widths: Sequence[int],
    left_pad: bytes,
    right_pad: bytes,
    pad_width: int,
    preserve_short_sequences: bool,
) -> dict[str, Value]:
    if not all(0 < width <= _WIDEST for width in ngram_widths) or pad_width > _WIDEST:
        raise OpError(f"the widths must lie between 1 and {_WIDEST}")
    widths, pads = tuple(ngram_widths), (left_pad, right_pad)
    grams, splits = ops.NGrams(
        data, data_splits, widths, separator, pads, pad_width, preserve_short_sequences
    ).outputs
    return {"ngrams": grams, "ngrams_splits": ops.cast(splits, data_splits.dtype)}


def _in_case(x: Value, encoding: str, case: Literal["lower", "upper"]) -> Value:
    if encoding not in ("", "utf-8"):
        raise OpError("the encoding must be 'utf-8' or empty")
    return ops.ChangeCase(x, case) if encoding else ops.replace_bytes(x, getattr(bytes, case))


@extractor("StringLower", limits=_CASE_LIMITS)
def string_lower(x: Value, *, encoding: str = "") -> Value:
    return _in_case(x, encoding, "lower")


@extractor("StringUpper", limits=_CASE_LIMITS)
def string_upper(x: Value, *, encoding: str = "") -> Value:
    return _in_case(x, encoding, "upper")


@extractor("StringJoin")
def string_join(*parts: Value, separator: bytes = b"") -> Value:
    tensors = [part for part in parts if part.rank]
    for part in tensors[1:]:
        if part.rank != tensors[0].rank:
            raise OpError("the inputs must be scalars or have one shape")
        for axis in range(part.rank):
            ops.check_same_size(tensors[0], axis, part, axis, "the inputs differ in shape")
    return ops.join_strings(parts, separator) if parts else ops.const(b"")


@extractor("ReduceJoin", limits="The axes are constants.")
def reduce_join(x: Value, axes: Value, *, keep_dims: bool = False, separator: bytes = b"") -> Value:
    # The first axis that is listed changes fastest.
    joined = listed_axes(axes, x.rank)
    kept = [axis for axis in range(x.rank) if axis not in joined]
    result = ops.join_trailing_axes(ops.transpose(x, kept + joined[::-1]), len(joined), separator)
    return ops.expand_dims(result, joined) if keep_dims else result


@extractor("UnsortedSegmentJoin")
def unsorted_segment_join(
    x: Value, segment_ids: Value, num_segments: Value, *, separator: bytes = b""
) -> Value:
    if num_segments.rank or not 0 < segment_ids.rank <= x.rank:
        raise OpError(
            "it takes ids for the leading axes of the strings, and one number of segments"
        )
    count = ops.checked_size(num_segments, "the number of segments")
    ids, rows = ops.as_rows(ops.as_index(segment_ids), x, "the segment ids do not match the input")
    ops.check_index(ops.outside(ids, count), "a segment id is out of range")
    # TensorFlow reads the separator as a C string.
    return ops.join_segments(rows, ids, count, separator.partition(b"\0")[0])


@extractor("StaticRegexReplace", limits=_REWRITE_LIMITS)
def static_regex_replace(
    x: Value, *, pattern: bytes, rewrite: bytes, replace_global: bool = True
) -> Value:
    return ops.replace_pattern(x, ops.const(pattern), ops.const(rewrite), replace_global)


@extractor("RegexReplace", limits="On OpenVINO alone, as StaticRegexReplace.")
def regex_replace(
    x: Value, pattern: Value, rewrite: Value, *, replace_global: bool = True
) -> Value:
    texts = _one_string(pattern, "the pattern"), _one_string(rewrite, "the rewrite")
    return ops.replace_pattern(x, *texts, replace_global)


@extractor("StaticRegexFullMatch", limits=_PATTERN_LIMITS)
def static_regex_full_match(x: Value, *, pattern: bytes) -> Value:
    return ops.MatchPattern(x, ops.const(pattern))


@extractor("RegexFullMatch", limits="On OpenVINO alone, as StaticRegexFullMatch.")
def regex_full_match(x: Value, pattern: Value) -> Value:
    return ops.MatchPattern(x, _one_string(pattern, "the pattern"))


@extractor("StringLength")
def string_length(x: Value, *, unit: str = "BYTE") -> Value:
    return ops.StringLength(x, _counts_characters(unit))


@extractor("StringStrip")
def string_strip(x: Value) -> Value:
    return ops.StripString(x)


@extractor("Substr")
def substr(x: Value, pos: Value, length: Value, *, unit: str = "BYTE") -> Value:
    return ops.Substring(x, pos, length, _counts_characters(unit))


@extractor(
    "StringToNumber",
    limits="On OpenVINO alone floats have 32 bits, and the model raises on hexadecimal ones.",
)
def string_to_number(x: Value, *, out_type: DType = F32) -> Value:
    return ops.ParseNumber(x, out_type)
