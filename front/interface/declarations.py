"""The types and shapes that a graph's nodes state, where nothing can be inferred."""

from mo_ext.errors import ConversionError, OpError, printable
from mo_ext.ir import F32, DType

from ..files import DataType, GraphDef, ModelFile, Node, node_of, with_port
from ..topology import Nodes
from .inputs import Declared, stored_sizes

CAPTURED_RESOURCE = (
    "a lookup table or variable that was frozen without its contents.\n"
    "Export a SavedModel instead, with tf.saved_model.save or Keras's model.export"
)
_FIRST_WITH_SCALAR_PLACEHOLDERS = 22  # Older graphs write an unknown shape as that of a scalar.
_OUTPUT_TYPES = ("output_types", "component_types", "Tout", "out_type", "output_type", "dtype")
# The attribute that holds the type on a port of a reader.
_INPUT_TYPES = {
    ("Cast", 0): "SrcT",
    ("Gather", 1): "Tindices",
    ("GatherV2", 1): "Tindices",
    ("ResourceGather", 1): "Tindices",
    ("LookupTableFindV2", 1): "Tin",
    ("OneHot", 0): "TI",
    **{(op, 0): "T" for op in ("Identity", "Reshape", "ExpandDims", "Shape", "MatMul", "Unique")},
    **{(op, port): "T" for op in ("AddV2", "Mul", "NotEqual", "GreaterEqual") for port in (0, 1)},
}


def stated(graph: GraphDef, tensor: str, fallback: DType | None) -> Declared:
    """What attributes say of a tensor. Its type is `fallback`, else f32, if they say nothing."""
    node, port = graph.nodes[node_of(tensor)], int(tensor.rpartition(":")[2])
    shape = node.attrs.get("shape") if node.op.startswith("Placeholder") else None
    is_old = node.op == "Placeholder" and 0 < graph.producer < _FIRST_WITH_SCALAR_PLACEHOLDERS
    if not isinstance(shape, tuple) or (is_old and not shape):
        recorded = node.recorded_shapes or []
        shape = recorded[port] if port < len(recorded) else None
    dtype = _output_type(node, port) or _type_read(graph.nodes, tensor)
    if dtype is None and fallback is None:
        dtype = _type_at(node.attrs.get("T"), port)
    if dtype is DataType.resource:
        raise ConversionError(printable(f"'{tensor}' is {CAPTURED_RESOURCE}."))
    try:
        known = dtype.numpy if dtype else F32 if fallback is None else fallback
    except OpError as error:
        raise ConversionError(printable(f"'{tensor}' cannot be an input: {error}.")) from None
    return Declared(known, stored_sizes(shape))  # type: ignore[arg-type]


def defined_type(model: ModelFile, node: Node, tensor: str) -> DType | None:
    """The type of numbers or strings that the definition of its op gives a tensor."""
    outputs, port = model.op_defs.outputs(node) or [], tensor.partition(":")[2]
    dtype = outputs[int(port)].dtype if port.isdecimal() and int(port) < len(outputs) else None
    try:
        return dtype.numpy if dtype else None
    except OpError:
        return None


def stated_type(nodes: Nodes, tensor: str) -> DataType | None:
    """The type that the attributes of a tensor's node, or of one that reads it, suggest."""
    node, port = nodes[node_of(tensor)], int(tensor.rpartition(":")[2])
    told = _type_read(nodes, tensor) or _output_type(node, port)
    return told or (None if port else _type_at(node.attrs.get("T"), port))


def _output_type(node: Node, port: int) -> DataType | None:
    for name in _OUTPUT_TYPES:
        attribute = node.attrs.get(name)
        if attribute and (isinstance(attribute, list) or not port):
            return _type_at(attribute, port)
    return None


def _type_read(nodes: Nodes, tensor: str) -> DataType | None:
    for node in nodes.values():
        for port, source in enumerate(node.inputs):
            if (node.op, port) in _INPUT_TYPES and with_port(source) == tensor:
                return _type_at(node.attrs.get(_INPUT_TYPES[node.op, port]), 0)
    return None


def _type_at(attribute: object, port: int) -> DataType | None:
    if isinstance(attribute, list) and port < len(attribute):
        attribute = attribute[port]
    return attribute if isinstance(attribute, DataType) else None
