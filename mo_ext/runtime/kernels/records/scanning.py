"""The first pass over examples, which decodes their values.

It accepts and rejects what TensorFlow's own parser does, which is not protobuf's. There the length
of a message is cut down to what encloses it, a map entry has exactly two fields, and a list is read
up to the end of its first packed run.
"""

import numpy as np

from ...jit.compiling import inline, subroutine
from ...jit.memory import fill
from ...jit.spans import Span, read_at
from ...jit.steps import Rejected, Step, elements, strings, task
from .batch import (
    BATCH_WORDS,
    BYTES,
    EXAMPLE,
    FEATURES,
    FLOATS,
    INTEGERS,
    KEYS,
    MALFORMED,
    MISSING,
    SEQUENCE_EXAMPLE,
    SPARSE,
    WRONG_TYPE,
    Tally,
    batch_of,
    blame,
    feature_at,
    tally_of,
    tile_of,
)
from .keys import find_key
from .wire import (
    BROKEN,
    DELIMITED,
    FIXED32,
    FIXED64,
    LOW_HALF,
    VARINT,
    ZERO,
    place_of,
    read_size,
    read_varint,
)

_FIRST, _SECOND = 1 << 3 | DELIMITED, 2 << 3 | DELIMITED
_ONE_INTEGER, _ONE_FLOAT = 1 << 3 | VARINT, 1 << 3 | FIXED32


@subroutine
def _read_unpacked(
    data: Span[int], at: int, end: int, tag: int, words: Span[int], used: int
) -> tuple[int, int]:
    while at < end:
        if tag == INTEGERS and data[at] == _ONE_INTEGER:
            words[used], at = read_varint(data, at + 1, end)
        elif tag == FLOATS and data[at] == _ONE_FLOAT and at + 5 <= end:
            words[used], at = read_at(data, at + 1, np.uint32), at + 5
        else:
            return BROKEN, used
        used += 1
    return at, used


@inline
def _read_values(
    data: Span[int], at: int, end: int, tag: int, grammar: int, words: Span[int], used: int
) -> tuple[int, int]:
    """Append the values of the list whose length is at `at`. Returns both new positions."""
    length, at = read_size(data, at, end)
    end = min(at + length, end)
    if tag == BYTES:
        while at < end:
            if data[at] != _FIRST:
                return BROKEN, used
            length, at = read_size(data, at + 1, end)
            words[used] = place_of(at, length)
            at, used = at + length, used + 1
    elif at >= end:
        at = BROKEN if length and grammar == SEQUENCE_EXAMPLE else at
    elif data[at] == _FIRST:
        length, at = read_size(data, at + 1, end)
        end = min(at + length, end)
        if tag == INTEGERS:
            while at < end:
                words[used], at = read_varint(data, at, end)
                used += 1
        else:
            last = end if grammar == SEQUENCE_EXAMPLE else at + (length & -4)
            while at < last:
                if at + 4 > end:
                    return BROKEN, used
                words[used] = read_at(data, at, np.uint32)
                at, used = at + 4, used + 1
    else:
        at, used = _read_unpacked(data, at, end, tag, words, used)
    return at if at <= end else BROKEN, used


@subroutine
def _read_steps(
    data: Span[int], at: int, end: int, tag: int, grammar: int, words: Span[int], used: int
) -> tuple[int, int]:
    """Append the steps of a `FeatureList`. Returns its cell, and how many words are now used."""
    cell = used << 32
    while at < end:
        length, after = read_size(data, at + 1, end)
        if data[at] != _FIRST or after > end or length == 1:
            return MALFORMED, used
        at, first, used = after, used, used + 1
        if length and (at == end or data[at] != tag):
            return WRONG_TYPE, used
        if length == 2:
            length, at = read_size(data, at + 1, end)
            at = BROKEN if length else at
        elif length:
            at, used = _read_values(data, at + 1, min(at + length, end), tag, grammar, words, used)
        words[first] = used - first - 1
        cell += 1
    return cell if at == end else MALFORMED, used


@subroutine
def _skip_field(data: Span[int], at: int) -> int:
    tag, at = read_size(data, at, len(data))
    if tag & 7 == FIXED64 or tag & 7 == FIXED32:
        return at + (8 if tag & 7 == FIXED64 else 4)
    length, at = read_size(data, at, len(data))
    if at == BROKEN or tag & 7 == VARINT:
        return at
    if tag & 7 != DELIMITED:
        return BROKEN
    return at if length >> 31 else min(at + length, len(data))


