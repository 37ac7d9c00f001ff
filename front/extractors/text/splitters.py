"""The tokenizers that split strings at whitespace or at a pattern."""

import re
from functools import cache

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import BOOL, I32, STRING, U8, Array, Value

from ...extractor import extractor

# One character of a class that is not negated, or one that stands for itself.
_ESCAPE = rb"\\[sdwtnr]|\\p\{\w+\}|\\p[A-Z]|\\x\{[0-9A-Fa-f]+\}|\\[!-/:-@\[-`{-~]"
_CLASS = rb"%b|\[(?![\^\]])(?:%b|[^\\\[\]])+\]|[ !\"#%%&',\-/0-9:-=@A-Z_`a-z~]" % (_ESCAPE, _ESCAPE)
_CHOICE = re.compile(rb"(%b)(\+?)(?:\|(?!\Z)|\Z)" % _CLASS)


def _one_string(value: Value, role: str) -> bytes:
    array = value.constant(role)
    if array.dtype != STRING or array.size != 1:
        raise OpError(f"{role} must be one string")
    return bytes(array.item())


@extractor(
    "TFText>WhitespaceTokenizeWithOffsetsV2",
    limits="Needs `load`. The configuration is a constant.",
)
def whitespace_tokenize(text: Value, configuration: Value) -> dict[str, Value]:
    bits = np.frombuffer(_one_string(configuration, "the configuration"), U8)
    is_space = np.unpackbits(np.append(bits, np.uint8(0)), count=ops.CODE_POINTS, bitorder="little")
    table = ops.character_table(is_space * ops.Role.SEPARATES)
    tokens, splits, starts, ends = ops.SplitAtCharacters(text, table, cuts_one_byte=True).outputs
    return {
        "output_tokens": tokens,
        "output_row_splits": splits,
        "output_start_offsets": ops.cast(starts, I32),
        "output_end_offsets": ops.cast(ends, I32),
    }


@extractor("RegexSplitWithOffsets", limits="Needs `load`. The patterns are constants.")
def regex_split(text: Value, delimiter: Value, kept: Value) -> dict[str, Value]:
    patterns = _one_string(delimiter, "the delimiter"), _one_string(kept, "the kept delimiter")
    splitting, _ = map(ops.compile_pattern, patterns)
    if not splitting.groups:
        raise OpError("its delimiter must have a group")
    flat, roles = ops.flatten(text), _roles(*patterns)
    made: ops.SplitAtPattern | ops.SplitAtCharacters
    if roles is None:
        made = ops.SplitAtPattern(flat, *patterns)
    else:
        made = ops.SplitAtCharacters(flat, ops.character_table(roles), ends_at_zero=True)
    tokens, splits, starts, ends = made.outputs
    return {"tokens": tokens, "begin_offsets": starts, "end_offsets": ends, "row_splits": splits}


def _roles(delimiter: bytes, kept: bytes) -> Array | None:
    """The role of each character, if nothing else decides the tokens, as with BERT's patterns."""
    splitting, keeping = _choices(delimiter), _choices(kept)
    if not splitting or keeping is None:
        return None
    splits, keeps = (_members(tuple(name for name, _ in x)) for x in (splitting, keeping))
    repeats = _members(tuple(name for name, plus in splitting if plus))
    # RE2 lets a class that reaches the last code point or the surrogates match invalid bytes too.
    if (repeats & keeps).any() or splits[-1] or splits[0xD800:0xE000].any():
        return None
    return np.where(keeps, ops.Role.STANDS_ALONE, ops.Role.SEPARATES) * splits


def _choices(pattern: bytes) -> list[tuple[bytes, bytes]] | None:
    """The classes of a pattern such as `(a|[b-d]+)`, each with its plus if it has one."""
    if pattern and pattern[:1] + pattern[-1:] != b"()":
        return None
    found = [*_CHOICE.finditer(pattern[1:-1])]
    is_whole = b"".join(choice[0] for choice in found) == pattern[1:-1]
    return [(choice[1], choice[2]) for choice in found] if is_whole else None


def _members(classes: tuple[bytes, ...]) -> Array:
    """Whether each code point is in any of these, by RE2's own tables."""
    text, starts = _all_characters()
    members = np.zeros(ops.CODE_POINTS, BOOL)
    if classes:
        for run in ops.compile_pattern(b"(?:%b)+" % b"|".join(classes)).finditer(text):
            members[slice(*np.searchsorted(starts, run.span()))] = True
    return members


@cache
def _all_characters() -> tuple[bytes, Array]:
    """Their UTF-8, and where each starts in it."""
    text = np.arange(ops.CODE_POINTS, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    encoded = text.encode(errors="surrogatepass")
    return encoded, np.flatnonzero(np.frombuffer(encoded, U8) & 0xC0 != 0x80)
