"""Parses regular expressions, which RE2 has found valid, into trees."""

import re
from typing import NamedTuple

from mo_ext.errors import OpError

type Ranges = list[tuple[int, int]]
type Tree = Characters | Place | Chain | Choice | Repeat | Group

# Each pair of characters is the first and the last of a range.
_CLASSES = {
    "d": "09", "s": "\t\n\f\r  ", "w": "09AZ__az",
    "alnum": "09AZaz", "alpha": "AZaz", "ascii": "\0\x7f", "blank": "\t\t  ",
    "cntrl": "\0\x1f\x7f\x7f", "digit": "09", "graph": "!~", "lower": "az", "print": " ~",
    "punct": "!/:@[`{~", "space": "\t\r  ", "upper": "AZ", "word": "09AZ__az", "xdigit": "09AFaf",
}  # fmt: skip
_CONTROLS = {"a": 7, "f": 12, "n": 10, "r": 13, "t": 9, "v": 11}


class Characters(NamedTuple):
    """Any one character of a class."""

    ranges: tuple[tuple[int, int], ...]
    properties: str = ""
    """Its Unicode categories and scripts, each as `\\p{Name}` or `\\P{Name}`."""
    is_negated: bool = False
    ignores_case: bool = False

    def spelled(self) -> str:
        ranges = "".join(f"\\x{{{first:x}}}-\\x{{{last:x}}}" for first, last in self.ranges)
        flag = "i" if self.ignores_case else "-i"
        return f"(?{flag})[{'^' * self.is_negated}{ranges}{self.properties}]"


class Place(NamedTuple):
    name: str
    """`\\A`, `\\z`, `\\b` or `\\B`, or `^` or `$` for the ends of a line."""


class Chain(NamedTuple):
    parts: list[Tree]


class Choice(NamedTuple):
    branches: list[Tree]


class Repeat(NamedTuple):
    body: Tree
    least: int
    most: int | None
    is_lazy: bool


class Group(NamedTuple):
    body: Tree
    number: int


def parse_pattern(pattern: bytes) -> Tree:
    """Raises `OpError` for the few forms whose meaning depends on the engine."""
    try:
        parser = _Parser(pattern.decode())
        tree = parser.choice(frozenset())
    except UnicodeError, RecursionError:
        raise OpError("the pattern is not valid UTF-8, or is nested too deeply") from None
    if parser.at < len(parser.text):
        raise parser.error()
    return tree


def may_be_empty(tree: Tree) -> bool:
    """Whether it may match no character."""
    match tree:
        case Chain(parts):
            return all(map(may_be_empty, parts))
        case Choice(branches):
            return any(map(may_be_empty, branches))
        case Repeat(body, least):
            return not least or may_be_empty(body)
        case Group(body):
            return may_be_empty(body)
    return isinstance(tree, Place)


def _literal(point: int, flags: frozenset[str]) -> Characters:
    return Characters(((point, point),), ignores_case="i" in flags)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = self.group_count = 0

    def take(self, syntax: str) -> re.Match[str] | None:
        if found := re.compile(syntax, re.DOTALL | re.ASCII).match(self.text, self.at):
            self.at = found.end()
        return found

    def error(self) -> OpError:
        return OpError(f"the pattern is invalid or not supported at character {self.at + 1}")

    def choice(self, flags: frozenset[str]) -> Tree:
        sequences: list[list[Tree]] = [[]]
        while not self.take(r"(?=\))|\Z"):
            parts = sequences[-1]
            if self.take(r"\|"):
                sequences.append([])
            elif found := self.take(r"\(\?([imsU]*)-?([imsU]*)\)"):
                flags = flags.union(found[1]).difference(found[2])
            elif found := self.take(r"\\Q(.*?)(?:\\E|\Z)"):
                parts += [_literal(ord(c), flags) for c in found[1]]
            elif found := self.take(r"([*+?]|\{(0|[1-9]\d{,7})(,(0|[1-9]\d{,7})?)?\})(\??)"):
                if not parts or self.take(r"[*+?]"):
                    raise self.error()
                sign, first, comma, last, lazy = found.groups()
                if sign != "?" and may_be_empty(parts[-1]):
                    raise OpError("a pattern that repeats what can be empty is not supported")
                least, most = int(first or sign == "+"), last if comma else first or sign == "?"
                is_lazy = bool(lazy) != ("U" in flags)
                parts.append(Repeat(parts.pop(), least, int(most) if most else None, is_lazy))
            else:
                parts.append(self.atom(flags))
        branches = [parts[0] if len(parts) == 1 else Chain(parts) for parts in sequences]
        return branches[0] if len(branches) == 1 else Choice(branches)

    def atom(self, flags: frozenset[str]) -> Tree:
        if found := self.take(r"\(\?([imsU]*)-?([imsU]*):"):
            return self.group(flags.union(found[1]).difference(found[2]))
        if self.take(r"\((?:\?P?<\w+>)?"):
            number = self.group_count = self.group_count + 1
            return Group(self.group(flags), number)
        if found := self.take(r"[$^]|\\[AbBz]"):
            ends = {} if "m" in flags else {"^": r"\A", "$": r"\z"}
            return Place(ends.get(found[0], found[0]))
        if self.take(r"\."):
            return Characters(((0, 0x10FFFF),) if "s" in flags else ((0, 9), (11, 0x10FFFF)))
        if found := self.take(r"\[(\^?)"):
            members = [self.member(flags)]
            while not self.take(r"\]"):
                members.append(self.member(flags))
            ranges = tuple(span for spans, _ in members for span in spans)
            properties = "".join(name for _, name in members)
            return Characters(ranges, properties, bool(found[1]), "i" in flags)
        if named := self.named_class(flags):
            return Characters(tuple(named[0]), named[1], ignores_case="i" in flags)
        return _literal(self.character(), flags)

    def group(self, flags: frozenset[str]) -> Tree:
        inner = self.choice(flags)
        if not self.take(r"\)"):
            raise self.error()
        return inner

    def member(self, flags: frozenset[str]) -> tuple[Ranges, str]:
        """One entry between brackets: its ranges, or its property."""
        if found := self.take(r"\[:(\^?)([a-z]{2,}):\]"):
            return self.ascii_class(found[2], bool(found[1]), flags), ""
        if named := self.named_class(flags):
            return named
        first = self.character()
        last = self.character() if self.take(r"-(?!\])") else first
        if last < first:
            raise self.error()
        return [(first, last)], ""

    def named_class(self, flags: frozenset[str]) -> tuple[Ranges, str] | None:
        if found := self.take(r"\\([dswDSW])"):
            return self.ascii_class(found[1].lower(), found[1].isupper(), flags), ""
        if not (found := self.take(r"\\([pP])(?:([A-Z])|\{(\^?)(\w+)\})")):
            return None
        name = found[2] or found[4]
        if name == "C" or ("i" in flags and name in ("Ll", "Lt", "Lu")):
            raise self.error()  # here RE2 and PCRE2 disagree
        return [], f"\\{found[1].swapcase() if found[3] else found[1]}{{{name}}}"

    def ascii_class(self, name: str, negated: bool, flags: frozenset[str]) -> Ranges:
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
