"""Random features and records for requests. Strings are object arrays of bytes."""

import zlib
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import tensorflow as tf

from ..cases import Array, Feeds

Draw = Callable[[int], Feeds]
"""Gives a request of a batch size."""
Shape = int | tuple[int, ...]
Bag = tuple[Callable[[int], Array], Array | int]
"""A function that draws a number of values, and how many of them each record has."""

rng = np.random.default_rng(0)


def seed_for(name: str) -> int:
    """Restarts `rng`, so that a model does not depend on those that were built before it."""
    seed = zlib.crc32(name.encode()) % 2**31
    rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state
    return seed


def vocabulary(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{k}" for k in range(count)]


def ids(count: int, shape: Shape, low: int = 0, dtype: str = "int64") -> Array:
    """Small ids come more often."""
    return (low + (count - low) * rng.random(shape) ** 2).astype(dtype)


def words(prefix: str, count: int, shape: Shape) -> Array:
    """About one in twenty is outside `vocabulary(prefix, count)`."""
    numbers = ids(count, shape)
    numbers = np.where(rng.random(shape) < 0.05, numbers + count, numbers)
    return np.char.add(prefix, numbers.astype(str)).astype("S").astype(object)


def hexes(shape: Shape, count: int = 10**7) -> Array:
    """Eight hexadecimal digits, of `count` different strings."""
    numbers = ids(count, shape)
    strings = [b"%08x" % (int(n) * 2654435761 % 2**32) for n in numbers.flat]
    return np.array(strings, object).reshape(numbers.shape)


def floats(shape: Shape, mean: float = 0, spread: float = 1) -> Array:
    return rng.normal(mean, spread, shape).astype("float32")


def counts(shape: Shape, scale: float = 1.0) -> Array:
    return np.floor(rng.lognormal(scale, 1.2, shape)).astype("float32")


def mostly(batch: int, share: float = 0.92) -> Array:
    """The lengths of a feature that most records have once, and the others lack."""
    return (rng.random(batch) < share).astype(int)


def padded(values: Array, least: int = 1) -> Array:
    """Keeps at least `least` values of each row, and blanks the rest."""
    batch, width = values.shape
    lengths = rng.integers(least, width + 1, batch)
    values = values.copy()
    values[np.arange(width) >= lengths[:, None]] = b"" if values.dtype == object else 0
    return values


def serialized(records: Iterable[Mapping[str, Array]]) -> Array:
    """A `tf.train.Example` for each record. Empty features are left out."""
    kinds, examples = {"f": "float_list", "i": "int64_list", "O": "bytes_list"}, []
    for record in records:
        example = tf.train.Example()
        for key, values in record.items():
            if len(values):
                feature = example.features.feature[key]
                getattr(feature, kinds[values.dtype.kind]).value.extend(values.tolist())
        examples.append(example.SerializeToString(deterministic=True))
    return np.array(examples, object)


def bagged(batch: int, bags: Mapping[str, Bag]) -> Array:
    """Serialized records, drawn one feature at a time."""
    rows = {}
    for key, (values, lengths) in bags.items():
        ends = np.broadcast_to(lengths, batch).astype(int).cumsum()
        rows[key] = np.split(values(int(ends[-1])), ends[:-1])
    return serialized({key: x[k] for key, x in rows.items()} for k in range(batch))
