"""Random numbers."""

import zlib

import numpy as np

from mo_ext.ir import F32, Fact, Layer, Op, Value

from ..nn.activations import Elu
from .shapes import Sizes, vector


class Random(Op):
    """An op that gives fresh values on each call. It has no `evaluate`, so it never folds."""

    draw: object
    """Unique to one node of the model, so that two draws never merge, however they are rebuilt."""


class RandomUniform(Random, opset="opset8"):
    """Multiples of 2**-23, from zero to below one. Two zero seeds differ from load to load."""

    target: Value
    seeds: tuple[int, int]

    sized_by = ("target",)

    def infer(self) -> Fact:
        return Fact(F32, self.target.as_dims())

    def layer(self) -> Layer:
        first, second = (seed % 2**64 for seed in self.seeds)
        data = {"output_type": "f32", "global_seed": first, "op_seed": second}
        # The runtime merges layers that look alike, so each gets its own lower limit, all but zero.
        lowest = np.array(zlib.crc32(self.origin.encode()) * 2.0**-100, F32)
        return Layer((self.target, lowest, np.array(1, F32)), data)


def random_uniform(shape: Sizes, seeds: tuple[int, int]) -> Value:
    # Elu changes no such number. The runtime cannot evaluate it while compiling, so it neither
    # makes a constant of the draw nor folds arithmetic into its limits.
    return Elu(RandomUniform(object(), vector(shape), seeds))
