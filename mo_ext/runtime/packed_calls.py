"""Calls an IR that has packed inputs with the model's own inputs."""

from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any

from .engine import Engine, Shapes
from .joints import Arrays, Joint, Part, Sizes


class PackedCalls:
    """Concatenates a request's arrays as the layout in the IR's interface says."""

    def __init__(self, engine: Engine, interface: Any) -> None:
        self._engine = engine
        self._sources = list(_sources(interface))

    def run(self, arrays: Arrays, shapes: Shapes | None = None) -> Arrays:
        return self._engine.run([source(arrays) for source in self._sources])


def _sources(interface: Any) -> Iterator[Callable[[Arrays], Any]]:
    """The packed inputs, each with its lengths if it has any, and then the other inputs."""
    entries = interface["model_inputs"]
    others = {entry["name"]: position for position, entry in enumerate(entries)}
    for layout in interface["packed"]:
        parts = [Part(others.pop(name), name) for name in layout["inputs"]]
        if layout["axis"] == 1:
            parts = [
                x if len(entries[x.position]["shape"]) == 2 else x._replace(shape=(-1, width))
                for x, width in zip(parts, layout["sizes"])
            ]
        yield Joint(parts, layout["axis"])
        if "lengths" in layout:
            yield Sizes(parts, axes=1)
    yield from map(itemgetter, others.values())
