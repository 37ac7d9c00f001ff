"""Embedding bags, which write straight into their columns of the matrix that joins them."""

from functools import cache
from typing import Any

import numpy as np

from ...jit.compiling import Compiled, inline, subroutine
from ...jit.memory import fill, temporary
from ...jit.native import call
from ...jit.spans import Span, copy, item_type, on_stack, prefetch, recast, span
from ...jit.steps import Rejected, Step, elements, integers, kernel, raw_bytes, task
from ...jit.vectors import VectorType, load, multiply_add, splat, store
from ...plan.binding import (
    BOOL,
    F16,
    F32,
    F64,
    Call,
    DType,
    Instruction,
    Register,
    binds,
    require,
)
from .matrices import FILLER_STATE, fill_rows, require_matrix, same_matrix, take_deferral

_MATRIX, _TABLE, _SCALES, _IDS, _KEEP, _WEIGHTS, _ROWS, _DENSE_SHAPE = range(8)
(
    _TASK, _SELECT, _COLUMN, _COMBINER, _DEFAULT, _DIVIDES_BY_ZERO, _IS_LISTED, _HAS_KEEP,
    _HAS_WEIGHTS, _DROPS_NEGATIVES, _NEEDS_POSITIVE, _CHECKS_DROPPED, _SPARES_UNWEIGHTED, _IGNORES,
    _ACCUMULATES, _IGNORES_SURPLUS, _IS_PLAIN,
) = range(17)  # fmt: skip
_SUM, _MEAN, _SQRTN = range(3)
_BLOCK = 512
_AHEAD = 24
_LONG_RUN = 6  # entries of a row. Fewer do not pay for the branch that ends a run.
_HEAD = 8  # a job starts with its entries, its rows and how many entries count
_JOB_WORDS = _HEAD + 3 * _BLOCK
_FIXED_WIDTHS = 1, 2, 4, 8, 16, 32, 64  # each has a kernel without a loop over the row
_BAD_ID = "an id is out of range: {0} is not in [0, {1})"


@subroutine
def _first_entry(rows: Span[int], stride: int, count: int, row: int) -> int:
    low, high = 0, count
    while low < high:
        middle = (low + high) >> 1
        if rows[middle * stride] < row:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def _entries(step: Step, start: int, stop: int) -> tuple[int, int]:
    """The entries of a range of rows."""
    count, batch = step.state[1], step.outputs[0].shape[0]
    if not step.arguments[_IS_LISTED]:
        return start * step.state[0], stop * step.state[0]
    rows, stride = integers(step.inputs[_ROWS]), step.state[0]
    first = _first_entry(rows, stride, count, start) if start else 0
    last = _first_entry(rows, stride, count, stop) if stop < batch else count
    return first, last


@inline
def _select_plainly(step: Step, job: Span[int], all_ids: Span[int]) -> bool:
    """`select` without a branch, for ids that alone decide. It gives up if any entry is bad."""
    given, options, stride, first = step.inputs, step.arguments, step.state[0], job[0]
    ids, out_rows, out_ids = all_ids[first : job[1]], job[_HEAD:], job[_HEAD + _BLOCK :]
    least, most = ids[0], ids[0]
    for at in range(len(ids)):
        least, most = min(least, ids[at]), max(most, ids[at])
    may_drop = options[_DROPS_NEGATIVES] and not (options[_CHECKS_DROPPED] or options[_HAS_WEIGHTS])
    if most >= given[_TABLE].shape[0] or (least < 0 and not may_drop):
        return False
    count, lowest, highest = 0, job[2], job[2]
    if options[_IS_LISTED]:
        rows = integers(given[_ROWS])
        for at in range(len(ids)):
            row = rows[(first + at) * stride]
            lowest, highest = min(lowest, row), max(highest, row)
            out_rows[count], out_ids[count] = row, ids[at]
            count += ids[at] >= 0
    else:
        row, place = divmod(first, stride)
        for at in range(len(ids)):
            out_rows[count], out_ids[count] = row, ids[at]
            count += ids[at] >= 0
            place += 1
            is_last = int(place == stride)
            row, place = row + is_last, place & (is_last - 1)
    job[4] = count
    return lowest >= job[2] and highest < job[3]


