"""Stable sorting."""

from collections.abc import Sequence

import numpy as np

from mo_ext.ir import I32, Array, Fact, Op, Value

from .logic import equal
from .search import position_bounds


class StableOrder(Op):
    """The permutation that sorts vectors of integers, the first being the most significant."""

    keys: tuple[Value, ...]

    def infer(self) -> Fact:
        shape = self.keys[0].shape
        for key in self.keys:
            self.require(key.is_integer and key.rank == 1, "sort keys must be integer vectors")
            shape = self.same_shape(shape, key.shape, "the sort keys")
        return Fact(I32, shape, position_bounds(shape[0]))

    def evaluate(self, *keys: Array) -> Array:
        return np.asarray(np.lexsort(keys[::-1]))


def stable_order(*keys: Value) -> Value:
    """The int32 permutation that sorts by `keys`. Tight bounds on them save passes."""
    return StableOrder(keys)


def precedes(a: Sequence[Value], b: Sequence[Value]) -> Value:
    """Whether each tuple of `a` comes strictly before that of `b`, as in a dictionary."""
    before = a[-1] < b[-1]
    for left, right in zip(a[-2::-1], b[-2::-1]):
        before = (left < right) | (equal(left, right) & before)
    return before


def falls(keys: Sequence[Value]) -> Value:
    """For each element but the first, whether its keys come before those of the one ahead of it."""
    return precedes([key[1:] for key in keys], [key[:-1] for key in keys])
