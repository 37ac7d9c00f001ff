"""The second pass over examples, which checks each feature and writes its tensors."""

import numpy as np

from ...jit.compiling import inline, subroutine
from ...jit.memory import fill
from ...jit.spans import Span, copy, on_stack
from ...jit.steps import Rejected, Step, Tensor, elements, integers, raw_bytes, strings, task
from .batch import (
    BYTES,
    FEATURES,
    FIXED,
    INTEGERS,
    MALFORMED,
    MISSING,
    MOST_TILE_ROWS,
    PADDED,
    RAGGED,
    SPARSE,
    WRONG_TYPE,
    Feature,
    batch_of,
    blame,
    feature_at,
    tally_of,
    tile_of,
)
from .padding import pad
from .wire import LOW_HALF, text_at


@subroutine
def _reject(step: Step, row: int, number: int, cell: int) -> None:
    blame(step, row, number, cell & LOW_HALF)
    if cell == MISSING:
        raise Rejected("record {row} lacks the feature {key}, which has no default")
    if cell == MALFORMED:
        raise Rejected("the feature {key} of record {row} is malformed")
    if cell == WRONG_TYPE:
        raise Rejected("the feature {key} of record {row} is not a list of {type}")
    raise Rejected("the feature {key} of record {row} has {count} values, but takes {width}")


@inline
def _put(y: Tensor, at: int, tag: int, words: Span[int], record: Span[int]) -> None:
    if tag == BYTES:
        texts = strings(y)
        for k in range(len(words)):
            texts[at + k] = text_at(record, words[k])
    elif tag == INTEGERS:
        copy(elements(y, np.int64)[at:], words)
    else:
        floats = elements(y, np.uint32)
        for k in range(len(words)):
            floats[at + k] = words[k]


@inline
def _values(words: Span[int], cell: int) -> Span[int]:
    return words[cell >> 32 : (cell >> 32) + (cell & LOW_HALF)]


@subroutine
def _write_dense(step: Step, tile: int, number: int, feature: Feature) -> None:
    records, cells, words = tile_of(step, tile)
    y, first = step.outputs[feature.output], tile * batch_of(step).tile_rows
    default, width = raw_bytes(step.inputs[feature.default]), feature.width
    room = width if feature.layout == FIXED else y.shape[1] * width
    for k in range(len(records)):
        cell, at = cells[number * len(records) + k], (first + k) * room
        count = cell & LOW_HALF
        if feature.layout == PADDED:
            is_wrong = count % width != 0
        else:
            is_wrong = count != width if cell else not len(default)
        if cell < 0 or is_wrong:
            _reject(step, first + k, number, cell)
        _put(y, at, feature.tag, _values(words, cell), records[k])
        if count < room:
            pad(raw_bytes(y)[(at + count) * y.item_size : (at + room) * y.item_size], default)


@subroutine
def _write_entries(step: Step, tile: int, number: int, feature: Feature) -> None:
    """One loop goes over all values: the end of a loop for each row would be hard to predict."""
    records, cells, words = tile_of(step, tile)
    first, start = tile * batch_of(step).tile_rows, tally_of(batch_of(step), tile, number).values
    is_sparse, tag = feature.layout == SPARSE, feature.tag
    y = step.outputs[feature.output + is_sparse]
    positions = step.outputs[feature.output + 1 - is_sparse]
    own, filled = cells[number * len(records) :], on_stack(MOST_TILE_ROWS, np.int64)
    stop, count = start, 0
    for k in range(len(records)):
        if own[k] < 0:
            _reject(step, first + k, number, own[k])
        filled[count] = own[k] << 32 | k
        stop, count = stop + (own[k] & LOW_HALF), count + (own[k] & LOW_HALF != 0)
        if not is_sparse:
            integers(positions)[first + k + 1] = stop
    texts, numbers, floats = strings(y), elements(y, np.int64), elements(y, np.uint32)
    indices, turn, column = elements(positions, np.int64), 0, 0
    for at in range(start, stop):
        length, k = filled[turn] >> 32, filled[turn] & LOW_HALF
        word = words[(own[k] >> 32) + column]
        if tag == BYTES:
            texts[at] = text_at(records[k], word)
        elif tag == INTEGERS:
            numbers[at] = word
        else:
            floats[at] = word
        if is_sparse:
            indices[2 * at], indices[2 * at + 1] = first + k, column
        goes_on = column + 1 - length >> 63
        turn, column = turn + 1 + goes_on, column + 1 & goes_on


@task
def write_features(step: Step, start: int, stop: int) -> None:
    table = elements(step.inputs[FEATURES], np.int64)
    for tile in range(start, stop):
        for number in range(batch_of(step).feature_count):
            feature = feature_at(table, number)
            if feature.is_list:
                continue
            if feature.layout >= SPARSE:
                _write_entries(step, tile, number, feature)
            else:
                _write_dense(step, tile, number, feature)


@inline
def _write_list(step: Step, tile: int, number: int, feature: Feature) -> None:
    records, cells, words = tile_of(step, tile)
    tally, layout, parts = tally_of(batch_of(step), tile, number), feature.layout, step.outputs
    parts = parts[feature.output :]
    y, at, steps_before = parts[np.int64(layout == SPARSE)], tally.values, tally.steps
    for k in range(len(records)):
        cell, row = cells[number * len(records) + k], tile * batch_of(step).tile_rows + k
        if cell < 0 or (cell == MISSING and feature.is_required):
            _reject(step, row, number, cell)
        source, steps = cell >> 32, cell & LOW_HALF
        if layout == PADDED:
            room = y.shape[1] * feature.width
            at, integers(parts[1])[row] = row * room, steps
            fill(raw_bytes(y)[at * y.item_size : (at + room) * y.item_size], 0)
        elif layout == RAGGED:
            integers(parts[1])[row + 1] = steps_before + steps
        for position in range(steps):
            count = words[source]
            if layout == PADDED and count != feature.width:
                _reject(step, row, number, 1 << 32 | count)
            _put(y, at, feature.tag, words[source + 1 : source + 1 + count], records[k])
            if layout == RAGGED:
                integers(parts[2])[steps_before + position + 1] = at + count
            elif layout == SPARSE:
                for column in range(count):
                    index = elements(parts[0], np.int64)[3 * (at + column) :]
                    index[0], index[1], index[2] = row, position, column
            source, at = source + 1 + count, at + count
        steps_before += steps


@task
def write_lists(step: Step, start: int, stop: int) -> None:
    table = elements(step.inputs[FEATURES], np.int64)
    for tile in range(start, stop):
        for number in range(batch_of(step).feature_count):
            if feature_at(table, number).is_list:
                _write_list(step, tile, number, feature_at(table, number))
