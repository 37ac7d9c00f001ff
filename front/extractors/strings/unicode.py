"""Ops between strings and the code points of their characters."""

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, DType, Value

from ...extractor import extractor
from ..sparse.ragged import whole_rows

_SURROGATES = range(0xD800, 0xE000)
_DECODING_LIMITS = (
    "UTF-8. On OpenVINO alone the model raises on invalid text, and control characters cannot be "
    "ignored."
)


def _check_options(encoding: str, errors: str, replacement: int) -> None:
    if encoding.upper().replace("-", "") != "UTF8":
        raise OpError(f"the encoding must be UTF-8, not '{encoding}'")
    if errors not in ("strict", "replace", "ignore"):
        raise OpError("`errors` must be 'strict', 'replace' or 'ignore'")
    if not 0 <= replacement <= ops.LAST_CODE_POINT:
        raise OpError("the replacement is no code point")


def _encodable(point: int) -> int:
    return 0xFFFD if point in _SURROGATES else point


@extractor(
    "UnicodeDecode",
    "UnicodeDecodeWithOffsets",
    limits=_DECODING_LIMITS,
)
def unicode_decode(
    x: Value,
    *,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
    Tsplits: DType = I64,
) -> dict[str, Value]:
    _check_options(input_encoding, errors, replacement_char)
    splits, points, offsets = ops.DecodeUtf8(
        ops.flatten(x), errors, replacement_char, replace_control_characters
    ).outputs
    return {
        "row_splits": ops.cast(splits, Tsplits),
        "char_values": points,
        "char_to_byte_starts": ops.cast(offsets, I64),
    }


@extractor("UnicodeEncode", irrelevant=["Tsplits"], limits="UTF-8.")
def unicode_encode(
    points: Value,
    splits: Value,
    *,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
) -> Value:
    _check_options(output_encoding, errors, replacement_char)
    if points.rank != 1:
        raise OpError("the code points must be a vector")
    starts, ends = whole_rows(splits, ops.size(points, 0, I32))
    is_bad = ops.outside(points, 0x110000) | ops.equal(points >> 11, 0xD800 >> 11)
    if errors == "strict":
        ops.check(is_bad, "a code point is not that of a character")
    characters: Value = ops.EncodeUtf8(ops.where(is_bad, _encodable(replacement_char), points))
    if errors == "ignore":
        characters = ops.where(is_bad, b"", characters)
    return ops.JoinRanges(characters, starts, ends, b"")


@extractor("UnicodeTranscode", limits=_DECODING_LIMITS)
def unicode_transcode(
    x: Value,
    *,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
) -> Value:
    for encoding in (input_encoding, output_encoding):
        _check_options(encoding, errors, replacement_char)
    # Unlike UnicodeDecode, it is strict about control characters too.
    replaces = replace_control_characters and errors != "strict"
    decoded = ops.DecodeUtf8(ops.flatten(x), errors, _encodable(replacement_char), replaces)
    splits, points, _ = decoded.outputs
    if replace_control_characters and not replaces:
        ops.check(points <= ops.LAST_CONTROL, "a string holds a control character")
    texts = ops.JoinRanges(ops.EncodeUtf8(points), splits[:-1], splits[1:], b"")
    return ops.reshape(texts, ops.shape_of(x))
