"""Groups sibling embedding bags, so that a few kernels over merged tables serve all columns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from mo_ext import ops
from mo_ext.ir import Dataflow, Dim, Op, Scope, Value, dims
from mo_ext.limits import MAX_MERGED_COLUMNS

from .lookups import is_table_lookup
from .rewriter import Flow

_MOST_STEPS = 8
Found = TypeVar("Found", bound=Value)
Column = tuple[Value, ops.EmbeddingBag]
"""A value of the graph, and the bag that has its elements."""


def merge_columns(flow: Flow) -> Flow:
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


def is_column(x: Value) -> bool:
    return bool(x.rank and isinstance(places := dims.product(x.shape[1:]), int) and places)


def as_matrix(x: Value) -> Value:
    return x if x.rank == 2 else ops.reshape(x, [-1, ops.dim_value(dims.product(x.shape[1:]))])


def as_slices_of(matrix: Value, values: Sequence[Value]) -> dict[Value, Value]:
    """What stands for each of the values whose rows lie side by side in `matrix`."""
    slices, stop = {}, 0
    for value in values:
        start, stop = stop, stop + int(dims.upper_bound(dims.product(value.shape[1:])))
        part = matrix[:, start:stop]
        slices[value] = ops.reshape(part, [-1, *ops.sizes(value)[1:]]) if value.rank != 2 else part
    return slices


def _as_terms(group: Sequence[Column], total: Value) -> dict[Value, Value]:
    """The first term of a sum takes the total, and the others vanish."""
    return {value: ops.zeros_like(total) for value, _ in group} | {group[0][0]: total}


def _groups(flow: Dataflow) -> Iterator[tuple[Op | None, list[Column]]]:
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


def generations(
    flow: Dataflow, describe: Callable[[Op], Found | None]
) -> Iterator[tuple[Op, Found, object]]:
    """The ops that have a description, with it and with a key.

    Ops of one key have equally many rows, and none of them depends on another.
    """
    depths: dict[Op, int] = {}
    for op in flow.ops:
        depth = max((depths[value.op] for value in op.inputs), default=0)
        found = describe(op)
        depths[op] = depth + (found is not None)
        if found is not None:
            yield op, found, (flow.equal_dims.representative(op.shape[0]), depth)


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


def _steps_behind(value: Value) -> Iterator[Value]:
    """`value`, and back from it what each element-wise step or change of shape was applied to."""
    yield value
    while isinstance(value, ops.Elementwise | ops.View):
        value = max(value.inputs, key=lambda x: x.const is None)
        yield value


def source_of(value: Value) -> Value:
    *_, source = _steps_behind(value)
    return source


def preparation(ids: Value) -> list[str]:
    """Equal for ids that are prepared alike. As neighbours they can share those steps."""
    steps = list(islice(_steps_behind(ids), _MOST_STEPS))
    names = [type(step).__name__ for step in steps]
    match steps[-1]:
        case ops.Gather(table, positions) if table.const is not None:
            names += (type(step).__name__ for step in islice(_steps_behind(positions), _MOST_STEPS))
    return [*names, steps[-1].dtype.name]


def _merged_tables(bags: Sequence[ops.EmbeddingBag]) -> dict[object, ops.MergedTable]:
    """One table for each type and width, so that a table that many bags share is stored once."""
    tables: dict[object, list[Value]] = defaultdict(list)
    for bag in bags:
        tables[bag.dtype, bag.width].append(bag.table)
    return {key: ops.MergedTable(members) for key, members in tables.items()}


def _shared_batch_sizes(flow: Dataflow, groups: Sequence[Sequence[Column]]) -> dict[Value, Value]:
    """Joining padded ids enforces one batch size, so it is read once instead of for each column."""
    first_of: dict[Dim, Dim] = {}
    for group in groups:
        batches = [bag.ids.shape[0] for _, bag in group if ops.is_padded(bag)]
        if batches and ops.has_value(batches[0]):
            first = first_of.get(batches[0], batches[0])
            first_of |= {batch: first for batch in batches if batch not in first_of}
    checked = {op for check in flow.checks for op in _scalar_ops(check.violation)}
    return {
        op: ops.dim_value(first_of[dim])
        for op in checked
        if isinstance(op, ops.Size) and first_of.get(dim := op.x.shape[op.axis], dim) != dim
    }


def _scalar_ops(value: Value) -> Iterator[Op]:
    pending = [value] if not value.rank else []
    while pending:
        op = pending.pop().op
        yield op
        pending += [x for x in op.inputs if not x.rank]
