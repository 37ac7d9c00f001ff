"""Prefix beam search for CTC.

The prefixes that were ever in the beam form a tree, and the beam is a heap with the least likely on
top. A new prefix joins the tree only if it is still in the beam when its step ends.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from ...jit.compiling import Compiled, inline, subroutine
from ...jit.memory import allocate_as, fill, temporary
from ...jit.spans import Span, copy, item_type
from ...jit.steps import Rejected, Step, elements, integers, kernel, task
from ...jit.threads import parallel
from ...plan.binding import F32, F64, I32, Call, DType, Instruction, Register, binds, require

_NEVER = -math.inf
# Each prefix has a row of links and a row of log probabilities. Those are of all its alignments,
# of those that end in a blank or in its label, and of the first two kinds a step earlier.
_PARENT, _LABEL, _CHILD, _SIBLING = range(4)
_TOTAL, _BLANK, _NOT_BLANK, _OLD_TOTAL, _OLD_BLANK = range(5)
_ROW = 5


@subroutine
def _log_sum(a: float, b: float) -> float:
    low, high = min(a, b), max(a, b)
    return high if low == _NEVER else high + math.log1p(math.exp(low - high))


@subroutine
def _replace_top(scores: Span[float], heap: Span[int], size: int, score: float, item: int) -> None:
    at = 0
    while 2 * at + 1 < size:
        below = 2 * at + 1
        below += below + 1 < size and scores[below + 1] < scores[below]
        if not scores[below] < score:
            break
        scores[at], heap[at], at = scores[below], heap[below], below
    scores[at], heap[at] = score, item


@subroutine
def _push(scores: Span[float], heap: Span[int], size: int, score: float, item: int) -> None:
    at = size
    while at and score < scores[(at - 1) // 2]:
        above = (at - 1) // 2
        scores[at], heap[at], at = scores[above], heap[above], above
    scores[at], heap[at] = score, item


@inline
def _start(odds: Span[float], prefix: int, score: float) -> None:
    """The prefix has only alignments that have just reached its label."""
    odds[prefix + _TOTAL], odds[prefix + _NOT_BLANK], odds[prefix + _BLANK] = score, score, _NEVER


@subroutine
def _stay(links: Span[int], odds: Span[float], beam: Span[int], row: Span[float]) -> None:
    """Updates the prefixes of the beam for a step that adds no label to them."""
    for k in range(len(beam)):
        copy(odds[beam[k] + _OLD_TOTAL :], odds[beam[k] : beam[k] + 2])
    for k in range(len(beam)):
        own = beam[k]
        parent, label, repeated = links[own + _PARENT], links[own + _LABEL], odds[own + _NOT_BLANK]
        if own:
            if odds[parent + _TOTAL] != _NEVER:
                before = _OLD_BLANK if label == links[parent + _LABEL] else _OLD_TOTAL
                repeated = _log_sum(repeated, odds[parent + before])
            repeated += row[label]
        blank = odds[own + _OLD_TOTAL] + row[len(row) - 1]
        odds[own + _NOT_BLANK], odds[own + _BLANK] = repeated, blank
        odds[own + _TOTAL] = _log_sum(blank, repeated)


@subroutine
def _extend(
    links: Span[int],
    odds: Span[float],
    beam: Span[int],
    row: Span[float],
    scores: Span[float],
    heap: Span[int],
    children: Span[int],
) -> int:
    """Fills the heap and gives its size. A new prefix is `~(parent * classes + label)`."""
    size, width = len(beam), len(heap)
    for k in range(size):
        _push(scores, heap, k, odds[beam[k] + _TOTAL], beam[k])
    for k in range(len(beam)):
        own = beam[k]
        if not odds[own + _OLD_TOTAL] > (scores[0] if size == width else _NEVER):
            continue
        fill(children, 0)
        child = links[own + _CHILD]
        while child:
            children[links[child + _LABEL]], child = child, links[child + _SIBLING]
        for label in range(len(row) - 1):
            child = children[label]
            if child and odds[child + _TOTAL] != _NEVER:
                continue
            before = _OLD_BLANK if label == links[own + _LABEL] else _OLD_TOTAL
            score = row[label] + odds[own + before]
            if not score > (scores[0] if size == width else _NEVER):
                if child:
                    odds[child + _OLD_TOTAL] = odds[child + _OLD_BLANK] = _NEVER
                continue
            item = child if child else ~(own * len(row) + label)
            if child:
                _start(odds, child, score)
            if size < width:
                _push(scores, heap, size, score, item)
                size += 1
            else:
                if heap[0] >= 0:
                    _start(odds, heap[0], _NEVER)
                _replace_top(scores, heap, size, score, item)
    return size


@subroutine
def _spell(links: Span[int], prefix: int, merges_repeats: int, labels: Span[int]) -> None:
    count = 0
    while prefix:
        label, prefix = links[prefix + _LABEL], links[prefix + _PARENT]
        if not (merges_repeats and count and label == labels[count - 1]):
            labels[count] = label
            count += 1
    for k in range(count // 2):
        labels[k], labels[count - 1 - k] = labels[count - 1 - k], labels[k]
    fill(labels[count:], -1)


@inline
def _log_softmax(logits: Span[Any], row: Span[float]) -> None:
    peak, total = logits[0], 0.0
    for k in range(len(row)):
        peak = max(peak, logits[k])
    for k in range(len(row)):
        total += math.exp(logits[k] - peak)
    offset = peak + math.log(total)
    for k in range(len(row)):
        row[k] = logits[k] - offset


@cache
def _decoding(dtype: DType) -> Compiled:
    item = item_type(dtype)

    @task
    def decode(step: Step, start: int, stop: int) -> None:
        logits, lengths = elements(step.inputs[0], item), integers(step.inputs[1])
        shape = step.inputs[0].shape
        steps, batch, classes, width = shape[0], shape[1], shape[2], step.arguments[1]
        room = (steps * width + 1) * _ROW
        links, odds = temporary(step, room, np.int64), temporary(step, room, np.float64)
        beam, heap = temporary(step, width, np.int64), temporary(step, width, np.int64)
        scores, row = temporary(step, width, np.float64), temporary(step, classes, np.float64)
        children, paths = temporary(step, classes, np.int64), step.arguments[2]
        for sequence in range(start, stop):
            links[_LABEL], links[_CHILD], beam[0], size, free = -1, 0, 0, 1, _ROW
            odds[_TOTAL], odds[_BLANK], odds[_NOT_BLANK] = 0, 0, _NEVER
            for time in range(lengths[sequence]):
                _log_softmax(logits[(time * batch + sequence) * classes :], row)
                _stay(links, odds, beam[:size], row)
                size = _extend(links, odds, beam[:size], row, scores, heap, children)
                for left in range(size - 1, -1, -1):
                    beam[left] = heap[0]
                    if heap[0] < 0:
                        parent, label = divmod(~heap[0], classes)
                        links[free + _PARENT], links[free + _LABEL] = parent, label
                        links[free + _CHILD], links[free + _SIBLING] = 0, links[parent + _CHILD]
                        links[parent + _CHILD] = beam[left] = free
                        _start(odds, free, scores[0])
                        free += _ROW
                    _replace_top(scores, heap, left, scores[left], heap[left])
            if size < paths:
                raise Rejected("a sequence has fewer paths than were asked for")
            for path in range(paths):
                labels = elements(step.outputs[0], np.int32)[(path * batch + sequence) * steps :]
                _spell(links, beam[path], step.arguments[3], labels[:steps])
                elements(step.outputs[1], item)[sequence * paths + path] = odds[beam[path] + _TOTAL]

    return decode


@kernel
def _beam_search(step: Step) -> None:
    shape, lengths, paths = step.inputs[0].shape, integers(step.inputs[1]), step.arguments[2]
    steps, batch = shape[0], shape[1]
    if not step.inputs[0].size:
        raise Rejected("the logits are empty")
    if len(lengths) != batch:
        raise Rejected("each sequence needs one length")
    for k in range(batch):
        if lengths[k] > steps:
            raise Rejected("a sequence is longer than the logits")
    allocate_as(step, step.outputs[0], (paths, batch, steps))
    allocate_as(step, step.outputs[1], (batch, paths))
    parallel(step, step.arguments[0], batch, steps * batch * (100 + shape[2]) * step.arguments[1])


@binds("beam_search")
def beam_search(
    step: Instruction,
    logits: Register,
    lengths: Register,
    *,
    width: int,
    paths: int,
    merges_repeats: bool,
) -> Call:
    require(logits.dtype in (F32, F64), logits.rank == 3, lengths.is_index)
    require(1 <= paths <= width < 2**29)
    step.gives((I32, 3), (logits.dtype, 2))
    arguments = _decoding(logits.dtype), width, paths, merges_repeats
    return Call(_beam_search, [logits, lengths], arguments)
