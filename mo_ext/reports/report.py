"""The record of a conversion, as JSON or as a page."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from mo_ext.conversion.converted import ConvertedModel
from mo_ext.conversion.shapes import Shapes, unified_survey
from mo_ext.errors import ConversionError
from mo_ext.ir import Labels
from mo_ext.serialize.saving import write_text
from mo_ext.version import __version__

from .columns import find_columns
from .page import render_page
from .steps import find_steps


def write_reports(
    model: ConvertedModel, xml: Path, paths: Sequence[Path], failure: ConversionError | None = None
) -> None:
    """Each path's suffix chooses its format. `failure` is what verification raised."""
    report = _build_report(model, xml, failure)
    for path in paths:
        is_json = path.suffix.lower() == ".json"
        text = json.dumps(report, indent=1) + "\n" if is_json else render_page(report)
        write_text(path, text, model.source.protected, "--report")


def _build_report(
    model: ConvertedModel, xml: Path, failure: ConversionError | None
) -> dict[str, Any]:
    flow, labels = model.flow, Labels(model.imported.flow.equal_dims)
    return {
        "model": model.name,
        "version": __version__,
        "inputs": {x.names[0]: labels.tensor(x) for x in flow.parameters},
        "outputs": {y.names[0]: labels.tensor(y.value) for y in flow.results},
        "notes": model.imported.notes,
        "tensorflow_nodes": model.imported.node_count,
        "layers": {} if model.needs_load else dict(flow.op_counts.most_common()),
        "needs_load": model.needs_load and str(model.needs_load),
        "steps": [step._asdict() for step in find_steps(model, xml)],
        "verification": _verification(model, failure),
        "columns": [column._asdict() for column in find_columns(model)],
        "stages": list(_stages(model)),
        "shapes": Shapes(*unified_survey(model.source)).as_json(),
    }


def _stages(model: ConvertedModel) -> Iterable[dict[str, Any]]:
    for name, record in model.records.items():
        rules = dict(record.applied.most_common())
        yield {"name": name, "ops": record.op_count, "seconds": record.seconds, "rules": rules}


def _verification(model: ConvertedModel, failure: ConversionError | None) -> dict[str, Any]:
    if failure:
        return {"status": "failed", "message": str(failure)}
    if passed := model.verification:
        return {"status": "passed", "message": str(passed), **passed._asdict()}
    return {"status": "not run", "message": "--verify compares the IR with TensorFlow"}
