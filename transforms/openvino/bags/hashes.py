"""A hash takes hundreds of layers, so all columns share one, whatever reads each of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from mo_ext import ops
from mo_ext.ir import INT32_MAX, Graph, Op, Parameter, Scope, Value

from ...columns.side_by_side import (
    as_matrix,
    as_slices_of,
    generations,
    is_column,
    preparation,
    source_of,
)


def merge_hashes(flow: Graph) -> Graph:
    """Each becomes a slice of all joined, and the rules for joins then leave one hash.

    So do the hashes' inputs. Whatever meets a hash again then provably has its rows, and strings
    are unpacked once.
    """
    if not any(_is_of_digits(op) or _is_cross(op) or _is_of_strings(op) for op in flow.ops):
        return flow
    for is_hash in (_is_of_digits, _is_of_strings):
        flow = _side_by_side(flow, _inputs_of(_siblings(flow, is_hash)))
    for is_hash in (_is_of_digits, _is_cross):
        flow = _side_by_side(flow, _siblings(flow, is_hash))
    return flow


def _is_of_digits(op: Op) -> bool:
    return isinstance(op, ops.DecimalBucket) and not ops.has_few_values(op.x)


def _is_of_strings(op: Op) -> bool:
    return isinstance(op, ops.StringHash | ops.FindString | ops.FingerprintWord)


def _is_cross(op: Op) -> bool:
    return isinstance(op, ops.CrossBucket)


def _siblings(flow: Graph, is_hash: Callable[[Op], bool]) -> list[list[Op]]:
    def as_column(op: Op) -> Value | None:
        if not (is_hash(op) and is_column(op)):
            return None
        is_plain = all(x.shape == op.shape if x.rank else x.const is not None for x in op.inputs)
        return op if is_plain else None

    groups: dict[object, list[Op]] = defaultdict(list)
    for op, _, generation in generations(flow, as_column):
        has_narrow_modulus = _is_of_strings(op) or op.within(0, INT32_MAX)
        groups[generation, has_narrow_modulus, *(x.dtype for x in op.inputs)].append(op)
    return [sorted(group, key=lambda op: preparation(op.inputs[0])) for group in groups.values()]


def _inputs_of(siblings: Iterable[Sequence[Op]]) -> list[list[Value]]:
    groups: dict[object, list[Value]] = defaultdict(list)
    seen: set[Value] = set()
    for number, hashes in enumerate(siblings):
        for op in hashes:
            x = source_of(op)
            is_input = isinstance(x, Parameter) and not x.is_float and x.shape[:1] == op.shape[:1]
            if is_input and is_column(x) and x not in seen:
                seen.add(x)
                groups[number, x.dtype].append(x)
    return list(groups.values())


def _side_by_side(flow: Graph, groups: Iterable[Sequence[Value]]) -> Graph:
    slices: dict[Value, Value] = {}
    with Scope() as scope:
        for group in groups:
            if len(group) > 1:
                scope.origin = group[0].op.origin
                slices |= as_slices_of(ops.join([*map(as_matrix, group)], 1), group)
    return flow.replace(slices) if slices else flow
