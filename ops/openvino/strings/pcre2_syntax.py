"""Translates TensorFlow's regular expressions, which are RE2's, into the runtime's PCRE2.

The two spell most things alike but mean them differently: in RE2 `$` is the very end, and `\\w`,
`\\b` and `[[:alpha:]]` know ASCII only. So every character and class is spelled out anew.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from mo_ext.errors import OpError

from ...strings.pattern_syntax import (
    Chain,
    Characters,
    Choice,
    Group,
    Place,
    Repeat,
    Tree,
    may_be_empty,
    parse_pattern,
)

_WORD = "(?-i:[0-9A-Z_a-z])"
_BOUNDARY = f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))"

SUBJECT_START = r"(?<=\A\x00\n)"
"""The translated pattern expects a zero and a newline before each string."""
_PLACES = {
    r"\A": SUBJECT_START, r"\z": r"\z", "^": r"(?<=\n)", "$": r"(?=\n|\z)",
    r"\b": _BOUNDARY, r"\B": f"(?!{_BOUNDARY})",
}  # fmt: skip


class Pattern(NamedTuple):
    pcre: str
    may_be_empty: bool
    """Whether it may match no character."""
    is_anchored: bool
    """Whether it matches at the start of a string only."""


def translate_pattern(pattern: bytes, captured: Collection[int] = ()) -> Pattern:
    """The same pattern for PCRE2. Of its groups, only those in `captured` still capture."""
    tree = parse_pattern(pattern)
    branches = [_spelled(x, captured) for x in (tree.branches if type(tree) is Choice else [tree])]
    pcre = "|".join(branches)
    if may_be_empty(tree) and _PLACES[r"\B"] in pcre:
        # RE2 finds such a match between the bytes of one character too.
        raise OpError("a pattern with \\B that can be empty is not supported")
    if missing := set(captured) - _groups_of_every_match(tree):
        raise OpError(f"the rewrite uses group {min(missing)}, which is not part of every match")
    return Pattern(pcre, may_be_empty(tree), all(x.startswith(SUBJECT_START) for x in branches))


def _spelled(tree: Tree, captured: Collection[int]) -> str:
    match tree:
        case Characters():
            return re.sub(r"(?<=\\[pP]\{)(?!(?:Any|[CLMNPSZ][a-z]?)\})", "sc:", tree.spelled())
        case Place(name):
            return _PLACES[name]
        case Chain(parts):
            return "".join([_spelled(x, captured) for x in parts])
        case Choice(branches):
            return f"(?:{'|'.join([_spelled(x, captured) for x in branches])})"
        case Group(body, number):
            return f"({'' if number in captured else '?:'}{_spelled(body, captured)})"
        case Repeat(body, least, most, is_lazy):
            once = _spelled(body, captured)
            # PCRE2 repeats a bare class without using up its stack, unlike a group.
            once = once if isinstance(body, Characters | Choice | Group) else f"(?:{once})"
            return f"{once}{{{least},{'' if most is None else most}}}{'?' * is_lazy}"


def _groups_of_every_match(tree: Tree) -> set[int]:
    match tree:
        case Chain(parts):
            return set().union(*map(_groups_of_every_match, parts))
        case Group(body, number):
            return {number} | _groups_of_every_match(body)
        case Repeat(body, least) if least:
            return _groups_of_every_match(body)
    return set()
