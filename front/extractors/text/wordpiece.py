"""WordPiece, with a lookup table for its vocabulary or with the model of the fast tokenizer."""

from collections.abc import Collection, Iterable

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, STRING, Const, Value

from ...extractor import Handle, extractor
from ..sparse.tables import require_table
from .models import Trie, read_model
from .normalizers import UNICODE_LIMITS

# The fields of a fast tokenizer's model.
_TRIE, _SUFFIX_ROOT, _MOST_BYTES, _INDICATOR, _UNKNOWN, _UNKNOWN_ID = 0, 3, 4, 5, 6, 7
_INDICATOR_PIECES, _SPLITS_WORDS, _DETOKENIZES, _VOCABULARY, _IS_SUFFIX = 8, 10, 11, 12, 13


def _decoded(pieces: Iterable[bytes]) -> list[str]:
    try:
        return [piece.decode() for piece in pieces]
    except UnicodeDecodeError as error:
        raise OpError(f"its vocabulary holds {error.object[:40]!r}, which is not UTF-8") from None


def _id_in(entry: int) -> int:
    return entry >> 8 & 0x3FFFFF


def _vocabulary(leading: Collection[bytes], later: Collection[bytes], indicator: bytes) -> Const:
    return Const(np.array([*leading, *(indicator + piece for piece in later)], STRING))


@extractor("WordpieceTokenizeWithOffsets", limits="Needs `load`. The vocabulary is valid UTF-8.")
def wordpiece(
    words: Value,
    table: Value | Handle,
    *,
    suffix_indicator: bytes,
    max_bytes_per_word: int,
    use_unknown_token: bool,
    unknown_token: bytes,
    max_chars_per_token: int = 0,
    split_unknown_characters: bool = False,
    output_row_partition_type: str = "row_lengths",
) -> dict[str, Value]:
    keys, ids = require_table(table).entries
    if (keys.dtype, ids.dtype, ids.ndim) != (STRING, I64, 1):
        raise OpError("its table must take strings to int64")
    if output_row_partition_type not in ("row_lengths", "row_splits"):
        raise OpError("its rows must be given as row_lengths or row_splits")

    def short(pieces: list[bytes]) -> list[bytes]:
        pairs = zip(pieces, _decoded(pieces))
        return [piece for piece, text in pairs if not 0 < max_chars_per_token < len(text)]

    known = keys[ids != -1].tolist()
    later = short(
        [x.removeprefix(suffix_indicator) for x in known if x.startswith(suffix_indicator)]
    )
    leading = short(known)
    tokens, splits, starts, ends, _ = ops.WordPiece(
        ops.flatten(words),
        _vocabulary(leading, later, suffix_indicator),
        len(leading),
        suffix_indicator,
        unknown_token if use_unknown_token else None,
        max_bytes_per_word,
        long_end=len(unknown_token) if use_unknown_token else -1,
        splits_unknown=split_unknown_characters,
    ).outputs
    rows = splits if output_row_partition_type == "row_splits" else splits[1:] - splits[:-1]
    return {
        "output_values": tokens,
        "output_row_lengths": rows,
        "start_values": starts,
        "limit_values": ends,
    }


@extractor(
    "FastWordpieceTokenizeWithOffsets",
    limits=f"{UNICODE_LIMITS} The model is a constant. If it splits words, no piece has whitespace "
    "and the suffix indicator starts with punctuation.",
)
def fast_wordpiece(text: Value, model: Value) -> dict[str, Value]:
    with read_model(model) as fields:
        trie, indicator = Trie(fields.words(_TRIE)), fields.text(_INDICATOR)
        unknown, unknown_id = fields.text(_UNKNOWN), fields.number(_UNKNOWN_ID)
        # The trie also holds every punctuation mark that the vocabulary lacks, with the unknown id.
        leading, later = (
            {
                piece: number
                for piece, entry in trie.entries(root).items()
                if (number := _id_in(entry)) != unknown_id or piece == unknown
            }
            for root in (0, fields.number(_SUFFIX_ROOT))
        )
        match [*map(_id_in, fields.words(_INDICATOR_PIECES).tolist())]:
            case [number] if number != unknown_id:
                leading[indicator] = number
        most_bytes, splits_words = fields.number(_MOST_BYTES), fields.flag(_SPLITS_WORDS)
    characters = [*map(ord, set("".join(_decoded([*leading, *later]))))]
    words = None
    if splits_words:
        is_space = ops.character_property("whitespace")
        is_alone = ops.character_property("stands_alone")
        if is_space[characters].any():
            raise OpError("its vocabulary has a piece with whitespace in it")
        if not any(is_alone[ord(first)] for first in _decoded([indicator])[0][:1]):
            raise OpError("its suffix indicator must start with punctuation")
        roles = is_space * ops.Role.SEPARATES + is_alone * ops.Role.STANDS_ALONE
        words = ops.SplitAtCharacters(text, ops.character_table(roles)).outputs
    vocabulary = _vocabulary(leading, later, indicator)
    tokens, splits, starts, ends, positions = ops.WordPiece(
        words[0] if words else text,
        vocabulary,
        len(leading),
        indicator,
        unknown,
        most_bytes,
        keeps_indicator=True,
    ).outputs
    if words:
        _, word_splits, word_starts, _ = words
        owners = ops.RowIds(splits[1:] - splits[:-1])
        shifts = ops.reshape(ops.gather(word_starts, owners), ops.shape_of(starts))
        splits, starts, ends = ops.gather(splits, word_splits), starts + shifts, ends + shifts
    ids = ops.const([*leading.values(), *later.values(), unknown_id], I64)
    return {
        "output_subwords": tokens,
        "output_ids": ops.gather(ids, positions),
        "output_row_splits": splits,
        "start_values": starts,
        "end_values": ends,
    }


@extractor("TFText>FastWordpieceDetokenize", limits="The model is a constant.")
def fast_detokenize(ids: Value, splits: Value, model: Value) -> Value:
    with read_model(model) as fields:
        if not fields.flag(_DETOKENIZES):
            raise OpError("its tokenizer was built without support_detokenization")
        pieces = [*zip(fields.texts(_VOCABULARY), fields.text(_IS_SUFFIX), strict=True)]
        indicator = fields.text(_INDICATOR)
    if (ids.rank, splits.rank) != (1, 1):
        raise OpError("it takes a vector of ids, and their row splits")
    first = [indicator + piece if is_suffix else piece for piece, is_suffix in pieces]
    further = [piece if is_suffix else b" " + piece for piece, is_suffix in pieces]
    lengths = splits[1:] - splits[:-1]
    ops.check(lengths < 0, "the row splits are not in order")
    rows = ops.RowIds(lengths)
    places = ops.arange(ops.size(rows), I64) + ops.take(splits, 0)
    chosen = ops.take(ids, places)
    spelled = [ops.take(Const(np.array(forms, STRING)), chosen) for forms in (first, further)]
    parts = ops.where(ops.equal(places, ops.gather(splits, rows)), *spelled)
    return ops.join_segments(parts, rows, ops.size(lengths, 0, I32), b"")
