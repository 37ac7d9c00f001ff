"""The algebra of masks: `Where` and the gathers after it become one compress, applied last."""

from typing import NamedTuple

from mo_ext import ops
from mo_ext.ir import BOOL, Check, Value, dims

from ..rewriter import Replacement, rule


class Masked(NamedTuple):
    """The parts of a value that is `data[mask]`."""

    data: Value
    mask: Value

    def under(self, mask: Value) -> Value | None:
        """The data in the shape of `mask`, if that is the same mask but for its shape."""
        if mask is self.mask:
            return self.data
        if ops.unviewed(mask) is not ops.unviewed(self.mask):
            return None
        return ops.reshape(self.data, ops.sizes(mask) + ops.sizes(self.data)[self.mask.rank :])


def as_masked(value: Value) -> Masked | None:
    match value:
        case ops.Compress(data, mask):
            return Masked(data, mask)
        case ops.Broadcast(x) if value.rank == 1 and x.size == 1:
            if counted := counted_by(value):
                return Masked(ops.broadcast_to(x, ops.shape_of(counted)), counted)
    return None


def counted_by(value: Value) -> Value | None:
    """The mask that has as many true elements as `value` has rows."""
    length = dims.symbol_of(value.shape[0])
    source = length and length.origin and length.origin[0]
    return source.mask if isinstance(source, ops.Count) else None


def data_under(value: Value, mask: Value) -> Value | None:
    """The tensor of which `value` is what `mask` selects."""
    masked = as_masked(value)
    return masked.under(mask) if masked else None


@rule(ops.GatherNd, stage="fuse")
def gather_at_coordinates(op: ops.GatherNd) -> Value | None:
    """x[where(mask)] is x[mask]."""
    match op.indices:
        case ops.Where(mask) if op.params.shape[: mask.rank] == mask.shape:
            return ops.compress(op.params, mask)
    return None


@rule(ops.Take, ops.Gather, stage="fuse")
def gather_at_positions(op: ops.Take | ops.Gather) -> Value | None:
    """x[where(mask)] is x[mask] for a vector too, once x is cut to the mask's length."""
    found = ops.unviewed(op.indices)
    if not isinstance(found, ops.Where) or found.mask.rank != 1 or op.indices.rank != 1 or op.axis:
        return None
    data, mask = op.data, found.mask
    if data.shape[0] == mask.shape[0]:
        return ops.compress(data, mask)
    if not data.is_float and not data.is_integer:
        return None
    if inner := as_masked(mask):
        needed = inner.mask & inner.data
        return ops.compress(ops.Spread(data, inner.mask, needed), needed)
    return ops.compress(ops.Spread(data, ops.full_like(mask, True), mask), mask)


@rule(ops.Where, ops.Count, stage="fuse")
def mask_of_its_own_length(op: ops.Where | ops.Count) -> Value | None:
    """mask & ones(n) selects what mask does, where n is the mask's length or one.

    TensorFlow prunes weighted ids this way. A lone id without a weight is dropped.
    """
    if not isinstance(op.mask, ops.LogicalAnd) or op.mask.rank != 1:
        return None
    for mask, ones in (op.mask.inputs, op.mask.inputs[::-1]):
        if ones.is_always(True) and mask.rank == ones.rank == 1:
            given = masked.mask if (masked := as_masked(ones)) else ones
            if masked := as_masked(mask):
                paired = ops.Paired(masked.mask, given, masked.data)
                kept = ops.compress(masked.data & paired, masked.mask)
            else:
                kept = mask & ops.Paired(ops.full_like(mask, True), given, mask)
            return ops.argwhere(kept) if isinstance(op, ops.Where) else ops.Count(kept)
    return None


@rule(ops.Elementwise, stage="fuse")
def compute_before_masking(op: ops.Elementwise) -> Value | None:
    """f(x[mask], y[mask]) is f(x, y)[mask]."""
    first = next(filter(None, map(as_masked, op.inputs)), None) if op.rank == 1 else None
    if first is None:
        return None
    unmasked = {x: data_under(x, first.mask) or (x if x.size == 1 else None) for x in op.inputs}
    if None in unmasked.values():
        return None
    result = op.map_inputs(lambda x: unmasked[x] or x)
    return ops.compress(result, first.mask)


@rule(ops.Gather, stage="fuse")
def look_up_before_masking(op: ops.Gather) -> Value | None:
    """vector[ids[mask]] is vector[ids][mask], where all the ids are in range."""
    if isinstance(op.indices, ops.Compress) and op.data.rank == 1 and op.is_in_range:
        return ops.compress(ops.gather(op.data, op.indices.data), op.indices.mask)
    return None


@rule(ops.Compress, stage="fuse")
def single_mask(op: ops.Compress) -> Value | None:
    """x[a][b[a]] is x[a & b], and a mask that is all true selects everything."""
    if op.mask.rank != 1:
        return None
    if op.mask.is_always(True):
        return op.data
    if isinstance(op.data, ops.Where) and (second := data_under(op.mask, op.data.mask)):
        return ops.argwhere(op.data.mask & second)
    first = as_masked(op.data)
    if first and (second := data_under(op.mask, first.mask)):
        return ops.compress(first.data, first.mask & second)
    return None


@rule(ops.SparseReshape, stage="fuse")
def reshape_the_mask(op: ops.SparseReshape) -> Replacement:
    """Reshaping the coordinates of true elements is reshaping the mask."""
    if not isinstance(op.indices, ops.Where) or op.shape.items != op.indices.mask.shape:
        return None
    mask, new = op.indices.mask, op.new_dims
    if not new or dims.product(new) != mask.size or not all(map(ops.has_value, new)):
        return None
    op.check_inferable()
    shape = ops.vector([ops.dim_value(dim) for dim in new])
    return ops.argwhere(ops.reshape(mask, shape)), shape


@rule(ops.SparseToDense, stage="fuse")
def select_by_the_mask(op: ops.SparseToDense) -> Value | None:
    """x[mask], written back to where the mask is true, is a choice between x and the default."""
    if not isinstance(op.indices, ops.Where) or op.shape != op.indices.mask.shape:
        return None
    values = data_under(op.values, op.indices.mask) if op.values.rank else op.values
    return values and ops.where(op.indices.mask, values, op.default)


@rule(Check, stage="fuse")
def check_before_masking(op: Check) -> Value | None:
    """any(x[mask]) is any(x & mask)."""
    masked = as_masked(op.violation)
    if masked and op.violation.rank == len(op.messages) == 1 and masked.data.dtype == BOOL:
        return Check(masked.data & masked.mask, op.messages)
    return None


@rule(ops.LogicalAnd)
def stricter_threshold(op: ops.LogicalAnd) -> Value | None:
    """(x != a) & (x >= b) is x >= b, where a < b."""
    for first, second in (op.inputs, op.inputs[::-1]):
        match first, second:
            case ops.NotEqual(x, a), ops.GreaterEqual(y, b) if x is _before_cast(x, y):
                if x.is_integer and a.bounds[1] < b.bounds[0] and second.shape == op.shape:
                    return second
    return None


def _before_cast(x: Value, y: Value) -> Value:
    widened = isinstance(y, ops.Convert) and y.x is x and y.bounds == x.bounds
    return x if widened else y
