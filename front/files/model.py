"""A model as its files describe it, whichever form it was saved in."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mo_ext.errors import ConversionError, UsageError, printable

from . import diagnosis, meta_graph, paths
from .checkpoint import Checkpoint
from .graph import GraphDef, read_graph
from .meta_graph import Signature
from .op_defs import OpDefs
from .wire import MalformedError, Message, map_file, reading

VARIABLE_OPS = ("Variable", "VariableV2", "VarHandleOp")

# The message that a text file holds, by the field that it starts with.
_TEXT_MESSAGES = {
    **dict.fromkeys([b"node", b"library", b"version", b"versions"], "GraphDef"),
    **dict.fromkeys([b"meta_info_def", b"graph_def"], "MetaGraphDef"),
    **dict.fromkeys([b"saved_model_schema_version", b"meta_graphs"], "SavedModel"),
}
_FIRST_TEXT_FIELD = rb"(?:\xef\xbb\xbf)?(?:\s|#[^\n\0-\x08\x0e-\x1f]*+\n)*+(\w+)\s*+[:{<]"


class ModelFile(NamedTuple):
    graph: GraphDef
    name: str
    # Where the model may read assets and vocabularies, and the other places that the user named.
    folder: Path | None
    allowed: Sequence[Path]
    # Everything that is read, so that no output overwrites it.
    files: list[Path]
    signatures: dict[str, Signature]
    init_ops: list[str]
    # The file for each node that holds an asset's path.
    assets: dict[str, Path]
    restore_op: str | None
    checkpoint: Checkpoint | None
    # What TensorFlow itself needs to run the model: the GraphDef's fields as they are stored, and
    # the tensor that tells `restore_op` where the checkpoint is.
    stored_graph: Message
    checkpoint_feed: str
    op_defs: OpDefs = OpDefs(Message())
    notes: Sequence[str] = ()

    def find_vocabulary(self, name: str | bytes) -> Path:
        """The file for a path in the graph: there or beside the model, if it may be read."""
        path = paths.find_vocabulary(self.folder, name, self.allowed)
        self.files.append(path)
        return path


def read_model(
    path: str | Path,
    *,
    tags: Sequence[str] | None = None,
    checkpoint: str | Path | None = None,
    allowed: Sequence[Path] = (),
) -> ModelFile:
    """Read a GraphDef, MetaGraph or SavedModel, binary or text, told apart by its contents.

    `allowed` names files and folders that the model may read besides its own folder.
    """
    version = _highest_version(Path(path))
    path = _model_file(version or Path(path), allowed)
    folder = path.parent
    data = map_file(path)
    with reading(path):
        kind, message = _parse(path, data)
        if kind == "GraphDef":
            if tags:
                raise UsageError(printable(f"{path} is a GraphDef, which has no tags to choose."))
            graph_def, meta = message, Message()
        else:
            candidates = message.children(2) if kind == "SavedModel" else [message]
            meta = meta_graph.choose_meta_graph(candidates, tags)
            graph_def = meta.child(2)
        graph = read_graph(graph_def)
        if not graph.nodes:
            raise MalformedError("it holds no nodes")
        signatures = meta_graph.read_signatures(meta)
        init_ops = meta_graph.read_init_ops(meta)
        restore_op = meta_graph.read_restore_op(meta)
        checkpoint_feed = meta.child(3).text(1)
        asset_names = meta_graph.read_asset_names(meta) if kind == "SavedModel" else {}

    prefix: Path | None
    if checkpoint is not None:
        prefix = _checkpoint_prefix(Path(checkpoint))
    elif kind == "SavedModel":
        prefix = _saved_variables(folder, graph, restore_op, allowed)
    elif kind == "MetaGraphDef" and os.path.exists(path.with_suffix(".index")):
        prefix = path.with_suffix("")
    else:
        prefix = None
    stored = Checkpoint(prefix, allowed) if prefix else None
    assets = {
        node: paths.confined(folder, os.path.join("assets", name), allowed)
        for node, name in asset_names.items()
    }
    in_own_folder = kind == "SavedModel" and path.stem == "saved_model"
    return ModelFile(
        graph,
        name=_name_of_folder(folder) if in_own_folder else path.stem,
        folder=folder,
        allowed=allowed,
        files=[path, *(stored.files if stored else ()), *assets.values()],
        signatures=signatures,
        init_ops=init_ops,
        assets=assets,
        restore_op=restore_op,
        checkpoint=stored,
        stored_graph=graph_def,
        checkpoint_feed=checkpoint_feed,
        op_defs=OpDefs(meta),
        notes=[f"Took the highest version, {version}."] if version else [],
    )


def read_graph_def(data: bytes, *, allowed: Sequence[Path] = ()) -> ModelFile:
    """Read a serialized GraphDef. It has no folder, so it may read only what is `allowed`."""
    with reading("The GraphDef"):
        stored = Message(memoryview(data))
        graph = read_graph(stored)
    return ModelFile(graph, "model", None, allowed, [], {}, [], {}, None, None, stored, "")


def _is_version(name: str) -> bool:
    return name.isascii() and name.isdecimal()


def _highest_version(base: Path) -> Path | None:
    """The folder that TensorFlow Serving would load, if this is a model's base folder."""
    if any(base.glob("saved_model.pb*")):
        return None
    versions = [path for path in base.glob("*/") if _is_version(path.name)]
    return max(versions, key=lambda path: int(path.name), default=None)


