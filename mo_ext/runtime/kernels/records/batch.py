"""What the two passes over a batch of examples share.

The first pass decodes each wanted value into one word: an integer, a float's bits, or a string's
place in its record. Once the totals have sized the outputs, the second copies the words there.
Both go through the rows in tiles, which stay in cache and which threads share out.
"""

from ...jit.compiling import inline
from ...jit.spans import Span
from ...jit.steps import Step, strings
from ...jit.structs import Struct, struct_at

MOST_TILE_ROWS = 32
BYTES, FLOATS, INTEGERS = 0x0A, 0x12, 0x1A
"""The tags of the three lists that a `Feature` message can hold."""
FIXED, PADDED, SPARSE, RAGGED = range(4)
EXAMPLE, SINGLE_EXAMPLE, SEQUENCE_EXAMPLE = range(3)
RECORDS, KEYS, FEATURES, FIRST_DEFAULT = range(4)
"""The step's inputs."""

# A cell describes one feature of one record: the position of its first word in the upper half, and
# in the lower how many values it has, or how many steps. Each step is a count and then its values.
# A fault only marks the cell, since a later entry with the same key would replace it.
MISSING, MALFORMED, WRONG_TYPE = 0, -1 << 32, -2 << 32


class Feature(Struct):
    tag: int
    layout: int
    is_list: int
    is_required: int
    width: int
    """The number of values in a fixed feature, or in a step of a padded one."""
    default: int
    """Its default among the step's inputs, if it has one."""
    output: int
    """Its first part among the step's outputs."""


class Tally(Struct):
    """Of one feature in one tile. Before the second pass, sums become those of earlier tiles."""

    values: int
    most_values: int
    steps: int
    most_steps: int


class Batch(Struct):
    """The start of the step's state. The index of the keys follows."""

    is_indexed: int
    grammar: int
    feature_count: int
    tile_rows: int
    cells: Span[int]
    tallies: Span[int]
    decoded: Span[int]
    word_starts: Span[int]
    """Where each tile's words start, and the last one's end."""


_FEATURE, _TALLY, _BATCH = Feature.kind, Tally.kind, Batch.kind
FEATURE_WORDS, TALLY_WORDS, BATCH_WORDS = Feature.words, Tally.words, Batch.words


@inline
def batch_of(step: Step) -> Batch:
    return struct_at(step.state.address, _BATCH)  # type: ignore[no-any-return]


@inline
def feature_at(table: Span[int], number: int) -> Feature:
    first = number * FEATURE_WORDS
    return struct_at(table[first : first + FEATURE_WORDS].address, _FEATURE)  # type: ignore[no-any-return]


@inline
def tally_of(batch: Batch, tile: int, number: int) -> Tally:
    first = (tile * batch.feature_count + number) * TALLY_WORDS
    return struct_at(batch.tallies[first : first + TALLY_WORDS].address, _TALLY)  # type: ignore[no-any-return]


@inline
def tile_of(step: Step, tile: int) -> tuple[Span[Span[int]], Span[int], Span[int]]:
    """Its records, its cells by feature and then by row, and its words."""
    batch, records = batch_of(step), strings(step.inputs[RECORDS])
    first = tile * batch.tile_rows
    last = min(first + batch.tile_rows, len(records))
    cells = batch.cells[first * batch.feature_count : last * batch.feature_count]
    words = batch.decoded[batch.word_starts[tile] : batch.word_starts[tile + 1]]
    return records[first:last], cells, words


@inline
def blame(step: Step, row: int, number: int, count: int) -> None:
    """Leave the row, the feature and its number of values for the error that follows."""
    step.worker.details[0], step.worker.details[1] = row, count << 32 | number
