"""Random numbers that are a function of a key and a counter, by the generator Philox4x32-10."""

from typing import Literal

from mo_ext.ir import I32, DType, Fact, Op, Value

from ..core.search import position_bounds

type Distribution = Literal["uniform", "normal", "truncated"]


class Philox(Op):
    """Numbers in the shape `target`, from a key of one uint64 and a counter of two.

    Uniform integers have all their bits random, and uniform floats lie from zero to below one.
    """

    key_word: Value
    counter: Value
    target: Value
    distribution: Distribution
    to: DType

    sized_by = ("target",)

    def infer(self) -> Fact:
        return Fact(self.to, self.target.as_dims())


class Permutation(Op):
    """The order of a Fisher-Yates shuffle, in which each uint32 of `draws` makes one exchange."""

    draws: Value

    def infer(self) -> Fact:
        return Fact(I32, self.draws.shape, position_bounds(self.draws.shape[0]))
