"""A GraphDef: its nodes, their attributes and its library of functions."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from mo_ext.errors import ConversionError, printable
from mo_ext.limits import MAX_MESSAGE_DEPTH, MAX_STORED_NODES

from .tensors import DataType, Shape, Tensor, read_shape
from .wire import Buffer, MalformedError, Message, decode_text, peek, reading


class FunctionRef(NamedTuple):
    """An attribute that names a function."""

    name: str
    attrs: Mapping[str, Attr]


type Attr = bytes | int | float | bool | DataType | Shape | Tensor | FunctionRef | list[Any]

_NAME, _OP, _INPUT, _ATTR = 0x0A, 0x12, 0x1A, 0x2A  # The tags of a NodeDef's fields.
_RECORDED_SHAPES = "_output_shapes"


class Node:
    """One TensorFlow operation. Attribute values are shared between nodes: never change them."""

    __slots__ = ("_recorded_shapes", "attrs", "controls", "inputs", "name", "op", "uses_xla")

    def __init__(
        self,
        name: str,
        op: str,
        inputs: list[str],
        controls: list[str],
        attrs: Mapping[str, Attr],
        recorded_shapes: Buffer | None = None,
        uses_xla: bool = False,
    ) -> None:
        self.name = name
        self.op = op
        self.inputs = inputs
        self.controls = controls
        self.attrs = attrs
        self._recorded_shapes = recorded_shapes
        self.uses_xla = uses_xla
        """Whether it calls a function that was made with `jit_compile=True`."""

    def __repr__(self) -> str:
        return f"Node({self.name!r}, {self.op!r}, {self.inputs})"

    def text(self, attribute: str) -> str:
        """A string attribute, which is empty if the node has none."""
        value = self.attrs.get(attribute)
        return value.decode(errors="backslashreplace") if isinstance(value, bytes) else ""

    @property
    def recorded_shapes(self) -> list[Shape] | None:
        """The output shapes that TensorFlow noted when it saved the graph, if it did."""
        if self._recorded_shapes is None:
            return None
        with reading(f"Node '{self.name}'"):
            shapes = Message(self._recorded_shapes).child(1).children(7)
            return [read_shape(shape) for shape in shapes]


def node_of(reference: str) -> str:
    return reference.partition(":")[0]


def with_port(reference: str) -> str:
    """A tensor's full name: `node` stands for `node:0`."""
    return reference if ":" in reference else f"{reference}:0"


class Function(NamedTuple):
    """A function's body. `returns` are its tensors in output order."""

    name: str
    parameters: list[str]
    nodes: dict[str, Node]
    returns: list[str]
    control_returns: list[str]
    output_names: tuple[str, ...] = ()


class GraphDef(NamedTuple):
    nodes: dict[str, Node]
    functions: Mapping[str, Function]
    producer: int


def read_graph(message: Message) -> GraphDef:
    reader = _NodeReader()
    nodes = reader.read_all(message.blobs(1))
    return GraphDef(nodes, _Library(message.child(2), reader), message.child(4).integer(1))


class _NodeReader:
    """Reads nodes, decoding each distinct attribute once: most of them repeat."""

    def __init__(self) -> None:
        self._decoded: dict[Buffer, tuple[str, Any]] = {}

    def read_all(self, blobs: list[Buffer]) -> dict[str, Node]:
        if len(blobs) > MAX_STORED_NODES:
            raise ConversionError(f"The graph is past the limit of {MAX_STORED_NODES:,} nodes.")
        nodes: dict[str, Node] = {}
        for blob in blobs:
            node = self._read(Message(blob).fields)
            if nodes.setdefault(node.name, node) is not node:
                raise ConversionError(
                    printable(
                        f"Two nodes are named '{node.name}', which TensorFlow rejects too.\n"
                        "Export the graph again, or rename one of them."
                    )
                )
        return nodes

    def _read(self, fields: dict[int, list[Buffer]]) -> Node:
        if _NAME not in fields or _OP not in fields:
            raise MalformedError("a node lacks its name or its op")
        name = decode_text(fields[_NAME][-1])

        inputs, controls = [], []
        for blob in fields.get(_INPUT, ()):
            source = decode_text(blob)
            if source[:1] == "^":
                controls.append(source[1:])
            else:
                inputs.append(source)

        attrs = {}
        recorded_shapes, uses_xla = None, False
        for blob in fields.get(_ATTR, ()):
            if type(blob) is not bytes:  # Hashing a view would page it in.
                key, value = _read_entry(blob, name)
            elif known := self._decoded.get(blob):
                key, value = known
            else:
                key, value = self._decoded[blob] = _read_entry(blob, name)
            if key[:1] != "_":
                attrs[key] = value
            elif key == _RECORDED_SHAPES:
                recorded_shapes = value
            elif key == "_XlaMustCompile":
                uses_xla = bool(Message(value).integer(5))
        op = decode_text(fields[_OP][-1])
        return Node(name, op, inputs, controls, attrs, recorded_shapes, uses_xla)


