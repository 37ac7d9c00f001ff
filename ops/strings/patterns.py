"""Matching and replacing with regular expressions.

When PCRE2 reaches one of its limits, the tokenizers library returns the string unchanged and says
nothing. So each string gets a header that the pattern always consumes, and the model raises if a
header survives.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from mo_ext.errors import OpError
from mo_ext.ir import Fact, Op, Value

from ..core.arithmetic import minimum
from ..core.checks import check
from ..core.constants import const
from ..core.logic import equal
from ..openvino.strings.pcre2_syntax import SUBJECT_HEADER, SUBJECT_START, translate_pattern
from ..openvino.strings.spans import Pack, Spans, byte_vector, compact, span_facts, unpack
from .joins import join_strings
from .unicode import replace_bytes, valid_utf8

_GAVE_UP = "the pattern needs too many steps for a string, or makes it over four times as long"


class RegexNormalization(Op, opset="extension", outputs=("begins", "ends", "pool")):
    """PCRE2's substitution on a vector of spans, which must be valid UTF-8."""

    spans: tuple[Value, ...]
    pattern: Value
    rewrite: Value
    global_replace: bool

    def infer(self) -> Sequence[Fact]:
        return span_facts(self.spans[0].shape)


def _substitute(strings: Value, pattern: str, rewrite: bytes) -> Spans:
    begins, ends, pool = compact(unpack(join_strings([const(SUBJECT_HEADER), strings])).flat())
    texts = byte_vector(pattern.encode()), byte_vector(rewrite)
    made = RegexNormalization((begins, ends, valid_utf8(pool)), *texts, True)
    return Spans(*made.outputs).shaped_like(strings)


def matches_pattern(strings: Value, pattern: bytes) -> Value:
    """Whether RE2's `pattern` matches the whole of each string."""
    pcre = translate_pattern(pattern).pcre
    left = _substitute(strings, rf"\A\x00(?|\n(?:{pcre})\z()|(\n)(?s:.*))", b"${1}").lengths
    check(left >= len(SUBJECT_HEADER), _GAVE_UP)
    return equal(left, 0)


def replace_pattern(strings: Value, pattern: bytes, rewrite: bytes, everywhere: bool) -> Value:
    """Each string, with `rewrite` for the first match of RE2's `pattern`, or for all."""
    parts = _rewrite_parts(rewrite)
    groups = sorted({part for part in parts if isinstance(part, int) and part})
    found = translate_pattern(pattern, groups)
    literal = b"".join(part for part in parts if isinstance(part, bytes))
    if everywhere and (members := found.ascii_set) is not None:
        return replace_bytes(
            strings, lambda byte: _filled(parts, byte) if byte in members else byte
        )
    everywhere &= not found.is_anchored
    if everywhere and found.may_be_empty and literal:
        raise OpError(
            "inserting text at every match of a pattern that can be empty is not supported"
        )
    # Group 1 is what stays before the match, group 2 the match, and the pattern's own follow.
    before = "()" if everywhere else f"{SUBJECT_START}((?s:.*?))"
    pcre = rf"(?|\A\x00(\n){'()' * (1 + len(groups))}|(?>{before}({found.pcre})))"
    numbers = {group: b"${%d}" % number for number, group in enumerate([0, *groups], 2)}
    spelled = [numbers[p] if isinstance(p, int) else p.replace(b"$", b"$$") for p in parts]
    spans = _substitute(strings, pcre, b"${1}" + b"".join(spelled))
    check(equal(spans.bytes_at(spans.begins), SUBJECT_HEADER[0]), _GAVE_UP)
    return Pack(minimum(spans.begins + (1 + len(literal)), spans.ends), spans.ends, spans.pool)


def _rewrite_parts(rewrite: bytes) -> list[bytes | int]:
    """The texts and the numbers of groups that a rewrite is made of."""
    if not re.fullmatch(rb"(?:[^\\]|\\[\d\\])*", rewrite):
        raise OpError("in the rewrite, a backslash must precede a digit or another backslash")
    if re.search(rb"\\\\[1-9]", re.sub(rb"\\(\d)|\\(\\)", rb"\2\2", rewrite)):
        raise OpError("a rewrite that inserts a backslash before a digit is not supported")
    pieces = re.findall(rb"\\(\d)|\\?(.)", rewrite, re.DOTALL)
    return [int(group) if group else text for group, text in pieces]


def _filled(parts: list[bytes | int], match: bytes) -> bytes:
    return b"".join(match if isinstance(part, int) else part for part in parts)
