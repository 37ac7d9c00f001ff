"""Reductions, running sums and normalisations, each over a run of neighbouring axes."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import float32

from ...jit.compiling import Compiled, inline, regrouping
from ...jit.memory import allocate, allocate_as, fill
from ...jit.native import bit_cast
from ...jit.spans import Span, copy, item_type
from ...jit.steps import Step, elements, kernel, product, task
from ...jit.threads import parallel
from ...jit.vectors import (
    VectorType,
    add,
    at_least,
    lane_max,
    lane_sum,
    load,
    multiply_add,
    splat,
    store,
)
from ...plan.binding import (
    BOOL,
    F32,
    F64,
    I32,
    I64,
    Call,
    DType,
    Instruction,
    Register,
    binds,
    require,
)
from .float_functions import exp

_TASK, _FIRST, _STOP, _SHRINKS, _OWN = range(5)
_NUMBERS = F32, F64, I32, I64
_BLOCK = 4096
_SHORT_RUN = 64  # rows that stay in the cache while their columns are added up
_RUN = 1024  # elements that are added up by themselves, so that a long sum stays accurate


@kernel
def _along_axes(step: Step) -> None:
    """Sees the input as `[outer, length, inner]`, and gives its task ranges of the first."""
    x, y, first, stop = step.inputs[0], step.outputs[0], step.arguments[1], step.arguments[2]
    if step.arguments[_SHRINKS]:
        fill(y.shape, 1)
        copy(y.shape, x.shape[:first])
        copy(y.shape[len(y.shape) - len(x.shape) + stop :], x.shape[stop:])
        allocate(step, y)
    else:
        allocate_as(step, y, x.shape)
    if y.size:
        outer = product(x.shape[:first])
        step.state[0], step.state[1] = product(x.shape[first:stop]), product(x.shape[stop:])
        time = 4 * outer + x.size // (8 if step.arguments[_SHRINKS] else 2)
        parallel(step, step.arguments[_TASK], outer, time)


def _along(
    x: Register, function: Compiled, axes: Sequence[int], shrinks: bool, *own: int
) -> Call | None:
    require(axes, 0 <= min(axes) <= max(axes) < x.rank)
    if list(axes) != list(range(axes[0], axes[-1] + 1)):
        return None
    return Call(_along_axes, [x], [function, axes[0], axes[-1] + 1, shrinks, *own], 2)


_COMBINERS: dict[str, Callable[..., Any]] = {
    "reduce_sum": lambda a, b: a + b,
    "reduce_mean": lambda a, b: a + b,
    "reduce_prod": lambda a, b: a * b,
    "reduce_max": lambda a, b: a if (a > b) | (a != a) else b,
    "reduce_min": lambda a, b: a if (a < b) | (a != a) else b,
    "reduce_all": lambda a, b: (a != 0) & (b != 0),
    "reduce_any": lambda a, b: (a | b) != 0,
}


def _neutral(name: str, dtype: DType) -> float:
    if name not in ("reduce_max", "reduce_min"):
        return int(name in ("reduce_prod", "reduce_all"))
    ends = (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return ends[name == "reduce_min"]


@cache
def _reducer(name: str, dtype: DType) -> Compiled:
    combine, item = regrouping(_COMBINERS[name]), item_type(dtype)
    neutral, is_mean = item(_neutral(name, dtype)), name == "reduce_mean"

    @inline
    def of_run(run: Span[Any]) -> Any:
        total = neutral
        for k in range(len(run)):
            total = item(combine(total, run[k]))
        return total

    @task
    def reduce(step: Step, start: int, stop: int) -> None:
        x, y = elements(step.inputs[0], item), elements(step.outputs[0], item)
        length, inner = step.state[0], step.state[1]
        for outer in range(start, stop):
            source = x[outer * length * inner : (outer + 1) * length * inner]
            totals = y[outer * inner : (outer + 1) * inner]
            if inner == 1:
                total = of_run(source[: min(length, _RUN)])
                for at in range(_RUN, length, _RUN):
                    total = item(combine(total, of_run(source[at : min(at + _RUN, length)])))
                totals[0] = total
                continue
            fill(totals, neutral)
            for at in range(length):
                for k in range(inner):
                    totals[k] = combine(totals[k], source[at * inner + k])
        if is_mean:
            for k in range(start * inner, stop * inner):
                y[k] = y[k] / item(length)

    return reduce


@binds(*_COMBINERS)
def reduction(
    step: Instruction, x: Register, *, axes: Sequence[int], keep_dims: bool
) -> Call | None:
    step.gives((x.dtype, x.rank if keep_dims else x.rank - len(axes)))
    if not axes or x.dtype not in ([BOOL] if step.name[-3:] in ("all", "any") else _NUMBERS):
        return None
    if x.dtype == F32 and step.name in ("reduce_sum", "reduce_mean"):
        return _along(x, _add_up, axes, True, step.name == "reduce_mean")
    return _along(x, _reducer(step.name, x.dtype), axes, True)


@cache
def _accumulator(dtype: DType) -> Compiled:
    item = item_type(dtype)

    @task
    def accumulate(step: Step, start: int, stop: int) -> None:
        x, y = elements(step.inputs[0], item), elements(step.outputs[0], item)
        length, inner = step.state[0], step.state[1]
        is_exclusive, is_reversed = step.arguments[_OWN], step.arguments[_OWN + 1]
        for outer in range(start, stop):
            for column in range(inner):
                at = (outer * length + (length - 1 if is_reversed else 0)) * inner + column
                total = item(0)
                for _ in range(length):
                    following = item(total + x[at])
                    y[at], total = total if is_exclusive else following, following
                    at += -inner if is_reversed else inner

    return accumulate


@binds("cumsum")
def cumsum(
    step: Instruction, x: Register, *, axis: int, exclusive: bool, reverse: bool
) -> Call | None:
    step.gives((x.dtype, x.rank))
    if x.dtype not in _NUMBERS:
        return None
    return _along(x, _accumulator(x.dtype), [axis % x.rank], False, exclusive, reverse)


_LANES = 8
_VECTOR = VectorType(float32, _LANES)


@inline
def _sum(row: Span[float]) -> float:
    whole = len(row) & -_LANES
    lanes = load(_VECTOR, row, whole, len(row) - whole)
    for at in range(0, whole, _LANES):
        lanes = add(lanes, load(_VECTOR, row, at, None))
    return lane_sum(lanes)  # type: ignore[no-any-return]


@inline
def _affine(target: Span[float], row: Span[float], scale: Any, shift: Any) -> None:
    """LLVM's own loops reach their vectorized part only in rows longer than most are."""
    scales, shifts, whole = splat(_VECTOR, scale), splat(_VECTOR, shift), len(row) & -_LANES
    for at in range(0, whole, _LANES):
        store(multiply_add(load(_VECTOR, row, at, None), scales, shifts), target, at, None)
    if whole < len(row):
        rest = load(_VECTOR, row, whole, len(row) - whole)
        store(multiply_add(rest, scales, shifts), target, whole, len(row) - whole)


