"""Operations on sets, each of which is the last axis of a dense or sparse tensor."""

from collections.abc import Callable

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, STRING, DType, Value

from ...extractor import extractor
from .sparse_tensor import SORT_LIMIT, SparseTensor, check_same_extent

_STRING_LIMIT = "On OpenVINO alone, sets of strings do not run."
_LIMITS = f"{SORT_LIMIT} So do sets out of order there, and sets of strings do not run."

_MEMBERSHIP: dict[str, Callable[[Value, Value], Value]] = {
    "a-b": lambda a, b: a & ~b,
    "b-a": lambda a, b: b & ~a,
    "intersection": lambda a, b: a & b,
    "union": lambda a, b: a | b,
}


def _sparse_members(
    indices: Value, values: Value, shape: Value, validates: bool, meets_dense: bool = False
) -> SparseTensor:
    """The members of many sets. The indices and the shape leave out the last axis."""
    tensor = SparseTensor.of(indices, values, shape).narrowed()
    _require_sets(tensor.rank)
    if validates:
        tensor.check_in_range()
        ops.check(ops.falls(tensor.keys()), "an index is out of order")
        ops.check(~ops.run_starts(tensor.keys(), tensor.length), "an index is repeated")
    else:
        if meets_dense:  # TensorFlow visits the dense sets in order, and passes no stray one
            is_astray = ops.reduce_any(ops.outside(tensor.indices, tensor.shape)[:, :-1], 1)
            falls = ops.concat([ops.const([False]), ops.falls(tensor.keys()[:-1])])
            strays = ops.CumSum(ops.cast(is_astray | falls[: tensor.length], I32))
            tensor = tensor.where(ops.equal(strays, 0))
        ops.check_index(tensor.indices >= tensor.shape, "an index is out of range")
    return SparseTensor(tensor.indices[:, :-1], tensor.values, tensor.shape[:-1])


def _dense_members(x: Value) -> SparseTensor:
    _require_sets(x.rank)
    positions, columns = ops.arange(ops.size(x)), []
    for length in ops.sizes(x)[::-1]:
        columns.append(positions % ops.maximum(length, 1))
        positions //= ops.maximum(length, 1)
    return SparseTensor(ops.stack(columns[:0:-1], 1), ops.flatten(x), ops.shape_of(x)[:-1])


def _require_sets(rank: int) -> None:
    if rank < 2:
        raise OpError("a tensor of sets needs two axes or more")


def _sets_of(members: SparseTensor) -> ops.EntryRuns:
    """TensorFlow takes neighbours with equal indices for a set, even where they come again."""
    return ops.EntryRuns(ops.run_starts(members.keys(), members.length))


def _combine(
    a: SparseTensor, b: SparseTensor, operation: str, sets: Value | None = None
) -> dict[str, Value]:
    """`sets` numbers the set of each member of `a` and then `b`, where their indices do not."""
    if operation.lower() not in _MEMBERSHIP:
        raise OpError(f"the set operation '{operation}' is not supported")
    check_same_extent(a.shape, b.shape, "the tensors hold different numbers of sets")
    both = a.followed_by(b)
    ranks = both.values
    if ranks.dtype == STRING:  # which repeat, and are slower to sort than to hash
        distinct, inverse, _ = ops.Unique(ranks).outputs
        ranks = ops.gather(ops.StringRanks(distinct), inverse)
    order = ops.stable_order(*([sets] if sets else both.keys()), ranks)
    both, is_from_a = both.at(order), order < a.length
    sets = sets and ops.gather(sets, order)
    keys = [*([sets] if sets else both.keys()), ops.gather(ranks, order)]
    repeats = ops.EntryRuns(ops.run_starts(keys, both.length))
    in_a, in_b = (repeats.combine(side, "sum") > 0 for side in (is_from_a, ~is_from_a))
    is_kept = repeats.starts & _MEMBERSHIP[operation.lower()](in_a, in_b)
    kept = both.where(is_kept)
    keys = [ops.compress(sets, is_kept)] if sets else kept.keys()
    places = ops.EntryRuns(ops.run_starts(keys, kept.length)).offsets
    width = ops.longest_row(places + 1)[None]
    return {
        "result_indices": ops.concat([kept.indices, ops.cast(places, I64)[:, None]], 1),
        "result_values": kept.values,
        "result_shape": ops.concat([kept.shape, ops.cast(width, I64)]),
    }


@extractor("DenseToDenseSetOperation", irrelevant=["validate_indices"], limits=_STRING_LIMIT)
def dense_to_dense(a: Value, b: Value, *, set_operation: str) -> dict[str, Value]:
    return _combine(_dense_members(a), _dense_members(b), set_operation)


@extractor("DenseToSparseSetOperation", limits=_LIMITS)
def dense_to_sparse(
    a: Value,
    indices: Value,
    values: Value,
    shape: Value,
    *,
    set_operation: str,
    validate_indices: bool = True,
) -> dict[str, Value]:
    b = _sparse_members(indices, values, shape, validate_indices, meets_dense=True)
    return _combine(_dense_members(a), b, set_operation)


@extractor("SparseToSparseSetOperation", limits=_LIMITS)
def sparse_to_sparse(
    *inputs: Value, set_operation: str, validate_indices: bool = True
) -> dict[str, Value]:
    a, b = (_sparse_members(i, v, s, validate_indices) for i, v, s in (inputs[:3], inputs[3:]))
    return _combine(a, b, set_operation, None if validate_indices else _merged_sets(a, b))


def _merged_sets(a: SparseTensor, b: SparseTensor) -> Value:
    """The number of each member's set, when the two lists of sets merge as if they were sorted."""
    check_same_extent(a.shape, b.shape, "the tensors hold different numbers of sets")
    runs = _sets_of(a), _sets_of(b)
    firsts = [ops.compress(x.indices, sets.starts) for x, sets in zip((a, b), runs)]
    numbers = []
    for sets, indices, sources in zip(runs, firsts, ops.MergeEntries(*firsts).outputs):
        merged = ops.arange(ops.size(sources), I32)
        own = ops.compress(merged, sources < ops.size(indices, 0, I32))
        numbers.append(ops.gather(own, sets.ids))
    return ops.concat(numbers)


@extractor("SetSize", limits=SORT_LIMIT)
def set_size(
    indices: Value, values: Value, shape: Value, *, validate_indices: bool = True
) -> Value:
    members = _sparse_members(indices, values, shape, validate_indices)
    # Only equality matters here, so numbers can stand for values of any type.
    sets, numbers = _sets_of(members), ops.Unique(members.values).outputs[1]
    numbers = ops.gather(numbers, ops.stable_order(sets.ids, numbers))
    counts = sets.combine(sets.starts | ops.run_starts([numbers], members.length), "sum")
    return ops.ScatterAt(ops.const(0, I32), members.indices, counts, members.shape, "none")


@extractor("ListDiff")
def list_diff(x: Value, y: Value, *, out_idx: DType = I32) -> dict[str, Value]:
    if x.rank != 1 or y.rank != 1:
        raise OpError("both inputs must be vectors")
    numbers = ops.Unique(ops.concat([y, x])).outputs[1]
    count = ops.size(y)
    # Values are numbered as they first occur, so those of `y` have the lowest numbers.
    distinct = ops.longest_row(numbers[:count] + 1)
    is_kept = ops.reshape(numbers[count:], ops.shape_of(x)) >= distinct
    positions = ops.compress(ops.arange(ops.size(x), out_idx), is_kept)
    return {"out": ops.compress(x, is_kept), "idx": positions}
