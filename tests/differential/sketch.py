"""A TensorFlow graph under construction, with recipes for its inputs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

VOCABULARY = 10
WIDTH = 5  # of a sparse tensor
EDGES = [
    sign * (2**bits + offset)
    for bits in (0, 8, 24, 31, 32, 53, 63)
    for offset in (-1, 0, 1, 7)
    for sign in (1, -1)
]
BAD_IDS = [
    -1,
    -2,
    -VOCABULARY - 1,
    VOCABULARY,
    VOCABULARY + 1,
    1000,
    2**31 - 1,
    2**32 + 1,
    -(2**40) - 9,
]
BAD_ROWS = [-1, -7, 6, 40]  # a size follows from some, so none is huge
NOT_FINITE = [np.nan, np.nan, np.inf, -np.inf]
WORDS = [b"", b"a", b"b", b"cat", b"17", "é".encode(), b"x" * 40, b" A cab,\tB ", "aÉb ß".encode()]
ODD_BYTES = [b"\xff", b"a\xc3", b"\xe2\x82 b", b"a\0b", b"ab\0"]


def fitting(numbers, dtype):
    limits = np.iinfo(dtype.as_numpy_dtype)
    return [number for number in numbers if limits.min <= number <= limits.max]


def quarters(random, shape):
    """Floats whose sums and products are exact, in any order."""
    return (random.integers(-8, 9, shape) / 4).astype(np.float32)


class Input(NamedTuple):
    tensor: tf.Tensor
    shape: tuple
    """Numbers, or the names of sizes: `batch`, `entries`, and `one`, which broadcasts."""
    fill: Callable
    """Gives valid contents for a numpy generator, a shape and the request's sizes."""
    bad_values: list


class Item(NamedTuple):
    """A tensor that later steps may read."""

    tensor: tf.Tensor
    rows: object
    """Equal for tensors whose first axes are equally long."""
    is_exact: bool = True
    """Whether it is free of rounding, so that a comparison of it has one right answer."""


