"""Unicode's normal forms, and replacing single characters."""

import unicodedata
from functools import cache
from typing import Literal

import numpy as np

from mo_ext.ir import I32, I64, STRING, Array, Const, Fact, Op, Value, unknown

from .characters import CODE_POINTS, character_property, character_table

type NormalForm = Literal["NFC", "NFD", "NFKC", "NFKD", "NFKC_Casefold"]

_NO_SCRIPT = 103  # that of unassigned and private characters
_SYLLABLES = range(0xAC00, 0xD7A4)  # Hangul, whose decompositions Python does not list
_IS_MAPPED, _COMBINES_BACK = 1 << 8, 1 << 9


class Normalize(Op):
    """Decomposes each string, orders its marks, and composes it. Invalid bytes stay as they are.

    From the lowest bits up, a character's entry in the `character_table` has its combining class
    (8 bits), whether it is replaced (1), whether it can end a pair (1), and the length (5) and the
    start of its replacement in `parts`. Each of the sorted `pairs` holds three code points of 21
    bits: the first, the second and, lowest, their composite.
    """

    text: Value
    table: Const
    parts: Const
    pairs: Const

    def infer(self) -> Fact:
        self.require(self.text.dtype == STRING, "it takes strings")
        return Fact(STRING, self.text.shape)


class ReplaceCharacters(Op, outputs=("replaced", "origins", "splits")):
    """Replaces each character whose entry in the `character_table` is not zero.

    The entry's lowest 6 bits are the length of the replacement, and the next 24 its start in the
    bytes `pool`. If it `has_origins`, it gives the old position of each new byte, and of each end.
    """

    text: Value
    table: Const
    pool: Const
    has_origins: bool

    def infer(self) -> list[Fact]:
        self.require(
            (self.text.dtype, self.text.rank) == (STRING, 1), "it takes a vector of strings"
        )
        origins = Fact(I64, (unknown() if self.has_origins else 0,))
        return [Fact(STRING, self.text.shape), origins, Fact(I64, (self.text.shape[0] + 1,))]


def normalize(text: Value, form: NormalForm) -> Value:
    entries, parts, pairs = _tables_of(form)
    return Normalize(text, character_table(entries), Const(parts), Const(pairs))


@cache
def _tables_of(form: NormalForm) -> tuple[Array, Array, Array]:
    """Unicode never changes how an assigned character normalizes, so any newer Python will do."""
    assigned = map(chr, np.flatnonzero(character_property("script") != _NO_SCRIPT).tolist())
    folds, composes = form == "NFKC_Casefold", "C" in form
    special = [
        x
        for x in assigned
        if unicodedata.combining(x) or x.casefold() != x or not unicodedata.is_normalized("NFKD", x)
    ]
    entries, parts = np.zeros(CODE_POINTS, I32), list[int]()
    ignorable = (character_property("ignorable") != 0) & folds
    for old in special:
        entries[ord(old)] = unicodedata.combining(old)
        new = _folded(old, ignorable) if folds else _decomposed(old, form)
        if new != old:
            entries[ord(old)] |= _IS_MAPPED | len(new) << 10 | len(parts) << 15
            parts += map(ord, new)
    entries[ignorable] = _IS_MAPPED
    pairs = np.array(sorted(filter(None, map(_pair, special))) if composes else [], I64)
    entries[pairs >> 21 & 0x1FFFFF] |= _COMBINES_BACK
    return entries, np.array(parts, I32), pairs


def _decomposed(text: str, form: NormalForm) -> str:
    return unicodedata.normalize("NFKD" if "K" in form else "NFD", text)


def _folded(text: str, ignorable: Array) -> str:
    folded = "".join(x for x in _decomposed(text, "NFKD").casefold() if not ignorable[ord(x)])
    return text if folded == text else _folded(folded, ignorable)


def _pair(composite: str) -> int:
    """Its entry in `pairs`, or zero if no two characters compose to it."""
    parts = unicodedata.normalize("NFD", composite)
    if len(parts) < 2 or not unicodedata.is_normalized("NFC", composite):
        return 0
    if ord(composite) in _SYLLABLES:
        first, second = ord(unicodedata.normalize("NFC", parts[:-1])), ord(parts[-1])
    else:
        first, second = (int(x, 16) for x in unicodedata.decomposition(composite).split())
    return first << 42 | second << 21 | ord(composite)
