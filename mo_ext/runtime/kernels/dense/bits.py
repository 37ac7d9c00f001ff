"""Reading one type's bits as another."""

from ...jit.memory import allocate
from ...jit.spans import copy
from ...jit.steps import Rejected, Step, kernel, raw_bytes
from ...plan.binding import Call, DType, Instruction, Register, binds, require


@kernel
def _bitcast(step: Step) -> None:
    x, y = step.inputs[0], step.outputs[0]
    for axis in range(len(y.shape)):
        y.shape[axis] = x.shape[axis] if axis < len(x.shape) else x.item_size // y.item_size
    allocate(step, y)
    if len(raw_bytes(y)) != len(raw_bytes(x)):
        raise Rejected("the last axis does not have the bytes of one number")
    copy(raw_bytes(y), raw_bytes(x))


@binds("bitcast")
def bitcast(step: Instruction, x: Register, *, to: DType) -> Call:
    require(x.dtype.kind in "iuf", to.kind in "iuf")
    step.gives((to, x.rank + (x.dtype.itemsize > to.itemsize) - (x.dtype.itemsize < to.itemsize)))
    return Call(_bitcast, [x])
