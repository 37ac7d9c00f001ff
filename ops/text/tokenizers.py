"""Cutting a vector of strings into tokens."""

from enum import IntEnum

import numpy as np

from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, INT32_MAX, STRING, Array, Const, Fact, Op, Value, unknown

from ..strings.patterns import automaton, compile_pattern
from .characters import character_table

_TOKENS = ("tokens", "splits", "starts", "ends")


class _Tokenizer(Op, outputs=_TOKENS):
    """Gives all tokens, the row splits of each string's, and their bytes' offsets in it."""

    text: Value

    def infer(self) -> list[Fact]:
        self.require(
            (self.text.dtype, self.text.rank) == (STRING, 1), "it takes a vector of strings"
        )
        count = unknown()
        offsets = Fact(I64, (count,), (0, INT32_MAX))
        splits = Fact(I64, (self.text.shape[0] + 1,), (0, INT32_MAX))
        return [Fact(STRING, (count,)), splits, offsets, offsets]


class Role(IntEnum):
    """What a character does in `SplitAtCharacters`."""

    JOINS = 0
    SEPARATES = 1
    STANDS_ALONE = 2


class SplitAtCharacters(_Tokenizer):
    """The `character_table` gives each character's `Role`. Invalid bytes join."""

    table: Const
    ends_at_zero: bool = False
    """Whether a string is read only up to its first zero byte."""
    cuts_one_byte: bool = False
    """Whether a token ends only at the last byte of its separator, as in WhitespaceTokenizer."""


class SplitAtPattern(_Tokenizer):
    """Splits at the first group of each match. It is a token itself if all of it matches `kept`.

    Each search sees only the rest of the string, and that only up to its first zero byte.
    """

    pattern: bytes
    kept: bytes

    def evaluate(self, text: Array) -> list[Array]:
        search, keeps = compile_pattern(self.pattern).search, compile_pattern(self.kept).fullmatch
        tokens, splits, places = list[bytes](), [0], list[tuple[int, int]]()
        for string in text.tolist():
            view, at = memoryview(string.partition(b"\0")[0]), 0
            while match := search(view[at:]):
                (start, end), used = match.span(1), match.end()
                if start < 0 or not used:
                    raise OpError("the delimiter matches nothing, on which TensorFlow never ends")
                if start:
                    places.append((at, at + start))
                if self.kept and keeps(view[at + start : at + end]):
                    places.append((at + start, at + end))
                at += used
            if at < len(view):
                places.append((at, len(view)))
            tokens += [string[start:end] for start, end in places[len(tokens) :]]
            splits.append(len(tokens))
        starts, ends = np.array(places, I64).reshape(-1, 2).T
        return [np.array(tokens, STRING), np.array(splits, I64), starts, ends]


class SplitAtAutomaton(_Tokenizer):
    """`SplitAtPattern` at whole matches, by an `automaton` for each pattern that is given."""

    automaton: tuple[Value, ...]
    kept: tuple[Value, ...]


def split_at_pattern(text: Value, pattern: bytes, kept: bytes) -> tuple[Value, ...]:
    """The outputs of `SplitAtPattern`, from the fastest op that gives them."""
    from ..strings.automata import is_whole_delimiter, single_characters

    splitting, may_keep = single_characters(pattern), kept not in (b"", b"()")
    if splitting and (keeping := single_characters(kept) if may_keep else (np.False_,)):
        (splits, repeats), keeps = splitting, keeping[0]
        # RE2 lets a class that reaches the last code point or the surrogates match invalid bytes.
        if not ((repeats & keeps).any() or splits[-1] or splits[0xD800:0xE000].any()):
            roles = np.where(keeps, Role.STANDS_ALONE, Role.SEPARATES) * splits
            return SplitAtCharacters(text, character_table(roles), ends_at_zero=True).outputs
    if is_whole_delimiter(pattern) and (tables := automaton(pattern)):
        kept_tables = automaton(kept, is_whole=True) if may_keep else ()
        if kept_tables is not None:
            return SplitAtAutomaton(text, tables, kept_tables).outputs
    return SplitAtPattern(text, pattern, kept).outputs


class WordPiece(_Tokenizer, outputs=(*_TOKENS, "positions")):
    """Cuts each word into the longest pieces of a vocabulary, from left to right.

    The first `leading` pieces can start a word. The others go on with one, and are spelled with
    the `indicator` in front. An unknown token has the position that follows the vocabulary.
    """

    vocabulary: Const
    leading: int
    indicator: bytes
    unknown_token: bytes | None
    """Without one, unknown text stands for itself."""
    most_bytes: int
    """A longer word is unknown."""
    long_end: int = -1
    """The end that such a word is given, if not its own."""
    splits_unknown: bool = False
    """Whether only a character that starts no piece is unknown, and not its whole word."""
    keeps_indicator: bool = False
    """Whether a word that goes on after a leading indicator must start with a longer piece."""

    def infer(self) -> list[Fact]:
        facts = super().infer()
        return [*facts, Fact(I32, facts[0].shape, (0, self.vocabulary.array.size))]
