"""Draws inputs that are valid for a model."""

from collections import Counter
from collections.abc import Mapping
from enum import IntEnum
from math import inf, prod
from typing import Any

import numpy as np

from mo_ext.ir import (
    BOOL,
    STRING,
    Array,
    Dim,
    EqualDims,
    Equality,
    Graph,
    Parameter,
    dims,
    equalities_of,
)

from .roles import Role, find_roles

_ID_RANGE = 100  # of integers that index nothing
_IMAGE_SIDE = 64


class Caution(IntEnum):
    """How tame a draw is. Each level adds to those before, for when TensorFlow rejects them."""

    NONE = 0
    POSITIVE = 1  # no negative floats
    UNIFORM = 2  # one number for every open size, and the same rows in every input
    FULL = 3  # no padding, empty rows or unknown words, and only 0 or 1 where no limit is known


class Generator:
    def __init__(
        self, flow: Graph, batch: int | None = None, features: Mapping[str, Any] = {}
    ) -> None:
        """`batch` is that of `--batch`, which the shapes of sparse inputs do not show."""
        self.parameters = flow.parameters
        self.roles = find_roles(flow, features)
        as_many_as_entries = [
            Equality(x.shape[0], role.partition.shape[0], x.origin)
            for x, role in self.roles.items()
            if role.partition and self.roles[role.partition].kind in ("coordinates", "row_ids")
        ]
        self.equal = EqualDims([*equalities_of(flow.ops), *as_many_as_entries])
        rows = Counter(
            size - (role.kind == "row_splits")
            for x, role in self.roles.items()
            if x.rank and not role.partition and role.kind in ("plain", "row_splits", "row_lengths")
            if isinstance(size := self.equal.representative(x.shape[0]), int)
        )
        is_open = any(x.rank and not isinstance(x.shape[0], int) for x in self._dense_inputs())
        self.fixed_batch = rows.most_common(1)[0][0] if rows and not is_open else batch
        extents = (role.extent.items for role in self.roles.values() if role.extent)
        batches = [x.shape[0] for x in self._dense_inputs() if x.rank]
        batches += [items[0] for items in extents if items]
        open_batches = (dim for dim in batches if not isinstance(dim, int))
        self.most_rows = max(1, min(map(dims.upper_bound, open_batches), default=inf))

    def _dense_inputs(self) -> list[Parameter]:
        return [x for x, role in self.roles.items() if role.kind == "plain" and not role.partition]

    def draw(self, seed: int, batch: int, caution: Caution = Caution.NONE) -> list[Array]:
        """An array for each input. Equal arguments give equal arrays."""
        draw = _Draw(self, seed, self.fixed_batch or int(min(batch, self.most_rows)), caution)
        return [draw.array(x) for x in self.parameters]


