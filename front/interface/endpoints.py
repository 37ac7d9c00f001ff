"""Chooses a model's inputs and outputs, from the user's names, a signature or the graph."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from mo_ext.errors import ConversionError, UsageError, printable

from ..files import GraphDef, ModelFile, Signature, node_of, with_port
from ..topology import Nodes, upstream
from .calls import OutputOrders, with_calls_opened
from .cuts import (
    MUST_BE_FED,
    PLACEHOLDERS,
    Place,
    cut_graph,
    find_place,
    listed,
    unknown_name,
)
from .input_spec import InputSpec, Selection
from .iterators import without_iterators
from .outputs import find_outputs
from .sparse_inputs import open_dense_shapes

_DEFAULT_SIGNATURE = "serving_default"


class Output(NamedTuple):
    tensor: str
    """`node:port`, or a bare `node` for all of its tensors."""
    key: str | None = None
    is_squeezed: bool = False
    """Whether it loses whichever axes have length one."""


class Interface(NamedTuple):
    graph: GraphDef
    """The model's graph, with the calls opened that hold a named place."""
    nodes: Nodes
    """The graph, cut at `places`."""
    places: list[Place]
    unplaced: list[InputSpec]
    """What the user said of names that are not in the graph, which may be keys of features."""
    order: list[str]
    """The names of the inputs that come first."""
    outputs: list[Output]
    notes: list[str]
    unused: list[Place]
    """What a request may feed although no output depends on it."""


def choose_interface(model: ModelFile, selection: Selection, orders: OutputOrders) -> Interface:
    model = model._replace(graph=with_calls_opened(model, selection, orders))
    nodes = without_iterators(model.graph.nodes)
    notes = list(model.notes)
    signature = _choose_signature(model, selection, notes)
    named, unplaced, order = _named_places(model.graph.nodes, signature.inputs, selection.inputs)
    outputs = [_find_output(name, nodes, signature.outputs) for name in selection.outputs]
    outputs = outputs or [Output(with_port(t), key) for key, t in sorted(signature.outputs.items())]
    if not outputs:
        cuts = [place.tensor for place in named if not place.edge]
        outputs = [
            Output(name) for name in find_outputs(model.graph._replace(nodes=dict(nodes)), cuts)
        ]

    taken = {place.reference for place in named}
    keyed = {with_port(tensor): key for key, tensor in sorted(signature.inputs.items())}
    offered = [Place(tensor, key) for tensor, key in keyed.items() if tensor not in taken]
    roots = [output.tensor for output in outputs]
    uncut, nodes = nodes, cut_graph(nodes, named + offered, roots)
    needed = upstream(nodes, roots, taken | keyed.keys())
    if selection.outputs or any(place.is_cut(nodes) for place in named):
        read = {with_port(source) for name in needed for source in nodes[name].inputs}
        offered = [place for place in offered if place.tensor in read or place.tensor in roots]
    by_node: dict[str, list[Place]] = {}
    for place in offered:
        by_node.setdefault(node_of(place.tensor), []).append(place)
    unfed = open_dense_shapes(nodes)
    unfed |= {name for name, node in nodes.items() if node.op in MUST_BE_FED}
    found = [
        place
        for name, node in nodes.items()
        for place in by_node.get(name)
        or ([Place(f"{name}:0")] if name in unfed and name in needed else ())
    ]
    places = _with_nameless_specs(named, found, selection.inputs)
    notes += [
        f"Cut after '{place.spec.place}'. To cut before it, write '0:{place.spec.place}'."
        for place in named
        if place.is_cut(nodes) and place.spec.place in nodes and not place.key
    ]
    unused = _unused(uncut, keyed, places, roots)
    return Interface(model.graph, nodes, places, unplaced, order, outputs, notes, unused)


def _unused(
    nodes: Nodes, keyed: Mapping[str, str], places: Sequence[Place], roots: Sequence[str]
) -> list[Place]:
    """The signature's inputs, or else the placeholders, that the uncut outputs do not need."""
    taken = {place.tensor for place in places}
    fed = [Place(tensor, key) for tensor, key in keyed.items()] or [
        Place(f"{name}:0") for name, node in nodes.items() if node.op in PLACEHOLDERS
    ]
    left = [x for x in fed if x.tensor not in taken]
    needed = upstream(nodes, roots) if left else set()
    return [x for x in left if node_of(x.tensor) not in needed]


