"""Says why a conversion failed, with the remedy for the causes that are common."""

from __future__ import annotations

from mo_ext.errors import ConversionError, printable

from .files import WRONG_CHECKPOINT, DataType
from .importer import FAILED, Frame
from .interface.cuts import listed
from .interface.declarations import CAPTURED_RESOURCE
from .interface.outputs import STATE_WRITERS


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
    writers = [op for op in importer.unsupported if op.startswith(STATE_WRITERS)]
    importer.problems[:0] = [
        f"Node '{importer.unsupported.pop(op)[0]}' ({op}) changes a variable or a table during "
        "inference, and an IR keeps no state. Export the model for inference, not for training."
        for op in writers
    ]
    return ConversionError(
        "\n".join([str(importer.refusal()), *map(printable, importer.inputs.hints[:3])])
    )