@subroutine
def _unusual_entry(data: Span[int], at: int, end: int, grammar: int) -> tuple[int, int, int, int]:
    """`_read_entry` for any order of the two fields, and any spelling of their tags."""
    key = key_length = start = stop = 0
    for expected in _FIRST, _SECOND:
        tag, after = read_size(data, at, end)
        is_wrong = grammar == SEQUENCE_EXAMPLE and (tag != expected or after != at + 1)
        if is_wrong or (tag != _FIRST and tag != _SECOND):
            return 0, 0, BROKEN, 0
        length, at = read_size(data, after, end)
        if tag == _FIRST:
            key, key_length = at, length
        else:
            start, stop = at, at + length
        at += length
    return key, key_length, start if at == end else BROKEN, stop


@inline
def _read_entry(data: Span[int], at: int, end: int, grammar: int) -> tuple[int, int, int, int]:
    """The start and the length of a map entry's key, and the start and the end of its value."""
    if at + 4 <= end and data[at] == _FIRST and data[at + 1] < 0x80:
        after = at + 2 + data[at + 1]
        if after < end and data[after] == _SECOND:
            length, start = read_size(data, after + 1, end)
            return at + 2, after - at - 2, start if start + length == end else BROKEN, end
    return _unusual_entry(data, at, end, grammar)


@inline
def _scan_record(
    step: Step, data: Span[int], cells: Span[int], rows: int, words: Span[int], used: int
) -> int:
    """Set every `rows`th cell. Returns how many words are now used, or -1 if it is malformed."""
    index, keys = step.state[BATCH_WORDS:], strings(step.inputs[KEYS])
    table, grammar = elements(step.inputs[FEATURES], np.int64), batch_of(step).grammar
    at = ZERO
    while at < len(data):
        is_list = ZERO + (grammar == SEQUENCE_EXAMPLE and data[at] == _SECOND)
        if data[at] != _FIRST and not is_list:
            at = _skip_field(data, at)
            continue
        length, at = read_size(data, at + 1, len(data))
        map_end = min(at + length, len(data))
        while at < map_end:
            length, first = read_size(data, at + 1, map_end)
            if data[at] != _FIRST:
                return -1
            at = min(first + length, map_end)
            key, key_length, start, stop = _read_entry(data, first, at, grammar)
            if start == BROKEN:
                return -1
            number = find_key(index, keys, data, key, key_length, is_list)
            if number < 0:
                continue
            feature, cell = feature_at(table, number), used << 32
            if is_list:
                cell, used = _read_steps(data, start, stop, feature.tag, grammar, words, used)
            elif start == stop:
                # A feature without a kind is empty for some parsers, and absent for the others.
                if grammar != SEQUENCE_EXAMPLE and (grammar != EXAMPLE or feature.layout < SPARSE):
                    continue
            elif data[start] == feature.tag:
                before = used
                start, used = _read_values(data, start + 1, stop, feature.tag, grammar, words, used)
                cell = MALFORMED if start == BROKEN else cell + used - before
            elif data[start] in (BYTES, FLOATS, INTEGERS) or grammar == SEQUENCE_EXAMPLE:
                cell = WRONG_TYPE
            else:
                return -1
            cells[number * rows] = cell
    return used if at == len(data) else -1


@subroutine
def _tally_steps(tally: Tally, cells: Span[int], words: Span[int]) -> None:
    tally.steps, tally.most_steps = tally.values, tally.most_values
    tally.values = tally.most_values = 0
    for row in range(len(cells)):
        at = cells[row] >> 32
        for _ in range(cells[row] & LOW_HALF):
            tally.values += words[at]
            tally.most_values = max(tally.most_values, words[at])
            at += 1 + words[at]


@task
def scan_tiles(step: Step, start: int, stop: int) -> None:
    batch, table = batch_of(step), elements(step.inputs[FEATURES], np.int64)
    for tile in range(start, stop):
        records, cells, words = tile_of(step, tile)
        rows, used = len(records), ZERO + 1  # so that no cell of a present feature is zero
        fill(cells, MISSING)
        for row in range(rows):
            used = _scan_record(
                step, records[row], cells[min(row, len(cells)) :], rows, words, used
            )
            if used < 0:
                blame(step, tile * batch.tile_rows + row, 0, 0)
                raise Rejected("record {row} is not a valid {message}")
        for number in range(batch.feature_count):
            own, total, most = cells[number * rows : (number + 1) * rows], 0, 0
            for row in range(rows):
                total, most = total + (own[row] & LOW_HALF), max(most, own[row] & LOW_HALF)
            tally = tally_of(batch, tile, number)
            tally.values, tally.most_values, tally.steps, tally.most_steps = total, most, 0, 0
            if feature_at(table, number).is_list:
                _tally_steps(tally, own, words)
