"""A hash takes hundreds of layers, so all columns share one, whatever reads each of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from mo_ext import ops
from mo_ext.ir import INT32_MAX, Graph, Op, Parameter, Value

from ...columns.side_by_side import (
    as_matrix,
    as_slices_of,
    find_siblings,
    is_column,
    merge_siblings,
    preparation,
    source_of,
)


def merge_hashes(flow: Graph) -> Graph:
    """Replaces each hash by a slice of the concatenation of all, which rules make one hash.

    The hashes' inputs become slices of one matrix too. An op that reads both an input and its hash
    then provably has equally many rows of each, and strings are unpacked once.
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
    return isinstance(op, ops.StringHash | ops.FindString | ops.StringFingerprint)


def _is_cross(op: Op) -> bool:
    return isinstance(op, ops.CrossBucket)


def _siblings(flow: Graph, is_hash: Callable[[Op], bool]) -> list[list[Value]]:
    def as_column(op: Op) -> Value | None:
        if not (is_hash(op) and is_column(op)):
            return None
        is_plain = all(x.shape == op.shape if x.rank else x.const is not None for x in op.inputs)
        return op if is_plain else None

    def kind_of(op: Op, _: Value) -> object:
        has_narrow_modulus = _is_of_strings(op) or op.within(0, INT32_MAX)
        return has_narrow_modulus, *(x.dtype for x in op.inputs)

    groups = find_siblings(flow, as_column, kind_of)
    return [sorted(group, key=lambda x: preparation(x.op.inputs[0])) for group in groups]


def _inputs_of(siblings: Iterable[Sequence[Value]]) -> list[list[Value]]:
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
    def merge(group: Sequence[Value]) -> dict[Value, Value]:
        return as_slices_of(ops.concat_siblings([*map(as_matrix, group)], 1), group)

    return merge_siblings(flow, (group for group in groups if len(group) > 1), merge)
