"""Replaces a loop over a recurrent cell by the runtime's kernel for the whole sequence."""

from collections.abc import Container, Sequence
from contextlib import suppress

import numpy as np

from mo_ext import ops
from mo_ext.ir import F32, I32, INT32_MAX, Array, Graph, Op, Value

from ..simplify.control import prune_bodies
from .recurrent_cells import Cell, match_cell

_SATURATING = 1e30  # makes a gate exactly zero or one


class _Unfit(Exception):
    """The loop does something that the kernel cannot."""


def fuse_cells(flow: Graph) -> Graph:
    if not any(isinstance(op, ops.Loop) for op in flow.ops):
        return flow
    flow = prune_bodies(flow)

    def change(old: Op, op: Op) -> Sequence[Value] | None:
        if not isinstance(op, ops.Loop) or op.body.checks:
            return None
        loop = op.open()
        read = {value.index for value in old.outputs if flow.users[value]}
        for state in loop.carried if loop.is_counted else ():
            mask, new = _unmasked(state.following, state.current)
            if cell := match_cell(state.current, new):
                with suppress(_Unfit):
                    return _Layer(loop, state, mask, new, cell).outputs(read)
        return None

    return flow.rebuild(change)


_Mask = tuple[Value, bool]
"""A condition, and the value that it has on the steps that count."""


def _unmasked(x: Value, fallback: Value) -> tuple[_Mask | None, Value]:
    """What `x` is on the steps where it is not `fallback`, and which those are."""
    if isinstance(x, ops.Select) and fallback in (x.if_true, x.if_false):
        counts = x.if_false is fallback
        return (_unrepeated(x.condition), counts), x.if_true if counts else x.if_false
    return None, x


def _unrepeated(x: Value) -> Value:
    """`x`, before it was repeated in a way that broadcasting does too."""
    while isinstance(x, ops.Broadcast) or (
        isinstance(x, ops.Tile) and all(1 in pair for pair in zip(x.x.shape, x.repeats.as_dims()))
    ):
        x = x.x
    return x


