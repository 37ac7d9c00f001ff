"""Finds the `--input` and `--output` that leave out what cannot be converted."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from mo_ext import front
from mo_ext.conversion.importing import selection_of
from mo_ext.conversion.pipeline import Conversion
from mo_ext.conversion.source import Source
from mo_ext.errors import ConversionError
from mo_ext.ir import Parameter, Value
from mo_ext.plugins.blame import blaming_plugins


class Cut(NamedTuple):
    flag: str
    text: str
    effect: str

    def __str__(self) -> str:
        return f"--{self.flag} {shlex.quote(self.text)}"


def working_cuts(source: Source, survey: front.Survey) -> Iterator[Cut]:
    """Each of these has been tried: with it, the model converts."""
    survey = _with_culprits_exposed(source, survey)
    values = {x.name: x.value for x in survey.tensors if isinstance(x.value, Value)}
    if before := _last_good_tensors(survey, values):
        cut = Cut("output", ",".join(before), "keeps what comes before")
        if _converts(source, output=tuple(before)):
            yield cut
    if after := _last_bad_tensors(survey):
        guesses = [x + _like_its_input(survey, values, x) for x in after]
        for specs, remark in (after, ""), (guesses, "; check the shapes, which are guesses"):
            text = ",".join(filter(None, [source.options.input, *specs]))
            if _converts(source, input=text):
                yield Cut("input", text, f"keeps what comes after{remark}")
                break


def _with_culprits_exposed(source: Source, survey: front.Survey) -> front.Survey:
    if not (inner := sorted(survey.culprits - survey.interface.nodes.keys())):
        return survey
    with blaming_plugins():
        selection = selection_of(source)._replace(exposed=inner)
        return front.Survey(source.file, source.registry.extractors, selection)


def _blocking(survey: front.Survey) -> set[str]:
    """The nodes that fail. For one in a body, it is the whole branch or loop."""
    nodes, found = survey.interface.nodes, set()
    for name in survey.culprits:
        while name and name not in nodes:
            name = name.rpartition("/")[0]
        found.add(name)
    return found


def _converts(source: Source, **changes: object) -> bool:
    """Whether the model converts with these options, into more than a copy of its inputs."""
    options = source.options._replace(**changes)  # type: ignore[arg-type]
    try:
        results = Conversion.from_source(source._replace(options=options)).imported.flow.results
    except ConversionError:
        return False
    return not all(isinstance(result.value, Parameter) for result in results)


def _read_by(survey: front.Survey, readers: set[str]) -> list[str]:
    nodes = (node for name, node in survey.interface.nodes.items() if name in readers)
    names = (survey.frame.name_of(x) for node in nodes for x in node.inputs)
    return list(dict.fromkeys(map(front.with_port, names)))


def _last_good_tensors(survey: front.Survey, values: dict[str, Value]) -> list[str]:
    nodes, outputs = survey.interface.nodes, [output.tensor for output in survey.outputs]
    needed = front.upstream(nodes, outputs, survey.frame.given)
    lost = front.downstream(nodes, _blocking(survey), controls=True) & needed
    return [
        tensor
        for tensor in dict.fromkeys(_read_by(survey, lost) + outputs)
        if front.node_of(tensor) not in lost and tensor not in survey.frame.given
        if tensor in values and values[tensor].const is None
        if not isinstance(values[tensor], Parameter)
    ]


def _last_bad_tensors(survey: front.Survey) -> list[str]:
    nodes, outputs = survey.interface.nodes, [output.tensor for output in survey.outputs]
    blocking = _blocking(survey)
    sources = (front.with_port(x) for node in nodes.values() for x in node.inputs)
    bad = {x for x in sources if front.node_of(x) in blocking}
    # Functions also wait for their stateful nodes, but not for those that a cut leaves idle.
    kept = front.upstream(nodes, outputs, bad | set(survey.frame.given), lambda name: False)
    return [tensor for tensor in _read_by(survey, kept) if front.node_of(tensor) in blocking]


def _like_its_input(survey: front.Survey, values: dict[str, Value], tensor: str) -> str:
    """The shape of what its node reads first, unless the graph recorded that of `tensor`."""
    read = _read_by(survey, {front.node_of(tensor)})
    first = next((values[name] for name in read if name in values), None)
    if first is None or tensor in values:
        return ""
    return f"[{','.join(str(dim) if isinstance(dim, int) else '?' for dim in first.shape)}]"
