"""Products of float32 matrices, with the bias and the ReLU that follow them.

A call into OpenVINO costs more than a recommender's whole tower does at small batches. A tile of
the result stays in registers while a panel of the right matrix streams past it.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import float32

from ...jit.compiling import Compiled, inline, subroutine
from ...jit.memory import allocate
from ...jit.spans import Span
from ...jit.steps import Rejected, Step, elements, kernel, product, task
from ...jit.threads import parallel
from ...jit.vectors import (
    HAS_AVX512,
    VectorType,
    at_least,
    lane_sum,
    load,
    multiply_add,
    splat,
    store,
)
from ...plan.binding import F32, Array, Call, Instruction, Register, binds, require
from .row_products import COLUMNS, HAS_BIAS, RECTIFIES, by_rows, entries_in_a_row

# Six rows of the widest panel fill most of the registers.
PANEL_WIDTHS = (16, 32, 64) if HAS_AVX512 else (8, 16)
TILE_ROWS = 6
_BLOCK_ROWS = 8 * TILE_ROWS  # rows that share a panel while it is in the cache
_PRODUCTS_PER_NS = 80 if HAS_AVX512 else 30
_ROW_PRODUCTS_PER_NS, _MOST_NS_FOR_A_PANEL = 10, 750
_TASK, _ROW_TASK, _WIDTH, _TRANSPOSES_A, _TRANSPOSES_B, _WINDOW, _STRIDE = range(3, 10)
_M, _K, _N, _BLOCKS, _PANELS, _MATRICES, _LEFT_SIZE, _DOWN = range(8)


@kernel
def _matmul(step: Step) -> None:
    """A right matrix in panels has `COLUMNS`; the others have -1 there."""
    a, b, y, arguments = step.inputs[0].shape, step.inputs[1].shape, step.outputs[0], step.arguments
    rank, turns_a, turns_b = len(y.shape), arguments[_TRANSPOSES_A], arguments[_TRANSPOSES_B]
    rows, depth = a[len(a) - 2 + turns_a], a[len(a) - 1 - turns_a]
    other_depth, columns = b[len(b) - 2 + turns_b], b[len(b) - 1 - turns_b]
    if arguments[COLUMNS] >= 0:
        columns, b = arguments[COLUMNS], b[1:]
    window, left_size, down = arguments[_WINDOW], rows * depth, 1 if turns_a else depth
    if window > 1:
        stride = arguments[_STRIDE]
        rows, depth, down = max(0, (rows - window) // stride + 1), window * depth, stride * depth
    if depth != other_depth:
        step.worker.details[0], step.worker.details[1] = depth, other_depth
        raise Rejected("the inner sizes of the matrices differ: {0} and {1}")
    for back in range(3, rank + 1):
        left = a[len(a) - back] if back <= len(a) else 1
        right = b[len(b) - back] if back <= len(b) else 1
        if left != right and left != 1 and right != 1:
            step.worker.details[0], step.worker.details[1] = left, right
            raise Rejected("the batch sizes {0} and {1} do not broadcast")
        y.shape[rank - back] = right if left == 1 else left
    y.shape[rank - 2], y.shape[rank - 1] = rows, columns
    if arguments[HAS_BIAS] and step.inputs[2].size != columns:
        raise Rejected("the bias does not have the width of the product")
    allocate(step, y)
    if not y.size:
        return
    matrices, state = product(y.shape[: rank - 2]), step.state
    if product(b[: len(b) - 2]) == 1 and not turns_a and window == 1:
        rows, left_size, matrices = rows * matrices, left_size * matrices, 1
    state[_LEFT_SIZE], state[_DOWN] = left_size, down
    state[_M], state[_K], state[_N], state[_MATRICES] = rows, depth, columns, matrices
    state[_BLOCKS], state[_PANELS] = -(-rows // _BLOCK_ROWS), -(-columns // arguments[_WIDTH])
    if arguments[_ROW_TASK]:
        entries = depth  # for one row, a single panel would wait for each sum in turn
        if rows > 1 or state[_PANELS] < 3:
            entries = entries_in_a_row(elements(step.inputs[0], np.float32), rows, depth)
        if entries >= 0:
            time = rows * (depth + (entries + 8) * columns) // _ROW_PRODUCTS_PER_NS
            units = rows * state[_PANELS]  # of which a thread must get four or more at once
            parallel(step, arguments[_ROW_TASK], units, min(time, _MOST_NS_FOR_A_PANEL * units))
            return
    units = matrices * state[_BLOCKS] * state[_PANELS]
    padded = matrices * max(rows, TILE_ROWS) * max(columns, 16)
    parallel(step, arguments[_TASK], units, 20 * units + padded * (depth + 8) // _PRODUCTS_PER_NS)


@subroutine
def matrix_of(shape: Span[int], result: Span[int], number: int) -> int:
    """Which matrix of an operand goes into a matrix of the result."""
    own, stride = 0, 1
    for back in range(3, len(shape) + 1):
        size = result[len(result) - back]
        if shape[len(shape) - back] != 1:
            own, stride = own + number % size * stride, stride * size
        number //= size
    return own


@inline
def _operand(step: Step, port: int, number: int, size: int) -> Span[float]:
    x = step.inputs[port]
    if x.size == size:
        number = 0
    elif x.size != size * step.state[_MATRICES]:
        number = matrix_of(x.shape, step.outputs[0].shape, number)
    return elements(x, np.float32)[number * size : (number + 1) * size]


def tile_functions(width: int, is_packed: bool) -> tuple[Any, Any]:
    """Functions that give six rows of a product, and one row, each as a vector."""
    vector = VectorType(float32, width)

    @inline
    def masked(b: Span[float], at: int, count: int) -> Any:
        return load(vector, b, at, count)

    @inline
    def whole(b: Span[float], at: int, count: int) -> Any:
        return load(vector, b, at, None)

    panel_row = whole if is_packed else masked

    @inline
    def six_rows(
        a: Span[float], rows: Any, along: int, b: Span[float], sizes: Any, start: Any
    ) -> Any:
        """Each of `rows` starts one in `a`. `sizes` are the depth, and `b`'s stride and width."""
        c0 = c1 = c2 = c3 = c4 = c5 = start
        depth, stride, count = sizes
        for k in range(depth):
            row, at = panel_row(b, k * stride, count), k * along
            c0 = multiply_add(splat(vector, a[rows[0] + at]), row, c0)
            c1 = multiply_add(splat(vector, a[rows[1] + at]), row, c1)
            c2 = multiply_add(splat(vector, a[rows[2] + at]), row, c2)
            c3 = multiply_add(splat(vector, a[rows[3] + at]), row, c3)
            c4 = multiply_add(splat(vector, a[rows[4] + at]), row, c4)
            c5 = multiply_add(splat(vector, a[rows[5] + at]), row, c5)
        return c0, c1, c2, c3, c4, c5

    @inline
    def one_row(
        a: Span[float], first: int, along: int, b: Span[float], sizes: Any, start: Any
    ) -> Any:
        """It adds in the order of `six_rows`, so that a row's answer is the same in any batch."""
        depth, stride, count = sizes
        for k in range(depth):
            factor = splat(vector, a[first + k * along])
            start = multiply_add(factor, panel_row(b, k * stride, count), start)
        return start

    return six_rows, one_row


