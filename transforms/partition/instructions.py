"""Leaves only ops that a plan can hold, in the forms that its kernels take."""

from itertools import pairwise

from mo_ext import ops
from mo_ext.ir import I32, I64, Op, Value

from ..rewriter import Replacement, rule
from .parts import needs_openvino

_HELD_OTHERWISE = ops.Assume | ops.EmbeddingBag | ops.SumOfBags


@rule(ops.FloatExtreme, stage="instructions")
def plain_extreme(op: ops.FloatExtreme) -> Value:
    """The kernels keep NaN, and start from infinity."""
    return op.plain


@rule(Op, stage="instructions", is_needed=True)
def lower_to_instructions(op: Op) -> Replacement:
    """An op that is no instruction is its lowering."""
    if is_planned(op) or needs_openvino(op) or type(op).lower is Op.lower:
        return None
    return op.lower()


def is_planned(op: Op) -> bool:
    """Whether the plan has a way to hold `op` as it is."""
    is_end = not (op.inputs and op.outputs)
    return is_end or type(op) in ops.INSTRUCTION_NAMES or isinstance(op, _HELD_OTHERWISE)


@rule(ops.Gather, ops.Take, stage="instructions", is_needed=True)
def wide_indices(op: ops.Gather | ops.Take) -> Value | None:
    """Kernels read indices of 32 or 64 bits."""
    return None if op.indices.dtype in (I32, I64) else op.replace(indices=ops.cast(op.indices, I64))


@rule(ops.Reduction, stage="instructions")
def neighbouring_axes(op: ops.Reduction) -> Value | None:
    """A reduction over scattered axes is one reduction for each run of them."""
    gaps = [k for k, (a, b) in enumerate(pairwise(op.axes), 1) if b > a + 1]
    if not gaps or op.dtype.itemsize == 2:  # float16 would round in between
        return None
    return op.replace(x=op.replace(axes=op.axes[gaps[-1] :]), axes=op.axes[: gaps[-1]])
