"""Masks as `NonZero` and gathers."""

from mo_ext.ir import I32, I64, Value, lowering

from ...core.arithmetic import minimum
from ...core.checks import check, check_index
from ...core.coordinates import with_spare_row
from ...core.elementwise import cast
from ...core.indexing import gather
from ...core.logic import not_equal
from ...core.movement import arange, broadcast_to, transpose
from ...core.reductions import CumSum
from ...core.search import NonZero
from ...core.shapes import expand_dims, flatten, reshape, shape_of, size, sizes, stack
from ...sparse.masks import Compress, Count, Paired, PairedWeights, Ranks, Spread, Where, compress


@lowering(Count)
def _count(op: Count) -> Value:
    mask = op.mask
    return size(mask) if mask.is_always(True) else size(NonZero(flatten(mask)), 1)


@lowering(Where)
def _where(op: Where) -> Value:
    found = NonZero(op.mask)
    return cast(reshape(found, [-1, 1]) if op.mask.rank == 1 else transpose(found), I64)


@lowering(Ranks)
def _ranks(op: Ranks) -> Value:
    mask = op.mask
    ranks = cast(CumSum(cast(mask, I32), 1, exclusive=True), I64)
    rows = broadcast_to(expand_dims(arange(size(mask, 0)), 1), shape_of(mask))
    return Compress(stack([rows, ranks], 2), mask, op.count)


@lowering(Compress)
def _compress(op: Compress) -> Value:
    data, mask = op.data, op.mask
    rows = reshape(data, [size(mask), *sizes(data)[mask.rank :]])
    return gather(rows, flatten(NonZero(flatten(mask))))


@lowering(Spread)
def _spread(op: Spread) -> Value:
    data, slots = op.data, op.slots
    if slots.is_always(True):
        ranks = arange(size(slots), I32)
    else:
        ranks = CumSum(cast(flatten(slots), I32), exclusive=True)
    rank = reshape(ranks, shape_of(slots))
    available = size(data, 0, I32)
    check_index(op.needed & (rank >= available), "an index is out of range")
    return gather(with_spare_row(data), minimum(rank, available))


@lowering(Paired)
def _paired(op: Paired) -> Value:
    wanted, given = Count(op.slots), Count(op.given)
    differ = not_equal(wanted, given) & not_equal(given, 1) & (wanted + given > 1)
    check(differ, "the numbers of ids and weights differ")
    return broadcast_to(given > 0, shape_of(op.slots))


@lowering(PairedWeights)
def _paired_weights(op: PairedWeights) -> Value:
    needed = op.needed & Paired(op.slots, op.given, op.needed)
    return Spread(compress(op.weights, op.given), op.slots, needed)
