"""Products with a stored matrix, row by row, that pass over the zeros of the left one.

That suits the wide rows of indicator columns. The terms are added in the order of `matmul.py`, so
a row's answer is the same either way.
"""

from functools import cache

import numpy as np
from numba import float32

from ...jit.compiling import Compiled, inline, subroutine
from ...jit.spans import Span, on_stack
from ...jit.steps import Step, elements, task
from ...jit.vectors import VectorType, at_least, load, multiply_add, splat, store

COLUMNS, HAS_BIAS, RECTIFIES = range(3)
"""The first arguments of a product's step."""

_LEAST_SPARSE_DEPTH = 128
_ELEMENTS_PER_ENTRY = 6  # a sparser matrix is quicker row by row than in tiles
_LISTED, _GROUP = 1024, 16


@subroutine
def entries_in_a_row(a: Span[float], rows: int, depth: int) -> int:
    """About how many are not zero, or -1 if the product is quicker in tiles."""
    if depth < _LEAST_SPARSE_DEPTH:
        return -1
    count, samples = 0, min(rows, 3)
    for sample in range(samples):
        row = a[rows * sample // samples * depth :]
        for k in range(depth):
            count += row[k] != 0
    return count // samples if count * _ELEMENTS_PER_ENTRY <= samples * depth else -1


@subroutine
def _list_entries(row: Span[float], start: int, places: Span[int]) -> tuple[int, int]:
    """Lists the places from `start` on that are not zero. Gives their count, and where it ended."""
    count = 0
    while start < len(row) and count <= _LISTED - _GROUP:
        stop, has_any = min(start + _GROUP, len(row)), start + _GROUP > len(row)
        if not has_any:
            for k in range(_GROUP):
                has_any |= row[start + k] != 0
        for k in range(start, stop if has_any else start):
            places[count] = k
            count += row[k] != 0
        start = stop
    return count, start


@cache
def by_rows(width: int) -> Compiled:
    """The task for a right matrix in panels of that width. A unit is one panel of one row."""
    vector = VectorType(float32, width)

    @inline
    def add_terms(
        row: Span[float], places: Span[int], b: Span[float], y: Span[float], at: int, last: int
    ) -> None:
        """Into four panels from column `at` on. That at `last` stands in for the missing ones."""
        at1, at2, at3 = min(at + width, last), min(at + 2 * width, last), min(at + 3 * width, last)
        n, depth = len(y), len(row)
        c0, c1 = load(vector, y, at, n - at), load(vector, y, at1, n - at1)
        c2, c3 = load(vector, y, at2, n - at2), load(vector, y, at3, n - at3)
        b0, b1, b2, b3 = b[at * depth :], b[at1 * depth :], b[at2 * depth :], b[at3 * depth :]
        for entry in range(len(places)):
            k = places[entry]
            factor = splat(vector, row[k])
            c0 = multiply_add(factor, load(vector, b0, k * width, None), c0)
            c1 = multiply_add(factor, load(vector, b1, k * width, None), c1)
            c2 = multiply_add(factor, load(vector, b2, k * width, None), c2)
            c3 = multiply_add(factor, load(vector, b3, k * width, None), c3)
        store(c0, y, at, n - at)
        store(c1, y, at1, n - at1)
        store(c2, y, at2, n - at2)
        store(c3, y, at3, n - at3)

    @task
    def multiply(step: Step, start: int, stop: int) -> None:
        a, b = elements(step.inputs[0], np.float32), elements(step.inputs[1], np.float32)
        bias, result = elements(step.inputs[2], np.float32), elements(step.outputs[0], np.float32)
        panels, depth = step.inputs[1].shape[0], step.inputs[1].shape[1]
        n, places = step.arguments[COLUMNS], on_stack(_LISTED, np.int64)
        has_bias, rectifies = step.arguments[HAS_BIAS], step.arguments[RECTIFIES]
        for number in range(start // panels, -(-stop // panels)):
            row, y = a[number * depth : (number + 1) * depth], result[number * n : (number + 1) * n]
            first = max(start - number * panels, 0) * width
            end = min(stop - number * panels, panels) * width
            for at in range(first, end, width):
                shift = load(vector, bias, at, n - at) if has_bias else splat(vector, 0)
                store(shift, y, at, n - at)
            done = 0
            while done < depth:
                count, done = _list_entries(row, done, places)
                for at in range(first, end, 4 * width):
                    add_terms(row, places[:count], b, y, at, end - width)
            for at in range(first, end if rectifies else first, width):
                store(at_least(load(vector, y, at, n - at), splat(vector, 0)), y, at, n - at)

    return multiply
