"""Matching and replacing with regular expressions.

When PCRE2 reaches one of its limits, the tokenizers library returns the string unchanged and says
nothing. So each string gets a header that the pattern always consumes, and the model raises if a
header survives.
"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mo_ext.errors import NeedsLoad, OpError
from mo_ext.ir import Fact, Op, Value, lowering

from ...core.arithmetic import minimum
from ...core.checks import check
from ...core.constants import const
from ...core.logic import equal
from ...strings.joins import join_strings
from ...strings.patterns import MatchPattern, ReplacePattern, Rewrite
from .spans import Pack, Spans, byte_vector, compact, span_facts, unpack
from .unicode import valid_utf8

if TYPE_CHECKING:
    from .pcre2_syntax import Pattern

_HEADER = b"\0\n"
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
    begins, ends, pool = compact(unpack(join_strings([const(_HEADER), strings])).flat())
    texts = byte_vector(pattern.encode()), byte_vector(rewrite)
    made = RegexNormalization((begins, ends, valid_utf8(pool)), *texts, True)
    return Spans(*made.outputs).shaped_like(strings)


def _translated(op: MatchPattern | ReplacePattern, groups: Sequence[int] = ()) -> Pattern:
    from .pcre2_syntax import translate_pattern  # most models have no pattern

    if op.pattern.const is None:
        raise NeedsLoad(op.origin, "the pattern is no constant")
    try:
        return translate_pattern(op.pattern.const.item(), groups)
    except OpError as error:
        raise NeedsLoad(op.origin, str(error)) from None


@lowering(MatchPattern)
def _match_pattern(op: MatchPattern) -> Value:
    strings, pcre = op.x, _translated(op).pcre
    left = _substitute(strings, rf"\A\x00(?|\n(?:{pcre})\z()|(\n)(?s:.*))", b"${1}").lengths
    check(left >= len(_HEADER), _GAVE_UP)
    return equal(left, 0)


@lowering(ReplacePattern)
def _replace_pattern(op: ReplacePattern) -> Value:
    from .pcre2_syntax import SUBJECT_START

    if op.rewrite.const is None:
        raise NeedsLoad(op.origin, "the rewrite is no constant")
    rewrite = Rewrite.of(op.rewrite.const.item())
    strings, parts, literal = op.x, rewrite.parts, rewrite.literal
    if not rewrite.is_valid or re.search(rb"\\[1-9]", rewrite.filled([b"."] * 10)):
        raise NeedsLoad(op.origin, "the rewrite has a stray backslash, or puts one before a digit")
    groups = sorted({part for part in parts if isinstance(part, int) and part})
    found = _translated(op, groups)
    everywhere = op.everywhere and not found.is_anchored
    if everywhere and found.may_be_empty and literal:
        raise NeedsLoad(op.origin, "it inserts text at every match of a pattern that can be empty")
    # Group 1 is what stays before the match, group 2 the match, and the pattern's own follow.
    before = "()" if everywhere else f"{SUBJECT_START}((?s:.*?))"
    pcre = rf"(?|\A\x00(\n){'()' * (1 + len(groups))}|(?>{before}({found.pcre})))"
    numbers = {group: b"${%d}" % number for number, group in enumerate([0, *groups], 2)}
    spelled = [numbers[p] if isinstance(p, int) else p.replace(b"$", b"$$") for p in parts]
    spans = _substitute(strings, pcre, b"${1}" + b"".join(spelled))
    check(equal(spans.bytes_at(spans.begins), _HEADER[0]), _GAVE_UP)
    return Pack(minimum(spans.begins + (1 + len(literal)), spans.ends), spans.ends, spans.pool)
