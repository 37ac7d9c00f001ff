"""Respells what the runtime's own optimizer gets wrong or crashes on, when no identity is left."""

from collections.abc import Iterator
from math import inf

from mo_ext import ops
from mo_ext.ir import F32, I32, I64, Op, Parameter, Result, Value, dims

from ...rewriter import rule
from .barriers import hidden_zero, opaque
from .int32_rounding import SlowDivide, SlowFloorMod

_FEWEST_UNCHAINED = 9  # rows; which of fewer are chained depends on the number of threads


def _viewed(x: Value) -> Iterator[Value]:
    """The tensors of which `x` is only another shape."""
    while isinstance(x, ops.View):
        x = x.x
        yield x


@rule(ops.Gather, stage="finish")
def hide_constant_batch(op: ops.Gather) -> Value | None:
    """The runtime simplifies a gather at constant indices as if it had no batch, or crashes."""
    if not op.batch_dims or op.indices.const is None or op.data.size == 0:
        return None
    return op.replace(indices=ops.cast(op.indices, I32) + hidden_zero(op.data))


@rule(ops.Gather, stage="finish")
def gather_lists_of_one(op: ops.Gather) -> Value | None:
    """One index for each row is a list of one. The runtime would join such gathers by rows."""
    if not op.batch_dims or op.rank != 1:
        return None
    return ops.squeeze(op.replace(indices=ops.expand_dims(op.indices, 1)), 1)


@rule(ops.Abs, stage="finish")
def magnitude_of_a_row(op: ops.Abs) -> Value | None:
    """A vector's magnitudes are those of a matrix of one row.

    The runtime takes a vector for a shape, and moves its Abs before any Concat that it finds there,
    even if others read that too.
    """
    return ops.squeeze(ops.Abs(ops.expand_dims(op.x, 0)), 0) if op.rank == 1 else None


@rule(ops.Elementwise, stage="finish")
def single_constant_as_scalar(op: ops.Elementwise) -> Value | None:
    """A constant of one element is a scalar, and any axes that it adds come from an Unsqueeze.

    The runtime takes it for a scalar when it moves the op before a reshape, and loses the axes.
    """
    singles = [x for x in op.inputs if x.const is not None and x.size == 1]
    if len(singles) == len(op.inputs) or not any(x.rank for x in singles):
        return None
    if isinstance(op, SlowDivide | SlowFloorMod) and op.left in singles:
        return None  # these broadcast only their right side
    flat = op.map_inputs(lambda x: ops.reshape(x, []) if x in singles else x)
    return ops.Unsqueeze(flat, tuple(range(op.rank - flat.rank))) if flat.rank < op.rank else flat


@rule(ops.Reduction, stage="finish")
def reduce_then_squeeze(op: ops.Reduction) -> Value | None:
    """Axes are reduced in place, and then dropped.

    The runtime skips a reshape that puts ones at their numbers, as if they had been kept.
    """
    if op.keep_dims or op.rank < 2 or not op.axes:
        return None
    return ops.Squeeze(op.replace(keep_dims=True), op.axes)


@rule(ops.Reduction, stage="finish")
def reduce_without_unit_axes(op: ops.Reduction) -> Value | None:
    """Axes of length one are put back after a reduction.

    The runtime would misplace those behind a reduced axis, and any that a reshape has just moved.
    """
    if not (op.axes and op.x.is_static):
        return None
    shape = ops.static_shape(op.x)
    units = [axis for axis, size in enumerate(shape) if size == 1]
    if not any(x.rank < op.x.rank and 1 in x.shape for x in _viewed(op.x)):
        later = (axis for axis in units if axis > min(op.axes) and axis not in op.axes)
        units = list(later) if op.keep_dims else []
    if not units:
        return None
    axes = tuple(axis - sum(unit < axis for unit in units) for axis in op.axes if axis not in units)
    # It also miscounts the axes where a Squeeze follows an Unsqueeze among ones.
    sizes = ops.const([size for axis, size in enumerate(shape) if axis not in units], I64)
    reduced = op.replace(x=ops.Reshape(op.x, sizes), axes=axes, keep_dims=True) if axes else op.x
    return ops.Reshape(reduced, ops.const(ops.static_shape(op), I64))


@rule(ops.Divide, stage="finish")
def constant_over_a_tensor(op: ops.Divide) -> Value | None:
    """c / x is c * x ** -1, as the runtime computes it too unless a shape depends on it.

    Then it may fuse the division into the layer that gives x, as x / c.
    """
    if not op.is_float or op.left.const is None or op.right.const is not None:
        return None
    inverse = ops.Power(op.right, ops.like(-1, op.right))
    return inverse if not op.left.rank and op.left.const == 1 else inverse * op.left


