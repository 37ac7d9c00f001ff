"""Moves the concatenation of a model's inputs out of the runtime.

OpenVINO spends microseconds on each input, and converts each 64-bit one in a layer of its own.
numpy converts and concatenates them several times as fast.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from .joints import Joint, Part, Sizes, Sources

_JOINED_TYPES = ("f32", "i32")  # the runtime narrows others, in ways that depend on their readers


class _Reading(NamedTuple):
    """What one input of a Concat layer holds: a model's input, or else its shape."""

    part: Part
    is_shape: bool


def join_inputs(openvino: Any, model: Any) -> Sources:
    """Change `model` so that it takes fewer inputs, and return how a request gives those."""
    originals = model.get_parameters()
    joiner = _Joiner(openvino.opset13, originals)
    for layer in model.get_ordered_ops():
        if layer.get_type_name() == "Concat":
            joiner.join_runs(layer)
    joints, sizes = joiner.joints.values(), joiner.sizes.values()
    model.add_parameters([node for node, _ in (*joints, *sizes)])
    live = {node.get_instance_id() for node in model.get_ops()}
    kept = []
    for position, node in enumerate(originals):
        if any(x.get_node().get_instance_id() in live for x in node.output(0).get_target_inputs()):
            kept.append(position)
        else:
            model.remove_parameter(node)
    return Sources(kept, [joint for _, joint in joints], [source for _, source in sizes])


class _Joiner:
    def __init__(self, opset: Any, inputs: Sequence[Any]) -> None:
        self._opset = opset
        self._parts = {
            node.get_instance_id(): Part(position, node.get_friendly_name())
            for position, node in enumerate(inputs)
        }
        # The new inputs and their sources, by what they hold.
        self.joints: dict[object, tuple[Any, Joint]] = {}
        self.sizes: dict[object, tuple[Any, Sizes]] = {}

    def join_runs(self, layer: Any) -> None:
        """Replace each run of the model's inputs among those of a Concat by a new input."""
        axis = layer.get_axis() % len(layer.get_output_partial_shape(0))
        readings = [(port, _reading(port, self._parts)) for port in layer.input_values()]
        ports = []
        for is_shape, run in groupby(readings, lambda pair: pair[1] and pair[1].is_shape):
            old, read = zip(*run)
            if is_shape is None or len(old) == 1:
                ports += old
            else:
                whole = self._opset.concat(list(old), axis).output(0)
                ports.append(self._as_input(whole, axis, tuple(x.part for x in read), is_shape))
        if len(ports) < len(readings):
            joined = ports[0] if len(ports) == 1 else self._opset.concat(ports, axis).output(0)
            for reader in layer.output(0).get_target_inputs():
                reader.replace_source_output(joined)

    def _as_input(self, whole: Any, axis: int, parts: tuple[Part, ...], is_shape: bool) -> Any:
        opset, shape, dtype = self._opset, whole.partial_shape, whole.element_type.to_dtype()
        if is_shape:
            node, _ = self.sizes.setdefault(parts, (opset.parameter(shape, np.int32), Sizes(parts)))
            return opset.convert(node, dtype).output(0)
        made = opset.parameter(shape, dtype), Joint(parts, axis, dtype)
        return self.joints.setdefault((parts, axis, dtype), made)[0].output(0)


def _reading(port: Any, parts: dict[int, Part]) -> _Reading | None:
    node, shape = port.get_node(), None
    is_shape = node.get_type_name() == "ShapeOf"
    if not is_shape and port.get_element_type().get_type_name() not in _JOINED_TYPES:
        return None
    if is_shape or (shape := _new_shape(node)):
        node = _first_input(node)
    if node.get_type_name() == "Convert" and node.get_input_element_type(0).is_integral_number():
        node = _first_input(node)
    part = parts.get(node.get_instance_id())
    return part and _Reading(part._replace(shape=shape), is_shape)


def _first_input(node: Any) -> Any:
    return node.input_value(0).get_node()


def _new_shape(node: Any) -> tuple[int, ...] | None:
    """What a layer that only changes a shape makes of it, if that suits every request."""
    kind = node.get_type_name()
    if kind not in ("Reshape", "Unsqueeze"):
        return None
    before, after = _sizes(node.get_input_partial_shape(0)), _sizes(node.output(0).partial_shape)
    if before[1:].count(-1) or after[1:].count(-1) or 0 in after or before[:1] != after[:1]:
        return None
    is_constant = node.input_value(1).get_node().get_type_name() == "Constant"
    return after if is_constant and np.prod(before) == np.prod(after) else None


def _sizes(shape: Any) -> tuple[int, ...]:
    return tuple(dim.get_length() if dim.is_static else -1 for dim in shape)
