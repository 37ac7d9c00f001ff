"""Groups sibling embedding bags, so that a few kernels over merged tables serve all columns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from mo_ext import ops
from mo_ext.ir import Dim, Graph, Op, Scope, Value, in_order
from mo_ext.limits import MAX_MERGED_COLUMNS

from ...columns.side_by_side import as_slices_of, generations, preparation
from ...sparse.lookups import is_table_lookup

Column = tuple[Value, ops.EmbeddingBag]
"""A value of the graph, and the bag that has its elements."""


def merge_columns(flow: Graph) -> Graph:
    """Each group's results lie side by side in one matrix, of which a column is a slice."""
    groups = list(_groups(flow))
    if not groups:
        return flow
    replacements: dict[Value, Value] = {}
    with Scope() as scope:
        tables = _merged_tables([bag for _, group in groups for _, bag in group])
        for total, group in groups:
            bags = [bag for _, bag in group]
            scope.origin = bags[0].lookup_node
            table = tables[bags[0].dtype, bags[0].width]
            if total:
                replacements |= _as_terms(group, ops.total_of_bags(bags, table))
            else:
                replacements |= as_slices_of(ops.pool_bags(bags, table), [x for x, _ in group])
        replacements |= _shared_batch_sizes(flow, [group for _, group in groups])
    checked = type(flow)(flow.parameters, flow.results, (*flow.checks, *scope.checks))
    return checked.replace(replacements)


def _as_terms(group: Sequence[Column], total: Value) -> dict[Value, Value]:
    """The first term of a sum takes the total, and the others vanish."""
    return {value: ops.zeros_like(total) for value, _ in group} | {group[0][0]: total}


def _groups(flow: Graph) -> Iterator[tuple[Op | None, list[Column]]]:
    """Siblings, each with the sum that is their only user, if they have one."""
    found: dict[tuple[Op | None, object], list[Column]] = defaultdict(list)
    places: dict[Value, int] = {}  # groups that read the same ids in one order share their work
    for op, bag, generation in generations(flow, _as_bag):
        user, *others = flow.users[op]
        is_term = isinstance(user, ops.AddN) and not others and op is bag
        found[user if is_term else None, (ops.sibling_key(bag), generation)].append((op, bag))
        places.setdefault(bag.ids, len(places))
    for (total, _), columns in found.items():
        if len(columns) > 1 or isinstance(columns[0][0], ops.EmbeddingBag):
            columns.sort(key=lambda column: (preparation(column[1].ids), places[column[1].ids]))
            for start in range(0, len(columns), MAX_MERGED_COLUMNS):
                yield total, columns[start : start + MAX_MERGED_COLUMNS]


def _as_bag(op: Op) -> ops.EmbeddingBag | None:
    """A plain lookup of one id for each row is a bag too."""
    if isinstance(op, ops.EmbeddingBag):
        return op
    if not isinstance(op, ops.Take | ops.Gather) or not is_table_lookup(op) or op.data.rank != 2:
        return None
    if (
        op.indices.shape[1:] not in ((), (1,))
        or not op.indices.rank
        or op.indices.const is not None
    ):
        return None
    return ops.EmbeddingBag(op.data, op.indices, None, None, None, None, lookup_node=op.origin)


def _merged_tables(bags: Sequence[ops.EmbeddingBag]) -> dict[object, ops.MergedTable]:
    """One table for each type and width, so that a table that many bags share is stored once."""
    tables: dict[object, list[Value]] = defaultdict(list)
    for bag in bags:
        tables[bag.dtype, bag.width].append(bag.table)
    return {key: ops.MergedTable(members) for key, members in tables.items()}


def _shared_batch_sizes(flow: Graph, groups: Sequence[Sequence[Column]]) -> dict[Value, Value]:
    """Joining padded ids enforces one batch size, so it is read once instead of for each column."""
    first_of: dict[Dim, Dim] = {}
    for group in groups:
        batches = [bag.ids.shape[0] for _, bag in group if ops.is_padded(bag)]
        if batches and ops.has_value(batches[0]):
            first = first_of.get(batches[0], batches[0])
            first_of |= {batch: first for batch in batches if batch not in first_of}
    tensors = {op for op in flow.ops if any(x.rank for x in op.outputs)}
    checked = in_order((check.violation.op for check in flow.checks), known=tensors)
    return {
        op: ops.dim_value(first_of[dim])
        for op in checked
        if isinstance(op, ops.Size) and first_of.get(dim := op.x.shape[op.axis], dim) != dim
    }
