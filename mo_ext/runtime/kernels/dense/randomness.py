"""Random numbers, from numpy's generator."""

import os
import zlib
from functools import cache

import numpy as np

from mo_ext.limits import MAX_TENSOR_ELEMENTS

from ...jit.steps import Rejected
from ...plan.binding import F32, Array, Instruction, PythonCall, Register, binds


@binds("random_uniform")
def random_uniform(step: Instruction, target: Register, *, seeds: tuple[int, int]) -> PythonCall:
    """With seeds, each load gives the same sequence. Without, so does no other process."""
    entropy = [zlib.crc32(step.node.encode()), *(seed % 2**64 for seed in seeds)]

    @cache
    def generator(process: int) -> np.random.Generator:
        return np.random.default_rng(entropy if any(seeds) else None)

    def draw(shape: Array) -> list[Array]:
        if (shape < 0).any() or np.prod(shape, dtype=float) > MAX_TENSOR_ELEMENTS:
            raise Rejected("a size is negative or too large")
        levels = generator(os.getpid()).integers(2**23, size=shape.tolist(), dtype=np.int32)
        return [np.asarray(levels, F32) * np.float32(2**-23)]

    return PythonCall(draw, [target])
