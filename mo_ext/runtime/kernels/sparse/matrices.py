"""Matrices whose columns several steps fill in place.

Each step alone is too short to share among threads, but together they are not.
"""

from collections.abc import Sequence

from ...jit.compiling import inline, subroutine
from ...jit.memory import allocate_as
from ...jit.native import call
from ...jit.spans import copy
from ...jit.steps import Rejected, Step, Tensor, integers, kernel, raw_bytes, task
from ...jit.structs import address_of, struct_at
from ...jit.threads import parallel
from ...plan.binding import Call, DType, Instruction, Register, binds, require
from ..control import view

FILLERS = "embedding_bag", "put_columns"
"""Their first input is the matrix, and their first argument a task on a range of its rows."""
_IS_DEFERRED, _TIME = 2, 3
FILLER_STATE = 4

_STEP = Step.kind
_FEWEST_ROWS = 64
_BLOCK_ROWS = 512  # in shorter blocks, bags cannot fetch far enough ahead


@kernel
def _new_matrix(step: Step) -> None:
    if step.inputs[0].size != 1:
        raise Rejected("the number of rows must be a scalar")
    allocate_as(step, step.outputs[0], (integers(step.inputs[0])[0], step.arguments[0]))


@binds("new_matrix")
def new_matrix(step: Instruction, rows: Register, *, of: DType, width: int) -> Call:
    require(rows.is_index, of.kind == "f")
    step.gives((of, 2))
    step.plan.once("matrices", set[Register]).update(step.outputs)
    return Call(_new_matrix, [rows], [width])


@inline
def same_matrix(step: Step, rows: int, stop: int) -> Tensor:
    """The output is the first input, of which the step fills the columns up to `stop`."""
    matrix, y = step.inputs[0], step.outputs[0]
    if rows != matrix.shape[0] or stop > matrix.shape[1]:
        step.worker.details[0], step.worker.details[1] = rows, matrix.shape[0]
        raise Rejected("it has {0} rows, but the columns beside it have {1}")
    copy(y.shape, matrix.shape)
    view(y, matrix)
    return y


def require_matrix(step: Instruction, matrix: Register, dtype: DType, column: int) -> None:
    require(matrix.rank == 2, matrix.dtype == dtype, 0 <= column < 2**31)
    writable: set[Register] = step.plan.once("matrices", set)  # never an input or a constant
    require(matrix in writable)
    writable.update(step.outputs)
    step.gives((dtype, 2))


@inline
def take_deferral(step: Step) -> int:
    """Whether `fill_together` runs this filler's task. An error must not leave that set."""
    is_deferred = step.state[_IS_DEFERRED]
    step.state[_IS_DEFERRED] = 0
    return is_deferred


@subroutine
def fill_rows(step: Step, is_deferred: int, nanoseconds: int) -> None:
    """A filler's last act. With zero `nanoseconds`, its rows cannot be filled apart."""
    step.state[_TIME] = nanoseconds
    if not is_deferred:
        parallel(step, step.arguments[0], step.outputs[0].shape[0], nanoseconds)


@task
def _put_rows(step: Step, start: int, stop: int) -> None:
    y, part = step.outputs[0], step.inputs[1]
    target, source = raw_bytes(y)[step.arguments[1] * y.item_size :], raw_bytes(part)
    stride, width = y.shape[1] * y.item_size, step.state[0] * y.item_size
    for row in range(start, stop):
        copy(target[row * stride :], source[row * width : (row + 1) * width])


@kernel
def _put_columns(step: Step) -> None:
    is_deferred = take_deferral(step)
    part, width = step.inputs[1], step.arguments[2]
    rows = part.shape[0]
    if part.size != rows * width:
        raise Rejected("the joined tensors differ in size")
    same_matrix(step, rows, step.arguments[1] + width)
    step.state[0] = width
    fill_rows(step, is_deferred, 3 * rows + part.size // 8)


@binds("put_columns")
def put_columns(
    step: Instruction, matrix: Register, part: Register, *, column: int, width: int
) -> Call:
    require_matrix(step, matrix, part.dtype, column)
    require(part.rank, 0 <= width < 2**31)
    return Call(_put_columns, [matrix, part], [_put_rows, column, width], FILLER_STATE, shares=True)


@task
def _fill_blocks(group: Step, start: int, stop: int) -> None:
    rows, height = group.inputs[0].shape[0], group.state[0]
    for first in range(start * height, stop * height, height):
        step = group
        for _ in range(group.arguments[1]):
            step = struct_at(step.following, _STEP)
            if not group.worker.is_parallel:  # so that an error names this filler's node
                group.worker.current = address_of(step)
            call(step.arguments[0], (step, first, min(first + height, rows)))


@kernel
def _fill_together(group: Step) -> None:
    matrix, worker, count = group.inputs[0], group.worker, group.arguments[1]
    rows = matrix.shape[0]
    if rows < _FEWEST_ROWS or not matrix.size:
        return
    step, time, has_blocks = group, 0, True
    for _ in range(count):
        step = struct_at(step.following, _STEP)
        worker.current, step.state[_IS_DEFERRED] = address_of(step), 1
        call(step.kernel, (step,))
        time, has_blocks = time + step.state[_TIME], has_blocks and step.state[_TIME] > 0
    if has_blocks:
        worker.following = step.following
        blocks = worker.threads * -(-rows // (_BLOCK_ROWS * worker.threads))
        group.state[0] = -(-rows // blocks)
        parallel(group, group.arguments[0], -(-rows // group.state[0]), time)


def fill_together(fillers: Sequence[Call]) -> Call:
    """A step to put before the fillers of one matrix. It leaves few rows for them to do in turn."""
    return Call(_fill_together, fillers[0].inputs[:1], [_fill_blocks, len(fillers)], 1)
