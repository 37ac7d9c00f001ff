"""Finds the last steps of a plan that treat each row of the batch apart.

Each thread can then run all of them on some rows, without waiting for the others after each step.
The search goes back from the outputs. An op joins once all its readers have, if they agree.
"""

from collections import defaultdict
from collections.abc import Container, Sequence
from enum import Enum, auto

from mo_ext import ops
from mo_ext.ir import Graph, Op, Result, Value, dims, in_order

_MOST_SEARCHES = 6


class _Share(Enum):
    """What a tile of rows has of a tensor."""

    ROWS = auto()
    """Its part of the first axis."""
    COUNT = auto()
    """All of some sizes, of which the first counts only its own rows."""
    ALL = auto()
    ANY = auto()
    """Either of these, since only the later axes are measured."""


_UNCUT = {_Share.ALL, _Share.ANY}

type _Wants = Sequence[tuple[Value, _Share]]
type _Readers = dict[Op, set[_Share]]


def find_row_wise(flow: Graph) -> ops.RowWise | None:
    """Checks keep their place at the start, with all that they read."""
    barred = set(in_order(flow.checks))
    for _ in range(_MOST_SEARCHES):
        steps, wanted = _search(flow, barred)
        if repeated := _added_to_earlier_sums(flow, steps):
            barred |= repeated
            continue
        given = {x: shares for x, shares in wanted.items() if x.op not in steps}
        if unfit := [shares for x, shares in given.items() if not _can_be_given(x, shares)]:
            barred.update(op for shares in unfit for op, own in shares.items() if own - _UNCUT)
            continue
        rows, counts = (
            [x for x, shares in given.items() if share in _together(shares) and x.const is None]
            for share in (_Share.ROWS, _Share.COUNT)
        )
        return ops.RowWise(steps, rows, counts) if rows and len(steps) > 1 else None
    return None


def _added_to_earlier_sums(flow: Graph, steps: set[Op]) -> set[Op]:
    """If a tile fails, the steps run again on the whole batch, and these would add twice."""
    found: set[Op] = set()
    for op in flow.ops:
        is_added = isinstance(op, ops.PutBag) and op.accumulates and op in steps
        if is_added and ((matrix := op.inputs[0]) not in steps or matrix in found):
            found.add(op)
    return found


def _together(readers: _Readers) -> set[_Share]:
    return set().union(*readers.values()) - {_Share.ANY}


def _can_be_given(x: Value, readers: _Readers) -> bool:
    shares = _together(readers)
    if shares == {_Share.ROWS}:
        # With a factor in its length, a reshape could leave a tile one row, which would broadcast.
        return bool(dims.symbol_of(x.shape[0]) or dims.symbol_of(x.shape[0] + 1))
    if _Share.COUNT in shares and x.const is not None:
        return _Share.ROWS not in shares and x.const.flat[0] in (-1, 0)
    return len(shares) < 2


def _search(flow: Graph, barred: Container[Op]) -> tuple[set[Op], dict[Value, _Readers]]:
    steps: set[Op] = set()
    wanted: dict[Value, _Readers] = defaultdict(lambda: defaultdict(set))
    results = {ops.unassumed(y.value) for y in flow.results}
    needed_earlier: set[Op] = set()
    for op in reversed(flow.ops):
        if isinstance(op, Result | ops.Assume):
            continue
        shares = {share for x in op.outputs for share in _together(wanted.get(x, {}))}
        shares |= {_Share.ROWS} if results.intersection(op.outputs) else set()
        is_open = op.inputs and len(shares) == 1 and op not in needed_earlier and op not in barred
        if is_open and (wants := _wants(op, shares.pop())) is not None:
            steps.add(op)
            for x, share in wants:
                wanted[ops.unassumed(x)][op].add(share)
        else:
            needed_earlier.update(ops.unassumed(x).op for x in op.inputs)
    return steps, wanted


