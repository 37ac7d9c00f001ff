"""Concatenates columns in the order in which they are computed, and reorders the weights to match.

No rule can do it: if any reader needs the old order, the matrix would be built twice.
"""

from collections.abc import Iterator
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from mo_ext import ops
from mo_ext.ir import Array, Graph, Op, Scope, Value

from ...columns.side_by_side import has_fixed_columns, source_of, width_of
from ...columns.slices import as_columns
from ..input_concats import is_prepared_input

_MOST_FOLLOWERS = 500  # keeps the time linear where many concatenations lead into one long chain
_DEEPEST_OPERAND = 8


class _Moved(NamedTuple):
    """Column k of `value` is column `moves[k]` of the matrix that it stands for."""

    value: Value
    moves: Array


def order_columns(flow: Graph) -> Graph:
    matrices = [op for op in flow.ops if _is_side_by_side(op)]
    if not matrices:
        return flow
    numbers = {op: number for number, op in enumerate(flow.ops)}
    replacements: dict[Value, Value] = {}
    with Scope() as scope:
        for matrix in matrices:
            scope.origin = matrix.origin
            if moved := _sorted(matrix):
                replacements |= _Followers(flow, numbers).ends(matrix, moved)
    return flow.replace(replacements) if replacements else flow


def _is_side_by_side(x: Value) -> bool:
    return type(x) is ops.Concat and has_fixed_columns(x)


def _parts(matrix: Value) -> Iterator[Value]:
    for part in matrix.op.inputs:
        yield from part.op.inputs if _is_side_by_side(part) else [part]


def _sorted(matrix: Value) -> _Moved | None:
    """The slices of each matrix side by side, and so the model's inputs."""
    parts = list(_parts(matrix))
    runs = [as_columns(source_of(x)) or (None if is_prepared_input(x) else x, 0, 0) for x in parts]
    firsts = {source: number for number, (source, _, _) in reversed(list(enumerate(runs)))}
    order = sorted(range(len(runs)), key=lambda k: (firsts[runs[k][0]], runs[k][1]))
    if order == sorted(order):
        return None
    columns = np.split(np.arange(width_of(matrix)), np.cumsum([*map(width_of, parts)])[:-1])
    moves = np.concatenate([columns[k] for k in order])
    return _Moved(ops.concat([parts[k] for k in order], 1), moves)


class _Followers:
    """The ops that follow a matrix into its new order."""

    def __init__(self, flow: Graph, numbers: dict[Op, int]) -> None:
        self._flow, self._numbers = flow, numbers
        self._moved: dict[Value, _Moved] = {}
        self._ends: dict[Value, Value] = {}

    def ends(self, matrix: Op, moved: _Moved) -> dict[Value, Value]:
        """What replaces the ops in which the order ends, or nothing if some reader needs it."""
        self._moved[matrix] = moved
        pending = sorted(self._numbers[op] for op in self._flow.users[matrix])
        while pending:
            op = self._flow.ops[heappop(pending)]
            if op in self._moved or op in self._ends:
                continue
            if end := self._as_end(op):
                self._ends[op] = end
            elif len(self._moved) < _MOST_FOLLOWERS and (follower := self._as_follower(op)):
                self._moved[op] = follower
                for user in self._flow.users[op]:
                    heappush(pending, self._numbers[user])
            else:
                return {}
        return self._ends

    def _as_end(self, op: Op) -> Value | None:
        match op:
            case ops.MatMul(a, b, False) if b.const is not None and b.rank == 2:
                value, moves = self._moved[a]
                axis = int(op.transpose_b)
                if b.shape[axis] == len(moves):
                    return op.replace(a=value, b=ops.Reordered.of(b, moves, axis))
            case ops.Reduction(x, (1,)) | ops.Size(x):
                return op.replace(x=self._moved[x].value)
        return None

    def _as_follower(self, op: Op) -> _Moved | None:
        if isinstance(op, ops.Elementwise | ops.Standardize) and op.rank == 2:
            moves = next(self._moved[x].moves for x in op.inputs if x in self._moved)
            result = self._on_operands(op, moves, _DEEPEST_OPERAND)
            return _Moved(result, moves) if result else None
        if not op.outputs or not _is_side_by_side(op):
            return None
        parts = [self._moved.get(x) or _Moved(x, np.arange(width_of(x))) for x in op.inputs]
        starts = ops.starts_of([*map(width_of, op.inputs)])
        moves = np.concatenate([part.moves + start for part, start in zip(parts, starts)])
        return _Moved(ops.concat([part.value for part in parts], 1), moves)

    def _on_operands(self, op: Op, moves: Array, depth: int) -> Value | None:
        operands = {x: new for x in op.inputs if (new := self._in_order(x, moves, depth))}
        return op.map_inputs(operands.__getitem__) if operands.keys() == {*op.inputs} else None

    def _in_order(self, x: Value, moves: Array, depth: int) -> Value | None:
        """An operand with its columns moved alike, if that costs nothing."""
        if x in self._moved:
            return self._moved[x].value if np.array_equal(self._moved[x].moves, moves) else None
        if x.shape[-1:] in ((), (1,)):
            return x
        if x.shape[-1] != len(moves):
            return None
        if x.const is not None:
            return ops.const(x.const[..., moves])
        if not depth or len(self._flow.users[x]) > 1:
            return None
        match self._ends.get(x, x):
            case ops.MatMul(_, b) as layer if b.const is not None and b.rank == 2:
                return layer.replace(b=ops.Reordered.of(b, moves, 1 - layer.transpose_b))
            case ops.Elementwise() as step:
                return self._on_operands(step, moves, depth - 1)
        return None
