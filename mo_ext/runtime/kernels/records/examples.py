"""Parsing of `Example`s and `SequenceExample`s: the step that runs both passes."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from ...jit.compiling import inline, subroutine
from ...jit.memory import allocate, temporary
from ...jit.spans import Span, copy
from ...jit.steps import Rejected, Step, Tensor, elements, integers, kernel, strings
from ...jit.threads import parallel
from ...plan.binding import (
    F32,
    I32,
    I64,
    STRING,
    U8,
    Call,
    DType,
    Instruction,
    Register,
    Stored,
    binds,
    require,
)
from .batch import (
    BATCH_WORDS,
    BYTES,
    FEATURE_WORDS,
    FEATURES,
    FIRST_DEFAULT,
    FIXED,
    FLOATS,
    INTEGERS,
    KEYS,
    MOST_TILE_ROWS,
    PADDED,
    RECORDS,
    SPARSE,
    TALLY_WORDS,
    Feature,
    batch_of,
    blame,
    feature_at,
    tally_of,
)
from .keys import add_key, index_words
from .scanning import scan_tiles
from .wire import LOW_HALF
from .writing import write_features, write_lists

_GRAMMAR, _SCAN, _WRITE, _WRITE_LISTS, _FIRST_SIZE = range(5)
_TAGS = {STRING: BYTES, F32: FLOATS, I64: INTEGERS}
_LAYOUTS = ("fixed", "padded", "sparse", "ragged")
_GRAMMARS = ("example", "single_example", "sequence_example")


@subroutine
def _allocate_vector(step: Step, y: Tensor, length: int) -> None:
    y.shape[0] = length
    allocate(step, y)


@inline
def _allocate_parts(step: Step, number: int, feature: Feature, sizes: Span[int]) -> Span[int]:
    """`sizes` starts with the shape of a dense feature. Returns what follows that."""
    batch, parts, rows = batch_of(step), step.outputs[feature.output :], step.inputs[RECORDS].size
    values = most_values = steps = most_steps = 0
    for tile in range(len(batch.word_starts) - 1):
        tally = tally_of(batch, tile, number)
        tally.values, values = values, values + tally.values
        tally.steps, steps = steps, steps + tally.steps
        most_values = max(most_values, tally.most_values)
        most_steps = max(most_steps, tally.most_steps)
    if feature.layout == SPARSE:
        rank = parts[0].shape[1] = 2 + feature.is_list
        _allocate_vector(step, parts[0], values)
        _allocate_vector(step, parts[1], values)
        _allocate_vector(step, parts[2], rank)
        extent = elements(parts[2], np.int64)
        extent[0], extent[1] = rows, most_steps
        extent[rank - 1] = most_values
    elif feature.layout > SPARSE:
        _allocate_vector(step, parts[0], values)
        for k in range(1, 2 + feature.is_list):
            _allocate_vector(step, parts[k], 1 + (rows if k == 1 else steps))
            integers(parts[k])[0] = 0
    else:
        own = parts[0].shape[1 + (feature.layout == PADDED) :]
        copy(own, sizes[: len(own)])
        sizes = sizes[len(own) :]
        if feature.is_list:
            parts[0].shape[1] = most_steps
            _allocate_vector(step, parts[1], rows)
        elif not _default_fits(step.inputs[feature.default], feature, own):
            blame(step, 0, number, 0)
            raise Rejected("the default of the feature {key} does not fit it")
        elif feature.layout == PADDED:
            parts[0].shape[1] = most_values // feature.width
        _allocate_vector(step, parts[0], rows)
    return sizes


@inline
def _default_fits(default: Tensor, feature: Feature, shape: Span[int]) -> bool:
    if feature.layout != FIXED:
        return default.size == 1
    fits = len(default.shape) == len(shape)
    for axis in range(len(shape) if fits else 0):
        fits &= default.shape[axis] == shape[axis]
    return fits or not default.size


@kernel
def _parse_examples(step: Step) -> None:
    batch, records = batch_of(step), strings(step.inputs[RECORDS])
    table, keys = elements(step.inputs[FEATURES], np.int64), strings(step.inputs[KEYS])
    rows, count = len(records), len(keys)
    if not batch.is_indexed:
        for number in range(count):
            add_key(step.state[BATCH_WORDS:], keys, number, feature_at(table, number).is_list)
        batch.is_indexed, batch.grammar, batch.feature_count = 1, step.arguments[_GRAMMAR], count
    batch.tile_rows = max(1, min(rows // 4, MOST_TILE_ROWS))
    tiles = (rows + batch.tile_rows - 1) // batch.tile_rows
    starts = batch.word_starts = temporary(step, tiles + 1, np.int64)
    starts[0] = size = 0
    for row in range(rows):
        size += len(records[row]) + 1  # each value takes at least a byte
        starts[row // batch.tile_rows + 1] = size
    batch.decoded = temporary(step, size, np.int64)
    batch.cells = temporary(step, rows * count, np.int64)
    batch.tallies = temporary(step, tiles * count * TALLY_WORDS, np.int64)
    parallel(step, step.arguments[_SCAN], tiles, size + rows * count)
    sizes = step.arguments[_FIRST_SIZE:]
    for number in range(count):
        sizes = _allocate_parts(step, number, feature_at(table, number), sizes)
    for writer in range(_WRITE, _WRITE_LISTS + 1):
        if step.arguments[writer]:
            parallel(step, step.arguments[writer], tiles, size // 4 + 4 * rows * count)


def _part_types(
    layout: int, dtype: DType, rank: int, is_list: bool, splits_type: DType
) -> Iterator[tuple[DType, int]]:
    if layout == SPARSE:
        yield from ((I64, 2), (dtype, 1), (I64, 1))
    elif layout > SPARSE:
        yield from ((dtype, 1), *[(splits_type, 1)] * (1 + is_list))
    else:
        yield from ((dtype, 1 + (layout == PADDED) + rank), *[(I64, 1)] * is_list)


def _constant_strings(texts: Sequence[bytes]) -> Register:
    ends = np.cumsum([*map(len, texts)], dtype=I32)
    return Register(STRING, [len(texts)], Stored(np.frombuffer(b"".join(texts), U8), ends=ends))


@binds("parse_examples")
def parse_examples(
    step: Instruction,
    records: Register,
    defaults: Sequence[Register],
    *,
    features: Sequence[Any],
    grammar: str,
) -> Call:
    require(records.dtype == STRING, records.rank == 1)
    table: list[int] = []
    types: list[tuple[DType, int]] = []
    sizes: list[int] = []
    unclaimed = enumerate(defaults, FIRST_DEFAULT)
    for _, layout_name, dtype, shape, is_list, is_required, splits_type in features:
        layout, width, position = _LAYOUTS.index(layout_name), prod(shape), 0
        require(type(is_list) is bool, splits_type in (I32, I64), min(shape, default=0) >= 0)
        require(width <= LOW_HALF, not is_list if layout == FIXED else width)
        require(layout < SPARSE or not shape)
        if layout < SPARSE and not is_list:
            position, default = next(unclaimed, (0, records))
            require(position, default.dtype == dtype)
        table += _TAGS[dtype], layout, is_list, is_required, width, position, len(types)
        types += _part_types(layout, dtype, len(shape), is_list, splits_type)
        sizes += shape
    assert len(table) == FEATURE_WORDS * len(features)
    step.gives(*types)

    def explain(problem: str, row: int, detail: int) -> str:
        facts = {"row": row, "message": "SequenceExample" if "sequence" in grammar else "Example"}
        if "{key}" in problem:
            key, layout, dtype, shape, is_list, *_ = features[detail & LOW_HALF]
            steps = "{} in each step" if is_list else "a multiple of {}"
            facts |= {
                "key": repr(key.decode(errors="backslashreplace")),
                "type": {STRING: "bytes", F32: "floats", I64: "int64"}[dtype],
                "count": detail >> 32,
                "width": (steps if layout == "padded" else "{}").format(prod(shape)),
            }
        return f"{step.node}: {problem.format_map(facts)}"

    keys = _constant_strings([feature[0] for feature in features])
    lists = write_lists if any(feature[4] for feature in features) else 0
    return Call(
        _parse_examples,
        [records, keys, Register.of(np.array(table, I64)), *defaults],
        [_GRAMMARS.index(grammar), scan_tiles, write_features, lists, *sizes],
        BATCH_WORDS + index_words(len(features)),
        explain=explain,
    )
