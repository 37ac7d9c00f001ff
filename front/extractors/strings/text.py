"""Ops on strings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import BOOL, F32, F64, I64, STRING, DType, Value

from ...extractor import extractor
from ..array.axes import listed_axes

_WIDEST = 4096
_FLOAT_FORMAT = f"of up to 32 bits, in fixed notation with up to {ops.MOST_DECIMALS} decimals"
_PATTERN_LIMITS = (
    "The pattern is a constant. It has no `\\C` or `\\pC`, repeats nothing that can be empty, and "
    "has no `\\B` if it can be empty itself. The model raises on invalid UTF-8, and if matching "
    "one string backtracks too far."
)
_REWRITE_LIMITS = (
    f"{_PATTERN_LIMITS} It also raises if a string grows over fourfold. A single class of ASCII "
    "characters has none of these limits. Groups in the rewrite take part in every match, and a "
    "pattern that may match nothing at many places inserts no text."
)
_CASE_LIMITS = "With utf-8, the model raises on invalid text. Letters are those of Unicode 16."


def _text(value: Value, role: str) -> bytes:
    array = value.constant(role)
    if array.size != 1 or array.dtype != STRING:
        raise OpError(f"{role} must be one string")
    return bytes(array.item())


def _counts_characters(unit: str) -> bool:
    if unit not in ("BYTE", "UTF8_CHAR"):
        raise OpError(f"the unit '{unit}' is unknown")
    return unit == "UTF8_CHAR"


@extractor("AsString", limits=f"Floats {_FLOAT_FORMAT}. Widths up to {_WIDEST}.")
def as_string(
    x: Value,
    *,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: bytes = b"",
) -> Value:
    if x.dtype == F64 or scientific or shortest or (x.is_float and precision > ops.MOST_DECIMALS):
        raise OpError(f"it writes only floats {_FLOAT_FORMAT}")
    if precision >= 0 and not x.is_float:
        raise OpError("a precision applies to floats only")
    if fill not in (b"", b" ", b"+", b"-", b"0", b"#") or width > _WIDEST:
        raise OpError(f"the fill must be one of ' +-0#', and the width at most {_WIDEST}")
    if x.dtype == BOOL:
        return ops.where(x, b"true", b"false")
    zero_width = max(width, 0) if fill == b"0" else 0
    plus = fill if fill in (b"+", b" ") and x.dtype.kind != "u" else b""
    if x.is_integer:
        x = ops.Decimal(x, zero_width, plus)
    elif x.is_float:
        decimals = 6 if precision < 0 else precision
        x = ops.FixedPoint(
            ops.cast(x, F32), zero_width, plus, decimals, bool(decimals) or fill == b"#"
        )
    return ops.justify_strings(x, width, to_left=fill == b"-") if width > 0 else x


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


@extractor("Fingerprint")
def fingerprint(data: Value, method: Value) -> Value:
    if _text(method, "the method") != b"farmhash64":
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


@extractor("StringSplit", limits="The delimiter is a constant.")
def string_split(x: Value, delimiter: Value, *, skip_empty: bool = True) -> dict[str, Value]:
    if not (members := _text(delimiter, "the delimiter")):
        return _sparse_tokens(x, ops.SplitIntoBytes(x).outputs)
    split: Sequence[Value] = ops.SplitAtSeparators(x, members, False, skip_empty).outputs
    if not skip_empty:  # an empty string has no token all the same
        is_filled = ops.gather(ops.not_equal(x, b""), split[0])
        split = [ops.compress(vector, is_filled) for vector in split]
    return _sparse_tokens(x, split)


@extractor(
    "StringSplitV2",
    limits="The separator is a constant that overlaps itself in at most one way, unlike `aabaa`.",
)
def string_split_v2(x: Value, sep: Value, *, maxsplit: int = -1) -> dict[str, Value]:
    word = _text(sep, "the separator")
    if maxsplit == 0:
        split = ops.SplitAtSeparators(x, b"", False, False)
    else:
        split = ops.SplitAtSeparators(x, word or ops.WHITESPACE, bool(word), not word, maxsplit)
    return _sparse_tokens(x, split.outputs)


@extractor("StringNGrams", irrelevant=["Tsplits"])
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
    if data.rank != 1 or data_splits.rank != 1:
        raise OpError("the tokens and their splits must be vectors")
    if not all(0 < width <= _WIDEST for width in ngram_widths) or pad_width > _WIDEST:
        raise OpError(f"the widths must lie between 1 and {_WIDEST}")
    pads = left_pad, right_pad
    grams, splits = ops.ngrams(
        data, data_splits, ngram_widths, separator, pads, pad_width, preserve_short_sequences
    )
    return {"ngrams": grams, "ngrams_splits": ops.cast(splits, data_splits.dtype)}


def _in_case(x: Value, encoding: str, case: Literal["lower", "upper"]) -> Value:
    if encoding not in ("", "utf-8"):
        raise OpError("the encoding must be 'utf-8' or empty")
    return ops.change_case(x, case) if encoding else ops.replace_bytes(x, getattr(bytes, case))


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
    return ops.replace_pattern(x, pattern, rewrite, replace_global)


@extractor("RegexReplace", limits="As StaticRegexReplace.")
def regex_replace(
    x: Value, pattern: Value, rewrite: Value, *, replace_global: bool = True
) -> Value:
    texts = _text(pattern, "the pattern"), _text(rewrite, "the rewrite")
    return ops.replace_pattern(x, *texts, replace_global)


@extractor("StaticRegexFullMatch", limits=_PATTERN_LIMITS)
def static_regex_full_match(x: Value, *, pattern: bytes) -> Value:
    return ops.matches_pattern(x, pattern)


@extractor("RegexFullMatch", limits="As StaticRegexFullMatch.")
def regex_full_match(x: Value, pattern: Value) -> Value:
    return ops.matches_pattern(x, _text(pattern, "the pattern"))


@extractor("StringLength")
def string_length(x: Value, *, unit: str = "BYTE") -> Value:
    return ops.StringLength(x, _counts_characters(unit))


@extractor("StringStrip")
def string_strip(x: Value) -> Value:
    return ops.StripString(x)


@extractor("Substr")
def substr(x: Value, pos: Value, length: Value, *, unit: str = "BYTE") -> Value:
    return ops.substring(x, pos, length, _counts_characters(unit))


@extractor(
    "StringToNumber",
    limits="Floats have float32's precision, and the model raises on hexadecimal ones.",
)
def string_to_number(x: Value, *, out_type: DType = F32) -> Value:
    return ops.parse_number(x, out_type)
