"""Calls a converted model with named arrays."""

import json
import os
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mo_ext.errors import InferenceError, printable

from .engine import Engine, Shapes, holds_strings
from .feeds import UNBOUNDED, Feeds, Input
from .packed_calls import PackedCalls
from .padded_calls import PaddedCalls

_INTERFACE_KEY = ["mo_convert", "interface"]
_shape_of = attrgetter("shape")


def load(
    path: str | os.PathLike[str],
    *,
    device: str = "CPU",
    config: Mapping[str, object] | None = None,
    workers: int = 1,
    packed: bool = False,
    join_inputs: bool = True,
) -> "Runner":
    """Compile the IR at `path`, in f32 unless the OpenVINO properties in `config` say otherwise.

    Up to `workers` calls run at once. With `packed`, the caller fills the IR's packed inputs.
    Without `join_inputs`, the runtime gets each input by itself, and runs the IR as it is.
    """
    if not isinstance(workers, int) or workers < 1:
        raise InferenceError(printable(f"workers takes a positive whole number, not {workers!r}"))
    return Runner(Engine(os.fspath(path), device, config or {}, workers, join_inputs), packed)


class Results(dict[str, NDArray[Any]]):
    """Outputs by primary name. Their other names, such as `y` for `y:0`, also index."""

    __slots__ = ("aliases",)
    aliases: Mapping[str, str]

    def __missing__(self, name: str) -> NDArray[Any]:
        if self.aliases.get(name, name) == name:
            raise KeyError(name)
        return self[self.aliases[name]]


class Runner:
    """A model as a function from named arrays to named arrays. Any thread may call it."""

    def __init__(self, engine: Engine, packed: bool = False) -> None:
        model = engine.model
        interface = _read_interface(model, engine.inputs)
        self.packing: list[dict[str, Any]] = interface.get("packed", [])
        """The layout of each of the IR's packed inputs."""
        self._run = engine.run
        entries = _completed(interface["inputs"], engine.inputs)
        if "input_lengths" in interface:
            self._run = PaddedCalls(engine, interface).run
        elif self.packing and not packed:
            self._run = PackedCalls(engine, interface).run
            entries = interface["model_inputs"]
        outputs = [
            {"names": port.get_names(), **entry}
            for entry, port in zip(interface["outputs"], model.outputs)
        ]
        self.inputs = tuple(map(_describe_input, entries))
        self.output_names: tuple[str, ...] = tuple(entry["name"] for entry in outputs)
        self._feeds = Feeds(self.inputs, _positions_by_name(entries))
        self._output_aliases = {
            name: self.output_names[position]
            for name, position in _positions_by_name(outputs).items()
        }
        self._accepted_shapes: Shapes = []

    def __call__(
        self, feeds: Mapping[str, ArrayLike] | None = None, /, **more_feeds: ArrayLike
    ) -> Results:
        if feeds and more_feeds:
            if twice := more_feeds.keys() & feeds:
                raise InferenceError(printable(f"input {min(twice)!r} is given twice"))
            feeds = {**more_feeds, **feeds}
        arrays = self._feeds.arrange(feeds or more_feeds)
        shapes = [*map(_shape_of, arrays)]
        if shapes != self._accepted_shapes:
            self._feeds.check_shapes(shapes)
            self._accepted_shapes = shapes
        results = Results(zip(self.output_names, self._run(arrays, shapes)))
        results.aliases = self._output_aliases
        return results

    def arrange(self, feeds: Mapping[str, ArrayLike]) -> Sequence[NDArray[Any]]:
        """One array for each input, in the inputs' order and types."""
        return self._feeds.arrange(feeds)


def _read_interface(model: Any, inputs: Sequence[Any]) -> Any:
    """The names and shapes that the converter recorded, or else those of the ports."""
    if model.has_rt_info(_INTERFACE_KEY):
        return json.loads(model.get_rt_info(_INTERFACE_KEY).astype(str))
    return {
        "inputs": [
            {"name": _port_name(port), "shape": [str(dim) for dim in port.get_partial_shape()]}
            for port in inputs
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


def _describe_input(entry: Any) -> Input:
    sizes = tuple(range(low, high + 1 if high >= 0 else UNBOUNDED) for low, high in entry["bounds"])
    return Input(entry["name"], np.dtype(entry["type"]), tuple(entry["shape"]), sizes)


def _positions_by_name(entries: Sequence[Any]) -> dict[str, int]:
    """Where each name leads. A primary name wins over another name, and that over a short form."""
    positions = {name: k for k, entry in enumerate(entries) for name in entry["names"]}
    positions |= {entry["name"]: k for k, entry in enumerate(entries)}
    return {name.removesuffix(":0"): position for name, position in positions.items()} | positions
