"""Identities of shapes and of the ops that only move elements."""

import numpy as np

from mo_ext import ops
from mo_ext.ir import Dim, Op, Value, dims, is_size_arithmetic

from ..rewriter import rule

_MOST_SOURCES = 4


@rule(ops.Size)
def size_at_its_source(op: ops.Size) -> Value | None:
    """A size is read where it first appeared, so that no tensor is computed for its shape alone."""
    dim = op.x.shape[op.axis]
    if _is_cheap(dim):
        return ops.dim_value(dim)
    if isinstance(op.x, ops.Elementwise | ops.Gather) and op.x.rank == 1:
        return next((op.replace(x=x) for x in op.x.inputs if x.shape == op.x.shape), None)
    return None


def _is_cheap(dim: Dim) -> bool:
    """A sum of many sizes, or a quotient, is better read from the tensor that has it."""
    formulas = (symbol.formula for term, _ in dims.ordered_terms(dim) for symbol in term)
    if any(formula and formula[0] == "floordiv" for formula in formulas):
        return False
    return len(set(dims.symbols(dim))) <= _MOST_SOURCES and ops.has_value(dim)


@rule(ops.Movement, ops.Reduction, ops.Convert, stage="fuse")
def sizes_from_their_sources(op: Op) -> Value | None:
    """Short vectors of sizes are rebuilt from those sizes, whatever way the model took to them."""
    items = op.items if op.output_names is None else None
    if not items or not all(is_size_arithmetic(dim) and _is_cheap(dim) for dim in items):
        return None
    scalars = [ops.cast(ops.dim_value(dim), op.dtype) for dim in items]
    return ops.vector(scalars, op.dtype) if op.rank else scalars[0]


def _derived_axes(op: ops.Reshape) -> list[int]:
    """Where inference took a size from the others, although the target gives one at run time."""
    pairs = enumerate(zip(op.target.as_dims(), op.shape))
    return [axis for axis, (wanted, dim) in pairs if wanted not in (dim, -1)]


def _keep_error(op: Op) -> None:
    """Before a Reshape is dropped, ask for a check of the size that only it would have read."""
    if not isinstance(op, ops.Reshape) or op.target.const is not None:
        return
    for axis in _derived_axes(op):
        wanted, others = op.target[axis], ops.sizes(op)
        differs = ops.not_equal(wanted, ops.cast(others.pop(axis), wanted.dtype))
        is_wrong = differs & ops.not_equal(wanted, -1) & (ops.product_of(others) > 0)
        message = f"{op.origin}: the new shape does not fit the tensor"
        ops.check_columns(is_wrong, [message], is_about_index=False)


@rule(ops.View, ops.Broadcast, ops.Tile, ops.Pad)
def unchanged_shape(op: ops.View | ops.Broadcast | ops.Tile | ops.Pad) -> Value | None:
    """Reshaping, repeating or padding to the same shape does nothing."""
    if op.x.shape != op.shape:
        return None
    _keep_error(op)
    return op.x


@rule(ops.Slice)
def whole_slice(op: ops.Slice) -> Value | None:
    """A forward slice that is as long as its axis is the tensor itself."""
    return op.x if op.step == 1 and op.x.shape == op.shape else None


@rule(ops.View)
def single_view(op: ops.View) -> Value | None:
    """Of two changes of shape, only the second matters. TensorFlow too drops the first's error."""
    inner = op.x
    if not isinstance(inner, ops.View) or inner.equalities:
        return None
    if inner.x.shape == op.shape and not op.equalities:
        _keep_error(op)
        return inner.x
    if isinstance(op, ops.Reshape) and not op.copies_zeros:
        return ops.Reshape(inner.x, op.target)
    return None


@rule(ops.Reshape)
def constant_target(op: ops.Reshape) -> Value | None:
    """A new shape with one unknown size needs no computing: -1 stands for that size."""
    if op.target.const is not None or op.equalities or op.copies_zeros:
        return None
    if _derived_axes(op):
        return None  # the runtime has to reject a size that turns out wrong
    fixed = [dim if isinstance(dim, int) else -1 for dim in op.shape]
    if fixed.count(-1) > 1 or 0 in fixed or op.size != op.x.size:
        return None
    return ops.Reshape(op.x, ops.const(fixed, np.int64))


@rule(ops.Tile)
def tile_as_broadcast(op: ops.Tile) -> Value | None:
    """Repeating only axes of length one is a broadcast."""
    pairs = zip(op.x.shape, op.repeats.as_dims())
    if all(1 in pair for pair in pairs) and all(map(ops.has_value, op.shape)):
        return ops.broadcast_to(op.x, [ops.dim_value(dim) for dim in op.shape])
    return None


@rule(ops.Transpose)
def single_transpose(op: ops.Transpose) -> Value | None:
    """Two transposes make one."""
    if isinstance(op.x, ops.Transpose):
        return ops.transpose(op.x.x, [op.x.order[axis] for axis in op.order])
    return None


@rule(ops.Concat)
def without_empty_parts(op: ops.Concat) -> Value | None:
    """Parts of length zero add nothing."""
    parts = [part for part in op.parts if part.shape[op.axis] != 0]
    return ops.concat(parts, op.axis) if 0 < len(parts) < len(op.parts) else None


@rule(ops.Concat)
def streamed_rows(op: ops.Concat) -> Value | None:
    """Weights that are too large for memory are concatenated while they are written."""
    # Nested or repeated parts would let a small file ask for any amount of writing.
    is_plain = len({part for part in op.parts if part.const is not None}) == len(op.parts)
    return ops.join_rows(op.parts) if op.axis == 0 and op.is_float and is_plain else None


@rule(ops.Take)
def gather_in_range(op: ops.Take) -> Value | None:
    """Indices whose bounds lie inside the axis need no check."""
    return ops.Gather(*op.args) if op.is_in_range else None


@rule(ops.Gather)
def pick_from_parts(op: ops.Gather) -> Value | None:
    """One slice of concatenated or transposed tensors is a slice of what they were made from."""
    if op.indices.const is None or op.indices.rank or op.batch_dims or not op.is_in_range:
        return None
    position = int(op.indices.const)
    match op.data:
        case ops.Stack(parts, axis) if axis == op.axis:
            return parts[position]
        case ops.Concat(parts, axis) if axis == op.axis:
            for part in parts:
                length = part.shape[axis]
                if not isinstance(length, int):
                    return None
                if position < length:
                    return ops.gather(part, position, axis)
                position -= length
        case ops.Transpose(x, order) if x.rank == 2:
            return ops.gather(x, position, order[op.axis])
        case ops.Convert(x, to):
            return ops.cast(ops.gather(x, position, op.axis), to)
    return ops.squeeze(op.data, op.axis) if op.data.shape[op.axis] == 1 else None
