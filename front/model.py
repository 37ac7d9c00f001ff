"""Finds a model's inputs and outputs, and converts what lies between them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mo_ext.errors import ConversionError
from mo_ext.ir import Dataflow, Parameter, Result, Scope, Value, unknown

from .extractor import Extractor
from .files import DataType, ModelFile
from .importer import Frame, Importer


def import_model(
    model: ModelFile, extractors: Mapping[str, Extractor], outputs: Sequence[str] = ()
) -> Dataflow:
    nodes = model.graph.nodes
    if not outputs:
        read = {s.partition(":")[0] for n in nodes.values() for s in (*n.inputs, *n.controls)}
        skipped = ("Placeholder", "NoOp", "Const", "Assert")
        outputs = [
            f"{n.name}:0" for n in nodes.values() if n.name not in read and n.op not in skipped
        ]
    importer = Importer(model, extractors)
    with Scope() as scope:
        given = {}
        for node in nodes.values():
            if node.op == "Placeholder":
                dtype, declared = node.attrs["dtype"], node.attrs.get("shape")
                if not isinstance(dtype, DataType) or not isinstance(declared, tuple):
                    raise ConversionError(f"The input '{node.name}' has no rank; give --input.")
                scope.origin = node.name
                shape = tuple(unknown() if size is None else size for size in declared)
                given[f"{node.name}:0"] = Parameter(
                    (f"{node.name}:0", node.name), dtype.numpy, shape
                )
        frame = Frame(importer, nodes, given)
        results = []
        for name in outputs:
            value = frame.tensor(name)
            if isinstance(value, Value):
                scope.origin = name.partition(":")[0]
                results.append(Result(value, tuple(dict.fromkeys((name, name.removesuffix(":0"))))))
    if len(results) < len(outputs):
        raise importer.refusal()
    return Dataflow(given.values(), results, scope.checks)
