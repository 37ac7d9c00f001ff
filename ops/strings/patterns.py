"""Matching and replacing with regular expressions, in RE2's dialect as in TensorFlow."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mo_ext.errors import OpError
from mo_ext.ir import BOOL, STRING, Array, DType, Fact, Op, Value

from ..core.elementwise import Elementwise
from .characters import SINGLE_BYTES, replace_bytes
from .parts import StringFunction

_ESCAPE = rb"\\(?:[dswDSWafnrtv]|x[0-7][\da-fA-F]|[^\da-zA-Z])"
_CLASS = rb"\[\^?+\]?+(?:\[:\^?[a-z]+:\]|%b|[^]\\])*+\]|%b|[^][\\(){}*+?|^$]" % (_ESCAPE, _ESCAPE)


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


class MatchClasses(Elementwise):
    """Whether a `ClassSequence` matches the whole of each string."""

    x: Value
    classes: tuple[bytes, ...]
    repeated: bytes
    closing: bytes | None

    def infer(self) -> Fact:
        return Fact(BOOL, self.x.shape)


class ReplaceClasses(StringFunction):
    """Each string, with `text` for every match of a `ClassSequence`."""

    classes: tuple[bytes, ...]
    repeated: bytes
    closing: bytes | None
    text: bytes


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


class ClassSequence(NamedTuple):
    """A pattern that is one class after another, such as `<br />`, `[^a-z]+` or `<[^>]*>`."""

    classes: tuple[bytes, ...]
    """The ASCII members of each. The byte 0x80 stands for all other characters."""
    repeated: bytes
    """The class that may follow them any number of times."""
    closing: bytes | None
    """A last class, which shares no member with the repeated one."""

    @classmethod
    def of(cls, pattern: bytes, is_full_match: bool = False) -> ClassSequence | None:
        form = rb"(\()?((?:%b)++)(?:([+*])(?:(\?)?(%b))?)?(?(1)\))" % (_CLASS, _CLASS)
        if not (pattern.isascii() and (whole := re.fullmatch(form, pattern))):
            return None
        _, atoms, repetition, is_lazy, last = whole.groups()
        classes = [*map(_members, re.findall(_CLASS, atoms))]
        repeated = classes.pop() if repetition == b"*" else classes[-1] if repetition else b""
        closing = last and _members(last)
        apart = repeated.translate(None, closing or b"")
        # A lazy repetition ends at the first member of the closing class.
        if apart != repeated and (is_full_match or not is_lazy):
            return None
        return cls(tuple(classes), apart, closing)


def _members(atom: bytes) -> bytes:
    matches = compile_pattern(atom).fullmatch
    samples = [*SINGLE_BYTES[:0x80], "\x80".encode()]
    return bytes(byte for byte, text in enumerate(samples) if matches(text))


def replace_pattern(strings: Value, pattern: Value, rewrite: Value, everywhere: bool) -> Value:
    """`ReplacePattern`, or `ReplaceBytes` where the pattern is one class of ASCII characters."""
    if everywhere and pattern.const is not None and rewrite.const is not None:
        groups = compile_pattern(pattern.const.item()).groups
        found, parsed = ClassSequence.of(pattern.const.item()), Rewrite.of(rewrite.const.item())
        match found:
            case ((members,), b"", None) if members.isascii() and parsed.last_group <= groups:
                return replace_bytes(
                    strings, lambda x: parsed.filled([x, x]) if x in members else x
                )
    return ReplacePattern(strings, pattern, rewrite, everywhere)
