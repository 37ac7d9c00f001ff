"""Calls a static IR with requests that are smaller than its capacities."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .engine import Engine, Shapes


class PaddedCalls:
    """Pads a request's arrays, tells the IR their lengths, and trims its results."""

    def __init__(self, engine: Engine, interface: Any) -> None:
        self._engine = engine
        inputs = engine.model.inputs[: len(interface["inputs"])]
        self._capacities = [tuple(port.shape) for port in inputs]
        self._output_count = len(interface["outputs"])
        # For each length among the IR's last ports, the position and axis that it describes.
        self._input_axes: list[tuple[int, int]] = interface["input_lengths"]
        self._output_axes: list[tuple[int, int]] = interface["output_lengths"]

    def run(
        self, arrays: Sequence[NDArray[Any]], shapes: Shapes | None = None
    ) -> list[NDArray[Any]]:
        lengths = (np.array(arrays[k].shape[axis], np.int32) for k, axis in self._input_axes)
        results = self._engine.run([*map(_padded, arrays, self._capacities), *lengths])
        outputs = list(results[: self._output_count])
        for (k, axis), length in zip(self._output_axes, results[self._output_count :]):
            outputs[k] = outputs[k][(slice(None),) * axis + (slice(int(length)),)]
        return outputs


def _padded(array: NDArray[Any], capacity: tuple[int, ...]) -> NDArray[Any]:
    if array.shape == capacity:
        return array
    padded = np.full(capacity, b"" if array.dtype == object else 0, array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded
