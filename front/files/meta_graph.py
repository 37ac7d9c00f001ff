"""What a MetaGraph says about its graph: tags, signatures, initializers and assets."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mo_ext.errors import ConversionError, printable

from .graph import node_of
from .wire import MalformedError, Message

_INIT_SIGNATURE = "__saved_model_init_op"
_TRAIN_SIGNATURE = "__saved_model_train_op"
_SPARSE_SPEC, _RAGGED_SPEC = 1, 3

SPARSE_PARTS = ["indices", "values", "dense_shape"]


class Signature(NamedTuple):
    """Tensor names by key. A sparse or ragged tensor has one key, `key/part`, for each part."""

    inputs: dict[str, str]
    outputs: dict[str, str]


def choose_meta_graph(meta_graphs: list[Message], tags: Sequence[str] | None) -> Message:
    """The one with exactly these tags. By default the one to serve, else the only one."""
    if not meta_graphs:
        raise MalformedError("it holds no graph")
    tag_sets = [set(meta_graph.child(1).texts(4)) for meta_graph in meta_graphs]
    wanted = set(tags or ["serve"])
    if wanted in tag_sets:
        return meta_graphs[tag_sets.index(wanted)]
    if not tags and len(meta_graphs) == 1:
        return meta_graphs[0]
    offered = " or ".join(f"'{','.join(sorted(tag_set))}'" for tag_set in tag_sets)
    raise ConversionError(
        printable(
            f"The model has no graph tagged '{','.join(sorted(wanted))}'.\n"
            f"Give --saved_model_tags as {offered}."
        )
    )


def read_signatures(meta_graph: Message) -> dict[str, Signature]:
    return {
        key: _read_signature(Message(blob))
        for key, blob in meta_graph.entries(5).items()
        if key not in (_INIT_SIGNATURE, _TRAIN_SIGNATURE)
    }


def _read_signature(message: Message) -> Signature:
    return Signature(dict(_tensor_names(message, 1)), dict(_tensor_names(message, 2)))


def _tensor_names(signature: Message, field: int) -> Iterator[tuple[str, str]]:
    for key, blob in signature.entries(field).items():
        info = Message(blob)
        if info.blobs(4):
            sparse = info.child(4)
            yield f"{key}/indices", sparse.text(2)
            yield f"{key}/values", sparse.text(1)
            yield f"{key}/dense_shape", sparse.text(3)
        elif info.blobs(5):
            composite = info.child(5)
            components = composite.children(2)
            parts = _part_names(composite.child(1).integer(1), len(components))
            for part, component in zip(parts, components):
                yield f"{key}/{part}", component.text(1)
        else:
            yield key, info.text(1)


def _part_names(spec: int, count: int) -> list[str]:
    if spec == _SPARSE_SPEC and count == 3:
        return SPARSE_PARTS
    if spec == _RAGGED_SPEC:
        return ragged_parts(count)
    return [str(position) for position in range(count)]


def ragged_parts(count: int) -> list[str]:
    """The names of a ragged tensor's parts, if it has this many."""
    if count == 2:
        return ["values", "row_splits"]
    return ["values", *(f"row_splits_{level}" for level in range(count - 1))]


def read_init_ops(meta_graph: Message) -> list[str]:
    """The node that TensorFlow's loader runs after restoring, then the tables' initializers."""
    collections = meta_graph.entries(4)

    def collected(name: str) -> list[str]:
        return Message(collections.get(name, b"")).child(1).texts(1)

    signature = _read_signature(Message(meta_graph.entries(5).get(_INIT_SIGNATURE, b"")))
    main = (
        list(signature.outputs.values())
        or collected("saved_model_main_op")
        or collected("legacy_init_op")
    )
    return list(dict.fromkeys(map(node_of, main + collected("table_initializer"))))


def read_restore_op(meta_graph: Message) -> str | None:
    return node_of(meta_graph.child(3).text(3)) or None


def read_asset_names(meta_graph: Message) -> dict[str, str]:
    """The file name for each node that the loader feeds with an asset's path."""
    collection = Message(meta_graph.entries(4).get("saved_model_assets", b""))
    assets = meta_graph.children(6) or [item.child(2) for item in collection.child(5).children(1)]
    return {node_of(asset.child(1).text(1)): asset.text(2) for asset in assets}
