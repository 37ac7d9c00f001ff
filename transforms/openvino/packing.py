"""Replaces inputs that the graph concatenates by one input that holds them concatenated."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate, count, groupby
from math import inf

import numpy as np

from mo_ext import ops
from mo_ext.ir import (
    I32,
    I64,
    INT32_MAX,
    Dim,
    Graph,
    Op,
    Parameter,
    Scope,
    Value,
    dims,
    unknown,
)

from ..preprocessing import renewed


def pack(flow: Graph) -> Graph:
    """Whatever else reads a packed input gets a slice."""
    groups = list(_groups(flow))
    if not groups:
        return flow
    new_dim = cache(renewed)
    taken = {name for x in flow.parameters for name in x.names}
    spare = (f"packed_{number}" for number in count())
    names = (name for name in spare if taken.isdisjoint((name, f"{name}_lengths")))
    inputs: list[Parameter] = []
    packs: dict[Value, _Pack] = {}
    with Scope() as scope:
        for members, whole in groups:
            scope.origin = next(names)
            shape = list(whole.shape)
            extents = [_extent(x, whole.axis) for x in members]
            fixed = tuple(n for n in extents if isinstance(n, int))
            varies = len(fixed) < len(members)
            shape[whole.axis] = unknown() if varies else sum(fixed)
            packed = ops.PackedInput(
                (scope.origin,), whole.dtype, tuple(map(new_dim, shape)), None,
                flow.parameters, members, whole.axis, () if varies else fixed,
            )  # fmt: skip
            made = _VaryingPack(packed) if varies else _Pack(packed)
            inputs += made.inputs
            packs |= dict.fromkeys(members, made)

    def change(old: Op, _: Op) -> Value | None:
        match old:
            case Parameter() if old in packs:
                return packs[old].member(old)
            case Parameter():
                inputs.append(old.replace(declared_shape=tuple(map(new_dim, old.shape))))
                return inputs[-1]
            case ops.Size() if holder := _holder_of_length(old, packs):
                return holder.lengths_of([old.x])[0]
            case ops.Stack(parts) if holder := _holder_of_length(parts[0], packs):
                if all(_holder_of_length(part, packs) is holder for part in parts):
                    return holder.lengths_of([part.op.inputs[0] for part in parts])
        return None

    def change_any(old: Op, new: Op) -> Value | None:
        return _from_packs(old, new, packs) if isinstance(old, ops.Concat) else change(old, new)

    done = flow.rebuild(change_any)
    return type(flow)(inputs, done.results, (*scope.checks, *done.checks))


def _groups(flow: Graph) -> Iterator[tuple[tuple[Parameter, ...], ops.Concat]]:
    """The inputs to pack together, and their concatenation. The longest ones choose first."""
    packed: set[Parameter] = set()
    concats = {op: _members(op) for op in flow.ops if isinstance(op, ops.Concat)}
    for concat, members in sorted(concats.items(), key=lambda entry: -len(entry[1])):
        free = {x: part for x, part in members.items() if x not in packed}
        if len(free) > 1:
            packed.update(free)
            yield tuple(free), ops.Concat(tuple(free.values()), concat.axis)


def _members(concat: ops.Concat) -> dict[Parameter, Value]:
    return {x: part for part in concat.parts if (x := _input_of(part, concat.axis))}


def _input_of(part: Value, axis: int) -> Parameter | None:
    """The model's input that `part` is: as columns of a matrix, or as it is along axis 0."""
    x = ops.unviewed(part)
    if type(x) is not Parameter or not (x.names and x.rank) or x.declared_bounds:
        return None
    if not all(isinstance(dim, int) for dim in x.shape[1:]):
        return None
    if axis == 0:
        is_free = isinstance(x.shape[0], int) or dims.bounds(x.shape[0]) == (0, inf)
        return x if part is x and is_free else None
    return x if axis == 1 and part.shape == (x.shape[0], _extent(x, 1)) else None


