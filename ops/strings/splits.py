"""Splitting strings into tokens or fields, and joining neighbouring tokens into n-grams."""

from collections.abc import Sequence

from mo_ext.ir import I32, INT32_MAX, STRING, Fact, Op, Value, unknown

from ..core.search import position_bounds


class Split(Op, outputs=("rows", "columns", "tokens")):
    """The tokens of a vector of strings, each with its string's position and its own in that."""

    x: Value
    separator: Value

    def infer(self) -> Sequence[Fact]:
        self.require(self.x.dtype == STRING and self.x.rank == 1, "it takes a vector of strings")
        is_text = self.separator.dtype == STRING and not self.separator.rank
        self.require(is_text, "the separator must be one string")
        shape = (unknown(),)
        rows = Fact(I32, shape, position_bounds(self.x.shape[0]))
        return rows, Fact(I32, shape, position_bounds(shape[0])), Fact(STRING, shape)


class SplitAtBytes(Split):
    """Cuts at each byte of the separator, or between all bytes if that is empty.

    An empty string has no token.
    """

    skips_empty: bool


class SplitAtWord(Split):
    """Cuts at the whole separator, or at runs of whitespace if that is empty."""

    most_cuts: int
    """After this many tokens the rest of a string is one more, even if empty. -1 for no limit."""


class NGrams(Op, outputs=("grams", "gram_splits")):
    """TensorFlow's StringNGrams: the n-grams of each row of tokens, and their int32 row splits."""

    tokens: Value
    splits: Value
    widths: tuple[int, ...]
    separator: bytes
    pads: tuple[bytes, bytes]
    pad_width: int
    keeps_short: bool

    def infer(self) -> Sequence[Fact]:
        are_vectors = self.tokens.rank == self.splits.rank == 1
        self.require(are_vectors, "the tokens and their splits must be vectors")
        self.require(self.tokens.dtype == STRING, "it takes strings")
        return Fact(STRING, (unknown(),)), Fact(I32, self.splits.shape, (0, INT32_MAX))


class CsvFields(Op):
    """A row of the fields in these ascending `columns` for each record of a vector."""

    records: Value
    delimiter: bytes
    has_quotes: bool
    columns: tuple[int, ...]
    allows_more: bool
    """Whether a record may go on after the last column."""

    def infer(self) -> Fact:
        self.require(self.records.dtype == STRING, "it takes strings")
        self.require(len(self.delimiter) == 1, "the delimiter must be one byte")
        return Fact(STRING, (*self.records.shape, len(self.columns)))
