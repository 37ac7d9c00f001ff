"""Random ops. They have TensorFlow's distributions, but not its sequences of numbers."""

import math
from collections.abc import Callable

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import F16, I32, I64, DType, Value

from ...extractor import extractor
from ..array.sizes import size_vector

_STEPS = 1 << 23  # how many values one uniform draw can take
_BEYOND_TWO_DEVIATIONS = math.erfc(math.sqrt(2)) / 2


def _open_uniform(shape: ops.Sizes, seeds: tuple[int, int]) -> Value:
    """Uniform between zero and one, and never either."""
    return ops.random_uniform(shape, seeds) + 0.5 / _STEPS


@extractor("RandomUniform")
def uniform(shape: Value, *, dtype: DType, seed: int = 0, seed2: int = 0) -> Value:
    drawn = ops.random_uniform(size_vector(shape), (seed, seed2))
    if dtype == F16:  # rounding to the nearest would reach one
        drawn = ops.Floor(drawn * 1024) / 1024
    return ops.cast(drawn, dtype)


@extractor("RandomStandardNormal")
def normal(shape: Value, *, dtype: DType, seed: int = 0, seed2: int = 0) -> Value:
    return ops.cast(ops.ndtri(_open_uniform(size_vector(shape), (seed, seed2))), dtype)


@extractor("TruncatedNormal")
def truncated_normal(shape: Value, *, dtype: DType, seed: int = 0, seed2: int = 0) -> Value:
    drawn = _open_uniform(size_vector(shape), (seed, seed2))
    quantiles = ops.ndtri(drawn * (1 - 2 * _BEYOND_TWO_DEVIATIONS) + _BEYOND_TWO_DEVIATIONS)
    return ops.cast(ops.clamp(quantiles, -2, 2), dtype)


def _random_integers(shape: Value, dtype: DType, seeds: tuple[int, int]) -> Value:
    """Integers whose bits are all random, apart from the sign, which is clear."""
    count = dtype.itemsize // 2
    drawn = ops.random_uniform(ops.concat([ops.const([count], shape.dtype), shape]), seeds)
    digits = ops.cast(drawn * 65536, I32) & 65535
    number = ops.cast(digits[0] >> 1, dtype)
    for place in range(1, count):
        number = number << 16 | ops.cast(digits[place], dtype)
    return number


@extractor("RandomUniformInt", irrelevant=["Tout"])
def uniform_int(shape: Value, low: Value, high: Value, *, seed: int = 0, seed2: int = 0) -> Value:
    if low.rank or high.rank:
        raise OpError("the limits must be scalars")
    span = ops.cast(high, I64) - ops.cast(low, I64)
    # Spare bits keep the remainder even; for short ranges, 31 are plenty.
    dtype = I32 if span.within(1, 1 << 12) else I64
    drawn = _random_integers(size_vector(shape), dtype, (seed, seed2))
    ops.check((high <= low) & (ops.size(drawn) > 0), "the range is empty")
    offset = drawn % ops.cast(ops.maximum(span, 1), dtype)
    if low.dtype == I64 and high.bounds[1] - low.bounds[0] >= 2**63:
        # Such a span wraps around. Stretched to 64 bits, the numbers cover it at most twice.
        bits = drawn << 1 | drawn >> 31 & 1
        wide = ops.where((bits < 0) & (bits >= span), bits - span, bits)
        offset = ops.where(span < 0, wide, offset)
    return ops.cast(offset, low.dtype) + low


@extractor("Multinomial")
def multinomial(
    logits: Value, count: Value, *, seed: int = 0, seed2: int = 0, output_dtype: DType = I64
) -> Value:
    classes = sampled_classes(logits, count, lambda shape: ops.random_uniform(shape, (seed, seed2)))
    return ops.cast(classes, output_dtype)


def sampled_classes(logits: Value, count: Value, draw: Callable[[Value], Value]) -> Value:
    """`count` classes for each row. `draw` gives uniform numbers in a shape."""
    if logits.rank != 2 or count.rank:
        raise OpError("it takes a matrix of logits and one number of samples")
    rows, classes = ops.sizes(logits, I32)
    ops.check(classes < 1, "there are no classes")
    drawn = draw(ops.vector([rows, size_vector(count)[0]]))
    return ops.PickClasses(ops.cast(logits, drawn.dtype), drawn)


@extractor("RandomShuffle")
def shuffle(x: Value, *, seed: int = 0, seed2: int = 0) -> Value:
    if not x.rank:
        return x
    keys = _random_integers(ops.vector([ops.size(x, 0)]), I32, (seed, seed2))
    return ops.gather(x, ops.stable_order(keys))
