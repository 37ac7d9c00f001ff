"""Splits strings into tokens, which share their bytes.

One pass counts each string's tokens, so that the second can share the strings among threads.
"""

from typing import Any

import numpy as np

from ...jit.compiling import inline, subroutine
from ...jit.memory import allocate_as, fill, temporary
from ...jit.spans import Span, on_stack, span
from ...jit.steps import Step, elements, kernel, strings, task
from ...jit.threads import parallel
from ...plan.binding import I32, STRING, Call, Instruction, Register, binds, require
from .parts import is_space
from .writing import total_length

_COUNT, _FILL, _IS_WORD, _SKIPS_EMPTY, _MOST_CUTS = range(5)
_MODE, _STARTS, _TABLE = range(3)
# Where a string is cut.
_AROUND_BYTES, _AROUND_RUNS, _AT_MEMBERS, _AT_WORD = range(4)
_CHUNK = 256


@inline
def _starts(step: Step) -> Span[int]:
    return span(step.state[_STARTS], step.inputs[0].size + 1, np.int64)


@inline
def _members(step: Step) -> Span[int]:
    return span(step.state[_TABLE], 256, np.uint8)


@inline
def _borders(step: Step, word: Span[int]) -> Span[int]:
    """Knuth, Morris and Pratt's table, with which a search never steps back."""
    return span(step.state[_TABLE], len(word), np.int64)


@inline
def _matched_after(byte: int, matched: int, word: Span[int], borders: Span[int]) -> int:
    while matched and word[matched] != byte:
        matched = borders[matched - 1]
    return matched + (word[matched] == byte)


@inline
def _put(tokens: Span[Any], count: int, token: Span[int]) -> int:
    if count < len(tokens):
        tokens[count] = token
    return count + 1


@subroutine
def _cut(step: Step, text: Span[int], tokens: Span[Any]) -> int:
    """The number of tokens. As many as fit are stored."""
    mode, most, count, start = step.state[_MODE], step.arguments[_MOST_CUTS], 0, 0
    if most == 0:
        return _put(tokens, count, text)
    if mode == _AROUND_BYTES:
        for k in range(len(tokens)):
            tokens[k] = text[k : k + 1]
        return len(text)
    if mode == _AT_WORD:
        word = strings(step.inputs[1])[0]
        borders, matched = _borders(step, word), 0
        for k in range(len(text)):
            matched = _matched_after(text[k], matched, word, borders)
            if matched == len(word):
                count, start, matched = _put(tokens, count, text[start : k + 1 - matched]), k + 1, 0
                if count == most:
                    break
        return _put(tokens, count, text[start:])
    members = _members(step)
    for k in range(len(text)):
        if not members[text[k]]:
            continue
        if k > start or mode == _AT_MEMBERS:
            count = _put(tokens, count, text[start:k])
        start = k + 1
        if count == most:
            while mode == _AROUND_RUNS and start < len(text) and members[text[start]]:
                start += 1
            return _put(tokens, count, text[start:])
    keeps_empty = mode == _AT_MEMBERS and (len(text) > 0 or step.arguments[_IS_WORD] > 0)
    if start == len(text) and not keeps_empty:
        return count
    count = _put(tokens, count, text[start:])
    return _put(tokens, count, text[:0]) if count == most and mode == _AROUND_RUNS else count


@inline
def _is_plain(step: Step) -> bool:
    """The usual cases, whose loops have no branch on the bytes."""
    return step.state[_MODE] in (_AROUND_RUNS, _AT_MEMBERS) and step.arguments[_MOST_CUTS] < 0


@inline
def _count_plainly(text: Span[int], members: Span[int], keeps_empty: Any) -> int:
    """A token ends at each member that follows one of its bytes, and at the end."""
    count, is_open = 0, keeps_empty
    for k in range(len(text)):
        is_member = members[text[k]]
        count, is_open = count + (is_open & is_member), keeps_empty | is_member ^ 1
    return count + is_open  # type: ignore[no-any-return]


