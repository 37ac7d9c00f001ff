"""Groups sibling embedding bags, so that a few kernels over merged tables serve all columns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import batched

from mo_ext import ops
from mo_ext.ir import Dim, Graph, Op, Value, current_scope, in_order
from mo_ext.limits import MAX_MERGED_COLUMNS

from ...columns.side_by_side import as_slices_of, find_siblings, merge_siblings, preparation
from ...sparse.lookups import is_table_lookup

Columns = dict[Value, ops.EmbeddingBag]
"""Values of the graph, each with the bag that has its elements."""


def merge_columns(flow: Graph) -> Graph:
    """Each group's results lie side by side in one matrix, of which a column is a slice."""
    groups = list(_groups(flow))
    if not groups:
        return flow
    tables = _merged_tables([bag for group in groups for bag in group.values()])

    def merge(group: Columns) -> dict[Value, Value]:
        values, bags = list(group), list(group.values())
        current_scope().origin = bags[0].lookup_node
        table = tables[bags[0].dtype, bags[0].width]
        if _sum_of(flow, values[0], bags[0]):  # its first term takes the total, and the rest vanish
            total = ops.total_of_bags(bags, table)
            merged = dict.fromkeys(values, ops.zeros_like(total)) | {values[0]: total}
        else:
            merged = as_slices_of(ops.pool_bags(bags, table), values)
        return merged | _shared_batch_sizes(flow, groups) if group is groups[-1] else merged

    return merge_siblings(flow, groups, merge)


def _sum_of(flow: Graph, value: Value, bag: ops.EmbeddingBag) -> Op | None:
    """The sum that is a bag's only user, if it has one."""
    user, *others = flow.users[value]
    return user if isinstance(user, ops.AddN) and not others and value is bag else None


def _groups(flow: Graph) -> Iterator[Columns]:
    places: dict[Value, int] = {}  # groups that read the same ids in one order share their work

    def kind_of(op: Op, bag: ops.EmbeddingBag) -> object:
        places.setdefault(bag.ids, len(places))
        return _sum_of(flow, op, bag), ops.sibling_key(bag)

    for group in find_siblings(flow, _as_bag, kind_of):
        columns = sorted(group.items(), key=lambda x: (preparation(x[1].ids), places[x[1].ids]))
        if len(columns) > 1 or isinstance(columns[0][0], ops.EmbeddingBag):
            yield from map(dict, batched(columns, MAX_MERGED_COLUMNS, strict=False))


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


def _shared_batch_sizes(flow: Graph, groups: Sequence[Columns]) -> dict[Value, Value]:
    """Concatenated ids have one batch size, so checks read it once instead of for each column."""
    first_of: dict[Dim, Dim] = {}
    for group in groups:
        batches = [bag.ids.shape[0] for bag in group.values() if ops.is_padded(bag)]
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
