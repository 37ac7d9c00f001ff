"""Arrays that are put together from a request's inputs before the runtime gets them."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from mo_ext.errors import InferenceError, printable

from .feeds import picker

Arrays = Sequence[NDArray[Any]]


class Part(NamedTuple):
    """One input, and the shape in which it is joined if that is not its own."""

    position: int
    name: str
    shape: tuple[int, ...] | None = None


class Joint:
    """The concatenation of some inputs."""

    def __init__(self, parts: Sequence[Part], axis: int, dtype: DTypeLike | None = None) -> None:
        self._names = [part.name for part in parts]
        self._pick = picker([part.position for part in parts])
        self._shapes = [part.shape for part in parts]
        self._parts: Callable[[Arrays], Arrays] = (
            self._reshaped if any(self._shapes) else self._pick
        )
        self._axis, self._dtype = axis, dtype

    def __call__(self, arrays: Arrays) -> NDArray[Any]:
        parts = self._parts(arrays)
        try:
            return np.concatenate(parts, self._axis, dtype=self._dtype, casting="unsafe")
        except ValueError:
            raise self._mismatch(parts) from None

    def refill(self, arrays: Arrays, result: NDArray[Any]) -> None:
        """Overwrite the result of an earlier call, whose arrays had the same shapes."""
        np.concatenate(self._parts(arrays), self._axis, result, casting="unsafe")

    def _reshaped(self, arrays: Arrays) -> Arrays:
        pairs = zip(self._pick(arrays), self._shapes)
        return [x.reshape(shape) if shape else x for x, shape in pairs]

    def _mismatch(self, parts: Arrays) -> InferenceError:
        axis, name, size, wanted = next(
            (axis, name, size, wanted)
            for name, part in zip(self._names, parts)
            for axis, (size, wanted) in enumerate(zip(part.shape, parts[0].shape))
            if size != wanted and axis != self._axis
        )
        unit = f"elements on axis {axis}" if axis else "rows"
        problem = f"input {name!r} has {size} {unit}, but {self._names[0]!r} has {wanted}"
        return InferenceError(printable(problem))


class HighWords(Joint):
    """The upper 32 bits of each element in the concatenation of some 64-bit inputs."""

    def __init__(self, parts: Sequence[Part], axis: int) -> None:
        super().__init__(parts, axis, np.int64)

    def __call__(self, arrays: Arrays) -> NDArray[Any]:
        return np.asarray(super().__call__(arrays) >> 32, np.int32)

    def refill(self, arrays: Arrays, result: NDArray[Any]) -> None:
        result[...] = super().__call__(arrays) >> 32


class Sizes:
    """The sizes of some inputs' first `axes` axes, one input after another."""

    def __init__(self, parts: Sequence[Part], axes: int | None = None) -> None:
        self._pick = picker([part.position for part in parts])
        self._axes = slice(axes)

    def __call__(self, arrays: Arrays) -> NDArray[Any]:
        axes = self._axes
        return np.array([*chain.from_iterable([x.shape[axes] for x in self._pick(arrays)])], "i4")


class Sources:
    """What the runtime gets of a request: some inputs as they are, then joints, then sizes."""

    def __init__(
        self, kept: Sequence[int], joints: Sequence[Joint] = (), sizes: Sequence[Sizes] = ()
    ) -> None:
        self._joints, self._kept, self._sizes = joints, kept, sizes

    def __call__(self, arrays: Arrays) -> Arrays:
        return [
            *map(arrays.__getitem__, self._kept),
            *(joint(arrays) for joint in self._joints),
            *(sizes(arrays) for sizes in self._sizes),
        ]

    def refill(self, arrays: Arrays, results: Arrays) -> None:
        """Overwrite the results of an earlier call, whose arrays had the same shapes."""
        places = iter(results)
        for position, result in zip(self._kept, places):
            result[...] = arrays[position]
        for joint, result in zip(self._joints, places):
            joint.refill(arrays, result)
