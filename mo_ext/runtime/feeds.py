"""Turns a caller's named values into arrays that suit a model's inputs, or says why they do not.

A request like the last one is recognized by a few passes of built-in functions. Python code looks
at each input only to convert it, or to word an error.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from math import isfinite
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mo_ext.errors import InferenceError, printable

UNBOUNDED = 2**62
_dtype_of = attrgetter("dtype")


@dataclass(frozen=True, slots=True)
class Input:
    """What one input takes. Dims with the same name have the same size in every input."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]
    sizes: tuple[range, ...]

    def convert(self, value: ArrayLike) -> NDArray[Any]:
        """`value` in this input's type. Only a float may be rounded."""
        if self.dtype.kind == "S":
            return self._encode(value)
        try:
            array = np.asarray(value)
            if array.dtype.kind == "O":
                array = np.array(array.tolist())
        except ValueError:
            raise self.error("has rows of unequal length; pad them") from None
        if array.size and array.dtype.kind not in "biuf":
            raise self.error(f"takes {self.dtype}, not {array.dtype}")
        if array.dtype == np.float64 and self.dtype.kind in "iu" and (abs(array) >= 2**53).any():
            return self._exact_integers(np.asarray(value, object))
        with np.errstate(invalid="ignore"):
            converted = array.astype(self.dtype)
        if self.dtype.kind != "f" and not np.array_equal(converted, array):
            raise self.error(
                f"takes {self.dtype}, which cannot hold {array[converted != array][0]}"
            )
        return converted

    def _exact_integers(self, items: NDArray[Any]) -> NDArray[Any]:
        """numpy would round a list such as `[2**63 + 1, 5]`, for which it chooses floats."""
        limits = np.iinfo(self.dtype)
        for item in items.flat:
            if not (isfinite(item) and item == int(item) and limits.min <= int(item) <= limits.max):
                raise self.error(f"takes {self.dtype}, which cannot hold {item}")
        return items.astype(self.dtype)

    def _encode(self, value: ArrayLike) -> NDArray[Any]:
        if isinstance(value, np.ndarray) and value.dtype.kind == "S":
            return value
        items = np.asarray(value, object)
        try:
            texts = [item.encode() if isinstance(item, str) else item for item in items.flat]
        except UnicodeEncodeError:
            raise self.error("has a string that is not valid Unicode; give it as bytes") from None
        for text in texts:
            if not isinstance(text, bytes):
                raise self.error(f"takes strings, not {type(text).__name__}")
            if text.endswith(b"\0"):
                raise self.error("has a string that ends in a NUL byte, which OpenVINO would drop")
        return np.array(texts, bytes).reshape(items.shape)

    def error(self, problem: str) -> InferenceError:
        return InferenceError(printable(f"input {self.name!r} {problem}"))


class Feeds:
    """The checks on the requests to one model. Any thread may use them."""

    def __init__(self, inputs: Sequence[Input], positions: Mapping[str, int]) -> None:
        self._inputs = inputs
        self._positions = positions
        self._classes = [np.ndarray] * len(inputs)
        self._dtypes = [spec.dtype for spec in inputs]
        self._pick = picker([spec.name for spec in inputs])  # by the names that were last used
        self._ranks = [len(spec.shape) for spec in inputs]
        # The axes of all inputs are numbered in one run.
        sizes = [allowed for spec in inputs for allowed in spec.sizes]
        fixed = [k for k, allowed in enumerate(sizes) if len(allowed) == 1]
        self._fixed, self._fixed_sizes = picker(fixed), tuple(sizes[k].start for k in fixed)
        bounded = [k for k, span in enumerate(sizes) if len(span) > 1 and span != range(UNBOUNDED)]
        self._bounded, self._bounds = picker(bounded), [sizes[k] for k in bounded]
        labels = enumerate(dim for spec in inputs for dim in spec.shape)
        firsts: dict[int | str, int] = {}
        twins = {k: firsts.setdefault(dim, k) for k, dim in labels if _is_name(dim)}
        self._named, self._namesakes = picker(list(twins)), picker(list(twins.values()))

    def arrange(self, feeds: Mapping[str, ArrayLike]) -> Sequence[NDArray[Any]]:
        """One array for each input, in the inputs' order and types."""
        if type(feeds) is not dict:
            feeds = dict(feeds)
        try:
            values = self._pick(feeds)
        except KeyError:
            values = self._learn_names(feeds)
        if len(feeds) != len(values):
            values = self._learn_names(feeds)
        if [*map(type, values)] == self._classes and [*map(_dtype_of, values)] == self._dtypes:
            return values
        return [
            x if type(x) is np.ndarray and x.dtype == spec.dtype else spec.convert(x)
            for spec, x in zip(self._inputs, values)
        ]

    def _learn_names(self, feeds: Mapping[str, ArrayLike]) -> tuple[Any, ...]:
        names: list[str | None] = [None] * len(self._inputs)
        for name in feeds:
            position = self._positions.get(name)
            if position is None:
                known = _listed([spec.name for spec in self._inputs])
                raise InferenceError(
                    f"the model has no input {name!r}; it takes {known}. Conversion drops "
                    "placeholders that are frozen or that no output needs, so leave those out"
                )
            if names[position] is not None:
                raise self._inputs[position].error("is given twice")
            names[position] = name
        if missing := [spec.name for spec, name in zip(self._inputs, names) if name is None]:
            raise InferenceError(f"missing inputs: {_listed(missing)}")
        pick = self._pick = picker(names)
        return pick(feeds)

    def check_shapes(self, shapes: Sequence[tuple[int, ...]]) -> None:
        sizes = [*chain.from_iterable(shapes)]
        if (
            [*map(len, shapes)] != self._ranks
            or self._fixed(sizes) != self._fixed_sizes
            or self._named(sizes) != self._namesakes(sizes)
            or not all(map(range.__contains__, self._bounds, self._bounded(sizes)))
        ):
            self._reject(shapes)

    def _reject(self, shapes: Sequence[tuple[int, ...]]) -> None:
        named_dims: dict[int | str, tuple[int, str]] = {}
        for spec, shape in zip(self._inputs, shapes, strict=True):
            if len(shape) != len(spec.sizes) or not all(map(range.__contains__, spec.sizes, shape)):
                expected = ", ".join(map(_spelled, spec.shape, spec.sizes))
                raise spec.error(f"takes shape [{expected}], not {list(shape)}")
            for dim, size in zip(spec.shape, shape, strict=True):
                if _is_name(dim):
                    first_size, source = named_dims.setdefault(dim, (size, spec.name))
                    if size != first_size:
                        raise spec.error(f"has {dim} = {size}, but {source!r} has {first_size}")


def picker(keys: Sequence[object]) -> Callable[[Any], tuple[Any, ...]]:
    """`itemgetter`, but giving a tuple however few the keys are."""
    if len(keys) > 1:
        return itemgetter(*keys)
    return (lambda items: (items[keys[0]],)) if keys else (lambda _: ())


def _is_name(dim: int | str) -> bool:
    return isinstance(dim, str) and dim.isidentifier()


def _spelled(dim: int | str, sizes: range) -> str:
    is_bounded_name = _is_name(dim) and sizes.stop < UNBOUNDED
    return f"{dim}:{sizes.start}..{sizes[-1]}" if is_bounded_name else str(dim)


def _listed(names: Sequence[str], limit: int = 8) -> str:
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(map(repr, names[:limit])) + rest
