"""Holds inferred facts against the tensors of one real run."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from mo_ext import front
from mo_ext.ir import TYPE_BOUNDS, Array, Dim, Equality, Symbol, Value, dims

Observation = tuple[str, Value, Array]
"""A tensor's name, what was inferred of it, and what it was."""

_WORKSPACE = "FusedBatchNormV3", 5  # empty or an unset scalar, depending on the kernel


def fetchable(survey: front.Survey, graph: Any) -> dict[str, Value]:
    """The surveyed tensors that a session on this `tf.Graph` can return."""
    present = {
        tensor.name
        for op in graph.get_operations()
        for tensor in op.outputs
        if graph.is_fetchable(op) and tensor.dtype.is_numpy_compatible
        if (op.type, tensor.value_index) != _WORKSPACE
    }
    return {
        found.name: found.value
        for found in survey.tensors
        if found.name in present and isinstance(found.value, Value) and not found.is_conditional
    }


def violations(observed: Sequence[Observation], equalities: Iterable[Equality] = ()) -> list[str]:
    """Every way in which a run departs from what was inferred. Each symbol has one value in it."""
    run = _Run(observed)
    found = [f"{name}: {fault}" for name, x, array in observed for fault in run.faults(x, array)]
    for symbol, number in run.numbers.items():
        if not run.allows(symbol, number):
            bounds = f"{symbol.at_least}..{symbol.at_most}"
            found.append(f"{run.sources[symbol]}: {symbol} is {number}, which {bounds} excludes")
    for equality in equalities:
        left, right = run.evaluated(equality.left), run.evaluated(equality.right)
        if dims.differ(left, right):
            found.append(f"{equality}, but they are {left} and {right}")
    return found


class _Run:
    def __init__(self, observed: Sequence[Observation]) -> None:
        self.numbers: dict[Symbol, int] = {}
        self.sources: dict[Symbol, str] = {}
        self._evaluated: dict[Dim, Dim] = {}
        for name, value, array in observed:
            for dim, number in (*zip(value.shape, array.shape), *_items(value, array)):
                symbol = dims.symbol_of(dim)
                if symbol and not symbol.formula and symbol not in self.numbers:
                    self.numbers[symbol], self.sources[symbol] = number, name

    def evaluated(self, dim: Dim) -> Dim:
        """A number, unless `dim` has a symbol that no tensor showed: its bounds then stand in."""
        if dim not in self._evaluated:
            self._evaluated[dim] = dims.substitute(dim, self.numbers)
        return self._evaluated[dim]

    def allows(self, symbol: Symbol, number: int) -> bool:
        low = number if symbol.at_least is None else self.evaluated(symbol.at_least)
        high = number if symbol.at_most is None else self.evaluated(symbol.at_most)
        covered = map(self.evaluated, symbol.covers)
        if any(dims.differ(size, 1) and dims.differ(size, number) for size in covered):
            return False
        return dims.lower_bound(low) <= number <= dims.upper_bound(high)

    def _may_be(self, dim: Dim, number: int) -> bool:
        low, high = dims.bounds(dim)
        return low <= number <= high and not dims.differ(self.evaluated(dim), number)

    def faults(self, value: Value, array: Array) -> Iterator[str]:
        inferred = Value.__repr__(value)
        if array.dtype != value.dtype and array.dtype.kind in "biuf":
            yield f"its type is {array.dtype}, but {inferred} was inferred"
        elif array.ndim != value.rank or not all(map(self._may_be, value.shape, array.shape)):
            expected = [self.evaluated(dim) for dim in value.shape]
            yield f"its shape is {list(array.shape)}, but {inferred} = {expected} was inferred"
        elif value.dtype in TYPE_BOUNDS and array.size:
            low, high = value.bounds
            if int(array.min()) < low or int(array.max()) > high:
                yield f"it spans {array.min()}..{array.max()}, but {low}..{high} was inferred"
            if value.const is not None and not np.array_equal(value.const, array):
                yield f"it is {array}, but {value.const} was inferred"
            for item, number in _items(value, array):
                # Items are exact integers, which the tensor's type wraps around.
                exact = self.evaluated(item)
                if isinstance(exact, int) and (exact - number) % 2 ** (8 * array.itemsize):
                    yield f"it holds {number}, but {item} = {exact} was inferred"


def _items(value: Value, array: Array) -> Iterable[tuple[Dim, int]]:
    return zip(value.items, array.reshape(-1).tolist()) if value.items else ()
