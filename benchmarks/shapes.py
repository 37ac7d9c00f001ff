"""The share of tensors whose shapes mo-convert, TensorFlow and OpenVINO know ahead of time.

    python -m benchmarks.shapes FOLDER...

It takes the frozen graphs among the cases in the folders. Each tool gets the shapes of the first
run's inputs, and its dense shapes as constants. Constants are not counted.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tensorflow as tf

import mo_ext
from mo_ext.runtime.openvino.engine import import_openvino

from .cases import cases_in


def with_fixed_inputs(path: Path, feeds: dict[str, Any]) -> bytes:
    graph_def = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    for node in graph_def.node:
        if (feed := feeds.get(f"{node.name}:0")) is None:
            continue
        node.attr["shape"].shape.CopyFrom(tf.TensorShape(feed.shape).as_proto())
        if "shape" in node.name and feed.ndim == 1:
            node.op = "Const"
            node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(feed))
            del node.attr["shape"]
    return bytes(graph_def.SerializeToString())


def shares(*verdicts: Sequence[bool]) -> str:
    return " / ".join(f"{sum(known) / len(known):.0%}" for known in verdicts)


def by_mo_convert(path: Path) -> tuple[int, str]:
    shapes = mo_ext.infer_shapes(path)
    spans = [x.bounds for x in shapes.values() if x.op != "Const" and x.bounds is not None]
    exact = [all(low == high for low, high in bounds) for bounds in spans]
    return len(spans), shares(exact, [all(high is not None for _, high in x) for x in spans])


def by_tensorflow(path: Path) -> str:
    """Over the tensors that the outputs need. It has no bounds."""
    graph_def = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    listed = mo_ext.infer_shapes(path)
    needed = {x.name for x in listed.values() if x.op != "Const" and x.bounds is not None}
    tensors = [x for op in graph.get_operations() for x in op.outputs if x.name in needed]
    return shares([x.shape.is_fully_defined() for x in tensors])


def by_openvino(path: Path) -> str:
    """Over the tensors of the graph that its own converter makes."""
    try:
        model = import_openvino().convert_model(path)
    except Exception:  # It raises several kinds.
        return "refuses"
    nodes = (op for op in model.get_ops() if op.get_type_name() not in ("Constant", "Result"))
    shapes = [port.get_partial_shape() for op in nodes for port in op.outputs()]
    return shares([shape.is_static for shape in shapes], list(map(is_bounded, shapes)))


def is_bounded(shape: Any) -> bool:
    return shape.rank.is_static and all(0 <= dim.get_max_length() < 2**31 - 1 for dim in shape)


def main() -> None:
    print("| Model | Tensors | mo-convert | TensorFlow | OpenVINO |\n|---|--:|--:|--:|--:|")
    for case in cases_in(*sys.argv[1:]):
        if (path := case.path).name != "model.pb":
            continue
        with TemporaryDirectory() as folder:
            for file in path.parent.iterdir():  # with any vocabularies
                Path(folder, file.name).write_bytes(file.read_bytes())
            fixed = Path(folder, path.name)
            fixed.write_bytes(with_fixed_inputs(path, case.runs()[0].feeds))
            cells = *by_mo_convert(fixed), by_tensorflow(fixed), by_openvino(fixed)
        print(f"| {path.parent.name} | {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
