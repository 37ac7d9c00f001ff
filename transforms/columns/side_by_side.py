"""Finding sibling columns, and treating the matrix or vector in which they lie side by side."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from typing import Any

import numpy as np

from mo_ext import ops
from mo_ext.ir import Array, Graph, Op, Scope, Value, dims

_MOST_STEPS = 8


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


def find_siblings[Found: Value](
    flow: Graph, describe: Callable[[Op], Found | None], kind_of: Callable[[Op, Found], object]
) -> list[dict[Value, Found]]:
    """The ops that have a description, each with it, in groups that one op could compute.

    The ops of a group have one kind and equally many rows, and none depends on another.
    """
    groups: dict[object, dict[Value, Found]] = defaultdict(dict)
    depths: dict[Op, int] = {}
    for op in flow.ops:
        depth = max((depths[value.op] for value in op.inputs), default=0)
        found = describe(op)
        depths[op] = depth + (found is not None)
        if found is not None:
            rows = flow.equal_dims.representative(op.shape[0])
            groups[kind_of(op, found), rows, depth][op] = found
    return list(groups.values())


def merge_siblings[Group: Collection[Value]](
    flow: Graph, groups: Iterable[Group], merge: Callable[[Group], Mapping[Value, Value]]
) -> Graph:
    """`flow` with the values that `merge` gives in place of each group's members."""
    replacements: dict[Value, Value] = {}
    with Scope() as scope:
        for group in groups:
            scope.origin = next(iter(group)).op.origin
            replacements |= merge(group)
    if scope.checks:
        flow = Graph(flow.parameters, flow.results, (*flow.checks, *scope.checks))
    return flow.replace(replacements) if replacements else flow


def _steps_behind(value: Value) -> Iterator[Value]:
    """`value`, and back from it what each element-wise step or change of shape was applied to."""
    yield value
    while isinstance(value, ops.Elementwise | ops.View):
        value = max(value.inputs, key=lambda x: x.const is None)
        yield value


def source_of(value: Value) -> Value:
    """Where the steps behind `value` start, unless they are too many to look at for each column."""
    *_, source = islice(_steps_behind(value), 4 * _MOST_STEPS)
    return source


def preparation(ids: Value) -> list[str]:
    """The names of the ops behind `ids`: a sort key that puts columns with equal steps together."""
    steps = list(islice(_steps_behind(ids), _MOST_STEPS))
    names = [type(step).__name__ for step in steps]
    match steps[-1]:
        case ops.Gather(table, positions) if table.const is not None:
            names += (type(step).__name__ for step in islice(_steps_behind(positions), _MOST_STEPS))
    return [*names, steps[-1].dtype.name]


def merge_runs(
    op: ops.SiblingConcat, kind_of: Callable[[Value], object], merge: Callable[[list[Any]], Value]
) -> Value | None:
    """`op` with each run of neighbouring parts of one kind merged, or `None` if it has no run."""
    parts: list[Value] = []
    for kind, run in groupby(op.parts, kind_of):
        alike = list(run)
        parts += [merge(alike)] if kind and len(alike) > 1 else alike
    return ops.concat_siblings(parts, op.axis) if len(parts) < len(op.parts) else None


def spreader(parts: Sequence[Value], concatenated: Value) -> Callable[[Array], Value]:
    """A function that takes a number for each part, and repeats it for that part's elements."""

    def spread(numbers: Array) -> Value:
        if (numbers == numbers[0]).all():
            return ops.const(numbers[0])
        if concatenated.rank == 2:
            return ops.const(np.repeat(numbers, [*map(width_of, parts)]))
        return ops.gather(ops.const(numbers), ops.part_numbers(parts, concatenated))

    return spread


def can_spread(op: ops.SiblingConcat) -> bool:
    return op.rank == 1 or has_fixed_columns(op)


def width_of(matrix: Value) -> int:
    width = matrix.shape[1]
    assert isinstance(width, int)
    return width


def has_fixed_columns(op: ops.Concat) -> bool:
    return op.axis == 1 and op.rank == 2 and isinstance(op.shape[1], int)
