"""Ops between strings and the code points of their characters."""

from __future__ import annotations

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, DType, Value

from ...extractor import extractor
from ..sparse.ragged import whole_rows

_LAST_CONTROL = 0x1F


def _require_utf8(encoding: str) -> None:
    if encoding.upper().replace("-", "") != "UTF8":
        raise OpError(f"the encoding must be UTF-8, not '{encoding}'")


@extractor(
    "UnicodeDecode",
    "UnicodeDecodeWithOffsets",
    limits="UTF-8. The model raises on invalid text. Control characters cannot be ignored.",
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
    _require_utf8(input_encoding)
    splits, points, offsets = ops.decode_utf8(ops.flatten(x))
    if replace_control_characters:
        if errors == "ignore":
            raise OpError("control characters cannot be ignored")
        if errors == "strict":
            ops.check(points <= _LAST_CONTROL, "a string holds a control character")
        points = ops.where(points <= _LAST_CONTROL, replacement_char, points)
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
    _require_utf8(output_encoding)
    if points.rank != 1:
        raise OpError("the code points must be a vector")
    starts, ends = whole_rows(splits, ops.size(points, 0, I32))
    is_bad = ops.outside(points, 0x110000) | ops.equal(points >> 11, 0xD800 >> 11)
    if errors == "strict":
        ops.check(is_bad, "a code point is not that of a character")
    characters = ops.encode_utf8(ops.where(is_bad, replacement_char, points))
    if errors == "ignore":
        characters = ops.where(is_bad, b"", characters)
    return ops.join_ranges(characters, starts, ends, b"")
