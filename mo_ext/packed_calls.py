"""Calls an IR that has packed inputs with the model's own inputs."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .engine import Engine, Shapes
from .errors import InferenceError, printable


class PackedCalls:
    """Concatenates a request's arrays as the layout in the IR's interface says."""

    def __init__(self, engine: Engine, interface: Any) -> None:
        self._engine = engine
        positions = {entry["name"]: k for k, entry in enumerate(interface["model_inputs"])}
        self._packs = [_Pack(layout, interface, positions) for layout in interface["packed"]]
        packed = {name for pack in self._packs for name in pack.names}
        self._others = [position for name, position in positions.items() if name not in packed]

    def run(
        self, arrays: Sequence[NDArray[Any]], shapes: Shapes | None = None
    ) -> Sequence[NDArray[Any]]:
        given = []
        for pack in self._packs:
            given += pack.fill(arrays)
        given += map(arrays.__getitem__, self._others)
        return self._engine.run(given)


class _Pack:
    def __init__(self, layout: Any, interface: Any, positions: dict[str, int]) -> None:
        self.names: list[str] = layout["inputs"]
        members = [positions[name] for name in self.names]
        self._pick = itemgetter(*members)
        self._axis: int = layout["axis"]
        self._has_lengths = "lengths" in layout
        are_matrices = all(len(interface["model_inputs"][k]["shape"]) == 2 for k in members)
        self._widths = layout["sizes"] if self._axis == 1 and not are_matrices else None

    def fill(self, arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        """The packed input, and its lengths if it has any."""
        parts: Sequence[NDArray[Any]] = self._pick(arrays)
        if self._widths:
            parts = [part.reshape(len(part), width) for part, width in zip(parts, self._widths)]
        try:
            packed = np.concatenate(parts, self._axis)
        except ValueError:  # all else about the shapes has been checked
            rows = dict(zip(self.names, map(len, parts)))
            first = self.names[0]
            odd = next(name for name in rows if rows[name] != rows[first])
            problem = f"input {odd!r} has {rows[odd]} rows, but {first!r} has {rows[first]}"
            raise InferenceError(printable(problem)) from None
        if self._has_lengths:
            return [packed, np.fromiter(map(len, parts), np.int32, len(parts))]
        return [packed]
