"""Converts what lies between a model's inputs and its outputs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from mo_ext import ops
from mo_ext.errors import ConversionError, OpError, UsageError, printable
from mo_ext.ir import Array, Graph, Parameter, Result, Scope, Value, bodies_of, current_scope, dims

from .extractor import Extractor
from .extractors.array.squeeze import Squeezed
from .files import GraphDef, ModelFile, node_of
from .importer import FAILED, Frame, Importer, flat_outputs, output_order
from .interface.calls import outputs_read_by_name
from .interface.cuts import Place, listed, tensor_names, unknown_name
from .interface.declarations import defined_type, stated
from .interface.endpoints import Interface, Output, choose_interface, placeholders_behind
from .interface.input_spec import Selection
from .interface.inputs import Declared, Inputs, inferred_size
from .interface.iterators import without_iterators
from .interface.outputs import STATE_WRITERS
from .interface.parser import build_parser, checks_on_records, describe_features
from .interface.ranks import complete_shapes
from .interface.sparse_inputs import (
    find_parts,
    find_triples,
    refuse_batched_splits,
    sparse_features,
)
from .refusals import refusal
from .regrouping import regroup_constants
from .state.initializers import initialize
from .topology import Nodes, upstream


class Imported(NamedTuple):
    flow: Graph
    notes: list[str]
    """What was decided on the user's behalf, in sentences."""
    fed: Mapping[str, str]
    """The TensorFlow tensor or edge for each input. One in a function has its callers' prefix."""
    fetched: Mapping[str, str]
    """The TensorFlow tensor for each output."""
    frozen: Mapping[str, Array]
    """The TensorFlow tensors that were frozen, with their values."""
    node_count: int
    frame: Frame
    parser: Graph | None = None
    """If the model parses records: from the inputs as TensorFlow takes them to those of `flow`."""
    features: Mapping[str, Any] = {}
    """How to fill in each input that is part of a parsed feature, if a request leaves it out."""
    unused_inputs: tuple[tuple[str, ...], ...] = ()
    """All names of each input that the IR lacks, and that cannot change an answer if it is fed."""
    sparse_inputs: Sequence[tuple[Value, Value]] = ()
    """The indices and dense shape of each sparse input, where `--input` gives any values."""


def import_model(
    model: ModelFile, extractors: Mapping[str, Extractor], selection: Selection | None = None
) -> Imported:
    """Convert the selected part of a model into ops."""
    selection = selection or Selection()
    interface = find_interface(model, extractors, selection)
    inferred = infer_cuts(model, extractors, interface)
    for cuts_parsing in True, False:
        with Scope() as scope:
            resources, inputs = initialize(model, extractors), Inputs(selection, cuts_parsing)
            importer = Importer(model, extractors, resources, inputs)
            frame, outputs = fetch_outputs(importer, interface, inferred)
            if FAILED in outputs.values():
                raise refusal(frame)
            if not outputs:
                raise ConversionError("The graph ends in no tensor.\nName one with --output.")
            flow = _without_examples(Graph((), _results(outputs), scope.checks), inputs)
        moved = checks_on_records(flow, inputs.cuts)
        flow = (
            Graph((), flow.results, [x for x in flow.checks if x not in moved]) if moved else flow
        )
        parameters = _parameters(flow, inputs, interface.order)
        if not (inputs.batch_sizes and _is_cut_in_vain(flow, parameters, inputs)):
            break
    if isinstance(selection.batch, int):
        refuse_batched_splits(flow, selection.batch)
    try:
        parser = build_parser(inputs, parameters, moved, interface.order) if inputs.cuts else None
    except OpError as error:
        parser = None
        inputs.notes.append(f"mo_ext.load takes only the features, and no records: {error}.")
    notes = [*interface.notes, *inputs.notes, *_renamed_outputs(parameters, flow.results)]
    return Imported(
        regroup_constants(Graph(parameters, flow.results, flow.checks), importer.arithmetic),
        notes=[printable(note) for note in dict.fromkeys(notes)],
        fed={parameter.names[0]: inputs.tensors[parameter] for parameter in parameters},
        fetched={result.names[0]: output.tensor for result, output in zip(flow.results, outputs)},
        frozen=inputs.frozen,
        node_count=len(interface.graph.nodes) + importer.budget.spent,
        frame=frame,
        parser=parser,
        features=describe_features(inputs.cuts),
        sparse_inputs=[*inputs.sparse, *sparse_features(inputs)],
        unused_inputs=tuple(place.names for place in interface.unused),
    )


