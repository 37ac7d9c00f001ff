"""The graph after each stage, and the plan, as text and for Graphviz."""

from collections.abc import Iterator
from pathlib import Path

from mo_ext import ops
from mo_ext.conversion.converted import ConvertedModel
from mo_ext.errors import one_line
from mo_ext.ir import Const, Graph, Labels, bodies_of, format_graph
from mo_ext.serialize.saving import write_text
from mo_ext.transforms import all_ops

from .steps import plan_graphs

_LONGEST_LINE = 200


def write_dump(model: ConvertedModel, folder: Path) -> None:
    graphs = model.stages | plan_graphs(model)
    planned = (op for graph in plan_graphs(model).values() for op in all_ops(graph))
    parts = (op.layers.graph for op in planned if isinstance(op, ops.OpenVinoPart))
    graphs |= {f"part-{number}": graph for number, graph in enumerate(parts, 1)}
    for number, (name, flow) in enumerate(graphs.items()):
        for suffix, text in ("txt", format_graph(flow)), ("dot", format_dot(flow)):
            path = folder / f"{number:02}-{name}.{suffix}"
            write_text(path, text + "\n", model.source.protected, "--dump")


def format_dot(flow: Graph) -> str:
    lines = ["node [shape=box, fontsize=10];", "edge [fontsize=9];", *_lines(flow, Labels(), "op")]
    return "\n  ".join(["digraph {", *lines]) + "\n}"


def _lines(flow: Graph, labels: Labels, prefix: str) -> Iterator[str]:
    """Ops have the numbers that the text gives them. Small constants would only be clutter."""
    ids = {
        op: f"{prefix}_{number}"
        for number, op in enumerate(flow.ops)
        if not (isinstance(op, Const) and op.array.size <= 8)
    }
    for op, name in ids.items():
        title = f"%{name.rpartition('_')[2]} {type(op).__name__}"
        yield f"{name} [label={_label(title, op.origin)}];"
        for value in op.inputs:
            if value.op in ids:
                yield f"{ids[value.op]} -> {name} [label={_label(labels.tensor(value))}];"
        for field, body in bodies_of(op).items():
            yield f"subgraph cluster_{name}_{field} {{ label={_label(f'{field} of {title}')};"
            yield from _lines(body, labels, f"{name}_{field}")
            yield "}"


def _label(*lines: str) -> str:
    """Graphviz reads backslashes and entities in a quoted string."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(one_line(x)[-_LONGEST_LINE:].translate(escapes) for x in lines) + '"'
