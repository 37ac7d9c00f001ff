"""WordPiece, on a trie of the vocabulary that is built at load.

The trie is a hash table of its edges, at most half full. A slot is two words: an edge's parent and
byte, and one more than the position of the piece that ends there. A node is the slot of its edge.
"""

import numpy as np

from ...jit.compiling import entry_point, inline, subroutine
from ...jit.memory import new_text
from ...jit.spans import TEXT, Span, span
from ...jit.steps import Step, elements, kernel, raw_bytes, strings
from ...plan.binding import I32, I64, STRING, Call, Instruction, Register, binds, require
from ..dense.arithmetic import same_text
from ..strings.unicode import character_at as character_at
from ..strings.writing import append, byte_table
from .characters import TOKENS, keep_tokens, reserve_tokens

_LEADING_ROOT, _LATER_ROOT, _ROOTS = 1, 2, 3
_MIXER = 0x1E3779B97F4A7C15


@inline
def _slot_of(edges: Span[int], edge: int) -> int:
    """Where the edge is, or else an empty slot."""
    mask = (len(edges) >> 1) - 1
    slot = (edge * _MIXER) >> 32 & mask
    while edges[2 * slot] != edge and edges[2 * slot]:
        slot = slot + 1 & mask
    return slot


def _build(
    pieces_at: int, count: int, leading: int, skipped: int, edges_at: int, size: int
) -> None:
    pieces, edges = span(pieces_at, count, TEXT), span(edges_at, size, np.int64)
    for position in range(count):
        node, first = (_LEADING_ROOT, 0) if position < leading else (_LATER_ROOT, skipped)
        for k in range(first, len(pieces[position])):
            edge = node << 8 | pieces[position][k]
            slot = _slot_of(edges, edge)
            edges[2 * slot], node = edge, slot + _ROOTS
        if node >= _ROOTS:
            edges[2 * (node - _ROOTS) + 1] = position + 1


_BUILD = entry_point(_build, nogil=True)


@inline
def _longest(edges: Span[int], word: Span[int], start: int) -> tuple[int, int]:
    """The position and the end of the longest piece at `start`, or -1 and `start`."""
    node, found, end = _LATER_ROOT if start else _LEADING_ROOT, 0, start
    for at in range(start, len(word)):
        slot = _slot_of(edges, node << 8 | word[at])
        if not edges[2 * slot]:
            break
        node = slot + _ROOTS
        if edges[2 * slot + 1]:
            found, end = edges[2 * slot + 1], at + 1
    return found - 1, end


@subroutine
def _unknown(step: Step, word: Span[int], start: int, end: int) -> Span[int]:
    indicator = raw_bytes(step.inputs[3])
    token = raw_bytes(step.inputs[4]) if step.arguments[0] else word[start:end]
    if not start:
        return token
    room = new_text(step, len(indicator) + len(token))
    append(room, append(room, 0, indicator), token)
    return room


@kernel
def _wordpiece(step: Step) -> None:
    words, pieces = strings(step.inputs[0]), strings(step.inputs[1])
    edges, own = elements(step.inputs[2], np.int64), step.arguments
    most_bytes, long_end, splits_unknown = own[1], own[2], own[3]
    kept = raw_bytes(step.inputs[3])[: own[4]]
    reserve_tokens(step)
    tokens, splits = strings(step.outputs[0]), elements(step.outputs[1], np.int64)
    starts, ends = elements(step.outputs[2], np.int64), elements(step.outputs[3], np.int64)
    positions, count = elements(step.outputs[4], np.int32), 0
    for k in range(len(words)):
        splits[k], word, start = count, words[k], 0
        is_long = len(word) > most_bytes
        while start < len(word) or is_long:
            position, end = (-1, 0) if is_long else _longest(edges, word, start)
            is_short = not start and 0 < end <= len(kept) < len(word)
            if is_short and same_text(word[: len(kept)], kept):
                position = -1
            if position >= 0:
                tokens[count], positions[count] = pieces[position], position
            else:
                if splits_unknown and not is_long:
                    end = character_at(word, start)[1]
                else:
                    count, start, end = splits[k], 0, len(word)
                tokens[count], positions[count] = _unknown(step, word, start, end), len(pieces)
            starts[count], ends[count] = start, long_end if is_long and long_end >= 0 else end
            count, start, is_long = count + 1, end, False
    splits[len(words)] = count
    keep_tokens(step, count)


def _trie(vocabulary: Register, leading: int, skipped: int) -> Register:
    pieces = vocabulary.memory
    edges = np.zeros(4 << int(pieces[:, 1].sum()).bit_length(), I64)
    _BUILD.callable(
        pieces.ctypes.data, len(pieces), leading, skipped, edges.ctypes.data, edges.size
    )
    return Register.of(edges)


@binds("wordpiece")
def wordpiece(
    step: Instruction,
    text: Register,
    *,
    vocabulary: Register,
    leading: int,
    indicator: bytes,
    unknown_token: bytes | None,
    most_bytes: int,
    long_end: int,
    splits_unknown: bool,
    keeps_indicator: bool,
) -> Call:
    require(text.dtype == vocabulary.dtype == STRING, vocabulary.stored)
    step.gives(*TOKENS, (I32, 1))
    key = vocabulary, leading, len(indicator)
    edges = step.plan.once(("trie", *key), lambda: _trie(*key))
    inputs = [text, vocabulary, edges, byte_table(indicator), byte_table(unknown_token or b"")]
    options = unknown_token is not None, most_bytes, long_end, splits_unknown
    return Call(_wordpiece, inputs, [*options, len(indicator) if keeps_indicator else 0])