def _name_of_folder(folder: Path) -> str:
    """The innermost part of a SavedModel's path that says which model it is."""
    names = (path.name for path in Path(os.path.abspath(folder), "saved_model.pb").parents)
    return next(x for x in names if x != "saved_model" and not _is_version(x)) or "model"


def _model_file(path: Path, allowed: Sequence[Path]) -> Path:
    if not os.path.exists(path):
        raise diagnosis.missing_file(path)
    if not os.path.isdir(path):
        return path
    for name in ("saved_model.pb", "saved_model.pbtxt"):
        if os.path.lexists(path / name):
            return paths.confined(path, name, allowed)
    raise diagnosis.folder_without_model(path)


def _parse(path: Path, data: memoryview) -> tuple[str, Message]:
    """The name of the message in a file, and its fields."""
    first_field = re.match(_FIRST_TEXT_FIELD, data)
    if first_field and (kind := _TEXT_MESSAGES.get(first_field[1])):
        from .text import to_wire  # Importing protobuf is slow.

        try:
            text = str(data, "utf-8-sig")
        except UnicodeDecodeError as error:
            raise MalformedError(f"its text is not UTF-8 at byte {error.start:,}") from None
        return kind, Message(memoryview(to_wire(text, kind)))
    try:
        message = Message(data)
        return _binary_kind(message), message
    except MalformedError as error:
        raise diagnosis.foreign_file(path, data) or error from None


def _binary_kind(message: Message) -> str:
    if not message.blobs(1):
        if message.numbers() <= {1, 2} and message.blobs(2) and message.integer(1) <= 1:
            return "SavedModel"
        raise MalformedError("it holds no nodes")
    # Field 1 is a node, with a name and an op, or a MetaGraph's details, whose field 2 is no
    # op but a list of them, and whose field 1 is usually empty.
    first = Message(message.blobs(1)[0])
    if message.blobs(2) and (not first.blob(1) or first.blob(2)[:1] in (b"", b"\n")):
        return "MetaGraphDef"
    if not first.blob(1) or not first.blob(2):
        raise MalformedError("it holds no nodes")
    return "GraphDef"


def _saved_variables(
    folder: Path, graph: GraphDef, restore_op: str | None, allowed: Sequence[Path]
) -> Path | None:
    """A SavedModel's checkpoint prefix. Only a model with no variables may lack the files."""
    index = os.path.join("variables", "variables.index")
    has_variables = restore_op and any(node.op in VARIABLE_OPS for node in graph.nodes.values())
    if has_variables or os.path.lexists(folder / index):
        return paths.confined(folder, index, allowed).with_suffix("")
    return None


def _checkpoint_prefix(path: Path) -> Path:
    """The prefix meant by a prefix, by one of its files, or by its folder."""
    if os.path.exists(f"{path}.index"):
        return path
    if os.path.isdir(path):
        return _latest_checkpoint(path)
    if path.suffix.startswith((".index", ".data-", ".meta")):
        return path.with_suffix("")
    raise ConversionError(
        printable(
            f"There is no checkpoint at {path}, since {path.name}.index is missing.\n"
            "Give its prefix, its .index file or its folder. One from before TensorFlow 1.0, in "
            "a single file, must be saved again."
        )
    )


def _latest_checkpoint(folder: Path) -> Path:
    """The checkpoint that the folder's `checkpoint` file names, else the only one."""
    indexes = sorted(folder.glob("*.index")) or sorted(folder.glob("variables/variables.index"))
    if len(indexes) == 1:
        return indexes[0].with_suffix("")
    if os.path.isfile(folder / "checkpoint"):
        # The path in it is that of the training machine, so only the last part counts.
        pattern = rb'(?m)^model_checkpoint_path: *"(?:.*[/\\])?(.*)"'
        if latest := re.search(pattern, map_file(folder / "checkpoint")):
            prefix = folder / os.fsdecode(latest[1])
            if Path(f"{prefix}.index") in indexes:
                return prefix
    raise ConversionError(
        printable(
            f"The folder {folder} holds {len(indexes) or 'no'} checkpoints.\n"
            "Give the .index file of the one to use."
        )
    )