class _Layer:
    """One loop, computed for all steps at once. Sequences have the batch on their first axis."""

    def __init__(
        self, loop: ops.OpenLoop, state: ops.Carried, mask: _Mask | None, new: Value, cell: Cell
    ) -> None:
        self.loop, self.state, self.mask, self.new, self.cell = loop, state, mask, new, cell
        self.shape = state.initial.shape
        if new.shape != self.shape or state.current.shape != self.shape:
            raise _Unfit
        self.is_active = self._activity(*mask) if mask else None
        self.seen = self.is_active and ops.CumSum(ops.cast(self.is_active, I32), 1)
        """How many steps have counted so far."""

    def outputs(self, read: Container[int]) -> list[Value]:
        carried = self.loop.carried
        memory = self._memory()
        held, last_memory = self._run(memory, bool(memory and carried.index(memory) in read))
        finals = [last_memory if v is memory else self._final(v, held) for v in carried]
        rows = []
        for row in self.loop.rows:
            if not isinstance(row, ops.View) or row.shape != (1, *row.x.shape):
                raise _Unfit
            rows.append(ops.transpose(self._emitted(row.x, held), [1, 0, 2]))
        return finals + rows

    def _memory(self) -> ops.Carried | None:
        if self.cell.memory is None:
            return None
        before, after = self.cell.memory
        for variable in self.loop.carried:
            is_memory = variable.current is before and before.shape == self.shape
            if is_memory and _unmasked(variable.following, before) == (self.mask, after):
                return variable
        raise _Unfit

    def _run(self, memory: ops.Carried | None, keeps_memory: bool) -> tuple[Value, Value]:
        """The output state after each step, and the last of the second state."""
        x, input_weights, state_weights, bias = self._operands()
        if self.is_active and self.seen:
            # The kernel takes no mask, so the steps that count are moved to the front.
            x = ops.gather(x, _active_first(self.is_active, self.seen), 1, batch_dims=1)
            if keeps_memory:
                x, input_weights = _freezing_memory(x, input_weights, self.is_active)
        states = (self.state.initial, *([memory.initial] if memory else []))
        weights = ops.const(input_weights), ops.const(state_weights), ops.const(bias)
        held, *last = ops.Recurrence(x, states, *weights, self.cell.kind).outputs
        if self.seen:
            from_start = ops.concat([ops.expand_dims(states[0], 1), held], 1)
            held = ops.gather(from_start, self.seen, 1, batch_dims=1)
        return held, ops.where(self.loop.trips > 0, last[-1], states[-1])

    def _operands(self) -> tuple[Value, Array, Array, Array]:
        gates, state = self.cell.gates, self.state.current
        sources = [x for x in {x: 0 for gate in gates for x in gate.weights} if x is not state]
        if not sources or any(source.shape[0] != self.shape[0] for source in sources):
            raise _Unfit

        def weights(source: Value) -> Array:
            zeros = np.zeros(np.array([source.shape[1], self.shape[1]]), F32)
            return np.concatenate([gate.weights.get(source, zeros).T for gate in gates])

        x = ops.concat([ops.transpose(self._by_step(source), [1, 0, 2]) for source in sources], 2)
        more = [] if self.cell.state_bias is None else [self.cell.state_bias]
        bias = np.concatenate([*(gate.bias for gate in gates), *more])
        return x, np.concatenate(list(map(weights, sources)), 1), weights(state), bias

    def _activity(self, condition: Value, counts: bool) -> Value:
        if condition.shape != (self.shape[0], 1):
            raise _Unfit
        steps = ops.transpose(ops.squeeze(self._by_step(condition), 2))
        return steps if counts else ~steps

    def _by_step(self, x: Value) -> Value:
        """A value that needs no state, for all steps, along a new first axis."""
        loop = self.loop
        made: dict[Value, Value] = {}

        def aligned(value: Value, rank: int) -> Value:
            if value not in made:
                return value
            return ops.expand_dims(made[value], range(1, 1 + rank - value.rank))

        for op in loop.trace.needed([x]):
            match op:
                case ops.Gather(rows, loop.step, 0, 0) if not loop.trace.owns(rows):
                    made[op] = rows[: loop.trips]
                case loop.step:
                    made[op] = ops.arange(loop.trips, I32)
                case ops.Elementwise() if any(value in made for value in op.inputs):
                    made[op] = op.map_inputs(lambda value: aligned(value, op.rank))  # noqa: B023
                case ops.Unsqueeze(value, axes) if value in made:
                    made[op] = ops.expand_dims(made[value], [axis + 1 for axis in axes])
                case _ if any(value.const is None for value in op.outputs):
                    raise _Unfit
        if x not in made:
            raise _Unfit
        return made[x]

    def _emitted(self, x: Value, held: Value) -> Value:
        """The sequence of `x`, which is the cell's output on the steps that count."""
        if x is self.state.following:
            return held
        if not (isinstance(x, ops.Select) and self.is_active and self.seen):
            raise _Unfit
        fallback = x.if_false if x.if_true is self.new else x.if_true
        if _unmasked(x, fallback) != (self.mask, self.new) or x.shape != self.shape:
            raise _Unfit
        shows, filler = self.is_active, _unrepeated(fallback)
        for variable in self.loop.carried:
            if variable.current is fallback and variable.following is x:
                shows, filler = self.seen > 0, _unrepeated(variable.initial)
        if self.loop.trace.owns(filler):
            raise _Unfit
        filler = ops.expand_dims(filler, 1) if filler.rank == 2 else filler
        return ops.where(ops.expand_dims(shows, 2), held, filler)

    def _final(self, variable: ops.Carried, held: Value) -> Value:
        if variable.following.const is not None and not variable.following.rank:
            return ops.where(self.loop.trips > 0, variable.following, variable.initial)
        match variable.following:
            case ops.Put(variable.current, position, row) if position.is_always(0):
                # A list that keeps only the last output.
                blank = variable.initial
                if blank.shape[0] != 1 or not (blank.size == 0 or _unrepeated(blank).is_always(0)):
                    raise _Unfit
                zeros = ops.zeros_like(self.state.initial)
                return ops.expand_dims(_last(self._emitted(row, held), zeros), 0)
        if variable.initial.shape != self.shape:
            raise _Unfit
        return _last(self._emitted(variable.following, held), variable.initial)


def _last(sequence: Value, before: Value) -> Value:
    """The last step of a sequence, or `before` if it has none."""
    return ops.gather(ops.concat([ops.expand_dims(before, 1), sequence[:, -1:]], 1), -1, 1)


def _active_first(is_active: Value, seen: Value) -> Value:
    """For each sequence, the numbers of the steps that count, in order, and then the others."""
    count = ops.size(is_active, 1, I32)
    steps = ops.broadcast_to(ops.arange(count, I32), ops.shape_of(is_active))
    places = ops.where(is_active, seen, count + seen - steps) - 1
    return ops.ScatterElements(steps, ops.assume(places, 0, INT32_MAX), steps, 1)


def _freezing_memory(x: Value, weights: Array, is_active: Value) -> tuple[Value, Array]:
    """One more feature makes an LSTM forget and admit nothing after the steps that count."""
    lengths = ops.reduce_sum(ops.cast(is_active, I32), 1, keep_dims=True)
    is_over = ops.expand_dims(ops.arange(ops.size(x, 1), I32) >= lengths, 2)
    by_gate = np.array([_SATURATING, -_SATURATING, 0, 0], F32)
    column = np.repeat(by_gate, len(weights) // len(by_gate))
    x = ops.concat([ops.where(is_over, 0, x), ops.cast(is_over, F32)], 2)
    return x, np.column_stack([weights, column])