@cache
def _selector(dtype: DType, id_type: DType) -> Compiled:
    item, id_item = item_type(dtype), item_type(id_type)

    @task
    def select(step: Step, address: int, _: int) -> None:
        """Lists the row, id and weight of each entry that counts. An ignored bad id is -1."""
        job, options, given = span(address, _JOB_WORDS, np.int64), step.arguments, step.inputs
        first, last, start, stop = job[0], job[1], job[2], job[3]
        out_rows, out_ids = job[_HEAD:], job[_HEAD + _BLOCK :]
        out_weights = recast(job[_HEAD + 2 * _BLOCK :], item)
        ids, rows, stride = elements(given[_IDS], id_item), integers(given[_ROWS]), step.state[0]
        keep, weights = elements(given[_KEEP], np.uint8), elements(given[_WEIGHTS], item)
        if not (options[_HAS_KEEP] or options[_NEEDS_POSITIVE]) and _select_plainly(step, job, ids):
            if options[_HAS_WEIGHTS]:
                copy(out_weights, weights[first:last])
            else:
                fill(out_weights[: job[4]], 1)
            return
        is_listed, has_keep = options[_IS_LISTED], options[_HAS_KEEP]
        has_weights, needs_positive = options[_HAS_WEIGHTS], options[_NEEDS_POSITIVE]
        least = 0 if options[_DROPS_NEGATIVES] else -(2**63)
        vocabulary, checks_dropped = given[_TABLE].shape[0], options[_CHECKS_DROPPED] != 0
        row, place = (0, 0) if is_listed else divmod(first, stride)
        count = 0
        for at in range(first, last):
            key, weight = int(ids[at]), weights[at] if has_weights else item(1)
            is_kept = (key >= least) & (not has_keep or keep[at] != 0)
            is_kept &= not needs_positive or weight > 0
            if is_listed:
                row = rows[at * stride]
            if (np.uint64(key) >= np.uint64(vocabulary)) & (is_kept | checks_dropped):
                if not (options[_IGNORES] or (options[_SPARES_UNWEIGHTED] and weight == 0)):
                    step.worker.details[0], step.worker.details[1] = key, vocabulary
                    raise Rejected(_BAD_ID)
                key = -1
            if is_kept & (np.uint64(row - start) >= np.uint64(stop - start)):
                if not options[_IGNORES] or 0 <= row < step.outputs[0].shape[0]:
                    step.worker.details[0] = row
                    raise Rejected("a row is out of range: {0}")
                is_kept = False
            out_rows[count], out_ids[count], out_weights[count] = row, key, weight
            count += is_kept
            place += 1
            row, place = (row + 1, 0) if place == stride else (row, place)
        job[4] = count

    return select


