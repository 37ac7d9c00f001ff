"""Turns a caller's named values into arrays that suit a model's inputs, or says why they do not.

A request like the last one is recognized by one call of a built-in function. Python code looks at
each input only to convert it, or to word an error.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isfinite, prod
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mo_ext.errors import InferenceError, printable
from mo_ext.limits import MAX_CALL_BYTES

from .absent import FeaturePart, may_be_absent

UNBOUNDED = 2**62


@dataclass(frozen=True, slots=True)
class Input:
    """What one input takes. Dims with the same name have the same size in every input."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]
    sizes: tuple[range, ...]

    @classmethod
    def of(cls, entry: Any) -> Input:
        """From an entry of the IR's record."""
        sizes = (range(low, high + 1 if high >= 0 else UNBOUNDED) for low, high in entry["bounds"])
        return cls(entry["name"], np.dtype(entry["type"]), tuple(entry["shape"]), tuple(sizes))

    @property
    def array_type(self) -> np.dtype[Any]:
        """Strings are held as objects, since numpy's own types pad them and drop trailing NULs."""
        return np.dtype(object) if self.dtype.kind == "S" else self.dtype

    def convert(self, value: ArrayLike, checks_strings: bool = True) -> NDArray[Any]:
        """`value` as a contiguous array of this input's type. Only a float may be rounded."""
        if self.dtype.kind == "S":
            items = np.asarray(value, object, "C")
            return self._encode(items) if checks_strings else items
        if type(value) is np.ndarray and value.dtype == self.dtype:
            return np.asarray(value, order="C")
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
            converted = array.astype(self.dtype, "C")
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
        return items.astype(self.dtype, "C")

    def _encode(self, items: NDArray[Any]) -> NDArray[Any]:
        try:
            texts = [item.encode() if isinstance(item, str) else item for item in items.flat]
        except UnicodeEncodeError:
            raise self.error("has a string that is not valid Unicode; give it as bytes") from None
        for text in texts:
            if not isinstance(text, bytes):
                raise self.error(f"takes strings, not {type(text).__name__}")
        return np.array([*map(bytes, texts)], object).reshape(items.shape)

    def error(self, problem: str) -> InferenceError:
        return InferenceError(printable(f"input {self.name!r} {problem}"))