@inline
def _cut_plainly(text: Span[int], members: Span[int], keeps_empty: Any, tokens: Span[Any]) -> None:
    cuts, count, start = on_stack(_CHUNK, np.int64), 0, 0
    for first in range(0, len(text), _CHUNK):
        found = 0
        for k in range(first, min(first + _CHUNK, len(text))):
            cuts[found] = k
            found += members[text[k]]
        for k in range(found):
            if keeps_empty or cuts[k] > start:
                count = _put(tokens, count, text[start : cuts[k]])
            start = cuts[k] + 1
    _put(tokens, count, text[start:])


@task
def _count_tokens(step: Step, start: int, stop: int) -> None:
    texts, starts = strings(step.inputs[0]), _starts(step)
    keeps_empty = np.int64(step.state[_MODE] == _AT_MEMBERS)
    for k in range(start, stop):
        if _is_plain(step) and len(texts[k]):
            starts[k + 1] = _count_plainly(texts[k], _members(step), keeps_empty)
        else:
            starts[k + 1] = _cut(step, texts[k], texts[:0])


@task
def _store_tokens(step: Step, start: int, stop: int) -> None:
    texts, starts, tokens = strings(step.inputs[0]), _starts(step), strings(step.outputs[2])
    rows, columns = elements(step.outputs[0], np.int32), elements(step.outputs[1], np.int32)
    for k in range(start, stop):
        first, last = starts[k], starts[k + 1]
        if _is_plain(step):
            _cut_plainly(
                texts[k],
                _members(step),
                np.int64(step.state[_MODE] == _AT_MEMBERS),
                tokens[first:last],
            )
        else:
            _cut(step, texts[k], tokens[first:last])
        for at in range(first, last):
            rows[at], columns[at] = k, at - first


@inline
def _read_separator(step: Step) -> None:
    word, state, is_word = strings(step.inputs[1])[0], step.state, step.arguments[_IS_WORD]
    if is_word and len(word) > 1:
        borders = temporary(step, len(word), np.int64)
        state[_MODE], state[_TABLE], borders[0] = _AT_WORD, borders.address, 0
        for k in range(1, len(word)):
            borders[k] = _matched_after(word[k], borders[k - 1], word, borders)
        return
    members = temporary(step, 256, np.uint8)
    state[_TABLE] = members.address
    if len(word):
        state[_MODE] = _AROUND_RUNS if step.arguments[_SKIPS_EMPTY] else _AT_MEMBERS
        fill(members, 0)
        for k in range(len(word)):
            members[word[k]] = 1
    else:
        state[_MODE] = _AROUND_RUNS if is_word else _AROUND_BYTES
        for k in range(256):
            members[k] = is_space(k)


@kernel
def _split(step: Step) -> None:
    texts = strings(step.inputs[0])
    _read_separator(step)
    starts, time = temporary(step, len(texts) + 1, np.int64), total_length(texts) + 5 * len(texts)
    step.state[_STARTS], starts[0] = starts.address, 0
    parallel(step, step.arguments[_COUNT], len(texts), time)
    for k in range(len(texts)):
        starts[k + 1] += starts[k]
    for k in range(3):
        allocate_as(step, step.outputs[k], (starts[len(texts)],))
    parallel(step, step.arguments[_FILL], len(texts), 2 * time)


@binds("split_at_bytes", "split_at_word")
def split(
    step: Instruction,
    x: Register,
    separator: Register,
    *,
    skips_empty: bool = False,
    most_cuts: int = -1,
) -> Call:
    require(x.dtype == separator.dtype == STRING, not separator.rank)
    step.gives((I32, 1), (I32, 1), (STRING, 1))
    arguments = [step.name == "split_at_word", skips_empty, most_cuts]
    return Call(_split, [x, separator], [_count_tokens, _store_tokens, *arguments], 3)
