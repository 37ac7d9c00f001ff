"""Draws classes by a search among the running sums of their odds."""

import math
from functools import cache

import numpy as np

from ...jit.compiling import Compiled
from ...jit.memory import allocate_as, temporary
from ...jit.spans import item_type
from ...jit.steps import Rejected, Step, elements, kernel, task
from ...jit.threads import parallel
from ...plan.binding import F32, F64, I32, Call, DType, Instruction, Register, binds, require


@cache
def _picking(dtype: DType) -> Compiled:
    item = item_type(dtype)

    @task
    def pick(step: Step, start: int, stop: int) -> None:
        classes, count = step.inputs[0].shape[1], step.inputs[1].shape[1]
        draws, picked = elements(step.inputs[1], item), elements(step.outputs[0], np.int32)
        ends = temporary(step, classes, np.float64)
        for row in range(start, stop):
            logits, peak, total = elements(step.inputs[0], item)[row * classes :], -math.inf, 0.0
            for k in range(classes):
                peak = max(peak, logits[k]) if math.isfinite(logits[k]) else peak
            for k in range(classes):
                total += math.exp(logits[k] - peak) if math.isfinite(logits[k]) else 0.0
                ends[k] = total
            for k in range(row * count, (row + 1) * count):
                point, low, high = draws[k] * total, 0, classes
                while low < high:
                    middle = (low + high) >> 1
                    low, high = (middle + 1, high) if ends[middle] <= point else (low, middle)
                picked[k] = low

    return pick


@kernel
def _pick_classes(step: Step) -> None:
    logits, draws = step.inputs[0], step.inputs[1]
    if logits.shape[0] != draws.shape[0]:
        raise Rejected("the logits and the draws differ in their rows")
    allocate_as(step, step.outputs[0], draws.shape)
    rows = draws.shape[0] if draws.size else 0
    parallel(step, step.arguments[0], rows, 8 * logits.size + 20 * draws.size)


@binds("pick_classes")
def pick_classes(step: Instruction, logits: Register, draws: Register) -> Call:
    require(logits.dtype == draws.dtype in (F32, F64), logits.rank == draws.rank == 2)
    step.gives((I32, 2))
    return Call(_pick_classes, [logits, draws], [_picking(logits.dtype)])
