"""Serialises a lowered graph as the layers of an OpenVINO IR v11."""

from collections.abc import Iterable, Mapping

import numpy as np

from mo_ext import ops
from mo_ext.errors import ConversionError, printable
from mo_ext.ir import (
    STRING,
    Const,
    DType,
    Graph,
    Layer,
    Op,
    Parameter,
    Result,
    Scope,
    Value,
    current_scope,
    element_type,
)

from .weights import WeightsFile, is_splat

_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;"})


def write_layers(flow: Graph, weights: WeightsFile) -> str:
    """The XML of the layers and edges. Their constants are streamed to `weights`."""
    with Scope():
        return _BodyWriter(weights, not flow.graph.get(ops.ALLOWS_BF16)).write(flow)[0]


def wrap_layers(name: str, layers: str, record: Mapping[str, str]) -> str:
    """A whole document, with `record` in the model's `rt_info`."""
    entries = "".join(f"<{key} value={_quoted(text)}/>" for key, text in record.items())
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<net name="{escape(name)}" version="11">\n'
        f"{layers}<rt_info><mo_convert>{entries}</mo_convert></rt_info>\n</net>\n"
    )


def _quoted(text: str) -> str:
    """In single quotes, since JSON is full of double ones."""
    return f"'{text.replace('&', '&amp;').replace('<', '&lt;').replace("'", '&apos;')}'"


class _BodyWriter:
    """The layers and edges of one graph."""

    def __init__(self, weights: WeightsFile, keeps_f32: bool) -> None:
        self.weights = weights
        self.keeps_f32 = keeps_f32
        self.ids: dict[Op, int] = {}
        self.first_output: dict[Op, int] = {}
        self.names: set[str] = set()
        self.layers: list[str] = []
        self.edges: list[str] = []
        self.tensor_names: dict[Value, tuple[str, ...]] = {}
        self.unnarrowed: set[Op] = set()

    def write(self, flow: Graph) -> tuple[str, Mapping[Op, int]]:
        self.unnarrowed = ops.unnarrowed_ops(flow)
        for parameter in flow.parameters:
            self.tensor_names[parameter] = parameter.names
        for result in flow.results:
            source = _source(result.value)
            self.tensor_names[source] = self.tensor_names.get(source, ()) + result.names
        for op in flow.ops:
            # A constant is written when a layer needs it: some layers spell theirs differently.
            if not isinstance(op, ops.Assume | Const):
                self._add(op)
        for op in flow.ops:
            if isinstance(op, Const | ops.Streamed):
                self.weights.trace(op)
        layers, edges = "".join(self.layers), "".join(self.edges)
        return f"<layers>\n{layers}</layers>\n<edges>\n{edges}</edges>\n", self.ids

    def _add(self, op: Op) -> None:
        if op.opset is None:
            raise ConversionError(printable(f"Node '{op.origin}' left {op!r}, which the IR lacks."))
        current_scope().origin = op.origin  # which names the constants that its layer needs
        layer = self._constant(op) if isinstance(op, Const | ops.Streamed) else op.layer()
        kept = ops.precision_marks(op, op in self.unnarrowed, self.keeps_f32)
        layer = layer._replace(marks={**layer.marks, **kept})
        sources = [_source(x) if isinstance(x, Value) else Const(x) for x in layer.inputs]
        for source in sources:
            if source.op not in self.ids:
                self._add(source.op)
        number = self.ids[op] = len(self.ids)
        self.first_output[op] = len(sources)
        for port, source in enumerate(sources):
            self.edges.append(
                f'<edge from-layer="{self.ids[source.op]}" '
                f'from-port="{self.first_output[source.op] + source.index}" '
                f'to-layer="{number}" to-port="{port}"/>\n'
            )
        self.layers.append(self._layer(op, number, layer, len(sources)))

    def _constant(self, op: Const | ops.Streamed) -> Layer:
        if isinstance(op, Const) and is_splat(op.array):
            repeated = np.asarray(op.array.flat[0]), np.array(op.array.shape)
            return Layer(repeated, {"mode": "numpy"}, "Broadcast")
        offset, size = self.weights.place(op)
        data = {"element_type": op.dtype, "shape": op.shape, "offset": offset, "size": size}
        return Layer((), data, "Const")

    def _layer(self, op: Op, number: int, layer: Layer, input_count: int) -> str:
        kind = layer.type or type(op).__name__
        name = self._unique(layer.name or _layer_name(op, kind), number)
        text = f'<layer id="{number}" name="{escape(name)}" type="{kind}" version="{op.opset}"'
        # These replace the tensor's names, so they must not when an input or output shares it.
        if isinstance(op, Result) and op.names and self.tensor_names[_source(op.value)] == op.names:
            text += f' output_names="{_joined(op.names)}"'
        data = "".join(f' {key}="{_spell(value)}"' for key, value in layer.data.items())
        text += f"><data{data}/>" if data else ">"
        if layer.marks:
            marks = (
                f'<attribute name="{key}" version="0" value="{value}"/>'
                for key, value in layer.marks.items()
            )
            text += f"<rt_info>{''.join(marks)}</rt_info>"
        if input_count:
            ports = "".join(f'<port id="{port}"/>' for port in range(input_count))
            text += f"<input>{ports}</input>"
        if op.outputs:
            ports = "".join(self._port(value, input_count + value.index) for value in op.outputs)
            text += f"<output>{ports}</output>"
        if layer.children:
            text += layer.children(
                lambda body: _BodyWriter(self.weights, self.keeps_f32).write(body)
            )
        return text + "</layer>\n"

    def _unique(self, name: str, number: int) -> str:
        while name in self.names:
            name += f"_{number}"
        self.names.add(name)
        return name

    def _port(self, value: Value, number: int) -> str:
        names = self.tensor_names.get(value)
        named = f' names="{_joined(names)}"' if names else ""
        sizes = "".join(f"<dim>{dim if isinstance(dim, int) else -1}</dim>" for dim in value.shape)
        return f'<port id="{number}" precision="{_precision(value.dtype)}"{named}>{sizes}</port>'


def _source(value: Value) -> Value:
    while isinstance(value, ops.Assume):
        value = value.x
    return value


def _layer_name(op: Op, kind: str) -> str:
    return (
        op.origin if isinstance(op, Parameter) and op.origin else f"{op.origin}/{kind}".lstrip("/")
    )


def _precision(dtype: DType) -> str:
    if dtype.kind in "fiu":
        return f"{'FP' if dtype.kind == 'f' else dtype.kind.upper()}{8 * dtype.itemsize}"
    return "STRING" if dtype == STRING else "BOOL"


def _spell(attribute: object) -> str:
    if isinstance(attribute, bool):
        return "true" if attribute else "false"
    if isinstance(attribute, np.dtype):
        return element_type(attribute)
    if isinstance(attribute, tuple | list):
        return ",".join(map(_spell, attribute))
    return escape(str(attribute))


def _joined(names: Iterable[str]) -> str:
    return ",".join(escape(name).replace(",", "\\,") for name in dict.fromkeys(names))


def escape(text: str) -> str:
    return printable(text).translate(_ESCAPES)