@inline
def row_starts(first: int, last: int, stride: int) -> tuple[int, ...]:
    """Where six rows start. The last one stands in for those that are missing."""
    at, end = first * stride, last * stride
    return (
        at,
        min(at + stride, end),
        min(at + 2 * stride, end),
        min(at + 3 * stride, end),
        min(at + 4 * stride, end),
        min(at + 5 * stride, end),
    )


@cache
def _by_panels(width: int, is_packed: bool) -> Compiled:
    vector = VectorType(float32, width)
    six_rows, one_row = tile_functions(width, is_packed)

    @task
    def multiply(step: Step, start: int, stop: int) -> None:
        state, arguments = step.state, step.arguments
        m, depth, n, panels = state[_M], state[_K], state[_N], state[_PANELS]
        down, along = state[_DOWN], m if arguments[_TRANSPOSES_A] else 1
        floor = splat(vector, 0 if arguments[RECTIFIES] else -np.inf)
        matrix, block = divmod(start // panels, state[_BLOCKS])
        panel = start % panels
        for _ in range(start, stop):
            a, column = _operand(step, 0, matrix, state[_LEFT_SIZE]), panel * width
            y = elements(step.outputs[0], np.float32)[matrix * m * n + column :]
            if is_packed:
                b, stride = elements(step.inputs[1], np.float32)[column * depth :], width
            else:
                b, stride = _operand(step, 1, matrix, depth * n)[column if depth else 0 :], n
            count, bias = min(width, n - column), splat(vector, 0)
            if arguments[HAS_BIAS]:
                bias = load(vector, elements(step.inputs[2], np.float32), column, count)
            sizes, end = (depth, stride, count), min(m, (block + 1) * _BLOCK_ROWS)
            for row in range(block * _BLOCK_ROWS, end, TILE_ROWS):
                if row == end - 1:
                    alone = one_row(a, row * down, along, b, sizes, bias)
                    store(at_least(alone, floor), y, row * n, count)
                    break
                c = six_rows(a, row_starts(row, end - 1, down), along, b, sizes, bias)
                at = row_starts(row, end - 1, n)
                store(at_least(c[0], floor), y, at[0], count)
                store(at_least(c[1], floor), y, at[1], count)
                store(at_least(c[2], floor), y, at[2], count)
                store(at_least(c[3], floor), y, at[3], count)
                store(at_least(c[4], floor), y, at[4], count)
                store(at_least(c[5], floor), y, at[5], count)
            panel += 1
            if panel == panels:
                panel, block = 0, block + 1
                if block == state[_BLOCKS]:
                    block, matrix = 0, matrix + 1

    return multiply


_DOT_LANES = 16
_DOT = VectorType(float32, _DOT_LANES)
_DOT_COLUMNS = 64


@task
def _by_dots(step: Step, start: int, stop: int) -> None:
    """For a right matrix with a row for each column of the result."""
    state, arguments = step.state, step.arguments
    m, depth, n, panels = state[_M], state[_K], state[_N], state[_PANELS]
    y, whole = elements(step.outputs[0], np.float32), depth - depth % _DOT_LANES
    for unit in range(start, stop):
        (matrix, block), panel = divmod(unit // panels, state[_BLOCKS]), unit % panels
        a, b = _operand(step, 0, matrix, state[_LEFT_SIZE]), _operand(step, 1, matrix, n * depth)
        for row in range(block * _BLOCK_ROWS, min(m, (block + 1) * _BLOCK_ROWS)):
            left = a[row * state[_DOWN] :]
            rest = load(_DOT, left, whole, depth - whole)
            for column in range(panel * _DOT_COLUMNS, min(n, (panel + 1) * _DOT_COLUMNS)):
                right = b[column * depth :]
                lanes = multiply_add(rest, load(_DOT, right, whole, depth - whole), splat(_DOT, 0))
                for k in range(0, whole, _DOT_LANES):
                    lanes = multiply_add(
                        load(_DOT, left, k, None), load(_DOT, right, k, None), lanes
                    )
                total = lane_sum(lanes)
                if arguments[HAS_BIAS]:
                    total += elements(step.inputs[2], np.float32)[column]
                is_cut = arguments[RECTIFIES] and total < 0
                y[(matrix * m + row) * n + column] = np.float32(0) if is_cut else total


def laid_out(step: Instruction, b: Register, is_transposed: bool, width: int | None) -> Register:
    """A stored right matrix in panels of that width, or else with a row for each of its columns."""

    def make() -> Register:
        assert b.stored
        matrix = b.stored.array if b.stored.array.dtype == F32 else b.array
        matrix = matrix.T if is_transposed else matrix
        return _in_panels(matrix, width) if width else Register.of(matrix.T)

    return step.plan.once((b, is_transposed, width), make)


def _in_panels(matrix: Array, width: int) -> Register:
    """`[panel, row, column]`, filled up with zeros, and starting on a cache line."""
    depth, columns = matrix.shape
    whole, size = columns // width, -(-columns // width) * depth * width
    room = np.zeros(size + 16, F32)
    panels = room[-room.ctypes.data % 64 // 4 :][:size].reshape(-(-columns // width), depth, width)
    panels[:whole] = matrix[:, : whole * width].reshape(depth, whole, width).swapaxes(0, 1)
    panels[whole:, :, : columns % width] = matrix[:, whole * width :]
    return Register.of(panels)


def panel_width(columns: int | None) -> int:
    """The widest of those that leave the fewest lanes idle."""
    if columns is None:
        return PANEL_WIDTHS[-1]
    return min(reversed(PANEL_WIDTHS), key=lambda w: -(-columns // w) * (w + PANEL_WIDTHS[0] // 2))


@binds("matmul", "dense")
def matmul(
    step: Instruction,
    a: Register,
    b: Register,
    bias: Register | None = None,
    *,
    transpose_a: bool,
    transpose_b: bool,
    rectifies: bool = False,
    window: int = 1,
    stride: int = 1,
) -> Call | None:
    require(a.rank >= 2, b.rank >= 2, a.dtype == b.dtype == (bias or a).dtype)
    require(0 < window < 2**16, 0 < stride < 2**31, window == 1 or not transpose_a)
    step.gives((a.dtype, max(a.rank, b.rank)))
    if a.dtype != F32:
        return None
    columns, packed, turns_b = b.shape[-1 - bool(transpose_b)], -1, bool(transpose_b)
    if b.stored and b.rank == 2:
        turns_b = columns is not None and columns <= 2 and not transpose_a
        b = laid_out(step, b, transpose_b, None if turns_b else panel_width(columns))
        packed = -1 if turns_b or columns is None else columns
    elif turns_b and transpose_a:
        return None
    width = _DOT_COLUMNS if turns_b else panel_width(columns)
    function = _by_dots if turns_b else _by_panels(width, packed >= 0)
    # A zero times an infinity is NaN, so only finite weights may be passed over.
    has_rows = packed >= 0 and not transpose_a and window == 1 and np.isfinite(b.array).all()
    arguments: list[int | Compiled] = [packed, bias is not None, rectifies, function]
    arguments += (
        by_rows(width) if has_rows else 0,
        width,
        bool(transpose_a),
        turns_b,
        window,
        stride,
    )
    return Call(_matmul, [a, b, bias or a], arguments, 8)