def find_interface(
    model: ModelFile, extractors: Mapping[str, Extractor], selection: Selection
) -> Interface:
    """A function reads outputs by name. Unless the model records their ports, a trial tells."""
    interface = choose_interface(model, selection, {})
    cuts = [place.tensor for place in interface.places if not place.edge]
    if interface.graph is model.graph or not cuts:
        return interface
    read = outputs_read_by_name(interface.graph.nodes)
    if not (cuts := [tensor for tensor in cuts if node_of(tensor) in read]):
        return interface
    produced = _trial(model, extractors, interface, cuts).produced
    orders = {name: output_order(produced.get(name)) for name in map(node_of, cuts)}
    for name, order in orders.items():
        if order is None and len(read[name]) > 1:
            raise UsageError(
                printable(
                    f"The graph does not say which port of '{name}' is which of "
                    f"{listed(sorted(read[name]))}.\n"
                    "Cut at the inputs of the nodes that read it, as in '0:NODE'."
                )
            )
    return choose_interface(model, selection, orders)


def fetch_outputs(
    importer: Importer, interface: Interface, inferred: Mapping[str, Declared]
) -> tuple[Frame, dict[Output, Any]]:
    """Convert what the outputs need. Those that cannot be converted are `FAILED`."""
    inputs = importer.inputs
    inputs.unplaced = {spec.place: spec for spec in interface.unplaced if spec.place}
    frame = _open(importer, interface.graph, interface.nodes, interface.places, inferred)
    frame.expect(output.tensor for output in interface.outputs)
    frame.run(_writes_behind(frame))
    outputs = dict(pair for output in interface.outputs for pair in _fetch(frame, output))
    for name in inputs.unplaced:
        if name not in inputs.features:
            likely = [*inputs.features, *(place.names[0] for place in interface.places)]
            raise unknown_name("--input", name, likely, interface.graph.nodes)
    return frame, outputs


def _writes_behind(frame: Frame) -> list[str]:
    """The writes that the outputs need. A read that does not precede one may as well follow it."""
    writes = [name for name, node in frame.nodes.items() if node.op.startswith(STATE_WRITERS)]
    needed = upstream(frame.nodes, frame.results, frame.given) if writes else ()
    return [name for name in writes if name in needed]


def _open(
    importer: Importer,
    graph: GraphDef,
    nodes: Nodes,
    places: Sequence[Place],
    inferred: Mapping[str, Declared],
) -> Frame:
    """A frame with an input at each place. An unknown rank matters only once it is read."""
    inputs = importer.inputs
    declared, shapes = {}, {}
    for place in places:
        own = inferred.get(place.tensor) or stated(graph, place.tensor, place.spec.dtype)
        declared[place.reference] = own
        shapes[place.reference] = inputs.fitted(place.names[0], own, place.spec)
        inputs.narrow(shapes[place.reference] or (), place.names[0])
    pairs = complete_shapes(nodes, shapes)
    names = {place.reference: place.names[0] for place in places}
    for (indices, dense_shape), is_assumed in pairs.items():
        if is_assumed:
            inputs.note_assumed_rank(names[indices], names[dense_shape])
    declared = {tensor: own._replace(shape=shapes[tensor]) for tensor, own in declared.items()}
    parts = {} if inputs.batch is None else find_parts(nodes, places, declared, list(pairs))
    given = {}
    for place in places:
        own, part = declared[place.reference], parts.get(place.reference)
        if part == "row_splits" and inputs.batch and place.spec.shape is None:
            own = own._replace(shape=(inputs.splits_length,))
        is_known = own.shape is not None or place.spec.value is not None
        if is_known or place.edge or not place.must_be_fed(graph.nodes):
            x = inputs.add(place.names, place.reference, own, place.spec, has_batch=not part)
            is_extent = part == "dense_shape"
            given[place.reference] = inputs.batched_extent(place.names[0], x) if is_extent else x
    if any(place.spec.value is not None for place in places):
        for indices, _, dense_shape in find_triples(nodes, places, declared, list(pairs)):
            if indices in given and dense_shape in given:
                inputs.sparse.append((given[indices], given[dense_shape]))
    return Frame(importer, nodes, given)


def infer_cuts(
    model: ModelFile, extractors: Mapping[str, Extractor], interface: Interface
) -> dict[str, Declared]:
    """The types and shapes of the inner tensors that become inputs, from a trial conversion.

    What lies above a cut often cannot be converted, which is the reason to cut there.
    """
    graph = interface.graph
    cuts = [
        place.tensor
        for place in interface.places
        if not place.must_be_fed(graph.nodes)
        and (place.is_cut(graph.nodes) or stated(graph, place.tensor, None).shape is None)
    ]
    if not cuts:
        return {}
    frame = _trial(model, extractors, interface, cuts)
    inferred = {}
    for tensor in cuts:
        with frame.importer.inputs.scope:
            value = frame.tensor(tensor) if node_of(tensor) in frame.produced else FAILED
        if isinstance(value, Value):
            inferred[tensor] = Declared(value.dtype, tuple(map(inferred_size, value.shape)))
        elif dtype := defined_type(model, graph.nodes[node_of(tensor)], tensor):
            inferred[tensor] = stated(graph, tensor, dtype)._replace(dtype=dtype)
    return inferred


