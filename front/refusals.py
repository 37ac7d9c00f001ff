"""Says why a conversion failed, with the remedy for the causes that are common."""

import shlex
from collections.abc import Iterator

from mo_ext.errors import ConversionError, printable
from mo_ext.ir import Parameter

from .control_flow.nesting import callees
from .files import WRONG_CHECKPOINT, DataType
from .importer import FAILED, Frame, Importer, Obstacle
from .interface.cuts import listed
from .interface.declarations import CAPTURED_RESOURCE
from .interface.outputs import OPTIMIZERS, STATE_WRITERS
from .state.resources import KEEPS_STATE

_FORESTS = ("SimpleML", "BoostedTrees", "TensorForest")
_GENERATORS = ("RngReadAndSkip", "RngSkip", "Stateful")
_EXACT_SEARCH = (
    "For an exact search inside the IR, export the model with "
    "tfrs.layers.factorized_top_k.BruteForce instead."
)


def refusal(frame: Frame) -> ConversionError:
    importer = frame.importer
    variables = importer.resources.variables.values()
    if missed := [variable.name for variable in variables if variable.was_missed]:
        checkpoint = importer.model.checkpoint
        problem = (
            f"The checkpoint {checkpoint.prefix} has no values for {listed(missed)}.\n"
            f"{WRONG_CHECKPOINT}"
            if checkpoint
            else f"The graph is not frozen: it has no values for {listed(missed[:3])}"
            f"{f', among {len(missed)} variables' * (len(missed) > 3)}.\n"
            "Give its checkpoint with --input_checkpoint, or convert a SavedModel."
        )
        return ConversionError(printable(problem))
    for name, produced in frame.produced.items():
        node = frame.nodes[name]
        if (
            produced is FAILED
            and node.op == "Const"
            and node.attrs.get("dtype") is DataType.resource
        ):
            return ConversionError(printable(f"'{name}' is {CAPTURED_RESOURCE}."))
    explained = dict(explanations(importer))
    importer.problems[:0] = explained.values()
    for op in explained:
        del importer.unsupported[op]
    message, hints = str(importer.refusal()), importer.inputs.hints[:3]
    if KEEPS_STATE in message and any(x.op.startswith("TFRA>") for x in frame.nodes.values()):
        hints.append("Call tfra.dynamic_embedding.enable_inference_mode() before the export.")
    return ConversionError("\n".join([message, *map(printable, hints)]))


def explanations(importer: Importer) -> Iterator[tuple[str, str]]:
    """The unsupported op types that belong to something well known, with what to do about it."""
    obstacles = list(importer.obstacles.values())
    for family, explain in (
        ([x for x in obstacles if x.node.op.startswith("Scann")], _scann),
        ([x for x in obstacles if x.node.op.startswith(_FORESTS)], _forest),
        (_streaming_search(importer), _streaming),
        ([x for x in obstacles if x.node.op.startswith(OPTIMIZERS)], _training),
        ([x for x in obstacles if _keeps_state(x.node.op)], _state),
    ):
        for member in family:
            yield member.node.op, explain(family)


def _scann(family: list[Obstacle]) -> str:
    return (
        f"{_named(family[-1])} searches a ScaNN index for approximate nearest neighbours, which "
        "only the ScaNN library can do.\n"
        + _before(family, "Convert the query tower alone, and give its result to ScaNN")
        + _EXACT_SEARCH
    )


def _forest(family: list[Obstacle]) -> str:
    return (
        f"{_named(family[-1])} runs a decision forest, for which an IR has no layer.\n"
        + _before(family, "Convert what computes its features")
        + "Serve the forest with its own library: YDF loads those of TensorFlow Decision Forests."
    )


def _streaming_search(importer: Importer) -> list[Obstacle]:
    """The dataset nodes, if one of them folds batches of candidates into a top k."""
    library = importer.model.graph.functions
    datasets = [x for x in importer.obstacles.values() if "Dataset" in x.node.op]
    folds = (x.node for x in datasets if x.node.op == "ReduceDataset")
    bodies = (library[name] for node in folds for name in callees(node, library))
    is_search = any(node.op == "TopKV2" for body in bodies for node in body.nodes.values())
    return datasets if is_search else []


def _streaming(family: list[Obstacle]) -> str:
    scorers = [x for x in family if x.node.op != "ReduceDataset"]
    return (
        f"{_named(family[-1])} is a streaming top-k: it reads all candidates through tf.data on "
        "each request, and an IR has no datasets.\n"
        + _before(scorers, "Convert the query tower alone, and search an index of your own")
        + _EXACT_SEARCH
    )


def _training(family: list[Obstacle]) -> str:
    return (
        f"{_named(family[0])} is a step of an optimizer, so these outputs train the model.\n"
        "Export the model for inference, or name its predictions with --output."
    )


def _keeps_state(op: str) -> bool:
    if op.startswith("TFRA>"):
        return op.endswith(("Insert", "Accum", "Remove", "Clear", "Import"))
    return op.startswith((*STATE_WRITERS, *_GENERATORS)) and not op.startswith(OPTIMIZERS)


def _state(family: list[Obstacle]) -> str:
    return f"{_named(family[0])} changes a variable or a table, {KEEPS_STATE}."


def _named(obstacle: Obstacle) -> str:
    return f"Node '{obstacle.name}' ({obstacle.node.op})"


def _before(family: list[Obstacle], advice: str) -> str:
    """`advice` with the flag that keeps what these nodes get from the request, if anything."""
    tensors = {
        name: None
        for obstacle in family
        for name, x in obstacle.inputs.items()
        if x.const is None and x.rank and 0 not in x.shape and not isinstance(x, Parameter)
    }
    return f"{advice}:\n  --output {shlex.quote(','.join(tensors))}\n" if tensors else ""
