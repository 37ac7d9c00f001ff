"""Translates TensorFlow's regular expressions, which are RE2's, into the runtime's PCRE2.

The two spell most things alike but mean them differently: in RE2 `$` is the very end, and `\\w`,
`\\b` and `[[:alpha:]]` know ASCII only. So every character and class is spelled out anew.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from mo_ext.errors import OpError

_Ranges = list[tuple[int, int]]

# Each pair of characters is the first and the last of a range.
_CLASSES = {
    "d": "09", "s": "\t\n\f\r  ", "w": "09AZ__az",
    "alnum": "09AZaz", "alpha": "AZaz", "ascii": "\0\x7f", "blank": "\t\t  ",
    "cntrl": "\0\x1f\x7f\x7f", "digit": "09", "graph": "!~", "lower": "az", "print": " ~",
    "punct": "!/:@[`{~", "space": "\t\r  ", "upper": "AZ", "word": "09AZ__az", "xdigit": "09AFaf",
}  # fmt: skip
_CONTROLS = {"a": 7, "f": 12, "n": 10, "r": 13, "t": 9, "v": 11}
_WORD = "(?-i:[0-9A-Z_a-z])"
_BOUNDARY = f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))"

SUBJECT_HEADER = b"\0\n"
"""What the translated pattern expects before each string."""
SUBJECT_START = r"(?<=\A\x00\n)"


class Pattern(NamedTuple):
    pcre: str
    may_be_empty: bool
    """Whether it may match no character."""
    is_anchored: bool
    """Whether it matches at the start of a string only."""


class _Piece(NamedTuple):
    pcre: str
    may_be_empty: bool = False
    groups: frozenset[int] = frozenset()
    """The groups that take part in each match."""


def translate_pattern(pattern: bytes, captured: Collection[int] = ()) -> Pattern:
    """The same pattern for PCRE2. Of its groups, only those in `captured` still capture."""
    try:
        parser = _Parser(pattern.decode(), captured)
        branches = parser.branches(frozenset())
    except UnicodeError, RecursionError:
        raise OpError("the pattern is not valid UTF-8, or is nested too deeply") from None
    if parser.at < len(parser.text):
        raise parser.error()
    whole = _either(branches)
    if whole.may_be_empty and f"(?!{_BOUNDARY})" in whole.pcre:
        # RE2 finds such a match between the bytes of one character too.
        raise OpError("a pattern with \\B that can be empty is not supported")
    if missing := set(captured) - whole.groups:
        raise OpError(f"the rewrite uses group {min(missing)}, which is not part of every match")
    is_anchored = all(branch.pcre.startswith(SUBJECT_START) for branch in branches)
    return Pattern(whole.pcre, whole.may_be_empty, is_anchored)


def _either(branches: list[_Piece]) -> _Piece:
    if len(branches) == 1:
        return branches[0]
    pcre = "|".join(branch.pcre for branch in branches)
    return _Piece(pcre, any(branch.may_be_empty for branch in branches))


def _one_of(
    ranges: _Ranges, flags: frozenset[str], extra: str = "", negated: bool = False
) -> _Piece:
    spelled = "".join(f"\\x{{{first:x}}}-\\x{{{last:x}}}" for first, last in ranges)
    return _Piece(f"(?{'' if 'i' in flags else '-'}i)[{'^' * negated}{spelled}{extra}]")


class _Parser:
    def __init__(self, text: str, captured: Collection[int]) -> None:
        self.text, self.captured = text, captured
        self.at = self.group_count = 0

    def take(self, syntax: str) -> re.Match[str] | None:
        if found := re.compile(syntax, re.DOTALL | re.ASCII).match(self.text, self.at):
            self.at = found.end()
        return found

    def error(self) -> OpError:
        return OpError(f"the pattern is invalid or not supported at character {self.at + 1}")

    def branches(self, flags: frozenset[str]) -> list[_Piece]:
        sequences: list[list[_Piece]] = [[]]
        while not self.take(r"(?=\))|\Z"):
            pieces = sequences[-1]
            if self.take(r"\|"):
                sequences.append([])
            elif found := self.take(r"\(\?([imsU]*)-?([imsU]*)\)"):
                flags = flags.union(found[1]).difference(found[2])
            elif found := self.take(r"\\Q(.*?)(?:\\E|\Z)"):
                pieces += [_one_of([(ord(c), ord(c))], flags) for c in found[1]]
            elif found := self.take(r"([*+?]|\{(0|[1-9]\d*)(?:,(?:0|[1-9]\d*)?)?\})(\??)"):
                if not pieces or self.take(r"[*+?]"):
                    raise self.error()
                is_optional = found[1] in ("*", "?") or found[2] == "0"
                is_lazy = bool(found[3]) != ("U" in flags)
                once = pieces.pop()
                if once.may_be_empty and found[1] != "?":
                    raise OpError("a pattern that repeats what can be empty is not supported")
                # PCRE2 repeats a bare class without using up its stack, unlike a group.
                pcre = once.pcre if once.pcre.endswith(("]", ")")) else f"(?:{once.pcre})"
                pcre += found[1] + "?" * is_lazy
                pieces.append(_Piece(pcre, True) if is_optional else _Piece(pcre, *once[1:3]))
            else:
                pieces.append(self.atom(flags))
        return [
            _Piece(
                "".join(piece.pcre for piece in pieces),
                all(piece.may_be_empty for piece in pieces),
                frozenset().union(*(piece.groups for piece in pieces)),
            )
            for pieces in sequences
        ]

    def atom(self, flags: frozenset[str]) -> _Piece:
        if found := self.take(r"\(\?([imsU]*)-?([imsU]*):"):
            return self.group(flags.union(found[1]).difference(found[2]), None)
        if self.take(r"\((?:\?P?<\w+>)?"):
            self.group_count += 1
            return self.group(flags, self.group_count)
        if found := self.take(r"[$^]|\\[AbBz]"):
            lines = {"^": r"(?<=\n)", "$": r"(?=\n|\z)"} if "m" in flags else {}
            places = {"^": SUBJECT_START, "$": r"\z", r"\A": SUBJECT_START, r"\z": r"\z", **lines}
            words = {r"\b": _BOUNDARY, r"\B": f"(?!{_BOUNDARY})"}
            return _Piece((places | words)[found[0]], True)
        if self.take(r"\."):
            return _Piece(r"[\s\S]" if "s" in flags else r"[^\n]")
        if found := self.take(r"\[(\^?)"):
            members = [self.member(flags)]
            while not self.take(r"\]"):
                members.append(self.member(flags))
            ranges = [span for spans, _ in members for span in spans]
            return _one_of(ranges, flags, "".join(extra for _, extra in members), bool(found[1]))
        if named := self.named_class(flags):
            return _one_of(named[0], flags, named[1])
        point = self.character()
        return _one_of([(point, point)], flags)

    def group(self, flags: frozenset[str], number: int | None) -> _Piece:
        inner = _either(self.branches(flags))
        if not self.take(r"\)"):
            raise self.error()
        if number is None or number not in self.captured:
            return inner._replace(pcre=f"(?:{inner.pcre})")
        return inner._replace(pcre=f"({inner.pcre})", groups=inner.groups | {number})

    def member(self, flags: frozenset[str]) -> tuple[_Ranges, str]:
        """One entry between brackets: its ranges, or PCRE2's name for it."""
        if found := self.take(r"\[:(\^?)([a-z]{2,}):\]"):
            return self.ascii_class(found[2], bool(found[1]), flags), ""
        if named := self.named_class(flags):
            return named
        first = self.character()
        last = self.character() if self.take(r"-(?!\])") else first
        if last < first:
            raise self.error()
        return [(first, last)], ""

    def named_class(self, flags: frozenset[str]) -> tuple[_Ranges, str] | None:
        if found := self.take(r"\\([dswDSW])"):
            return self.ascii_class(found[1].lower(), found[1].isupper(), flags), ""
        if not (found := self.take(r"\\([pP])(?:([A-Z])|\{(\^?)(\w+)\})")):
            return None
        name = found[2] or found[4]
        if name == "C" or ("i" in flags and name in ("Ll", "Lt", "Lu")):
            raise self.error()  # here the two libraries disagree
        is_script = name != "Any" and not re.fullmatch("[CLMNPSZ][a-z]?", name)
        letter = found[1].swapcase() if found[3] else found[1]
        return [], f"\\{letter}{{{'sc:' * is_script}{name}}}"

    def ascii_class(self, name: str, negated: bool, flags: frozenset[str]) -> _Ranges:
        if name not in _CLASSES:
            raise self.error()
        ends = list(map(ord, _CLASSES[name]))
        ranges = list(zip(ends[::2], ends[1::2]))
        if not negated:
            return ranges
        if "i" in flags and any(last >= ord("Z") and first <= ord("z") for first, last in ranges):
            # Without regard to case these are letters too, and must not bring the others back.
            ranges += [(0x41, 0x5A), (0x61, 0x7A), (0x17F, 0x17F), (0x212A, 0x212A)]
        gaps, start = [], 0
        for first, last in [*sorted(ranges), (0x110000, 0)]:
            if start < first:
                gaps.append((start, first - 1))
            start = max(start, last + 1)
        return gaps

    def character(self) -> int:
        if found := self.take(r"\\x(?:\{([\da-fA-F]+)\}|([\da-fA-F]{2}))"):
            point = int(found[1] or found[2], 16)
            if point < 0xD800 or 0xDFFF < point < 0x110000:
                return point
        elif found := self.take(r"\\(0[0-7]{0,2}|[1-7][0-7]{1,2})"):
            return int(found[1], 8)
        elif found := self.take(r"\\([afnrtv])"):
            return _CONTROLS[found[1]]
        elif found := self.take(r"\\([^\da-zA-Z])|([^\\])"):
            return ord(found[1] or found[2])
        raise self.error()