@rule(ops.IsNaN, stage="finish")
def unequal_to_itself(op: ops.IsNaN) -> Value:
    """Only NaN differs from itself. In 2026.5, IsNaN can spoil its input within a fused kernel."""
    return ops.NotEqual(op.x, op.x)


@rule(ops.IsFinite, ops.IsInf, stage="finish")
def compare_with_infinity(op: ops.IsFinite | ops.IsInf) -> Value:
    """These can spoil their inputs too, on a CPU without AVX-512."""
    size = ops.Abs(op.x)
    return size < inf if isinstance(op, ops.IsFinite) else ops.equal(size, inf)


@rule(ops.Select, stage="finish")
def choice_of_its_condition(op: ops.Select) -> Value | None:
    """A choice that may give its own condition is logic. The runtime fails to compile it."""
    if op.if_true is op.condition:
        return ops.LogicalOr(op.condition, op.if_false)
    return ops.LogicalAnd(op.condition, op.if_true) if op.if_false is op.condition else None


@rule(ops.Reshape, stage="finish")
def scalar_by_squeezing(op: ops.Reshape) -> Value | None:
    """A scalar is a squeezed vector. Reshaping a matrix product to one crashes the runtime."""
    if op.rank or op.x.rank < 2:
        return None
    return ops.Squeeze(ops.Reshape(op.x, ops.const([1])), (0,))


@rule(ops.Reshape, stage="finish")
def hide_size_beside_zero(op: ops.Reshape) -> Value | None:
    """The runtime would put back the -1 that `size_beside_zero` has spelled as a maximum."""
    if op.rank < 2 or op.size == op.x.size or isinstance(op.target, ops.BitwiseOr):
        return None
    terms = (term for dim in op.target.as_dims() for term, _ in dims.ordered_terms(dim))
    is_spelled = any(x.formula and x.formula[0] == "max" for term in terms for x in term)
    return op.replace(target=opaque(op.target)) if is_spelled else None


@rule(Result, stage="finish")
def copy_of_an_input(op: Result) -> Value | None:
    """An input that is cast to 64 bits and back is copied.

    The runtime drops such casts. The output then shares the input's memory, and is lost when a
    caller resizes the input's tensor.
    """
    x, is_widened = op.value, False
    while len(sources := [y for y in x.op.inputs if y.const is None]) == 1:
        is_widened |= isinstance(x, ops.Convert) and x.dtype.itemsize == 8
        (x,) = sources
    is_alike = isinstance(x, Parameter) and (x.dtype, x.shape) == (op.value.dtype, op.value.shape)
    if not (is_widened and is_alike) or x.is_static or x.dtype not in (I32, F32):
        return None
    return op.replace(value=opaque(op.value))


@rule(ops.Transpose, stage="finish")
def no_shuffle_of_channels(op: ops.Transpose) -> Value | None:
    """A copy keeps a reshaped image and its transpose apart, where axis 1 varies.

    The runtime tests them for a shuffle of channels, and fails to compile on reading that size.
    """
    if op.rank not in (4, 5) or isinstance(op.x.shape[1], int):
        return None
    sizes = (x.shape[1:] for x in _viewed(op.x) if x.rank == 4)
    is_of_image = any(all(isinstance(dim, int) for dim in image) for image in sizes)
    return op.replace(x=opaque(op.x)) if is_of_image else None


def _is_chainable(op: Op) -> bool:
    """Whether the runtime would join this layer and its like into one kernel."""
    if not (isinstance(op, ops.MatMul) and op.rank == 2 and op.is_static and not op.transpose_a):
        return False
    return (
        op.shape[0] in range(1, _FEWEST_UNCHAINED)
        and op.b.is_static
        and max(ops.static_shape(op.b)) <= 256
    )


@rule(ops.MatMul, stage="finish")
def unchained_product(op: ops.MatMul) -> Value | None:
    """Spare rows keep small layers apart: the runtime crashes on compiling some such chains."""
    if not _is_chainable(op):
        return None
    seen: set[Op] = set()
    pending = [op.a.op]
    while pending and not _is_chainable(pending[-1]):
        source = pending.pop()
        if isinstance(source, ops.Elementwise | ops.Softmax) and source not in seen:
            seen.add(source)
            pending += (x.op for x in source.inputs if x.is_float)
    if not pending:
        return None
    rows, width = ops.static_shape(op.a)
    longer = ops.concat([op.a, ops.full([_FEWEST_UNCHAINED - rows, width], 0, op.dtype)])
    return op.replace(a=longer)[:rows]
