"""The greatest or least elements of long rows, with ties in their order.

The runtime's stable TopK takes `k` passes over a row: 0.4 s for the top 100 of a million. Its heap
takes 1 ms but breaks ties at will, so it finds the elements and further steps put the ties right.
"""

from typing import Literal

from mo_ext.ir import I32, Value, dims, lowering

from ..core.arithmetic import maximum
from ..core.elementwise import cast, where
from ..core.indexing import GatherElements, gather
from ..core.logic import equal, not_equal
from ..core.movement import arange, broadcast_to, full, pad
from ..core.reductions import CumSum
from ..core.search import Ranked, TopK
from ..core.shapes import flatten, reshape, shape_of, size, sizes
from ..core.sorting import stable_order

_Mode = Literal["max", "min"]
_SHORT_ROW = 128  # up to here the stable passes beat several other steps


@lowering(Ranked)
def _ranked(op: Ranked) -> tuple[Value, Value]:
    positions = _positions(op.x, op.k, op.mode)
    return GatherElements(op.x, positions, op.x.rank - 1), positions


def _positions(x: Value, k: Value, mode: _Mode) -> Value:
    """Where the `k` greatest or least of each row are, best first. `k` is int32 and fits a row."""
    if k.is_always(0):
        return full([*sizes(x)[:-1], 0], 0, I32)
    if k.bounds[0] < 1:
        # The runtime needs to find at least one element.
        if dims.lower_bound(x.shape[-1]) < 1:
            x = pad(x, [0] * x.rank, [*[0] * (x.rank - 1), maximum(1 - size(x, -1), 0)])
        return _positions(x, maximum(k, 1), mode)[..., :k]
    axis = x.rank - 1
    if k.is_always(1) or dims.upper_bound(x.shape[axis]) <= _SHORT_ROW:
        return TopK(x, k, axis, mode).outputs[1]
    chosen = _choose(x, k, mode)
    is_short = k.bounds[1] <= _SHORT_ROW
    values, order = TopK(GatherElements(x, chosen, axis), k, axis, mode, stable=is_short).outputs
    positions = GatherElements(chosen, order, axis)
    return positions if is_short else _order_ties(values, positions)


def _choose(x: Value, k: Value, mode: _Mode) -> Value:
    """The positions of all that beat the k-th element, then those of its earliest equals."""
    axis, length = x.rank - 1, size(x, -1, I32)
    last = TopK(x, k, axis, mode, stable=False).outputs[0][..., -1:]
    beats = x > last if mode == "max" else x < last
    positions = arange(length, I32)
    turns = where(beats, positions - length, where(equal(x, last), positions, length))
    return TopK(turns, k, axis, "min", stable=False).outputs[1]


def _order_ties(values: Value, positions: Value) -> Value:
    """`positions`, sorted within each run of equal `values` in a row."""
    flat_values, flat = flatten(values), flatten(positions)
    places = arange(size(flat), I32)
    previous = gather(flat_values, maximum(places - 1, 0))
    starts_row = flatten(broadcast_to(equal(arange(size(values, -1), I32), 0), shape_of(values)))
    runs = CumSum(cast(starts_row | not_equal(flat_values, previous), I32))
    return reshape(gather(flat, stable_order(runs, flat)), shape_of(positions))