@cache
def _pooler(stored: DType, dtype: DType, lanes: int, is_one_vector: bool) -> Compiled:
    item, stored_item = item_type(dtype), item_type(stored)
    vector, has_scales = VectorType(item, lanes), stored.kind == "i"
    line = 64 // stored.itemsize

    @inline
    def add_row(target: Span[Any], table: Span[Any], at: int, width: int, factor: float) -> None:
        factors, k = splat(vector, factor), 0
        while k + lanes <= width:
            row = load(vector, table, at + k, None)
            store(multiply_add(row, factors, load(vector, target, k, None)), target, k, None)
            k += lanes
        if k < width:
            rest = width - k
            row = load(vector, table, at + k, rest)
            store(multiply_add(row, factors, load(vector, target, k, rest)), target, k, rest)

    @inline
    def fetch_row(table: Span[Any], at: int, width: int) -> None:
        for ahead in range(0, width, line):
            prefetch(table, at + ahead)
        if not is_one_vector:
            prefetch(table, at + width - 1)

    @inline
    def add_run(
        target: Span[Any], table: Span[Any], job: Span[int], start: int
    ) -> tuple[int, float, float]:
        """Adds up in registers the entries of one row from `start` on.

        It gives where they end, and the sum of their weights and of the squares of these.
        """
        rows, ids = job[_HEAD:], job[_HEAD + _BLOCK :]
        weights, count = recast(job[_HEAD + 2 * _BLOCK :], item), job[4]
        sums, total, squares, k = load(vector, target, 0, None), item(0), item(0), start
        while k < count and rows[k] == rows[start]:
            fetch_row(table, ids[min(k + _AHEAD, count - 1)] * lanes, lanes)
            weight = weights[k]
            if ids[k] >= 0:
                row = load(vector, table, ids[k] * lanes, None)
                sums = multiply_add(row, splat(vector, weight), sums)
            total, squares, k = total + weight, squares + weight * weight, k + 1
        store(sums, target, 0, None)
        return k, total, squares

    @inline
    def copy_rows(step: Step, start: int, stop: int, table: Span[Any], width: int) -> bool:
        """For one plain id in each row. It does nothing if any is out of range."""
        ids, y = integers(step.inputs[_IDS]), step.outputs[0]
        result, stride = elements(y, item)[step.arguments[_COLUMN] :], y.shape[1]
        vocabulary, is_bad = np.uint64(step.inputs[_TABLE].shape[0]), False
        for row in range(start, stop):
            is_bad |= bool(np.uint64(ids[row]) >= vocabulary)
        if is_bad:
            return False
        for row in range(start, min(start + _AHEAD, stop)):
            fetch_row(table, ids[row] * width, width)
        whole, accumulates = width - width % lanes, step.arguments[_ACCUMULATES]
        for row in range(start, stop):
            fetch_row(table, ids[min(row + _AHEAD, stop - 1)] * width, width)
            target, at = result[row * stride :], ids[row] * width
            if accumulates:
                add_row(target, table, at, width, item(1))
                continue
            for k in range(0, whole, lanes):
                store(load(vector, table, at + k, None), target, k, None)
            if whole < width:
                store(load(vector, table, at + whole, width - whole), target, whole, width - whole)
        return True

    @task
    def pool(step: Step, start: int, stop: int) -> None:
        options, y = step.arguments, step.outputs[0]
        table, scales = elements(step.inputs[_TABLE], stored_item), step.inputs[_SCALES]
        width = lanes if is_one_vector else step.inputs[_TABLE].shape[1]
        is_lookup = options[_IS_PLAIN] and step.state[0] == 1 and not has_scales
        if is_lookup and copy_rows(step, start, stop, table, width):
            return
        stride, combiner = y.shape[1], options[_COMBINER]
        result, default = elements(y, item)[options[_COLUMN] :], options[_DEFAULT]
        for row in range(start, start if options[_ACCUMULATES] else stop):
            for k in range(0, width, lanes):
                store(splat(vector, 0), result, row * stride + k, width - k)
        # For each row, how many entries count and the total of their weights.
        totals = temporary(step, 2 * (stop - start) if combiner or default >= 0 else 0, item)
        fill(totals, 0)
        job = on_stack(_JOB_WORDS, np.int64)
        rows, ids = job[_HEAD:], job[_HEAD + _BLOCK :]
        weights = recast(job[_HEAD + 2 * _BLOCK :], item)
        first, last = _entries(step, start, stop)
        for begin in range(first, last, _BLOCK):
            job[0], job[1], job[2], job[3] = begin, min(begin + _BLOCK, last), start, stop
            call(options[_SELECT], (step, job.address, begin))
            count = job[4]
            for k in range(min(_AHEAD, count)):
                fetch_row(table, ids[k] * width, width)
            has_long_runs = count > _LONG_RUN * (rows[max(count, 1) - 1] - rows[0] + 1) > 0
            done = 0
            while is_one_vector and not has_scales and has_long_runs and done < count:
                row = rows[done]
                end, total, squares = add_run(result[row * stride :], table, job, done)
                if len(totals):
                    totals[2 * (row - start)] += item(end - done)
                    totals[2 * (row - start) + 1] += squares if combiner == _SQRTN else total
                done = end
            for k in range(done, count):
                fetch_row(table, ids[min(k + _AHEAD, count - 1)] * width, width)
                key, row, weight = ids[k], rows[k], weights[k]
                if key >= 0:
                    factor = weight * elements(scales, item)[key] if has_scales else weight
                    add_row(result[row * stride :], table, key * width, width, factor)
                if len(totals):
                    totals[2 * (row - start)] += item(1)
                    totals[2 * (row - start) + 1] += (
                        weight * weight if combiner == _SQRTN else weight
                    )
        for row in range(start, start + len(totals) // 2):
            target, members = result[row * stride :], totals[2 * (row - start)]
            total = totals[2 * (row - start) + 1]
            if default >= 0 and members == 0:
                factor = elements(scales, item)[default] if has_scales else item(1)
                add_row(target, table, default * width, width, factor)
            elif combiner:
                is_zero = total == 0
                if options[_DIVIDES_BY_ZERO]:
                    is_zero = options[_HAS_WEIGHTS] != 0 and members == 0
                scale = item(1) / (np.sqrt(total) if combiner == _SQRTN else total)
                scaled, zero = splat(vector, item(0) if is_zero else scale), splat(vector, 0)
                for k in range(0, width, lanes):
                    sums = load(vector, target, k, width - k)
                    store(multiply_add(sums, scaled, zero), target, k, width - k)

    return pool


@inline
def _falls(rows: Span[int], stride: int) -> bool:
    falls = False
    for at in range(stride, len(rows), stride):
        falls |= rows[at] < rows[at - stride]
    return falls


@inline
def _complete_entries(step: Step) -> int:
    """How many ids have a row and a weight, if TensorFlow's pruning drops all the others.

    It broadcasts the ids against the weights, and reads both and the rows at the ids that it keeps.
    """
    options, given = step.arguments, step.inputs
    ids, keep, weights = integers(given[_IDS]), raw_bytes(given[_KEEP]), given[_WEIGHTS].size
    fits = bool(options[_IS_LISTED] and options[_IGNORES_SURPLUS]) and given[_KEEP].size == len(ids)
    if fits and options[_HAS_WEIGHTS] and len(ids) + weights <= 1:
        return 0
    count = min(len(ids), given[_ROWS].shape[0], weights)
    if weights != len(ids) and weights != 1:
        count, fits = 0, fits and len(ids) == 1
    for at in range(count, len(ids) if fits else 0):
        fits &= not keep[at] if options[_HAS_KEEP] else options[_DROPS_NEGATIVES] > 0 > ids[at]
    if not fits:
        raise Rejected("the sparse tensor's indices, values and weights differ in length")
    return count


@kernel
def _bag(step: Step) -> None:
    is_deferred, options, given = take_deferral(step), step.arguments, step.inputs
    ids, width = given[_IDS], given[_TABLE].shape[1]
    if options[_IS_LISTED]:
        rows = given[_ROWS]
        step.state[0] = rows.shape[1] if len(rows.shape) == 2 else 1
        if not given[_DENSE_SHAPE].size or not step.state[0]:
            raise Rejected("the sparse tensor has no axis")
        batch, fits = integers(given[_DENSE_SHAPE])[0], rows.shape[0] == ids.size
    else:
        batch, fits = ids.shape[0], True
        step.state[0] = ids.size // batch if batch else 0
    step.state[1] = ids.size
    if not fits or given[_KEEP].size != ids.size or given[_WEIGHTS].size != ids.size:
        step.state[1] = _complete_entries(step)
    same_matrix(step, batch, options[_COLUMN] + width)
    if ids.size and not batch:
        call(options[_TASK], (step, batch, batch))  # which finds the rows out of range
    time = (ids.size + batch) * (3 + width // 8)
    if options[_IS_LISTED] and _falls(integers(given[_ROWS]), step.state[0]):
        time = 0  # no thread could find the entries of its rows
    fill_rows(step, is_deferred, time)


@binds("embedding_bag")
def embedding_bag(
    step: Instruction,
    matrix: Register,
    table: Register,
    ids: Register,
    keep: Register | None,
    weights: Register | None,
    rows: Register | None,
    dense_shape: Register | None,
    *,
    column: int,
    combiner: str,
    default_id: int | None,
    divides_by_zero: bool,
    drops_negative_ids: bool,
    needs_positive_weights: bool,
    checks_dropped_ids: bool,
    spares_unweighted_ids: bool,
    rows_node: str,
    accumulates: bool,
    ignores_surplus: bool,
) -> Call:
    dtype, stored = table.dtype, table.stored
    assert stored
    require_matrix(step, matrix, dtype, column)
    require(table.rank == 2, dtype in (F32, F64), ids.is_index, ids.rank)
    require(not keep or keep.dtype == BOOL, not weights or weights.dtype == dtype)
    require(not rows or (rows.is_index and rows.rank in (1, 2) and dense_shape))
    require(not dense_shape or dense_shape.is_index)
    require(default_id is None or 0 <= default_id < len(stored.array))
    scales = ids
    if dtype == F32 and (stored.array.dtype == F16 or stored.row_scales is not None):
        require(stored.array.dtype == (F16 if stored.row_scales is None else np.int8))
        table = Register.of(stored.array)
        scales = ids if stored.row_scales is None else Register.of(stored.row_scales)
    width = stored.array.shape[1]
    is_fixed = width in _FIXED_WIDTHS
    arguments: list[int | Compiled] = [
        _pooler(table.dtype, dtype, width if is_fixed else 8, is_fixed),
        _selector(dtype, ids.dtype),
        column,
        ("sum", "mean", "sqrtn").index(combiner),
        -1 if default_id is None else default_id,
        divides_by_zero,
        *(port is not None for port in (rows, keep, weights)),
        drops_negative_ids,
        needs_positive_weights,
        checks_dropped_ids,
        spares_unweighted_ids,
        step.plan.ignores_bad_indices,
        accumulates,
        ignores_surplus,
        not (rows or keep or weights),
    ]

    def explain(problem: str, *details: int) -> str:
        return f"{step.node if problem == _BAD_ID else rows_node}: {problem.format(*details)}"

    # The ids stand in for each port that is left out.
    inputs = [matrix, table, scales, ids, *(x or ids for x in (keep, weights, rows, dense_shape))]
    return Call(_bag, inputs, arguments, FILLER_STATE, shares=True, explain=explain)
