"""A model as its files describe it."""

from pathlib import Path
from typing import NamedTuple

from .graph import GraphDef, read_graph
from .wire import Message, map_file, reading


class ModelFile(NamedTuple):
    graph: GraphDef
    folder: Path | None
    name: str
    files: list[Path]
    signatures: dict[str, object]
    init_ops: list[str]
    assets: dict[str, Path]
    restore_op: str | None = None
    checkpoint: None = None


def read_model(path: Path, *, tags: object = None, checkpoint: object = None) -> ModelFile:
    path = Path(path)
    with reading(path):
        graph = read_graph(Message(map_file(path)))
    return ModelFile(graph, path.parent, path.stem, [path], {}, [], {})


def read_graph_def(data: bytes) -> ModelFile:
    with reading("The GraphDef"):
        return ModelFile(read_graph(Message(memoryview(data))), None, "model", [], {}, [], {})
