"""Finds the `--input` and `--output` that leave out what cannot be converted."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from mo_ext import front
from mo_ext.conversion.pipeline import convert_source
from mo_ext.conversion.source import Source
from mo_ext.errors import ConversionError
from mo_ext.ir import Value


class Cut(NamedTuple):
    flag: str
    text: str
    effect: str

    def __str__(self) -> str:
        return f"--{self.flag} {shlex.quote(self.text)}"


def working_cuts(source: Source, survey: front.Survey) -> Iterator[Cut]:
    """Each of these has been tried: with it, the model converts."""
    nodes = survey.interface.nodes
    values = {x.name: x.value for x in survey.tensors if isinstance(x.value, Value)}
    if before := _last_good_tensors(survey, values):
        cut = Cut("output", ",".join(before), "keeps what comes before")
        if _converts(source, output=tuple(before)):
            yield cut
    if after := _last_bad_tensors(survey):
        guesses = [x + _like_its_input(nodes[front.node_of(x)], values, x) for x in after]
        for specs, remark in (after, ""), (guesses, "; check the shapes, which are guesses"):
            text = ",".join(filter(None, [source.options.input, *specs]))
            if _converts(source, input=text):
                yield Cut("input", text, f"keeps what comes after{remark}")
                break


def _converts(source: Source, **changes: object) -> bool:
    try:
        convert_source(source._replace(options=source.options._replace(**changes)))  # type: ignore[arg-type]
    except ConversionError:
        return False
    return True


def _read_by(survey: front.Survey, readers: set[str]) -> list[str]:
    nodes = (node for name, node in survey.interface.nodes.items() if name in readers)
    return list(dict.fromkeys(front.with_port(x) for node in nodes for x in node.inputs))


def _last_good_tensors(survey: front.Survey, values: dict[str, Value]) -> list[str]:
    nodes, outputs = survey.interface.nodes, [output.tensor for output in survey.outputs]
    needed = front.upstream(nodes, outputs, survey.frame.given)
    lost = front.downstream(nodes, survey.culprits, controls=True) & needed
    return [
        tensor
        for tensor in dict.fromkeys(_read_by(survey, lost) + outputs)
        if front.node_of(tensor) not in lost and tensor not in survey.frame.given
        if tensor in values and values[tensor].const is None
    ]


def _last_bad_tensors(survey: front.Survey) -> list[str]:
    nodes, outputs = survey.interface.nodes, [output.tensor for output in survey.outputs]
    bad = {x for x in _read_by(survey, set(nodes)) if front.node_of(x) in survey.culprits}
    kept = front.upstream(nodes, outputs, bad | set(survey.frame.given))
    return [tensor for tensor in _read_by(survey, kept) if tensor in bad]


def _like_its_input(node: front.Node, values: dict[str, Value], tensor: str) -> str:
    """The shape of a node's first input, unless the graph recorded that of `tensor`."""
    first = values.get(front.with_port(node.inputs[0])) if node.inputs else None
    if first is None or tensor in values:
        return ""
    return f"[{','.join(str(dim) if isinstance(dim, int) else '?' for dim in first.shape)}]"
