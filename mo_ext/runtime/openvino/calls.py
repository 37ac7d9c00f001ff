"""Runs requests through an IR's own layers."""

import json
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from ..feeds import Feeds
from .engine import Arrays, Engine, Shapes, holds_strings
from .packed_calls import PackedCalls
from .padded_calls import PaddedCalls

_INTERFACE_KEY = ["mo_convert", "interface"]
_shape_of = attrgetter("shape")


class LayerCalls:
    def __init__(self, engine: Engine, packed: bool) -> None:
        model = engine.model
        self.interface = interface = _read_interface(model)
        self._run = engine.run
        entries = _completed(interface["inputs"], model.inputs)
        if "input_lengths" in interface:
            self._run = PaddedCalls(engine, interface).run
        elif "packed" in interface and not packed:
            self._run = PackedCalls(engine, interface).run
            entries = interface["model_inputs"]
        self.feeds = Feeds(entries, interface.get("unused_inputs", ()))
        self.outputs = [
            {"names": port.get_names(), **entry}
            for entry, port in zip(interface["outputs"], model.outputs)
        ]
        self._accepted_shapes: Shapes = []

    def run(self, values: tuple[Any, ...], form: int) -> Arrays:
        arrays = self.feeds.convert(values, checks_strings=True)
        shapes = [*map(_shape_of, arrays)]
        if shapes != self._accepted_shapes:
            self.feeds.check_shapes(shapes)
            self._accepted_shapes = shapes
        return self._run(arrays, shapes)


def _read_interface(model: Any) -> Any:
    """The names and shapes that the converter recorded, or else those of the ports."""
    if model.has_rt_info(_INTERFACE_KEY):
        return json.loads(model.get_rt_info(_INTERFACE_KEY).astype(str))
    return {
        "inputs": [
            {"name": _port_name(port), "shape": [str(dim) for dim in port.get_partial_shape()]}
            for port in model.inputs
        ],
        "outputs": [{"name": _port_name(port)} for port in model.outputs],
    }


def _port_name(port: Any) -> str:
    return str(min(port.get_names(), default=port.get_node().get_friendly_name()))


def _completed(entries: Sequence[Any], ports: Sequence[Any]) -> list[Any]:
    """The entries, with what their ports tell. A static IR's lengths come last and have none."""
    return [
        {
            "names": port.get_names(),
            "type": bytes if holds_strings(port) else port.get_element_type().to_dtype(),
            "bounds": [(dim.min_length, dim.max_length) for dim in port.get_partial_shape()],
            **entry,
        }
        for entry, port in zip(entries, ports)
    ]
