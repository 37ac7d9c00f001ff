"""Moves the concatenation of a model's inputs out of the runtime.

OpenVINO spends microseconds on each input, and converts each 64-bit one in a layer of its own.
numpy converts and concatenates them several times as fast. It also finds their high words, for
which the runtime takes 50 ns each.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, Literal, NamedTuple

import numpy as np

from .joints import HighWords, Joint, Part, Sizes, Sources

# The runtime narrows other numbers, in ways that depend on their readers.
_JOINED_TYPES = ("f32", "i32", "string")


class _Reading(NamedTuple):
    """What a port holds of one of the model's inputs."""

    part: Part
    kind: Literal["values", "high words", "shape"]


def join_inputs(openvino: Any, model: Any) -> Sources:
    """Change `model` so that it takes fewer inputs, and return how a request gives those."""
    originals = model.get_parameters()
    joiner = _Joiner(openvino.opset13, originals)
    for layer in model.get_ordered_ops():
        if layer.get_type_name() == "Concat":
            joiner.join_runs(layer)
    for layer in model.get_ordered_ops():
        if layer.get_type_name() == "Convert":
            joiner.take_high_words(layer.output(0))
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
        for kind, run in groupby(readings, lambda pair: pair[1] and pair[1].kind):
            old, read = zip(*run)
            if kind is None or len(old) == 1:
                ports += old
            else:
                whole = self._opset.concat(list(old), axis).output(0)
                ports.append(self._as_input(whole, axis, tuple(x.part for x in read), kind))
        if len(ports) < len(readings):
            joined = ports[0] if len(ports) == 1 else self._opset.concat(ports, axis).output(0)
            _redirect(layer.output(0), joined)

    def take_high_words(self, port: Any) -> None:
        reading = _reading(port, self._parts)
        if reading and reading.kind == "high words" and len(port.partial_shape):
            _redirect(port, self._as_input(port, 0, (reading.part,), reading.kind))

    def _as_input(self, whole: Any, axis: int, parts: tuple[Part, ...], kind: str) -> Any:
        opset, shape, dtype = self._opset, whole.partial_shape, whole.element_type
        if kind == "shape":
            node, _ = self.sizes.setdefault(parts, (opset.parameter(shape, np.int32), Sizes(parts)))
            return opset.convert(node, dtype).output(0)
        name = dtype.get_type_name()
        wanted = None if name == "string" else dtype.to_dtype()
        joint = Joint(parts, axis, wanted) if kind == "values" else HighWords(parts, axis)
        made = opset.parameter(shape, dtype), joint
        return self.joints.setdefault((parts, axis, name, kind), made)[0].output(0)


def _redirect(old: Any, new: Any) -> None:
    for reader in old.get_target_inputs():
        reader.replace_source_output(new)


def _reading(port: Any, parts: dict[int, Part]) -> _Reading | None:
    node, shape = port.get_node(), None
    is_shape = node.get_type_name() == "ShapeOf"
    if not is_shape and port.get_element_type().get_type_name() not in _JOINED_TYPES:
        return None
    if is_shape or (shape := _new_shape(node)):
        node = _first_input(node)
    is_high = False
    if node.get_type_name() == "Convert" and node.get_input_element_type(0).is_integral_number():
        is_high = _gives_high_words(node)
        node = _first_input(_first_input(node)) if is_high else _first_input(node)
    part = parts.get(node.get_instance_id())
    kind: Any = "shape" if is_shape else "high words" if is_high else "values"
    return part and _Reading(part._replace(shape=shape), kind)


def _gives_high_words(convert: Any) -> bool:
    quotient = _first_input(convert)
    if quotient.get_type_name() != "Divide" or convert.get_element_type().get_type_name() != "i32":
        return False
    divisor = quotient.input_value(1).get_node()
    is_word = divisor.get_type_name() == "Constant" and divisor.get_data().tolist() == 2**32
    return bool(is_word and quotient.get_attributes()["m_pythondiv"])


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
