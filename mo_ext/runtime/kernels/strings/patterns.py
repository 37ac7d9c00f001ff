"""Matches, replaces and splits at regular expressions, by the tables of `ops/strings/automata.py`.

An automaton is three tables of int32:

- `runs` has three rows: the first code point of each run, its symbol's first column among a state's
  moves, and the side that it makes. Each ASCII character is a run.
- A row of `states` has a bit for each node, and then a move for each symbol and each side before
  it. A state is the position of its row's first move.
- A row of `nodes` has a kind and two following nodes.
"""

from collections.abc import Sequence

import numpy as np

from ...jit.compiling import inline, subroutine
from ...jit.memory import fill, new_text, temporary
from ...jit.spans import TEXT, Span, on_stack
from ...jit.steps import Rejected, Step, elements, kernel, strings, task
from ...plan.binding import BOOL, I32, STRING, Call, Instruction, Register, binds, require
from ..elementwise import block, elementwise, parameters
from ..text.characters import TOKENS, keep_tokens, reserve_tokens
from .writing import append, is_continuation, rewrite, total_length

_END, _CHARACTER, _FORK, _SAVE = range(4)
_EDGE, _SIDES = 0, 4
_NO_CHARACTER = _SIDES  # the column of the second symbol. The first is the end of the string
_MALFORMED = 0x110000
_SLOTS = 20


@inline
def _decoded(text: Span[int], at: int) -> tuple[int, int]:
    """The code point and the length of a character beyond ASCII, or -1 and 1. Surrogates count."""
    lead = np.int64(text[at])
    length = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    if not 0xC2 <= lead <= 0xF4 or at + length > len(text):
        return -1, 1
    point = lead & (0x7F >> length)
    for k in range(at + 1, at + length):
        if not is_continuation(text[k]):
            return -1, 1
        point = point << 6 | text[k] & 0x3F
    is_overlong = length > 2 and point < 1 << (5 * length - 4)
    return _MALFORMED if is_overlong else min(point, _MALFORMED), length  # type: ignore[return-value]


@subroutine
def _wide_move(runs: Span[int], text: Span[int], at: int, marks: Span[int]) -> int:
    """Where the moves for a byte beyond ASCII lie: by its symbol, and the state after that."""
    point, length = _decoded(text, at)
    count = len(runs) // 3
    low, high = 128, count
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if runs[middle] <= point else (low, middle)
    return marks[at + length] + (runs[count + low] if point >= 0 else _NO_CHARACTER)


@inline
def _words(step: Step, first: int) -> int:
    return (step.inputs[first + 2].shape[0] + 31) >> 5


