"""bfloat16, which numpy lacks. Inside a graph it is float32, rounded after each node."""

from collections.abc import Mapping
from typing import Any

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import F32, Value

from .files import DataType, Node

_HELD_AS_FLOAT32 = {("Const", "dtype"), ("Cast", "DstT")}


def attributes_of(node: Node) -> Mapping[str, Any]:
    """The node's attributes, with float32 wherever it can stand for bfloat16."""
    if not any(attribute is DataType.bfloat16 for attribute in node.attrs.values()):
        return node.attrs
    if node.op in ("Bitcast", "Fingerprint") or node.attrs.get("Truncate"):
        raise OpError("it reads or cuts the bits of bfloat16, which is not supported")
    return {
        name: DataType.float32
        if attribute is DataType.bfloat16 and (node.op, name) in _HELD_AS_FLOAT32
        else attribute
        for name, attribute in node.attrs.items()
    }


def rounded(node: Node, inputs: Any, produced: Any) -> Any:
    """What an extractor produced, rounded if the node computes bfloat16."""
    if node.op == "Cast":
        return ops.as_bfloat16(produced) if node.attrs["DstT"] is DataType.bfloat16 else produced
    if node.attrs.get("T") is not DataType.bfloat16:
        return produced
    if isinstance(produced, dict):
        # A batch norm gives its statistics as float32.
        first, *_ = produced
        return produced | {first: rounded(node, inputs, produced[first])}
    is_computed = isinstance(produced, Value) and not (produced.op.moves or produced in inputs)
    return ops.as_bfloat16(produced) if is_computed and produced.dtype == F32 else produced