@inline
def _greatest(row: Span[float]) -> float:
    """It may pass over a NaN, which spreads through the sum of the row anyway."""
    if len(row) < _LANES:
        most = row[0]
        for k in range(1, len(row)):
            most = max(most, row[k])
        return most
    lanes = load(_VECTOR, row, len(row) - _LANES, None)
    for at in range(0, len(row) - _LANES, _LANES):
        lanes = at_least(lanes, load(_VECTOR, row, at, None))
    return lane_max(lanes)  # type: ignore[no-any-return]


@task
def _softmax(step: Step, start: int, stop: int) -> None:
    """The exponentials of many short rows are one loop."""
    x, y = elements(step.inputs[0], np.float32), elements(step.outputs[0], np.float32)
    length = step.state[0]
    rows = max(1, _BLOCK // length)
    for first in range(start, stop, rows):
        begin, end = first * length, min(first + rows, stop) * length
        for at in range(begin, end, length):
            _affine(y[at:], x[at : at + length], 1, -_greatest(x[at : at + length]))
        for k in range(begin, end):
            y[k] = exp(y[k])
        for at in range(begin, end, length):
            _affine(y[at:], y[at : at + length], np.float32(1) / _sum(y[at : at + length]), 0)


@binds("softmax")
def softmax(step: Instruction, x: Register, *, axis: int) -> Call | None:
    step.gives((x.dtype, x.rank))
    is_last = axis % x.rank == x.rank - 1
    return _along(x, _softmax, [x.rank - 1], False) if is_last and x.dtype == F32 else None


@inline
def _sum_of_squares(row: Span[float]) -> float:
    lanes = splat(_VECTOR, 0)
    for at in range(0, len(row), _LANES):
        part = load(_VECTOR, row, at, len(row) - at)
        lanes = multiply_add(part, part, lanes)
    return lane_sum(lanes)  # type: ignore[no-any-return]


@task
def _standardize(step: Step, start: int, stop: int) -> None:
    x, y = elements(step.inputs[0], np.float32), elements(step.outputs[0], np.float32)
    length, epsilon = step.state[0], bit_cast(np.int32(step.arguments[_OWN]), np.float32)
    for at in range(start * length, stop * length, length):
        row, centred = x[at : at + length], y[at : at + length]
        _affine(centred, row, 1, -_sum(row) / np.float32(length))
        variance = _sum_of_squares(centred) / np.float32(length)
        _affine(centred, centred, np.float32(1) / np.sqrt(variance + epsilon), 0)


@task
def _add_up(step: Step, start: int, stop: int) -> None:
    """Sums and means of float32, which are most reductions. Its own argument tells which."""
    x, y = elements(step.inputs[0], np.float32), elements(step.outputs[0], np.float32)
    length, inner = step.state[0], step.state[1]
    for outer in range(start, stop):
        source = x[outer * length * inner : (outer + 1) * length * inner]
        if inner == 1:
            total = 0.0
            for at in range(0, length, _RUN):
                total += _sum(source[at : min(at + _RUN, length)])
            y[outer] = total
            continue
        for first in range(0, max(length, 1), _SHORT_RUN):
            for column in range(0, inner, _LANES):
                lanes, count = splat(_VECTOR, 0), inner - column
                for at in range(first, min(first + _SHORT_RUN, length)):
                    lanes = add(lanes, load(_VECTOR, source, at * inner + column, count))
                if first:
                    lanes = add(lanes, load(_VECTOR, y, outer * inner + column, count))
                store(lanes, y, outer * inner + column, count)
    if step.arguments[_OWN]:
        for k in range(start * inner, stop * inner):
            y[k] = y[k] / np.float32(length)


@binds("standardize")
def standardize(
    step: Instruction, x: Register, *, axes: Sequence[int], epsilon: float
) -> Call | None:
    step.gives((x.dtype, x.rank))
    if x.dtype != F32 or max(axes) != x.rank - 1:
        return None
    return _along(x, _standardize, sorted(axes), False, int(np.float32(epsilon).view(I32)))
