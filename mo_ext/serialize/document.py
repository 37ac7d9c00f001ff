"""The whole `.xml`: the layers, and the record that `mo_ext.load` reads. Equal graphs give equal
bytes."""

import json
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import google_crc32c

from mo_ext.errors import NeedsLoad
from mo_ext.ir import Graph
from mo_ext.version import __version__

from .interface import describe_interface, describe_results
from .plan import Plan, describe_plan
from .weights import WeightsFile, Write
from .writer import escape, wrap_layers, write_layers


class Document(NamedTuple):
    name: str
    layers: Graph | NeedsLoad
    plan: Plan | None
    """Without one, `load` runs the layers."""
    unused_inputs: Sequence[Sequence[str]] = ()


def write_document(document: Document, write: Write) -> bytes:
    """Stream the constants to `write`, and return the XML."""
    name, graph, plan, unused_inputs = document
    weights = WeightsFile(write)
    interface: dict[str, object]
    if isinstance(graph, NeedsLoad):
        assert plan
        layers, interface = _unreadable_layers(graph), {"outputs": describe_results(plan.main)}
    else:
        layers, interface = write_layers(graph, weights), describe_interface(graph)
    if unused_inputs:
        interface["unused_inputs"] = unused_inputs
    record = {"version": __version__, "interface": json.dumps(interface)}
    if plan:
        described = describe_plan(plan, weights, partial(_write_part, weights))
        record["plan"] = json.dumps(described, separators=(",", ":"))
    checksums = {
        "layers": google_crc32c.value(layers.encode()),
        "plan": google_crc32c.value(record.get("plan", "").encode()),
        "weights": weights.checksum,
        "weights_size": weights.length,
    }
    return wrap_layers(name, layers, record | {"checksums": json.dumps(checksums)}).encode()


def _write_part(weights: WeightsFile, graph: Graph) -> str:
    return wrap_layers("part", write_layers(graph, weights), {})


def _unreadable_layers(cause: NeedsLoad) -> str:
    """OpenVINO refuses a layer of an unknown type, and its message shows the layer's name."""
    name = escape(f"This model runs only with mo_ext.load. {cause}")
    layer = f'<layer id="0" name="{name}" type="NeedsLoad" version="mo_ext"/>'
    result = (
        '<layer id="1" name="result" type="Result" version="opset1"><input><port id="0"/></input>'
    )
    edge = '<edge from-layer="0" from-port="0" to-layer="1" to-port="0"/>'
    return f"<layers>\n{layer}\n{result}</layer>\n</layers>\n<edges>\n{edge}\n</edges>\n"
