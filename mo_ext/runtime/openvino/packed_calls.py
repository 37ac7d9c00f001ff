"""Calls an IR that has packed inputs with the model's own inputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mo_ext.errors import InferenceError, printable

from .engine import Arrays, Engine, Shapes


class PackedCalls:
    """Concatenates a request's arrays as the layout in the IR's interface says."""

    def __init__(self, engine: Engine, interface: Any) -> None:
        self._engine, self._layouts = engine, interface["packed"]
        self._names = [entry["name"] for entry in interface["model_inputs"]]

    def run(self, arrays: Arrays, shapes: Shapes | None = None) -> Arrays:
        """The IR takes the packed inputs, each with its lengths if it has any, then the others."""
        others, packed = dict(zip(self._names, arrays)), []
        for layout in self._layouts:
            parts = [others.pop(name) for name in layout["inputs"]]
            if layout["axis"] == 1:
                parts = [x.reshape(len(x), size) for x, size in zip(parts, layout["sizes"])]
            packed.append(_concatenated(parts, layout["axis"], layout["inputs"]))
            if "lengths" in layout:
                packed.append(np.array([*map(len, parts)], np.int32))
        return self._engine.run([*packed, *others.values()])


def _concatenated(parts: Arrays, axis: int, names: Sequence[str]) -> Any:
    try:
        return np.concatenate(parts, axis)
    except ValueError:
        other, name, size, wanted = next(
            (other, name, size, wanted)
            for name, part in zip(names, parts)
            for other, (size, wanted) in enumerate(zip(part.shape, parts[0].shape))
            if size != wanted and other != axis
        )
    unit = f"elements on axis {other}" if other else "rows"
    problem = f"input {name!r} has {size} {unit}, but {names[0]!r} has {wanted}"
    raise InferenceError(printable(problem))
