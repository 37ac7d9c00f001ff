"""Finishes a node's conversion once its readers exist.

An extension learns neither its node's name nor who will read it. So each output passes through a
`Seam`, which removes itself when OpenVINO first validates the whole model.
"""

import threading
from collections.abc import Sequence
from typing import Any

from .reading import Place, openvino, upstream
from .splicing import is_64_bit, is_exact, narrowed, takes_exact


class Seam(openvino.Op):  # type: ignore[name-defined,misc]
    def __init__(self, inputs: Sequence[Any]) -> None:
        self.group: list[Seam] = [self]
        self.exact_sources: list[Any] = []
        super().__init__(self, inputs)

    def validate_and_infer_types(self) -> None:
        source = self.input_value(0)
        self.set_output_type(0, source.element_type, source.partial_shape)
        if self.output(0).get_target_inputs():
            while self.group:
                self.group.pop()._leave()

    def _leave(self) -> None:
        source, output = self.input_value(0), self.output(0)
        names = set(output.names)
        for reader in output.get_target_inputs():
            if reader.get_node().get_type_name() == "Result" and not names:
                names = {reader.get_node().friendly_name}
            reader.replace_source_output(source)
        source.add_names(names)
        for key in self.rt_info:  # such as the branch of a Switch that the node is in
            source.node.set_rt_info(self.rt_info[key], key)
        # Python and OpenVINO keep a seam alive for each other, so it must let go of the model.
        self.input(0).replace_source_output(openvino.opset13.constant(0).output(0))
        for tensor in filter(is_exact, [source, *self.exact_sources]):
            _guard_narrow_readers(tensor)
        self.exact_sources = []


class _MainGraph(threading.local):
    """Its seams leave together, for OpenVINO never validates one that nothing reads."""

    def __init__(self) -> None:
        self.seams: list[Seam] = []


_main_graph = _MainGraph()


def seamed(outputs: Sequence[Any], inputs: Sequence[Any], place: Place) -> list[Any]:
    seams, group = [Seam([output]) for output in outputs], []
    if place is Place.MAIN_GRAPH:
        group = _main_graph.seams
        seams[0].exact_sources = list(filter(is_exact, upstream(inputs, _carries_ids)))
    for seam in seams:
        seam.group = group
    group += seams
    return [seam.output(0) for seam in seams]


def _carries_ids(tensor: Any) -> bool:
    return is_64_bit(tensor) and tensor.node.get_type_name() not in ("Seam", "ShapeOf")


def behind_seam(tensor: Any) -> Any:
    """Our ops read one another directly, and so keep all 64 bits."""
    while tensor.node.get_type_name() in ("Seam", "Identity"):
        tensor = tensor.node.input_value(0)
    return tensor


def _guard_narrow_readers(tensor: Any) -> None:
    _skip_identities(tensor)
    readers = [
        reader
        for reader in tensor.get_target_inputs()
        if not takes_exact(reader.get_node()) and reader.get_node().get_type_name() != "Seam"
    ]
    if readers:
        checked = narrowed(tensor)
        for reader in readers:
            reader.replace_source_output(checked)


def _skip_identities(tensor: Any) -> None:
    for reader in tensor.get_target_inputs():
        if reader.get_node().get_type_name() == "Identity":
            copy = reader.get_node().output(0)
            _skip_identities(copy)
            tensor.add_names(copy.names)
            for user in copy.get_target_inputs():
                user.replace_source_output(tensor)