class _Draw:
    def __init__(self, generator: Generator, seed: int, batch: int, caution: Caution) -> None:
        self.generator, self.roles = generator, generator.roles
        self.seed, self.batch, self.caution = seed, batch, caution
        self.random = np.random.default_rng(seed)
        self.numbers = {x: number for number, x in enumerate(generator.parameters)}
        uniform = caution >= Caution.UNIFORM
        self.entries = batch if uniform else 2 * batch + 1
        self.width = batch if uniform else 4 + seed % 3
        self.sizes: dict[Dim, int] = {}

    def size(self, dim: Dim, wanted: int) -> int:
        """The size of an open dim: `wanted`, unless it is settled or out of bounds."""
        shared = self.generator.equal.representative(dim)
        if isinstance(shared, int):
            return shared
        low, high = dims.bounds(dim)
        return self.sizes.setdefault(shared, int(min(max(wanted, low), high)))

    def shape(self, x: Parameter) -> tuple[int, ...]:
        role = self.roles[x]
        has_entries = role.partition or role.kind in ("coordinates", "row_ids")
        first = self.entries if has_entries else self.batch + (role.kind == "row_splits")
        inner = _IMAGE_SIDE if x.is_float and x.rank >= 4 else self.width
        return tuple(self.size(dim, inner if axis else first) for axis, dim in enumerate(x.shape))

    def array(self, x: Parameter) -> Array:
        role, shape = self.roles[x], self.shape(x)
        array: Array
        match role.kind:
            case "coordinates":
                array = self._coordinates(x)
            case "extent":
                owner = next(y for y, other in self.roles.items() if other.extent is x)
                array = np.array(self._extent(owner))
            case "row_ids":
                array = self._row_ids(x, shape[0], self._limit(role, self.batch))
            case "row_lengths":
                array = self._row_lengths(x, shape[0])
            case "row_splits":
                array = np.cumsum([0, *self._row_lengths(x, shape[0] - 1)])
            case _:
                array = self._padded(x, np.array(self._elements(x, role, shape), x.dtype))
        if x.declared_bounds:
            array = np.clip(array, *x.declared_bounds)
        return np.asarray(array, x.dtype)

    # Which elements are present.

    def _pattern(self, x: Parameter) -> np.random.Generator:
        """Random numbers that are the same for inputs whose rows must match."""
        leader = 0 if self.caution >= Caution.UNIFORM else self.numbers[self.roles[x].twin or x]
        return np.random.default_rng([self.seed, leader])

    def _row_ids(self, x: Parameter, count: int, rows: int) -> Array:
        if self.caution >= Caution.FULL or rows < 3:
            return np.arange(count) * rows // max(count, 1)
        # Some ops count rows up to the last entry's, so the empty one is never last.
        random = self._pattern(x)
        filled = np.delete(np.arange(rows), random.integers(rows - 1))
        return np.sort(np.append(random.choice(filled, count), rows - 1)[1:])

    def _row_lengths(self, x: Parameter, rows: int) -> Array:
        values = (y for y, role in self.roles.items() if role.partition is x)
        counts = (self.shape(y)[0] - (self.roles[y].kind == "row_splits") for y in values)
        count = next(counts, self.entries)
        return np.bincount(self._row_ids(x, count, rows), minlength=rows)

    def _extent(self, x: Parameter) -> tuple[int, ...]:
        role, (count, rank) = self.roles[x], self.shape(x)
        open_width = self.batch if self.caution >= Caution.UNIFORM else max(count, 1)
        width = max((self.size(dim, self.batch) for dim in role.limits), default=open_width)
        wanted = (self.batch, *[width] * (rank - 1))
        if role.extent is None or role.extent.items is None or len(role.extent.items) != rank:
            return wanted
        spans = map(dims.bounds, role.extent.items)
        return tuple(int(min(max(n, low), high)) for n, (low, high) in zip(wanted, spans))

    def _coordinates(self, x: Parameter) -> Array:
        """Distinct and in row-major order."""
        extent, (count, _) = self._extent(x), self.shape(x)
        rows, per_row = self._row_ids(x, count, extent[0]), prod(extent[1:])
        flat = rows * per_row + np.arange(count) - np.searchsorted(rows, rows)
        if count and np.bincount(rows).max() > per_row:
            flat = np.arange(count) * prod(extent) // count
        return np.stack(np.unravel_index(flat, extent), axis=1)

    def _padded(self, x: Parameter, array: Array) -> Array:
        role = self.roles[x]
        if role.padding is None or self.caution >= Caution.FULL or not array.size:
            return array
        if role.partition and x.is_float:
            return array
        random = self._pattern(x)
        if array.ndim == 1:
            absent = random.random(len(array)) < 0.2
        else:
            lengths = random.integers(1, array.shape[1] + 1, len(array))
            lengths[random.integers(len(array))] *= len(array) == 1
            absent = np.arange(array.shape[1]) >= lengths[:, None]
        array[absent] = role.padding
        return array

    # What they hold.

    def _limit(self, role: Role, default: int) -> int:
        return max(1, min((self.size(dim, self.batch) for dim in role.limits), default=default))

    def _elements(self, x: Parameter, role: Role, shape: tuple[int, ...]) -> Array:
        random, tame = self.random, self.caution >= Caution.FULL
        if x.dtype == BOOL:
            return np.asarray(random.random(shape) < 0.7)
        if x.dtype == STRING:
            texts = [self._text(role) for _ in range(prod(shape))]
            return np.array(texts, STRING).reshape(shape)
        if role.vocabulary is not None:
            known = random.choice(role.vocabulary.ravel(), shape)
            return np.where(tame | (random.random(shape) < 0.8), known, known + 1)
        if x.is_integer or role.limits:
            limit = self._limit(role, _ID_RANGE if x.rank else 4)
            high = min(
                limit,
                2 if tame and not role.limits else limit,
                x.bounds[1] + 1 if x.is_integer else 2**24,
            )
            low = int(high > 1 and (role.padding == 0 or not (x.rank or role.limits)))
            return random.integers(low, high, shape)
        if role.boundaries is not None and role.boundaries.size:
            spread = float(np.ptp(role.boundaries)) / role.boundaries.size or 1
            return np.asarray(
                random.choice(role.boundaries, shape) + random.uniform(-spread, spread, shape)
            )
        if self.caution >= Caution.POSITIVE or role.twin or role.partition:
            return random.uniform(0.1, 1, shape)
        return random.standard_normal(shape)

    def _text(self, role: Role) -> bytes:
        """Unknown words are numerals, which also suit ops that parse them."""
        random, tame = self.random, self.caution >= Caution.FULL
        words = [
            role.vocabulary.flat[random.integers(role.vocabulary.size)]
            if role.vocabulary is not None and (tame or random.random() < 0.8)
            else b"%d" % random.integers(2 if tame else 1000)
            for _ in range(random.integers(1, 6) if role.is_text else 1)
        ]
        return b" ".join(words)
