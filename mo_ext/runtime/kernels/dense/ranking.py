"""The best k elements of each row, and of each row of a product that is too large to store.

A heap holds the best so far, with the worst of them on top. Most of a long row only meets a
vectorized comparison with that one.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import float32

from ...jit.compiling import Compiled, inline, subroutine
from ...jit.memory import allocate, fill, temporary
from ...jit.spans import Span, copy, item_type, on_stack, span
from ...jit.steps import Rejected, Step, elements, integers, kernel, product, task
from ...jit.threads import parallel
from ...jit.vectors import VectorType, any_above, splat, store
from ...plan.binding import F32, F64, I32, I64, Call, DType, Instruction, Register, binds, require
from .matmul import PANEL_WIDTHS, TILE_ROWS, laid_out, row_starts, tile_functions

_RUN = 32
_NOWHERE = 2**31 - 1  # the position of a place in a heap that is not filled yet


def _heap_functions(is_min: bool) -> tuple[Any, Any, Any, Any]:
    @inline
    def beats(a: Any, b: Any) -> bool:
        return (a < b if is_min else a > b) | ((a == a) & (b != b))  # type: ignore[no-any-return]

    @inline
    def precedes(a: Any, at: int, b: Any, other: int) -> bool:
        return beats(a, b) | (~beats(b, a) & (at < other))  # type: ignore[return-value]

    @subroutine
    def sink(values: Span[Any], places: Span[int], hole: Any, value: Any, place: Any) -> None:
        """Put an element into the heap at `hole`, or as far below it as it belongs."""
        child = 2 * hole + 1
        while child < len(values):
            other = min(child + 1, len(values) - 1)
            child += precedes(values[child], places[child], values[other], places[other])
            if not precedes(value, place, values[child], places[child]):
                break
            values[hole], places[hole] = values[child], places[child]
            hole, child = child, 2 * child + 1
        values[hole], places[hole] = value, place

    @inline
    def offer(values: Span[Any], places: Span[int], value: Any, place: int) -> None:
        if precedes(value, place, values[0], places[0]):
            sink(values, places, np.int64(0), value, place)

    @inline
    def put_in_order(values: Span[Any], places: Span[int]) -> None:
        for last in range(len(values) - 1, 0, -1):
            value, place = values[last], np.int64(places[last])
            values[last], places[last] = values[0], places[0]
            sink(values[:last], places[:last], np.int64(0), value, place)

    return beats, sink, offer, put_in_order


@cache
def _ranker(dtype: DType, is_min: bool) -> Compiled:
    item, (beats, sink, offer, put_in_order) = item_type(dtype), _heap_functions(is_min)

    @task
    def rank_rows(step: Step, start: int, stop: int) -> None:
        length, k = step.state[0], step.state[1]
        for number in range(start, stop):
            row = elements(step.inputs[0], item)[number * length : (number + 1) * length]
            values = elements(step.outputs[0], item)[number * k : (number + 1) * k]
            places = elements(step.outputs[1], np.int32)[number * k : (number + 1) * k]
            for at in range(k - 1, -1, -1):
                sink(values, places, at, row[at], at)
            for first in range(k, length, _RUN):
                run, worst, is_better = row[first : min(first + _RUN, length)], values[0], False
                for at in range(len(run)):
                    is_better |= beats(run[at], worst)
                for at in range(len(run) if is_better else 0):
                    offer(values, places, run[at], first + at)
            put_in_order(values, places)

    return rank_rows


@subroutine
def _allocate_results(step: Step, length: int) -> int:
    """Returns the number of rows."""
    shape, given = step.inputs[0].shape, integers(step.inputs[1])
    if len(given) != 1:
        raise Rejected("k must be a scalar")
    step.state[0], step.state[1] = length, max(0, min(given[0], length))
    for port in range(2):
        y = step.outputs[port]
        copy(y.shape, shape)
        y.shape[len(shape) - 1] = step.state[1]
        allocate(step, y)
    return product(shape[: len(shape) - 1]) if step.state[1] else 0


@kernel
def _ranked(step: Step) -> None:
    x = step.inputs[0]
    rows = _allocate_results(step, x.shape[len(x.shape) - 1])
    parallel(step, step.arguments[0], rows, x.size // 2 + 100 * step.outputs[0].size)


@binds("ranked")
def ranked(step: Instruction, x: Register, k: Register, *, mode: str) -> Call | None:
    require(x.rank, k.is_index)
    step.gives((x.dtype, x.rank), (I32, x.rank))
    if x.dtype not in (F32, F64, I32, I64):
        return None
    return Call(_ranked, [x, k], [_ranker(x.dtype, mode == "min")], 2)


_WIDTH = PANEL_WIDTHS[-1]
_SCORES = VectorType(float32, _WIDTH)
_six_rows, _one_row = tile_functions(_WIDTH, is_packed=True)
_, _, _offer, _put_in_order = _heap_functions(is_min=False)
_ROWS, _SEGMENTS, _VALUES, _PLACES = range(2, 6)
_PANELS_IN_CACHE = 16  # which all queries meet before the next are loaded
_FEWEST_IN_SEGMENT = 1 << 13
_BLOCK_ROWS = 16 * TILE_ROWS


@inline
def _heap(step: Step, segment: int, row: int) -> tuple[Span[float], Span[int]]:
    """Each segment of the items has its own heap for each query."""
    k, state = step.state[1], step.state
    total, first = state[_SEGMENTS] * state[_ROWS] * k, (segment * state[_ROWS] + row) * k
    values, places = span(state[_VALUES], total, np.float32), span(state[_PLACES], total, np.int32)
    return values[first : first + k], places[first : first + k]


@subroutine
def _offer_all(values: Span[float], places: Span[int], scores: Span[float], first: int) -> None:
    for at in range(len(scores)):
        _offer(values, places, scores[at], first + at)


@inline
def _consider(step: Step, segment: int, row: int, scores: Any, first: int) -> None:
    values, places = _heap(step, segment, row)
    if any_above(scores, values[0]) or places[0] == _NOWHERE:
        room = on_stack(_WIDTH, np.float32)
        store(scores, room, 0, None)
        _offer_all(values, places, room[: min(_WIDTH, step.state[0] - first)], first)


@task
def _search_segments(step: Step, start: int, stop: int) -> None:
    queries, items = elements(step.inputs[0], np.float32), elements(step.inputs[2], np.float32)
    panels, depth = step.inputs[2].shape[0], step.inputs[2].shape[1]
    segments, zero, sizes = step.state[_SEGMENTS], splat(_SCORES, 0), (depth, _WIDTH, _WIDTH)
    for unit in range(start, stop):
        block, segment = divmod(unit, segments)
        top, bottom = block * _BLOCK_ROWS, min((block + 1) * _BLOCK_ROWS, step.state[_ROWS])
        for row in range(top, bottom):
            values, places = _heap(step, segment, row)
            fill(values, np.nan)
            fill(places, _NOWHERE)
        end = panels * (segment + 1) // segments
        for group in range(panels * segment // segments, end, _PANELS_IN_CACHE):
            for row in range(top, bottom, TILE_ROWS):
                starts = row_starts(row, bottom - 1, depth)
                for panel in range(group, min(group + _PANELS_IN_CACHE, end)):
                    b, first = items[panel * depth * _WIDTH :], panel * _WIDTH
                    if row == bottom - 1:
                        scores = _one_row(queries, starts[0], 1, b, sizes, zero)
                        _consider(step, segment, row, scores, first)
                        continue
                    tile = _six_rows(queries, starts, 1, b, sizes, zero)
                    for own in range(min(TILE_ROWS, bottom - row)):
                        _consider(step, segment, row + own, tile[own], first)


@kernel
def _ranked_products(step: Step) -> None:
    queries, items, count, state = step.inputs[0], step.inputs[2], step.arguments[1], step.state
    if queries.shape[len(queries.shape) - 1] != items.shape[1]:
        raise Rejected("the inner sizes of the matrices differ")
    rows = _allocate_results(step, count)
    k, blocks = state[1], -(-rows // _BLOCK_ROWS)
    wanted = -(-4 * step.worker.threads // max(blocks, 1))
    segments = max(1, min(wanted, count // max(_FEWEST_IN_SEGMENT, 64 * k)))
    state[_ROWS], state[_SEGMENTS] = rows, segments
    state[_VALUES] = temporary(step, segments * rows * k, np.float32).address
    state[_PLACES] = temporary(step, segments * rows * k, np.int32).address
    parallel(step, step.arguments[0], blocks * segments, items.size * (rows + 8) // 40)
    for row in range(rows):
        values, places = _heap(step, np.int64(0), row)  # type: ignore[arg-type]
        for segment in range(1, segments):
            more, their_places = _heap(step, segment, row)
            for at in range(k):
                _offer(values, places, more[at], np.int64(their_places[at]))
        _put_in_order(values, places)
        copy(elements(step.outputs[0], np.float32)[row * k :], values)
        copy(elements(step.outputs[1], np.int32)[row * k :], places)


@binds("ranked_products")
def ranked_products(
    step: Instruction, queries: Register, candidates: Register, k: Register, *, transposes: bool
) -> Call:
    require(queries.rank, queries.dtype == candidates.dtype == F32, k.is_index)
    require(candidates.stored, candidates.rank == 2)
    step.gives((F32, queries.rank), (I32, queries.rank))
    items, count = laid_out(step, candidates, transposes, _WIDTH), candidates.shape[not transposes]
    return Call(_ranked_products, [queries, k, items], [_search_segments, count or 0], 6)
