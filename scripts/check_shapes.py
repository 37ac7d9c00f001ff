"""Runs recorded cases in TensorFlow, and holds every inner tensor against what was inferred.

    python scripts/check_shapes.py FOLDER...

`benchmarks/cases.py` describes a case. The exit status is 1 if any inference is wrong.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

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

sys.path.append(str(Path(__file__).parent.parent))
from benchmarks.cases import Case, cases_in


def check(case: Case) -> Iterator[tuple[int, list[str]]]:
    """For each run, as imported and with equal dims unified: the tensors seen, and the faults."""
    source, runs = mo_ext.read(case.path, **case.options), case.runs()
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
            fed = {places[name]: array for name, array in run.feeds.items() if name in places}
            try:
                arrays = reference.run(list(values), Feeds(fed, 1))
            except RejectedError as error:
                if "No OpKernel" not in str(error):
                    raise
                print(f"{case.folder.name}: skipped, as this TensorFlow cannot run one of its ops")
                return
            observed = list(zip(values, values.values(), arrays))
            yield len(observed), violations(observed, survey.equalities())


def main() -> None:
    cases = cases_in(*sys.argv[1:])
    seen = wrong = 0
    for case in cases:
        for count, faults in check(case):
            seen, wrong = seen + count, wrong + len(faults)
            for fault in faults[:5]:
                print(f"{case.folder.name}: {fault}", flush=True)
    print(f"{len(cases)} cases, {seen:,} tensors fetched, {wrong} outside what was inferred")
    sys.exit(wrong > 0 or not seen)


if __name__ == "__main__":
    main()