def _read_entry(blob: Buffer, node: str) -> tuple[str, Any]:
    """An attribute's name and value. The runtime's own annotations stay undecoded."""
    try:
        entry = Message(blob)
        key = entry.text(1)
        return key, entry.blob(2) if key[:1] == "_" else _read_attr(entry.child(2), node, 0)
    except MalformedError as error:
        raise MalformedError(f"{error} (node '{node}')") from None


def _read_attr(value: Message, node: str, depth: int) -> Attr:
    if depth > MAX_MESSAGE_DEPTH:
        raise MalformedError(f"attributes nest past the limit of {MAX_MESSAGE_DEPTH} levels")
    match list(value.numbers()):
        case [8]:
            return Tensor(value.child(8), node)
        case [] | [1]:
            return _read_list(value.child(1), node, depth)
        case [2]:
            return bytes(value.blob(2))
        case [3]:
            return value.integer(3)
        case [4] if len(floats := value.fixed(4, "<f4")):
            return float(floats[-1])
        case [5]:
            return bool(value.integer(5))
        case [6]:
            return DataType(value.integer(6))
        case [7]:
            return read_shape(value.child(7))
        case [10]:
            return _read_function_ref(value.child(10), node, depth)
        case [9]:
            raise ConversionError(
                printable(
                    f"Node '{node}' takes the attribute '{value.text(9)}' from its caller. "
                    "Such function templates are not supported: export a traced tf.function."
                )
            )
    raise MalformedError("an attribute has no single value")


def _read_list(items: Message, node: str, depth: int) -> list[Any]:
    match list(items.numbers()):
        case []:
            return []
        case [2]:
            return [bytes(blob) for blob in items.blobs(2)]
        case [3]:
            return list(items.integers(3).tolist())
        case [4]:
            return list(items.fixed(4, "<f4").tolist())
        case [5]:
            return [bool(item) for item in items.integers(5)]
        case [6]:
            return [DataType(item) for item in items.integers(6).tolist()]
        case [7]:
            return [read_shape(item) for item in items.children(7)]
        case [8]:
            return [Tensor(item, node) for item in items.children(8)]
        case [9]:
            return [_read_function_ref(item, node, depth) for item in items.children(9)]
    raise MalformedError("a list attribute mixes types")


def _read_function_ref(message: Message, node: str, depth: int) -> FunctionRef:
    attrs = {
        key: _read_attr(Message(value), node, depth + 1)
        for key, value in message.entries(2).items()
        if key[:1] != "_"
    }
    return FunctionRef(message.text(1), attrs)


class _Library(Mapping[str, Function]):
    """Functions by name, each parsed when first used: a SavedModel holds many that never are."""

    def __init__(self, library: Message, reader: _NodeReader) -> None:
        self._blobs: dict[str, Buffer] = {}
        for blob in library.blobs(1):
            name = decode_text(peek(peek(blob, 1), 1))
            known = self._blobs.setdefault(name, blob)
            if known is not blob and known != blob:
                raise MalformedError(f"two different functions are named '{name}'")
        self._reader = reader
        self._parsed: dict[str, Function] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._blobs)

    def __len__(self) -> int:
        return len(self._blobs)

    def __contains__(self, name: object) -> bool:
        return name in self._blobs

    def __getitem__(self, name: str) -> Function:
        if name not in self._parsed:
            with reading(f"The model's function '{name}'"):
                self._parsed[name] = self._parse(name, Message(self._blobs[name]))
        return self._parsed[name]

    def _parse(self, name: str, message: Message) -> Function:
        signature = message.child(1)
        returned = message.entries(4)
        outputs = [output.text(1) for output in signature.children(3)]
        if not returned.keys() >= set(outputs):
            raise MalformedError("an output has no value")
        return Function(
            name,
            parameters=[parameter.text(1) for parameter in signature.children(2)],
            nodes=self._reader.read_all(message.blobs(3)),
            returns=[decode_text(returned[output]) for output in outputs],
            control_returns=[decode_text(node) for node in message.entries(6).values()],
            output_names=tuple(outputs),
        )
