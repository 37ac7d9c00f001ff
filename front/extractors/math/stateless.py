"""Random ops that are functions of a seed. They give the numbers of TensorFlow's CPU kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import F16, F32, F64, I32, I64, DType, Value

from ...extractor import extractor
from ..array.sizes import size_vector, with_length
from .sampling import sampled_classes

_U32, _U64 = np.dtype(np.uint32), np.dtype(np.uint64)
_PHILOX, _AUTOMATIC = 1, 3
_SCRAMBLING_KEY = 0x02461E29_3EC8F720
_LIMITS = "Needs `load`. Philox only, and not under `jit_compile=True`."

type _Stream = tuple[Value, Value]
"""A key and a counter."""


def _seeded(seed: Value) -> _Stream:
    """The generator itself scrambles a seed into a key and the upper half of a counter."""
    problem = "the seed must be two integers"
    if seed.rank != 1 or not seed.is_integer:
        raise OpError(problem)
    seed = ops.cast(ops.cast(with_length(seed, 0, 2, problem), I64), _U64)
    mixed = _draw((ops.const([_SCRAMBLING_KEY], _U64), seed), ops.const([2]), _U64)
    return mixed[:1], ops.concat([ops.const([0], _U64), mixed[1:]])


def _keyed(key: Value, counter: Value, algorithm: Value) -> _Stream:
    if (key.rank, counter.rank, algorithm.rank) != (1, 1, 0):
        raise OpError("it takes vectors for the key and the counter, and one algorithm")
    is_other = ops.not_equal(algorithm, _PHILOX) & ops.not_equal(algorithm, _AUTOMATIC)
    problem = "its algorithm is not Philox, the only one that TensorFlow has without XLA"
    if is_other.is_always(True):
        raise OpError(problem)
    ops.check(is_other, problem)
    return key, counter


def _draw(
    stream: _Stream, shape: Value, dtype: DType, distribution: ops.Distribution = "uniform"
) -> Value:
    return ops.Philox(*stream, size_vector(shape), distribution, dtype)


def _uniform(stream: _Stream, shape: Value, dtype: DType) -> Value:
    if dtype == F16:
        return ops.cast(ops.cast(_draw(stream, shape, I32) & 1023, F32) / 1024, F16)
    return _draw(stream, shape, dtype)


def _bell(distribution: ops.Distribution) -> Callable[[_Stream, Value, DType], Value]:
    return lambda stream, shape, dtype: ops.cast(
        _draw(stream, shape, F64 if dtype == F64 else F32, distribution), dtype
    )


def _both_versions(name: str, draw: Callable[[_Stream, Value, DType], Value], usual: DType) -> Any:
    def from_seed(shape: Value, seed: Value, *, dtype: DType = usual) -> Value:
        return draw(_seeded(seed), shape, dtype)

    def from_key(
        shape: Value, key: Value, counter: Value, algorithm: Value, *, dtype: DType = usual
    ) -> Value:
        return draw(_keyed(key, counter, algorithm), shape, dtype)

    first = extractor(name, irrelevant=["Tseed"], limits=_LIMITS)(from_seed)
    return first, extractor(f"{name}V2", limits=_LIMITS)(from_key)


uniform, uniform_v2 = _both_versions("StatelessRandomUniform", _uniform, F32)
full_int, full_int_v2 = _both_versions("StatelessRandomUniformFullInt", _draw, _U64)
normal, normal_v2 = _both_versions("StatelessRandomNormal", _bell("normal"), F32)
truncated, truncated_v2 = _both_versions("StatelessTruncatedNormal", _bell("truncated"), F32)


def _between(stream: _Stream, shape: Value, low: Value, high: Value) -> Value:
    if low.rank or high.rank:
        raise OpError("the limits must be scalars")
    unsigned = _U32 if low.dtype == I32 else _U64
    drawn = _draw(stream, shape, unsigned)
    ops.check((high <= low) & (ops.size(drawn) > 0), "the range is empty")
    start = ops.cast(low, unsigned)
    return ops.cast(drawn % ops.maximum(ops.cast(high, unsigned) - start, 1) + start, low.dtype)


@extractor("StatelessRandomUniformInt", irrelevant=["dtype", "Tseed"], limits=_LIMITS)
def uniform_int(shape: Value, seed: Value, low: Value, high: Value) -> Value:
    return _between(_seeded(seed), shape, low, high)


@extractor("StatelessRandomUniformIntV2", irrelevant=["dtype"], limits=_LIMITS)
def uniform_int_v2(
    shape: Value, key: Value, counter: Value, algorithm: Value, low: Value, high: Value
) -> Value:
    return _between(_keyed(key, counter, algorithm), shape, low, high)


@extractor("StatelessRandomGetAlg")
def algorithm() -> Value:
    return ops.const(_PHILOX, I32)


@extractor("StatelessRandomGetKeyCounter", irrelevant=["Tseed"], limits=_LIMITS)
def key_and_counter(seed: Value) -> dict[str, Value]:
    return dict(zip(("key", "counter"), _seeded(seed)))


@extractor("StatelessRandomGetKeyCounterAlg", irrelevant=["Tseed"], limits=_LIMITS)
def key_counter_and_algorithm(seed: Value) -> dict[str, Value]:
    return {**key_and_counter(seed), "alg": algorithm()}


@extractor("StatelessShuffle", limits=_LIMITS)
def shuffle(x: Value, key: Value, counter: Value, algorithm: Value) -> Value:
    stream = _keyed(key, counter, algorithm)
    if not x.rank:
        return x
    return ops.gather(x, ops.Permutation(_draw(stream, ops.vector([ops.size(x, 0)]), _U32)))


@extractor(
    "StatelessMultinomial",
    irrelevant=["Tseed"],
    limits=f"{_LIMITS} In large batches its numbers depend on its threads; these are one thread's.",
)
def multinomial(logits: Value, count: Value, seed: Value, *, output_dtype: DType = I64) -> Value:
    classes = sampled_classes(logits, count, lambda shape: _draw(_seeded(seed), shape, F64))
    return ops.cast(classes, output_dtype)