class Sketch:
    def __init__(self, random, sizes=None):
        self.random = random
        self.numbers = np.random.default_rng(random.getrandbits(32))
        self.sizes = sizes or {}
        """The sizes that the graph fixes."""
        self.inputs: dict[str, Input] = {}
        self.items: list[Item] = []
        self.outputs: list[tf.Tensor] = []
        self.steps: list[str] = []
        self.initializer = None
        self.needs_optimizer = False
        """Whether its last bits depend on TensorFlow's optimizer, which the oracle then runs."""

    def chance(self, probability):
        return self.random.random() < probability

    def either(self, *choices):
        return self.random.choice(choices)

    def usually(self, common, *rare):
        """`common` is what a fusion rule looks for, and the others are near misses."""
        return self.either(*rare) if self.chance(0.12) else common

    def index_type(self):
        return self.either(tf.int64, tf.int32)

    def add(self, tensor, rows=None, is_exact=True):
        self.items.append(Item(tensor, rows or object(), is_exact or not tensor.dtype.is_floating))
        return self.items[-1]

    def tap(self, tensor):
        """Now and then an inner tensor is an output too."""
        if self.chance(0.06):
            self.outputs.append(tensor)
        return tensor

    def table(self, *row, rows=VOCABULARY):
        return tf.constant(quarters(self.numbers, (rows, *row)))

    def input(self, dtype, shape, fill, bad_values=()):
        name = f"x{len(self.inputs)}"
        declared = [self.sizes.get(dim) if isinstance(dim, str) else dim for dim in shape]
        tensor = tf.compat.v1.placeholder(dtype, declared, name)
        bad_values = fitting(bad_values, dtype) if dtype.is_integer else list(bad_values)
        self.inputs[name] = Input(tensor, tuple(shape), fill, bad_values)
        return tensor

    def floats(self, *shape):
        def fill(random, shape, _):
            return quarters(random, shape)

        return self.input(tf.float32, shape, fill, NOT_FINITE)

    def flags(self, *shape):
        return self.input(tf.bool, shape, lambda random, shape, _: random.random(shape) < 0.6)

    def ids(self, *shape, dtype=None, padding=0.0, limit=VOCABULARY):
        def fill(random, shape, _):
            return np.where(random.random(shape) < padding, -1, random.integers(0, limit, shape))

        return self.input(dtype or self.index_type(), shape, fill, BAD_IDS)

    def integers(self, *shape, dtype=None):
        dtype = dtype or self.index_type()
        limits = np.iinfo(dtype.as_numpy_dtype)
        anywhere = self.numbers.integers(limits.min, limits.max, 8).tolist()
        values = [*fitting(EDGES, dtype), *range(-9, 10), *anywhere]
        return self.input(dtype, shape, lambda random, shape, _: random.choice(values, shape))

    def words(self, *shape):
        def fill(random, shape, _):
            return random.choice(np.array(WORDS, object), shape)

        return self.input(tf.string, shape, fill, ODD_BYTES)

    def segments(self, is_sorted=True, dtype=None):
        """The row of the batch for each entry."""

        def fill(random, shape, sizes):
            rows = random.integers(0, max(sizes["batch"], 1), shape)
            return np.sort(rows) if is_sorted else rows

        return self.input(dtype or self.index_type(), ["entries"], fill, BAD_ROWS)

    def coordinates(self, is_sorted=True):
        def fill(random, shape, sizes):
            cells = random.choice(sizes["batch"] * WIDTH, shape[0], replace=False)
            return np.stack(np.divmod(np.sort(cells) if is_sorted else cells, WIDTH), 1)

        return self.input(tf.int64, ["entries", 2], fill, BAD_ROWS)

    def batch_size(self, dtype=tf.int64):
        model = next((x.tensor for x in self.inputs.values() if x.shape[0] == "batch"), None)
        return tf.shape(self.floats("batch") if model is None else model, dtype)[0]

    def fresh(self, kind, *shape):
        """A new input of a kind: float, integer or flag."""
        makers = {"f": [self.floats], "i": [self.ids, self.integers], "b": [self.flags]}
        shape = shape or ("batch", *self.either((), (1,), (3,), (4,), (2, 3)))
        return self.add(self.either(*makers[kind])(*shape), shape[0])

    def pick(self, kinds="fi", ranks=(1, 2, 3), exact=False):
        """An earlier tensor of one of these kinds and ranks, most often a recent one."""
        found = [
            item
            for item in self.items
            if kind_of(item.tensor) in kinds
            and item.tensor.shape.rank in ranks
            and (item.is_exact or not exact)
        ]
        if found and self.chance(0.92):
            return found[-1] if self.chance(0.6) else self.either(*found)
        row = [self.either(1, 2, 3, 4) for _ in range(self.either(*ranks) - 1)]
        return self.fresh(self.either(*kinds), "batch", *row)

    def partner(self, item, exact=False, broadcasts=True):
        """A tensor of the same type that fits `item`, element by element."""
        x = item.tensor
        row = x.shape.as_list()[1:]
        alike = [
            other
            for other in self.items
            if other.rows == item.rows
            and other.tensor.dtype == x.dtype
            and other.tensor.shape.as_list()[1:] == row
            and other.tensor.shape.rank == x.shape.rank
            and (other.is_exact or not exact)
        ]
        if isinstance(item.rows, str) and None not in row and self.chance(0.35):
            row = [self.usually(size, 1) for size in row] if broadcasts else row
            made = self.fresh(kind_of(x), item.rows, *row).tensor
            return self.add(tf.cast(made, x.dtype), item.rows)
        if broadcasts and x.shape.rank and None not in row and self.chance(0.1):
            return Item(tf.cast(self.ids("one", *row), x.dtype), "one")
        if not broadcasts or self.chance(0.4):
            return self.either(item, *alike)
        shape = row[-1:] if None not in row and self.chance(0.3) else []
        return Item(self.constant(x.dtype, shape), None)

    def constant(self, dtype, shape=()):
        if dtype.is_integer:
            values = fitting(EDGES, dtype) if self.chance(0.25) else [-3, -1, 0, 1, 1, 2, 3, 7, 10]
            return tf.constant(self.numbers.choice(values, shape).astype(dtype.as_numpy_dtype))
        return tf.constant(quarters(self.numbers, shape).astype(dtype.as_numpy_dtype))

    def request(self, batch, entries):
        """Valid contents for every input, in these sizes unless the graph fixes others."""
        sizes = {"batch": batch, "entries": min(entries, batch * WIDTH), "one": 1} | self.sizes
        feeds = {}
        for name, (tensor, shape, fill, _) in self.inputs.items():
            contents = fill(self.numbers, [sizes.get(dim, dim) for dim in shape], sizes)
            feeds[name] = np.asarray(contents, tensor.dtype.as_numpy_dtype)
        return feeds

    def damaged(self, feeds):
        """The name of an input, and its contents with a bad value if it can have one."""
        names = [name for name, x in self.inputs.items() if x.bad_values and feeds[name].size]
        if not names:
            return next(iter(feeds.items()))
        array = feeds[name := self.either(*names)].copy()
        array.flat[self.numbers.integers(array.size)] = self.either(*self.inputs[name].bad_values)
        return name, array


def kind_of(tensor):
    return np.dtype(tensor.dtype.as_numpy_dtype).kind


def rankable(x):
    """Where TensorFlow ranks a NaN depends on where it stands."""
    if not x.dtype.is_floating:
        return x
    return tf.where(tf.math.is_nan(x), tf.constant(0.125, x.dtype), x)