def _extent(x: Value, axis: int) -> Dim:
    return dims.product(x.shape[1:]) if axis else x.shape[0]


def _from_packs(old: ops.Concat, new: Op, packs: dict[Value, _Pack]) -> Value | None:
    """The concatenation, with neighbours from one packed input read at once."""

    def holder(pair: tuple[Value, Value]) -> _Pack | None:
        x = _input_of(pair[0], old.axis)
        return packs[x] if x in packs and packs[x].packed.axis == old.axis else None

    parts: list[Value] = []
    for found, run in groupby(zip(old.parts, new.inputs), holder):
        before, after = zip(*run)
        together = found and found.together([ops.unviewed(part) for part in before])
        parts += [together] if together else after
    return new.replace(parts=tuple(parts)) if len(parts) > 1 else parts[0]


def _holder_of_length(value: Value, packs: dict[Value, _Pack]) -> _VaryingPack | None:
    found = packs.get(value.x) if isinstance(value, ops.Size) and value.axis == 0 else None
    return found if isinstance(found, _VaryingPack) else None


class _Pack:
    """A packed input in which each member has a fixed place."""

    def __init__(self, packed: ops.PackedInput) -> None:
        self.packed = packed
        self.inputs: list[Parameter] = [packed]
        self.numbers: dict[Value, int] = {x: k for k, x in enumerate(packed.members)}
        self._starts = [0, *accumulate(packed.extents)]

    def together(self, members: Sequence[Value]) -> Value | None:
        """The concatenation of some members, if one op gives it."""
        starts, axis = self._starts, self.packed.axis
        numbers = map(self.numbers.__getitem__, members)
        places = [place for k in numbers for place in range(starts[k], starts[k + 1])]
        first = places[0] if places else 0
        if places == list(range(first, first + len(places))):
            return ops.slice_axis(self.packed, axis, first, first + len(places))
        return ops.gather(self.packed, ops.const(places, I32), axis)

    def member(self, x: Value) -> Value:
        part = self.together([x])
        assert part
        if self.packed.axis == 0 or x.rank == 2:
            return part
        return ops.reshape(part, [ops.size(part, 0), *ops.sizes(x)[1:]])


class _VaryingPack(_Pack):
    """A packed input whose members' lengths come with each request."""

    def __init__(self, packed: ops.PackedInput) -> None:
        super().__init__(packed)
        given = Parameter((f"{packed.names[0]}_lengths",), I32, (len(packed.members),))
        self.inputs.append(given)
        # Whatever the request says, the lengths that are used divide up the packed input.
        total, ends = ops.size(packed, 0, I32), ops.CumSum(given)
        differs = ops.not_equal(ends[-1] ^ total, 0)
        is_wrong = ops.reduce_any((given | ends) < 0) | differs  # the first end to wrap is negative
        ops.check(is_wrong, "the lengths are negative, or do not add up to this input's length")
        all_in_first = total * (np.arange(len(packed.members)) == 0).astype(I32)
        self._lengths = ops.assume(ops.where(is_wrong, all_in_first, given), 0, INT32_MAX)

    @cached_property
    def _ends(self) -> Value:
        return ops.assume(ops.CumSum(self._lengths), 0, INT32_MAX)

    def lengths_of(self, members: Sequence[Value]) -> Value:
        if tuple(members) == self.packed.members:
            return ops.cast(self._lengths, I64)
        numbers = ops.const([self.numbers[x] for x in members], I32)
        return ops.cast(ops.gather(self._lengths, numbers), I64)

    def together(self, members: Sequence[Value]) -> Value | None:
        return self.packed if tuple(members) == self.packed.members else None

    def member(self, x: Value) -> Value:
        number = self.numbers[x]
        part = self.packed[self._ends[number - 1] if number else 0 : self._ends[number]]
        return ops.reshape(part, ops.sizes(x)) if x.is_static else part