def _wants(op: Op, share: _Share) -> _Wants | None:
    """What `op` needs of each input to give that share of its outputs, if it can."""
    if share is not _Share.ROWS:
        chosen = _for_sizes(op, share)
    elif all(y.rank and not isinstance(y.shape[0], int) for y in op.outputs):
        chosen = _for_rows(op)
    else:
        return None
    if chosen is None or any(s is _Share.ROWS and isinstance(x.shape[0], int) for x, s in chosen):
        return None
    others = list(op.inputs)
    for x, _ in chosen:
        others.remove(x)
    return [*chosen, *((x, _Share.ALL) for x in others)]


def _rows_of(*values: Value | None) -> _Wants:
    return [(x, _Share.ROWS) for x in values if x]


def _unless_broadcast(values: Sequence[Value], rank: int) -> _Wants:
    return _rows_of(*(x for x in values if x.rank == rank and x.shape[0] != 1))


def _for_rows(op: Op) -> _Wants | None:
    """The inputs of which a tile does not have all."""
    match op:
        case ops.Elementwise():
            return _unless_broadcast(op.inputs, op.rank)
        case ops.MatMul() | ops.Dense() if op.rank > 2:
            return _unless_broadcast((op.a, op.b), op.rank)
        case ops.MatMul() | ops.Dense() if op.a.rank == op.b.rank == 2 and not op.transpose_a:
            return None if isinstance(op, ops.Dense) and op.window > 1 else _rows_of(op.a)
        case ops.Softmax() | ops.LogSoftmax() | ops.CumSum() | ops.Slice() if op.axis > 0:
            return _rows_of(op.x)
        case ops.Reduction() | ops.Standardize() | ops.Squeeze() | ops.Unsqueeze():
            return _rows_of(op.x) if min(op.axes, default=1) > 0 else None
        case ops.Transpose(x, (0, *_)):
            return _rows_of(x)
        case ops.Ranked(x) | ops.RankedProducts(x) if x.rank > 1:
            return _rows_of(x)
        case ops.Bucketize(x, boundaries) if boundaries.rank == 1:
            return _rows_of(x)
        case ops.OneHot() if op.axis > 0:
            return _rows_of(op.indices)
        case ops.Concat() | ops.Stack() if op.axis > 0:
            return _rows_of(*op.parts)
        case ops.Gather(data, indices) | ops.Take(data, indices) if op.axis or indices.rank:
            if op.batch_dims:
                return _rows_of(data, indices)
            return _rows_of(data if op.axis else indices)
        case ops.Tile(x, repeats) if repeats.items and repeats.items[0] == 1:
            return _rows_of(x)
        case ops.Broadcast(x, target):
            return [(target, _Share.COUNT), *_unless_broadcast([x], op.rank)]
        case ops.Reshape(x, target) if x.rank and target.items:
            is_exact = op.size == x.size or dims.lower_bound(target.items[0]) >= 0
            return [(target, _Share.COUNT), *_rows_of(x)] if is_exact else None
        case ops.NewMatrix(rows):
            return [(rows, _Share.COUNT)]
        case ops.PutColumns(matrix, part):
            return _rows_of(matrix, part)
        case ops.PutBag() if not op.rows:
            return _rows_of(op.matrix, op.ids, op.keep, op.weights)
    return None


def _for_sizes(op: Op, share: _Share) -> _Wants | None:
    """Sizes that are read late in the model would otherwise keep all before them out of tiles."""
    if len(op.outputs) != 1 or not op.items:
        return None
    match op:
        case ops.Size(x, axis) if bool(axis) == (share is _Share.ALL):
            return [(x, _Share.ANY if axis else _Share.ROWS)]
        case ops.Stack() | ops.Concat() | ops.Convert() if op.inputs[0].items:
            return [(op.inputs[0], share)]
        case ops.Select(_, if_true, if_false) if not op.rank:
            return [(if_true, share), (if_false, share)]
        case ops.Multiply() if not op.rank:
            factors = sorted(op.inputs, key=lambda x: not _counts_rows(x))
            return [(factors[0], share)]
    return None


def _counts_rows(x: Value) -> bool:
    if isinstance(x, ops.Convert | ops.Multiply):
        return any(map(_counts_rows, x.inputs))
    return isinstance(x, ops.Size) and not x.axis
