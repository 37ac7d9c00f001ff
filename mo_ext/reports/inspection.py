"""What `--inspect` prints: a model's interface and contents, and what stands in the way."""

from collections.abc import Iterator
from math import prod

from mo_ext import front, ops
from mo_ext.conversion.shapes import survey_source
from mo_ext.conversion.source import Source
from mo_ext.errors import OpError, one_line
from mo_ext.ir import STRING, EqualDims, Labels, Value, type_name

from .cuts import working_cuts
from .text import aligned

_MOST_WEIGHTS = 10


def inspection(source: Source) -> str:
    signatures = source.file.signatures
    if signatures and not (source.options.signature or source.options.output):
        chosen = "serving_default" if "serving_default" in signatures else min(signatures)
        source = source._replace(options=source.options._replace(signature=chosen))
    survey = survey_source(source)
    equal = EqualDims(survey.equalities())
    labels = Labels(equal)
    problems = [
        *survey.advice,
        *dict.fromkeys(survey.problems),
        *filter(None, [equal.contradiction]),
    ]
    sections = {
        "Signatures": aligned(list(_signatures(source))),
        "Inputs": aligned([(x.names[0], labels.tensor(x)) for x in survey.inputs.tensors]),
        "Outputs": aligned(
            [
                (output.key or output.tensor, labels.tensor(x) if isinstance(x, Value) else "?")
                for output, x in survey.outputs.items()
            ]
        ),
        "Lookup tables": aligned(list(_tables(survey))),
        "Largest weights": aligned(_largest_weights(survey)),
        "Ops": aligned([(op, f"{count:,}") for op, count in survey.op_counts.most_common()]),
        "Not supported": aligned(
            [
                (op, f"{len(set(nodes)):,}", f"such as '{nodes[0]}'")
                for op, nodes in sorted(survey.unsupported.items())
            ]
        ),
        "Problems": [one_line(line) for problem in problems for line in problem.split("\n")],
        "Cuts that convert": _cuts(source, survey) if survey.culprits else [],
    }
    shown = ("\n  ".join([title, *lines]) for title, lines in sections.items() if lines)
    verdict = [] if survey.unsupported or problems else ["Every op is supported."]
    return "\n\n".join([*shown, *verdict])


def _signatures(source: Source) -> Iterator[tuple[str, str]]:
    for name, (inputs, outputs) in sorted(source.file.signatures.items()):
        mark = " (shown)" * (name == source.options.signature)
        yield name + mark, f"{', '.join(sorted(inputs))} -> {', '.join(sorted(outputs))}"


def _tables(survey: front.Survey) -> Iterator[tuple[str, str, str]]:
    for table in survey.resources.tables.values():
        try:
            size = f"{len(table.entries[0]):,} entries"
        except OpError:
            size = "no contents"
        yield table.name, f"{type_name(table.key_type)} -> {type_name(table.value_type)}", size


def _largest_weights(survey: front.Survey) -> list[tuple[str, str, str]]:
    names = survey.resources.variable_names()
    for name, op, x, *_ in survey.tensors:
        if op == "Const" and isinstance(x, Value) and (x.is_float or x.items is None):
            names.setdefault(x, name)
    names = {x: name for x, name in names.items() if x.rank and x.dtype != STRING}
    sizes = {x: prod(ops.stored_shape(x)) * x.dtype.itemsize for x in names}
    return [
        (names[x], f"{type_name(x.dtype)}{list(ops.stored_shape(x))}", f"{sizes[x]:,} bytes")
        for x in sorted(names, key=lambda x: -sizes[x])[:_MOST_WEIGHTS]
    ]


def _cuts(source: Source, survey: front.Survey) -> list[str]:
    lines = [line for cut in working_cuts(source, survey) for line in (str(cut), f"  {cut.effect}")]
    return list(map(one_line, lines)) or ["None was found. --extensions can add what is missing."]