def placeholders_behind(
    nodes: Nodes, tensors: Collection[str], places: Sequence[Place]
) -> list[Place]:
    """The inputs from which the uncut graph computes these tensors."""
    known = {place.tensor: place for place in places if not place.is_cut(nodes)}
    needed = upstream(nodes, tensors, known)
    others = [n for n, node in nodes.items() if n in needed and node.op in MUST_BE_FED]
    return [*known.values(), *(Place(f"{name}:0") for name in others)]


def _choose_signature(model: ModelFile, selection: Selection, notes: list[str]) -> Signature:
    signatures, name = model.signatures, selection.signature
    if name is not None and name not in signatures:
        offer = f"It has {listed(sorted(signatures))}." if signatures else "It has none."
        raise UsageError(printable(f"The model has no signature '{name}'. {offer}"))
    if name is None and (_DEFAULT_SIGNATURE in signatures or len(signatures) == 1):
        name = _DEFAULT_SIGNATURE if _DEFAULT_SIGNATURE in signatures else min(signatures)
    if name is None:
        if signatures and not selection.outputs:
            raise UsageError(
                printable(
                    f"The model has several signatures, and none is '{_DEFAULT_SIGNATURE}'.\n"
                    f"Give --signature as {listed(sorted(signatures), 'or')}."
                )
            )
        if not selection.outputs and _only_saves(model):
            raise ConversionError(
                "The SavedModel has no signature, so nothing says what to compute.\n"
                "Export it with tf.saved_model.save(model, path, signatures=...), or with "
                "model.export(path) in Keras."
            )
        return Signature({}, {})
    signature = signatures[name]
    for key, tensor in (*signature.inputs.items(), *signature.outputs.items()):
        if (
            find_place(tensor, model.graph.nodes, {}) is None
            or node_of(tensor) not in model.graph.nodes
        ):
            raise ConversionError(
                printable(f"The signature's '{key}' is '{tensor}', which does not exist.")
            )
    if others := sorted(signatures.keys() - {name}):
        notes.append(f"Took the signature '{name}'; --signature can choose {listed(others, 'or')}.")
    return signature


def _only_saves(model: ModelFile) -> bool:
    """Whether TensorFlow 2 saved the model, which then has only its saver outside of functions."""
    restore = model.graph.nodes.get(model.restore_op or "")
    return restore is not None and restore.op.endswith("PartitionedCall")


def _named_places(
    nodes: Nodes, keys: Mapping[str, str], specs: Sequence[InputSpec]
) -> tuple[list[Place], list[InputSpec], list[str]]:
    places, unplaced, order = [], [], []
    for spec in specs:
        if spec.place is None:
            continue
        place = find_place(spec.place, nodes, keys)
        if place is None:
            unplaced.append(spec)
        else:
            places.append(place._replace(spec=spec))
        name = place.names[0] if place else spec.place
        if name in order:
            raise UsageError(printable(f"--input names '{name}' twice."))
        order.append(name)
    return places, unplaced, order


def _with_nameless_specs(
    named: list[Place], found: list[Place], specs: Sequence[InputSpec]
) -> list[Place]:
    """Entries without a name describe the inputs that no other entry names, in order."""
    nameless = [spec for spec in specs if spec.place is None]
    if not nameless:
        return named + found
    if len(nameless) != len(found):
        names = listed(place.names[0] for place in found) or "none"
        raise UsageError(
            printable(
                f"Got {len(nameless)} shapes without names for {len(found)} inputs: {names}.\n"
                "Give one for each, or name them as in --input 'NAME[1,10]'."
            )
        )
    return named + [place._replace(spec=spec) for place, spec in zip(found, nameless)]


def _find_output(name: str, nodes: Nodes, keys: Mapping[str, str]) -> Output:
    place = find_place(name, nodes, keys)
    if place is None:
        raise unknown_name("--output", name, sorted(keys), nodes)
    if place.key == name:
        return Output(place.tensor, name)
    return Output(name if name in nodes else place.tensor)
