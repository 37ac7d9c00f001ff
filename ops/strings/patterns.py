"""Matching and replacing with regular expressions, in RE2's dialect as in TensorFlow."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mo_ext.errors import OpError
from mo_ext.ir import BOOL, STRING, Array, Const, DType, Fact, Op, Value

from .characters import replace_bytes
from .parts import StringFunction


def compile_pattern(pattern: bytes) -> Any:
    import re2  # most models have no pattern

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        problem = error.args[0].decode(errors="replace")
        raise OpError(f"the pattern is invalid: {problem[:200]}") from None


class _Search(Op):
    x: Value
    pattern: Value

    def require_texts(self) -> None:
        self.require(all(x.dtype == STRING for x in self.inputs), "it takes strings")
        self.require(not any(x.rank for x in self.inputs[1:]), "it takes one pattern and rewrite")
        if self.pattern.const is not None:
            compile_pattern(self.pattern.const.item())


class MatchPattern(_Search):
    """Whether the pattern matches the whole of each string."""

    def infer(self) -> Fact:
        self.require_texts()
        return Fact(BOOL, self.x.shape)

    def evaluate(self, x: Array, pattern: Array) -> Array:
        regex = compile_pattern(pattern.item())
        return _for_each_distinct(lambda text: bool(regex.fullmatch(text)), x, BOOL)


class ReplacePattern(_Search):
    """Each string, with `rewrite` for the first match of the pattern, or for all."""

    rewrite: Value
    everywhere: bool

    def infer(self) -> Fact:
        self.require_texts()
        return Fact(STRING, self.x.shape)

    def evaluate(self, x: Array, pattern: Array, rewrite: Array) -> Array:
        regex, parsed = compile_pattern(pattern.item()), Rewrite.of(rewrite.item())
        if parsed.last_group > regex.groups or not (parsed.is_valid or self.everywhere):
            return x
        return _for_each_distinct(partial(_replaced, regex, parsed, self.everywhere), x, STRING)


def _for_each_distinct(function: Callable[[bytes], object], x: Array, dtype: DType) -> Array:
    """A call of the library takes over a microsecond, and the values of a feature often repeat."""
    texts = x.ravel().tolist()
    results = {text: function(text) for text in set(texts)}
    return np.fromiter(map(results.__getitem__, texts), dtype, x.size).reshape(x.shape)


class ReplaceClasses(StringFunction):
    """Each string, with `text` for every match of a `class_sequence`."""

    classes: tuple[bytes, ...]
    repeated: bytes
    closing: bytes | None
    text: bytes


def class_sequence(pattern: bytes) -> tuple[tuple[bytes, ...], bytes, bytes | None] | None:
    """The parts of a pattern that is one class after another, such as `<br />` or `<[^>]*>`.

    They are the leading classes, one that may then repeat, and a closing one that shares no member
    with that. Each is its ASCII members, and the byte 0x80 if it has all other characters.
    """
    from .automata import sequence_of_classes

    with suppress(OpError):
        return sequence_of_classes(pattern)
    return None


def automaton(
    pattern: bytes, groups: Collection[int] = (), is_whole: bool = False
) -> tuple[Const, ...] | None:
    """The tables with which kernels match a pattern and find `groups`, unless it is left to RE2."""
    from .automata import pattern_tables

    with suppress(OpError, RecursionError):
        return tuple(map(Const, pattern_tables(pattern, groups, is_whole)))
    return None


class MatchAutomaton(Op):
    """`MatchPattern` by an `automaton`."""

    x: Value
    automaton: tuple[Value, ...]

    def infer(self) -> Fact:
        return Fact(BOOL, self.x.shape)


class ReplaceAutomaton(Op):
    """`ReplacePattern` by an `automaton`. An item is a byte, or 256 plus the number of a group."""

    x: Value
    automaton: tuple[Value, ...]
    items: tuple[int, ...]
    everywhere: bool

    def infer(self) -> Fact:
        return Fact(STRING, self.x.shape)


class Rewrite(NamedTuple):
    parts: list[bytes | int]
    """Texts, and the numbers of groups. As in RE2, they stop at a backslash that is not valid."""
    literal: bytes
    """The texts alone."""
    reads: bool
    """Whether it has the match or any group."""
    last_group: int
    is_valid: bool

    @classmethod
    def of(cls, rewrite: bytes) -> Rewrite:
        pieces = re.findall(rb"\\(\d)|\\(\\)|([^\\]+)|\\", rewrite)
        parts = [int(group) if group else slash + text for group, slash, text in pieces]
        last_group = max((part for part in parts if isinstance(part, int)), default=0)
        valid = parts[: [*parts, b""].index(b"")]
        texts = [part for part in valid if isinstance(part, bytes)]
        return cls(valid, b"".join(texts), texts != valid, last_group, valid == parts)

    def filled(self, groups: Sequence[bytes | None]) -> bytes:
        return b"".join([groups[x] or b"" if isinstance(x, int) else x for x in self.parts])


def _replaced(regex: Any, rewrite: Rewrite, everywhere: bool, text: bytes) -> bytes:
    """The library's own `sub` treats empty matches as Python does, and not as RE2 does."""
    pieces: list[bytes] = []
    matches, copied, last_end = regex.finditer(text), 0, -1
    while match := next(matches, None):
        start, end = match.span()
        if start == end == last_end:
            if end == len(text):
                break
            matches = regex.finditer(text, end + _character_length(text[end : end + 4]))
            continue
        pieces += text[copied:start], rewrite.filled(match) if rewrite.reads else rewrite.literal
        copied = last_end = end
        if not everywhere:
            break
        if start == end:
            matches = regex.finditer(text, end)
    return b"".join([*pieces, text[copied:]])


def _character_length(text: bytes) -> int:
    found = re.match(
        rb"(?:[\xc2-\xdf]|\xe0[\xa0-\xbf]|[\xe1-\xef][\x80-\xbf]"
        rb"|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf])[\x80-\xbf]",
        text,
    )
    return found.end() if found else 1


def replace_pattern(strings: Value, pattern: Value, rewrite: Value, everywhere: bool) -> Value:
    """`ReplacePattern`, or `ReplaceBytes` where the pattern is one class of ASCII characters."""
    made = ReplacePattern(strings, pattern, rewrite, everywhere)
    if everywhere and pattern.const is not None and rewrite.const is not None:
        groups = compile_pattern(pattern.const.item()).groups
        parsed = Rewrite.of(rewrite.const.item())
        match class_sequence(pattern.const.item()):
            case ((members,), b"", None) if members.isascii() and parsed.last_group <= groups:
                return replace_bytes(
                    strings, lambda x: parsed.filled([x, x]) if x in members else x
                )
    return made
