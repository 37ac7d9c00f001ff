"""Case folding, Unicode's normal forms, and BERT's fast normalizer."""

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, U8, Const, Value

from ...extractor import extractor
from .models import Trie, read_model

UNICODE_LIMITS = "Needs `load`. Characters are those of Unicode 16."
_FORMS: dict[str, ops.NormalForm] = {form: form for form in ("NFC", "NFD", "NFKC", "NFKD")}
_TRIE, _ZERO_ENTRY, _POOL = 1, 2, 3
_IS_CHANGED = 1 << 30


@extractor("CaseFoldUTF8", limits=UNICODE_LIMITS)
def case_fold(text: Value) -> Value:
    return ops.normalize(text, "NFKC_Casefold")


@extractor("NormalizeUTF8", limits=UNICODE_LIMITS)
def normalize(text: Value, *, normalization_form: str) -> Value:
    if normalization_form.upper() not in _FORMS:
        raise OpError(f"its form must be one of {', '.join(_FORMS)}")
    return ops.normalize(text, _FORMS[normalization_form.upper()])


@extractor("FastBertNormalize", limits="Needs `load`. The model is a constant.")
def fast_normalize(text: Value, model: Value, *, get_offsets: bool = False) -> dict[str, Value]:
    entries = np.zeros(ops.CODE_POINTS, I32)
    with read_model(model) as fields:
        found = {b"\0": fields.number(_ZERO_ENTRY)} | Trie(fields.words(_TRIE)).entries()
        for character, entry in found.items():
            entries[ord(character.decode())] = entry if entry & _IS_CHANGED else 0
        pool = Const(np.frombuffer(fields.text(_POOL), U8))
    made = ops.ReplaceCharacters(text, ops.character_table(entries), pool, get_offsets)
    return dict(zip(("output_values", "output_offsets", "output_row_splits"), made.outputs))
