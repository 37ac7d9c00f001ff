"""Runs recorded cases in TensorFlow, and holds every inner tensor against what was inferred.

    python scripts/check_shapes.py FOLDER...

A case is a folder with a `case.json`, which names the model, its inputs and its runs, and a
`runs.npz` with the arrays `<run>/in/<k>`. The exit status is 1 if any inference is wrong.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

import mo_ext
from mo_ext.conversion.shapes import survey_source, unified_survey
from mo_ext.verification.reference import (
    Feeds,
    Reference,
    RejectedError,
    load_graph_def,
    with_calls_inlined,
)
from mo_ext.verification.soundness import fetchable, violations


def read_case(folder: Path) -> tuple[Any, list[dict[str, Any]]]:
    """The model, and the inputs of each run that TensorFlow accepts."""
    case = json.loads((folder / "case.json").read_text())
    flags = zip(case["args"][::2], case["args"][1::2])
    source = mo_ext.read(folder / case["model"], **{k.removeprefix("--"): v for k, v in flags})
    with np.load(folder / "runs.npz") as arrays:
        runs = [
            {name: arrays[f"{run['name']}/in/{k}"] for k, name in enumerate(case["inputs"])}
            for run in case["runs"]
            if not run["raises"]
        ]
    return source, runs


def check(folder: Path) -> Iterator[tuple[int, list[str]]]:
    """For each run, as imported and with equal dims unified: the tensors seen, and the faults."""
    source, runs = read_case(folder)
    graph_def = load_graph_def(source.file)
    if source.file.graph.functions:
        graph_def = with_calls_inlined(graph_def)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    for survey in survey_source(source), unified_survey(source)[0]:
        inputs = survey.inputs.tensors
        places = {name: tensor for x, tensor in inputs.items() for name in x.names}
        reference = Reference(source.file, graph_def, {t: x.dtype for x, t in inputs.items()})
        values = fetchable(survey, graph)
        for run in runs:
            fed = {places[name]: array for name, array in run.items() if name in places}
            try:
                arrays = reference.run(list(values), Feeds(fed, 1))
            except RejectedError as error:
                if "No OpKernel" not in str(error):
                    raise
                print(f"{folder.name}: skipped, since this TensorFlow cannot run one of its ops")
                return
            observed = list(zip(values, values.values(), arrays))
            yield len(observed), violations(observed, survey.equalities())


def main() -> None:
    folders = sorted(path.parent for root in sys.argv[1:] for path in Path(root).rglob("case.json"))
    seen = wrong = 0
    for folder in folders:
        for count, faults in check(folder):
            seen, wrong = seen + count, wrong + len(faults)
            for fault in faults[:5]:
                print(f"{folder.name}: {fault}", flush=True)
    print(f"{len(folders)} cases, {seen:,} tensors fetched, {wrong} outside what was inferred")
    sys.exit(wrong > 0 or not seen)


if __name__ == "__main__":
    main()