class Feeds:
    """The checks on the requests to one model. Any thread may use them."""

    def __init__(self, entries: Sequence[Any], unused: Sequence[Sequence[str]] = ()) -> None:
        """`unused` has the names of each input that the model takes, but no output needs."""
        self.inputs = inputs = tuple(map(Input.of, entries))
        self._positions = positions_by_name(entries)
        self.names = self._positions.keys()
        self._unused = {
            short for names in unused for x in names for short in (x, x.removesuffix(":0"))
        }
        self._parts = {
            k: FeaturePart(**x["feature"]) for k, x in enumerate(entries) if "feature" in x
        }
        # By the names that were last used. Those of unused inputs come last.
        self._last = picker([spec.name for spec in inputs]), len(inputs)

    def pick(self, feeds: Mapping[str, ArrayLike]) -> tuple[Any, ...]:
        """One value for each input, in the inputs' order."""
        if type(feeds) is not dict:
            feeds = dict(feeds)
        pick, count = self._last
        try:
            if len(feeds) == count:
                return pick(feeds)[: len(self.inputs)]
        except KeyError:
            pass
        return self._learn_names(feeds)

    def convert(self, values: tuple[Any, ...], checks_strings: bool = False) -> tuple[Any, ...]:
        """The values as contiguous arrays of the inputs' types."""
        return tuple(spec.convert(x, checks_strings) for spec, x in zip(self.inputs, values))

    def _learn_names(self, feeds: Mapping[str, ArrayLike]) -> tuple[Any, ...]:
        names: list[str | None] = [None] * len(self.inputs)
        for name in feeds:
            position = self._positions.get(name)
            if position is None and name in self._unused:
                continue
            if position is None:
                known = _listed([spec.name for spec in self.inputs])
                raise InferenceError(
                    f"the model has no input {name!r}; it takes {known}. An input that was "
                    "frozen or left at its default is part of the model, so leave it out"
                )
            if names[position] is not None:
                raise self.inputs[position].error("is given twice")
            names[position] = name
        if None in names:
            return self._completed({k: feeds[x] for k, x in enumerate(names) if x is not None})
        self._last = picker([*names, *(feeds.keys() - self.names)]), len(feeds)
        return tuple(feeds[name] for name in names if name is not None)

    def _completed(self, given: dict[int, ArrayLike]) -> tuple[Any, ...]:
        """All values, with those of a record that lacks them for the features that are left out."""
        inputs, parts = self.inputs, self._parts
        missing = [k for k in range(len(inputs)) if k not in given]
        absent = may_be_absent(parts, missing)
        rows: dict[int | None, int] = {None: 0}
        for k, part in parts.items() if absent else ():
            if k in given and part.tells_rows and part.batch not in rows:
                rows[part.batch] = part.rows_in(inputs[k].convert(given[k], checks_strings=False))
        if required := [k for k in missing if k not in absent or parts[k].batch not in rows]:
            raise InferenceError(f"missing inputs: {_listed([inputs[k].name for k in required])}")
        shapes = {
            k: parts[k].absent_shape(rows[parts[k].batch], [x.start for x in inputs[k].sizes])
            for k in missing
        }
        if 8 * sum(map(prod, shapes.values())) > MAX_CALL_BYTES:
            raise InferenceError("the features that are left out would pass the limit of memory")
        for k, shape in shapes.items():
            given[k] = parts[k].absent_value(rows[parts[k].batch], shape, inputs[k].array_type)
        return tuple(given[k] for k in range(len(inputs)))

    def takes(self, feeds: Mapping[str, ArrayLike]) -> bool:
        """Whether the values have the types and the shapes of these inputs."""
        try:
            self.check_shapes([x.shape for x in self.convert(self.pick(feeds), True)])
        except InferenceError:
            return False
        return True

    def size_limits(self) -> Iterator[tuple[int, ...]]:
        """For each axis that is not free: its input and number, its range, and its namesake's."""
        firsts: dict[int | str, tuple[int, int]] = {}
        for k, spec in enumerate(self.inputs):
            for axis, (dim, sizes) in enumerate(zip(spec.shape, spec.sizes)):
                first = firsts.setdefault(dim, (k, axis)) if _is_name(dim) else (k, axis)
                if first != (k, axis) or sizes != range(UNBOUNDED):
                    yield k, axis, sizes.start, sizes.stop, *first

    def check_shapes(self, shapes: Sequence[tuple[int, ...]]) -> None:
        named_dims: dict[int | str, tuple[int, str]] = {}
        for spec, shape in zip(self.inputs, shapes, strict=True):
            if len(shape) != len(spec.sizes) or not all(map(range.__contains__, spec.sizes, shape)):
                expected = ", ".join(map(_spelled, spec.shape, spec.sizes))
                raise spec.error(f"takes shape [{expected}], not {list(shape)}")
            for dim, size in zip(spec.shape, shape, strict=True):
                if _is_name(dim):
                    first_size, source = named_dims.setdefault(dim, (size, spec.name))
                    if size != first_size:
                        raise spec.error(f"has {dim} = {size}, but {source!r} has {first_size}")


def positions_by_name(entries: Sequence[Any]) -> dict[str, int]:
    """Where each name leads. A primary name wins over another name, and that over a short form."""
    positions = {name: k for k, entry in enumerate(entries) for name in entry["names"]}
    positions |= {entry["name"]: k for k, entry in enumerate(entries)}
    return {name.removesuffix(":0"): position for name, position in positions.items()} | positions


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