@subroutine
def _mark(step: Step, first: int, text: Span[int], stop: int, marks: Span[int]) -> None:
    """Notes the state at each byte before `stop`, and at the end of the string if it is reached.

    The automaton's tables start at the input `first`.
    """
    runs, states = (
        elements(step.inputs[first], np.int32),
        elements(step.inputs[first + 1], np.int32),
    )
    columns, sides = runs[len(runs) // 3 :], runs[len(runs) // 3 * 2 :]
    if stop > len(text):
        stop = len(text)
        side = sides[min(text[stop - 1], 128)] if stop else _EDGE
        marks[stop] = states[_words(step, first) + side]
    state = np.int64(marks[stop])
    for at in range(stop - 1, -1, -1):
        side = sides[min(text[at - 1], 128)] if at else _EDGE
        if text[at] < 128:
            state = states[side + columns[text[at]] :][state]
        else:
            state = states[_wide_move(runs, text, at, marks) + side]
        marks[at] = state


@inline
def _is_live(states: Span[int], words: int, state: int, node: int) -> bool:
    return states[state - words + (node >> 5)] >> (node & 31) & 1 != 0


@inline
def _matches(step: Step, first: int, text: Span[int], marks: Span[int]) -> bool:
    """Whether a match starts at the first byte."""
    _mark(step, first, text, len(text) + 1, marks)
    states, start = elements(step.inputs[first + 1], np.int32), step.inputs[first + 2].shape[0] - 1
    return _is_live(states, _words(step, first), marks[0], start)


@subroutine
def _search(step: Step, text: Span[int], at: int, marks: Span[int], slots: Span[int]) -> bool:
    """Finds the first match from `at` on. Each group's start and end go to `slots`, or -1."""
    states, nodes = elements(step.inputs[2], np.int32), elements(step.inputs[3], np.int32)
    node, words = len(nodes) // 3 - 1, _words(step, np.int64(1))  # type: ignore[arg-type]
    while not _is_live(states, words, marks[at], node):
        if at == len(text):
            return False
        at += 1
    fill(slots, -1)
    slots[0] = at
    while nodes[3 * node] != _END:
        kind, then = nodes[3 * node], nodes[3 * node + 1]
        if kind == _FORK:
            if not _is_live(states, words, marks[at], then):
                then = nodes[3 * node + 2]
        elif kind != _CHARACTER:
            slots[kind - _SAVE] = at
        elif at < len(text):
            at += 1 if text[at] < 128 else _decoded(text, at)[1]
        node = then
    slots[1] = at
    return True


@inline
def _room_for_marks(step: Step, texts: Span[Span[int]]) -> Span[int]:
    longest = 0
    for k in range(len(texts)):
        longest = max(longest, len(texts[k]))
    return temporary(step, longest + 1, np.int32)


@task
def _match_all(step: Step, places: int, count: int) -> None:
    y, x = block(places, 0, count, np.uint8), block(places, 1, count, TEXT)
    marks = _room_for_marks(step, x)
    for k in range(count):
        y[k] = _matches(step, np.int64(1), x[k], marks)  # type: ignore[arg-type]


@inline
def _with_room(step: Step, room: Span[int], used: int, more: int) -> Span[int]:
    if used + more <= len(room):
        return room
    larger = new_text(step, 2 * (used + more) + 4096)
    append(larger, 0, room[:used])
    return larger


@task
def _replace_all(step: Step, places: int, count: int) -> None:
    y, x = block(places, 0, count, TEXT), block(places, 1, count, TEXT)
    marks, slots = _room_for_marks(step, x), on_stack(_SLOTS, np.int64)
    room, items = new_text(step, total_length(x)), elements(step.inputs[4], np.int32)
    for k in range(count):
        text = x[k]
        _mark(step, np.int64(1), text, len(text) + 1, marks)  # type: ignore[arg-type]
        at, copied, used, last_end = np.int64(0), 0, 0, -1
        while _search(step, text, at, marks, slots):  # type: ignore[arg-type]
            if slots[1] == last_end:  # RE2 passes over an empty match that follows another
                if at == len(text):
                    break
                point, length = _decoded(text, at)  # type: ignore[arg-type]
                at += 1 if point == _MALFORMED else length
                continue
            room = _with_room(step, room, used, slots[0] - copied + len(items))
            used = append(room, used, text[copied : slots[0]])
            for item in range(len(items)):
                group = items[item] - 256
                if group < 0:
                    room[used] = items[item]
                    used += 1
                elif 0 <= slots[2 * group] < slots[2 * group + 1]:
                    piece = text[slots[2 * group] : slots[2 * group + 1]]
                    room = _with_room(step, room, used, len(piece) + len(items))
                    used = append(room, used, piece)
            at = copied = last_end = slots[1]
            if not parameters(step)[0]:
                break
        if last_end >= 0:
            room = _with_room(step, room, used, len(text) - copied)
            used = append(room, used, text[copied:])
            text, room = room[:used], room[used:]
        y[k] = text


@kernel
def _split(step: Step) -> None:
    texts, slots, count = strings(step.inputs[0]), on_stack(_SLOTS, np.int64), 0
    reserve_tokens(step)
    tokens, splits = strings(step.outputs[0]), elements(step.outputs[1], np.int64)
    starts, ends = elements(step.outputs[2], np.int64), elements(step.outputs[3], np.int64)
    marks, kept_marks = _room_for_marks(step, texts), _room_for_marks(step, texts)
    splitting, keeping = np.int64(1), np.int64(4)
    for k in range(len(texts)):
        splits[k], text, at, length = count, texts[k], 0, 0
        while length < len(text) and text[length]:
            length += 1
        stop = length + 1
        while True:
            # Each search sees only the rest of the string, which changes the first state alone.
            rest = text[at:length]
            _mark(step, splitting, rest, stop, marks[at:])  # type: ignore[arg-type]
            if not _search(step, rest, np.int64(0), marks[at:], slots):  # type: ignore[arg-type]
                break
            start, end = at + slots[0], at + slots[1]
            if start == end:
                raise Rejected("the delimiter matches nothing, on which TensorFlow never ends")
            if at < start:
                tokens[count], starts[count], ends[count] = text[at:start], at, start
                count += 1
            if len(step.inputs) > keeping and _matches(step, keeping, text[start:end], kept_marks):  # type: ignore[arg-type]
                tokens[count], starts[count], ends[count] = text[start:end], start, end
                count += 1
            at, stop = end, 1
        if at < length:
            tokens[count], starts[count], ends[count] = text[at:length], at, length
            count += 1
    splits[len(texts)] = count
    keep_tokens(step, count)


def _require_automaton(tables: Sequence[Register]) -> None:
    require(len(tables) == 3, *(x.dtype == I32 and x.rank == 2 and x.array.size for x in tables))
    runs, states, nodes = (x.array for x in tables)
    words, width = (len(nodes) + 31) // 32, states.shape[1]
    require(len(runs) == nodes.shape[1] == 3, runs.shape[1] > 128, width >= words + 2 * _SIDES)
    moves = states[:, words:]
    require(min(runs.min(), nodes.min(), moves.min()) >= 0, (moves % width == words).all())
    require(runs[1].max() <= width - words - _SIDES, runs[2].max() < _SIDES)
    require(moves.max() < states.size)
    require(nodes[:, 0].max() < _SAVE + _SLOTS, nodes[:, 1:].max() < len(nodes))


@binds("match_automaton")
def match_automaton(step: Instruction, x: Register, automaton: Sequence[Register]) -> Call:
    require(x.dtype == STRING)
    _require_automaton(automaton)
    return elementwise(step, _match_all, [x], BOOL, nanoseconds=40, tables=automaton)


@binds("replace_automaton")
def replace_automaton(
    step: Instruction,
    x: Register,
    automaton: Sequence[Register],
    *,
    items: tuple[int, ...],
    everywhere: bool,
) -> Call:
    _require_automaton(automaton)
    require(*(0 <= item < 256 + _SLOTS // 2 for item in items))
    tables = [*automaton, Register.of(np.array(items, I32))]
    return rewrite(step, _replace_all, x, [everywhere], tables)


@binds("split_at_automaton")
def split_at_automaton(
    step: Instruction, text: Register, automaton: Sequence[Register], kept: Sequence[Register]
) -> Call:
    require(text.dtype == STRING)
    for tables in filter(None, [automaton, kept]):
        _require_automaton(tables)
    require(automaton)
    step.gives(*TOKENS)
    return Call(_split, [text, *automaton, *kept])