def _trial(
    model: ModelFile, extractors: Mapping[str, Extractor], interface: Interface, cuts: list[str]
) -> Frame:
    """The uncut graph, converted up to these tensors as far as that goes."""
    nodes = without_iterators(interface.graph.nodes)
    places = [p for p in placeholders_behind(nodes, cuts, interface.places) if p.tensor not in cuts]
    selection = Selection([place.spec for place in places])
    with Scope():
        importer = Importer(model, extractors, initialize(model, extractors), Inputs(selection))
        frame = _open(importer, interface.graph, nodes, places, {})
        frame.results = cuts
        for tensor in cuts:
            with suppress(ConversionError):
                frame.run([node_of(tensor)])
    return frame


def _fetch(frame: Frame, output: Output) -> list[tuple[Output, Any]]:
    name = node_of(output.tensor)
    if name == output.tensor and f"{name}:0" not in frame.given:
        frame.run([name])
        produced = enumerate(flat_outputs(frame.produced[name]))
        ranked = (
            _ranked(Output(f"{name}:{port}"), frame.given.get(f"{name}:{port}", value))
            for port, value in produced
        )
        return [(y, value) for y, value in ranked if isinstance(value, Value) or value is FAILED]
    output = output if name != output.tensor else Output(f"{name}:0")
    output, value = _ranked(output, frame.tensor(output.tensor))
    if not isinstance(value, Value) and value is not FAILED:
        raise UsageError(printable(f"The output '{output.tensor}' is {value.description}."))
    return [(output, value)]


def _ranked(output: Output, value: Any) -> tuple[Output, Any]:
    is_squeezed = isinstance(value, Squeezed)
    return output._replace(is_squeezed=is_squeezed), value.elements if is_squeezed else value


def _results(outputs: Mapping[Output, Value]) -> list[Result]:
    results = []
    for output, value in outputs.items():
        current_scope().origin = output.key or node_of(output.tensor)
        kind = ops.SqueezedResult if output.is_squeezed else Result
        results.append(kind(value, tensor_names(output.tensor, output.key)))
    return results


def _renamed_outputs(parameters: Sequence[Parameter], results: Sequence[Result]) -> list[str]:
    """A signature's inputs and outputs may share keys, but two tensors of an IR cannot."""
    inputs = {name: x for x in parameters for name in x.names}
    return [
        f"The output '{name}' has the name of an input. mo_ext.load keeps it, but OpenVINO alone "
        f"renames it, as in '{name}_1': take it there as output {position}."
        for position, result in enumerate(results)
        if inputs.get(name := result.names[0], result.value) is not result.value
    ]


def _is_cut_in_vain(flow: Graph, parameters: Sequence[Parameter], inputs: Inputs) -> bool:
    """Whether features cannot stand for the records: their keys are taken, or parsing remains."""
    names = Counter(name for x in parameters for name in x.names)
    taken = [name for name in inputs.features if names[name] > 1]
    if taken and inputs.unplaced:
        raise ConversionError(printable(f"The feature '{taken[0]}' has the name of another input."))
    return not inputs.unplaced and (bool(taken) or _parses(flow))


def _parses(flow: Graph) -> bool:
    return any(
        isinstance(op, ops.ParseExamples | ops.DecodeProto)
        or any(map(_parses, bodies_of(op).values()))
        for op in flow.ops
    )


def _without_examples(flow: Graph, inputs: Inputs) -> Graph:
    """Where only the number of serialized examples is read, their features tell it."""
    counts: dict[Value, Value] = {}
    for serialized, rows in inputs.batch_sizes.items():
        if isinstance(serialized, Value) and rows is not None:
            users = flow.users.get(serialized, ())
            counts |= {user: rows for user in users if isinstance(user, ops.Size)}
    return flow.replace(counts) if counts else flow


def _parameters(flow: Graph, inputs: Inputs, order: Sequence[str]) -> list[Parameter]:
    unread = inputs.optional - set(flow.ops) if inputs.optional else set()
    kept = [parameter for parameter in inputs.tensors if parameter not in unread]
    # Later stages may read a dim from the input in which it first appeared, which must be kept.
    for x in kept:
        for axis, symbol in enumerate(map(dims.symbol_of, x.shape)):
            if symbol and symbol.origin and symbol.origin[0] in unread:
                symbol.origin = x, axis
    positions = {name: position for position, name in enumerate(order)}
    return sorted(kept, key=lambda parameter: positions.get(parameter.names[0], len(order)))
