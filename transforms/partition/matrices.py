"""Lets bags and lookups write straight into the matrix that concatenates them."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from mo_ext import ops
from mo_ext.ir import F32, F64, I32, I64, Graph, Op, Value, current_scope, dims

from ..sparse.lookups import is_table_lookup


def lookups_as_bags(flow: Graph, **_: object) -> Graph:
    """Only a bag reads a table that stays compressed."""

    def change(old: Op, new: Op) -> Value | None:
        if not (isinstance(new, ops.Take | ops.Gather) and _is_lookup(new)):
            return None
        bag = _bag_of(new.replace(indices=ops.flatten(new.indices)))
        return ops.reshape(bag, [*ops.sizes(new.indices), bag.width])

    return flow.rebuild(change)


def fill_matrices(flow: Graph) -> Graph:
    joined = {op: parts for op in flow.ops if (parts := _columns(op, flow))}
    if not joined and not any(isinstance(op, ops.EmbeddingBag) for op in flow.ops):
        return flow
    rebuilt: dict[Value, Value] = {}
    unfilled: dict[Value, Value] = {}  # a bag's own matrix is dropped if it writes into another

    def change(old: Op, new: Op) -> Value | None:
        made = None
        if old in joined:
            parts = [((unfilled if writes else rebuilt)[x], writes) for x, writes in joined[old]]
            made = _filled(parts, old.origin)
            if old.rank > 2:
                made = ops.Reshape(made, ops.const([0, *old.shape[1:]]), copies_zeros=True)
        elif isinstance(old, ops.SumOfBags):
            first, *others = (_bag_of(unfilled[x]) for x in old.bags)
            made = _alone(first)
            for bag in others:
                made = _put_bag(made, bag, 0, accumulates=True)
        elif isinstance(new, ops.EmbeddingBag):
            made = _alone(new)
        unfilled.update(zip(old.outputs, new.outputs))
        rebuilt.update(zip(old.outputs, new.outputs if made is None else [made]))
        return made

    return flow.rebuild(change)


def _is_lookup(x: Value) -> bool:
    return x.dtype in (F32, F64) and is_table_lookup(x) and x.op.inputs[0].rank == 2


def _bag_of(x: Value) -> ops.EmbeddingBag:
    """A lookup of one id for each row is a bag too."""
    if isinstance(x, ops.EmbeddingBag):
        return x
    table, ids = x.op.inputs
    return ops.EmbeddingBag(table, ids, None, None, None, None, lookup_node=x.op.origin)


def _has_one_user(x: Value, flow: Graph) -> bool:
    return len(flow.users[x]) == 1


def _width(x: Value) -> int:
    """How many elements each row has, or zero if that varies."""
    width = dims.product(x.shape[1:])
    return width if isinstance(width, int) else 0


def _is_side_by_side(x: Value) -> bool:
    if not isinstance(x, ops.Concat | ops.Stack) or x.dtype not in (F32, F64) or not x.axis:
        return False
    return all(map(_width, x.parts)) and dims.product(x.shape[1 : x.axis]) == 1


def _columns(op: Op, flow: Graph) -> list[tuple[Value, bool]]:
    """The parts of a concatenation, each with whether it can write itself, if any can."""
    parts = list(_parts(op, flow)) if op.outputs and _is_side_by_side(op) else []
    return parts if any(writes for _, writes in parts) else []


def _parts(matrix: Value, flow: Graph) -> Iterator[tuple[Value, bool]]:
    for part in matrix.op.inputs:
        source = part
        while isinstance(source, ops.View) and _has_one_user(source, flow) and source.x.rank:
            source = source.x
        is_own = _has_one_user(source, flow) and _width(source) == _width(part)
        if is_own and _is_side_by_side(source):
            yield from _parts(source, flow)
        elif (is_own and isinstance(source, ops.EmbeddingBag)) or (
            is_own and _is_lookup(source) and source.rank > 1 and _width(source.op.inputs[1]) == 1
        ):
            yield source, True
        else:
            yield part, False


def _alone(bag: ops.EmbeddingBag) -> Value:
    if bag.dtype in (F32, F64):
        return _filled([(bag, True)], bag.origin)
    table = ops.map_rows(lambda rows: rows.astype(F32), bag.table)
    wider = bag.replace(table=table, weights=bag.weights and ops.cast(bag.weights, F32))
    return ops.cast(_alone(wider), bag.dtype)


def _filled(parts: Sequence[tuple[Value, bool]], origin: str) -> Value:
    first, writes = parts[0]
    if not writes:
        rows = ops.size(first, 0)
    elif (bag := _bag_of(first)).dense_shape:
        current_scope().origin = bag.rows_node or bag.lookup_node
        rows = _as_index(ops.gather(bag.dense_shape, 0))
    else:
        rows = ops.size(bag.ids, 0)
    matrix: Value = ops.NewMatrix(rows, first.dtype, sum(_width(x) for x, _ in parts), object())
    placed = zip(parts, accumulate((_width(x) for x, _ in parts), initial=0))
    # Bags of listed entries come first, so that all the rest may run in tiles of rows.
    for (part, writes), column in sorted(placed, key=lambda place: not _is_listed(place[0][0])):
        if writes:
            matrix = _put_bag(matrix, _bag_of(part), column)
        else:
            current_scope().origin = origin
            matrix = ops.PutColumns(matrix, part, column, _width(part))
    return matrix


def _is_listed(x: Value) -> bool:
    return isinstance(x, ops.EmbeddingBag) and x.rows is not None


def _as_index(x: Value) -> Value:
    if isinstance(x, ops.Convert) and (x.x.dtype, x.dtype) == (I32, I64):
        return x.x
    return x if x.dtype in (I32, I64) else ops.cast(x, I64)


def _put_bag(matrix: Value, bag: ops.EmbeddingBag, column: int, accumulates: bool = False) -> Value:
    current_scope().origin = bag.lookup_node
    bag = bag.replace(keep=None) if bag.keep and bag.keep.is_always(True) else bag
    keep, rows = bag.keep, bag.rows
    match keep:
        case ops.GreaterEqual(ids, least) if ids is bag.ids and least.is_always(0):
            keep = keep if least.rank else None
    match rows:  # the kernel reads the first column of a sparse tensor's indices in place
        case ops.Gather(indices, first, 1, 0) if first.is_always(0) and indices.rank == 2:
            rows = rows if first.rank else indices
    return ops.PutBag(
        matrix,
        bag.table,
        _as_index(bag.ids),
        keep,
        bag.weights,
        rows and _as_index(rows),
        bag.dense_shape and _as_index(bag.dense_shape),
        column,
        bag.combiner,
        bag.default_id,
        bag.divides_by_zero,
        drops_negative_ids=keep is not bag.keep,
        needs_positive_weights=bag.needs_positive_weights,
        checks_dropped_ids=bag.checks_dropped_ids,
        spares_unweighted_ids=isinstance(bag.weights, ops.PairedWeights),
        rows_node=bag.rows_node or bag.lookup_node,
        accumulates=accumulates,
        ignores_surplus=bag.ignores_surplus,
    )
