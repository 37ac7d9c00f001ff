"""What OpenVINO's frontend can tell about a node: its attributes, and the facts of its inputs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum
from typing import Any

import numpy as np

from mo_ext import front
from mo_ext.errors import OpError
from mo_ext.ir import STRING, Array, DType
from mo_ext.runtime.openvino.engine import StringReader, import_openvino

openvino = import_openvino()

type Sizes = tuple[int | None, ...] | None

# What exporters compute axes, shapes and defaults with.
_FOLDABLE = frozenset(
    {
        "Add", "Broadcast", "Concat", "Convert", "Gather", "Identity", "Multiply", "Negative",
        "Reshape", "ShapeOf", "Slice", "Squeeze", "StridedSlice", "Subtract", "Unsqueeze",
    }
)  # fmt: skip
_DEEPEST_FOLD = 6
_LARGEST_FOLD = 64


def dtype_of(element_type: Any) -> DType:
    name = element_type.get_type_name()
    if name == "string":
        return STRING
    if element_type.is_dynamic() or name == "bf16":
        raise OpError(f"OpenVINO gives it a tensor of type {name}")
    dtype: DType = element_type.to_dtype()
    return dtype


def shape_of(tensor: Any) -> Sizes:
    return _sizes(tensor.partial_shape)


def _sizes(shape: Any) -> Sizes:
    if shape.rank.is_dynamic:
        return None
    return tuple(dim.get_length() if dim.is_static else None for dim in shape)


def with_forced_ranks(op_type: str, shapes: Sequence[Sizes]) -> list[Sizes]:
    """The shapes of a node's inputs, completed by what TensorFlow demands of them."""
    known = {f"{port}:0": front.stored_sizes(shape) for port, shape in enumerate(shapes)}
    front.complete_shapes({op_type: front.Node(op_type, op_type, list(known), [], {})}, known)
    return [
        None if sizes is None else tuple(size if isinstance(size, int) else None for size in sizes)
        for sizes in known.values()
    ]


def constant_of(tensor: Any) -> Array | None:
    """The contents, if they depend on no input."""
    folded = _folded(tensor, _DEEPEST_FOLD)
    if folded is None:
        return None
    if dtype_of(folded.element_type) == STRING:
        return StringReader().read(folded)
    return np.asarray(folded.data)


def _folded(tensor: Any, depth: int) -> Any:
    node = tensor.node
    if node.get_type_name() == "Constant":
        return node.get_tensor_view()
    is_small = tensor.partial_shape.is_static and np.prod(list(tensor.shape)) <= _LARGEST_FOLD
    if not (depth and is_small and node.get_type_name() in _FOLDABLE):
        return None
    inputs = []
    for source in node.input_values():
        inputs.append(_folded(source, depth - 1))
        if inputs[-1] is None:
            return None
    result = openvino.Tensor(tensor.element_type, tensor.shape)
    return result if node.evaluate([result], inputs) else None


def upstream(tensors: Iterable[Any], follows: Callable[[Any], bool]) -> Iterator[Any]:
    """These tensors and what they are computed from, as far as `follows` holds."""
    pending, seen = list(tensors), set()
    while pending:
        tensor = pending.pop()
        key = tensor.node.get_instance_id(), tensor.index
        if key not in seen and follows(tensor):
            seen.add(key)
            yield tensor
            pending += tensor.node.input_values()


def is_model_input(tensor: Any) -> bool:
    """In a file, a function's parameters differ from these in having no port in their names."""
    return tensor.node.get_type_name() == "Parameter" and any(":" in name for name in tensor.names)


class Place(Enum):
    """Where a node is, as far as that can be told."""

    MAIN_GRAPH = "the main graph of a file"
    FUNCTION = "a function in a file"
    MEMORY = "anywhere in a model that TensorFlow holds"


def place_of(context: Any, inputs: Sequence[Any]) -> Place:
    if _is_live(context):
        return Place.MEMORY
    reads_model_input = any(map(is_model_input, upstream(inputs, lambda _: True)))
    return Place.MAIN_GRAPH if reads_model_input else Place.FUNCTION


def _is_live(context: Any) -> bool:
    """A file has a list here, or nothing. The reader of live graphs makes one up or fails."""
    try:
        return isinstance(context.get_attribute("_output_shapes", False), openvino.PartialShape)
    except TypeError:
        return True


def attributes_of(context: Any, extractor: front.Extractor) -> dict[str, Any]:
    """The attributes that the extractor takes. OpenVINO cannot list a node's others."""
    return {
        name: _attribute(context, name, annotation)
        for name, annotation in extractor.signature.attributes.items()
        if context.has_attribute(name)
    }


def _attribute(context: Any, name: str, annotation: str) -> Any:
    try:
        return _translated(context.get_attribute(name))
    except openvino.frontend.GeneralFailure:
        if "Sequence" in annotation or "list" in annotation:
            return []  # the only list that it cannot show
    except UnicodeDecodeError:
        pass
    raise OpError(f"OpenVINO cannot show its attribute '{name}'")


def _translated(attribute: Any) -> Any:
    if isinstance(attribute, list):
        return list(map(_translated, attribute))
    if isinstance(attribute, openvino.Type):
        dtype = dtype_of(attribute)
        return front.DataType.string if dtype == STRING else front.DataType[dtype.name]
    if isinstance(attribute, openvino.PartialShape):
        return _sizes(attribute)
    if isinstance(attribute, str) and attribute.startswith("DT_"):
        raise OpError(f"the type {attribute} is not supported")
    return attribute.encode() if isinstance(attribute, str) else attribute
