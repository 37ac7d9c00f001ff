"""Finds the inputs that together hold one sparse or ragged tensor. None has a batch axis."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mo_ext import ops
from mo_ext.errors import UsageError, printable
from mo_ext.ir import I64, Graph, Op, Parameter, Value, in_order

from ..files import DataType, Tensor, node_of
from ..topology import Nodes
from .cuts import Place
from .inputs import Declared, Inputs


class Triple(NamedTuple):
    """The tensors that hold a sparse tensor's parts."""

    indices: str
    values: str
    dense_shape: str


def find_parts(
    nodes: Nodes,
    places: Sequence[Place],
    declared: Mapping[str, Declared],
    pairs: Sequence[tuple[str, str]],
) -> dict[str, str]:
    """What each such input is: "indices", "values", "dense_shape" or the outermost "row_splits".

    `pairs` holds the indices and dense shapes that some op reads together.
    """
    parts = _ragged_parts(places)
    for triple in find_triples(nodes, places, declared, pairs):
        parts |= dict(zip(triple, Triple._fields))
    loose = {indices for indices, _ in pairs} - parts.keys()
    for place in places:
        if place.reference in loose and place.spec.shape is None and place.spec.value is None:
            raise UsageError(
                printable(
                    f"--batch cannot tell which input holds the values of the sparse indices "
                    f"'{place.names[0]}'.\nGive each input its shape with --input instead."
                )
            )
    return parts


def find_triples(
    nodes: Nodes,
    places: Sequence[Place],
    declared: Mapping[str, Declared],
    pairs: Sequence[tuple[str, str]],
) -> list[Triple]:
    """Those that a signature names, and those that TensorFlow made: three inputs in a row."""
    keyed = {place.key: place.reference for place in places if place.key}
    found = []
    for key in keyed:
        names = [f"{key.removesuffix('/indices')}/{part}" for part in Triple._fields]
        if all(name in keyed for name in names):
            found.append(Triple(*(keyed[name] for name in names)))
    taken = {tensor for triple in found for tensor in triple}
    for triple in _in_a_row(nodes):
        indices, values, dense_shape = map(declared.get, triple)
        if not (indices and values and len(values.shape or ()) == 1 and taken.isdisjoint(triple)):
            continue
        if (triple.indices, triple.dense_shape) in pairs or _fit(indices, dense_shape):
            found.append(triple)
            taken.update(triple)
    return found


def sparse_features(inputs: Inputs) -> Iterator[tuple[Value, Value]]:
    """The indices and dense shape of each sparse feature of parsed examples."""
    for name, (_, indices) in inputs.features.items():
        key, _, part = name.rpartition("/")
        if part == "indices" and (extent := inputs.features.get(f"{key}/dense_shape")):
            yield indices, extent[1]


def open_dense_shapes(nodes: Nodes) -> set[str]:
    """The placeholders whose default is no value: `sparse_placeholder` writes -1 for open dims."""
    found = set()
    for triple in _in_a_row(nodes):
        indices, values, node = (nodes[node_of(tensor)] for tensor in triple)
        is_fed = indices.op == values.op == "Placeholder"
        if is_fed and node.op == "PlaceholderWithDefault" and node.inputs:
            source = nodes.get(node_of(node.inputs[0]))
            default = source.attrs.get("value") if source else None
            if not isinstance(default, Tensor) or default.dtype is not DataType.int64:
                continue
            if indices.attrs.get("shape") == (None, *default.shape) and -1 in default.array():
                found.add(node.name)
    return found


def _in_a_row(nodes: Nodes) -> Iterator[Triple]:
    """A signature has the indices first, and `sparse_placeholder` the dense shape."""
    fed = [f"{name}:0" for name, node in nodes.items() if node.op.startswith("Placeholder")]
    for first, values, last in zip(fed, fed[1:], fed[2:]):
        yield Triple(first, values, last)
        yield Triple(last, values, first)


def _fit(indices: Declared, dense_shape: Declared | None) -> bool:
    match indices.shape, dense_shape:
        case (_, int(rank)), Declared(dtype, (length,)):
            return rank == length and dtype == indices.dtype == I64
    return False


def _ragged_parts(places: Sequence[Place]) -> dict[str, str]:
    parts: dict[str, str] = {}
    for place in places:
        key, _, part = (place.key or "").rpartition("/")
        if key and part in ("row_splits", "row_splits_0"):
            parts |= {x.reference: "values" for x in places if f"{x.key}".startswith(f"{key}/")}
            parts[place.reference] = "row_splits"
    return parts


def _row_splits_in(op: Op) -> list[Value]:
    match op:
        case ops.RaggedToTensor():
            return [x for x, are_ids in zip(op.partitions, op.are_row_ids) if not are_ids]
        case ops.Subtract(ops.Slice(x), ops.Slice(y)) | ops.Less(ops.Slice(x), ops.Slice(y)):
            return [x] if x is y and x.is_integer else []
    return []


def refuse_batched_splits(flow: Graph, batch: int) -> None:
    """TensorFlow 2 saves a ragged input as unrelated vectors, which `--batch` would size alike."""
    for x in (x for op in flow.ops for x in _row_splits_in(op) if x.shape == (batch,)):
        match [source for source in in_order([x.op]) if isinstance(source, Parameter)]:
            case [splits] if splits.shape == x.shape:
                raise UsageError(
                    printable(
                        f"--batch cannot size '{splits.names[0]}', which holds the row "
                        "splits of a ragged tensor.\nGive each input its shape with "
                        f"--input instead: [{batch + 1}] for the splits."
                    )
                )
