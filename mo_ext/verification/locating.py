"""Finds where a wrong answer starts, by converting and comparing inner tensors."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from pathlib import Path
from tempfile import TemporaryDirectory

from mo_ext import front
from mo_ext.conversion.importing import import_part
from mo_ext.conversion.pipeline import Conversion, write_files
from mo_ext.errors import ConversionError, InferenceError
from mo_ext.ir import postorder
from mo_ext.runtime.runner import load

from .comparison import mismatch, tolerances, weight_tolerance
from .reference import Feeds, Reference, load_graph_def, with_calls_inlined

_MOST_ROUNDS = 40


def first_difference(model: Conversion, output: str, feeds: Feeds, in_layers: bool) -> str:
    """A line on the tensor before `output` that differs though all that it is made from agrees."""
    try:
        search = _Search(model, feeds, in_layers)
    except ConversionError as error:
        return f"\nIts cause cannot be traced: {error}"
    culprit, problem = output, "differs"
    lineages = search.lineages(output)
    bits = {tensor: 1 << number for number, tensor in enumerate(lineages)}
    suspects = lineages[output] & ~bits[output]
    for _ in range(_MOST_ROUNDS):
        if not suspects:
            break
        remaining = {x: lineages[x] & suspects for x, bit in bits.items() if bit & suspects}
        probes = _covering_half(remaining)
        for probe in probes:
            suspects &= ~bits[probe]
        verdicts = search.verdicts(probes)
        for probe, difference in verdicts.items():
            if not difference:
                suspects &= ~lineages[probe]
        if wrong := [probe for probe, difference in verdicts.items() if difference]:
            culprit = min(wrong, key=bits.__getitem__)
            problem = verdicts[culprit] or problem
            suspects &= lineages[culprit]
    op = search.nodes[culprit.partition(":")[0]].op
    which = "The earliest known" if suspects else "The first"
    return f"\n{which} tensor that goes wrong is '{culprit}' ({op}), which {problem}."


def _covering_half(lineages: Mapping[str, int]) -> list[str]:
    """A few tensors that are made from half of these: one in a chain, more among many columns."""
    half = (len(lineages) + 1) // 2
    chosen, covered = [], 0
    for tensor in sorted(lineages, key=lambda tensor: -lineages[tensor].bit_count()):
        if lineages[tensor].bit_count() <= half and lineages[tensor] & ~covered:
            chosen.append(tensor)
            covered |= lineages[tensor]
            if 3 * covered.bit_count() >= 2 * half:
                break
    return chosen


class _Search:
    def __init__(self, model: Conversion, feeds: Feeds, in_layers: bool) -> None:
        file, self.feeds, self.in_layers = model.source.file, feeds, in_layers
        graph_def = load_graph_def(file)
        if file.graph.functions:
            graph_def = with_calls_inlined(graph_def)
        types = {place: array.dtype for place, array in feeds.arrays.items()}
        self.reference = Reference(file, graph_def, types)
        graph = front.read_graph_def(graph_def.SerializeToString()).graph
        self.nodes = graph.nodes
        self.model = model
        self.file = file._replace(graph=graph, signatures={})

    def lineages(self, output: str) -> dict[str, int]:
        """For each computed tensor up to `output`, a bit for it and for each of its sources."""
        lineages: dict[str, int] = {}

        def inputs(tensor: str) -> list[str]:
            return [
                x if ":" in x else f"{x}:0" for x in self.nodes[tensor.partition(":")[0]].inputs
            ]

        def computed_inputs(tensor: str) -> list[str]:
            return [x for x in reversed(inputs(tensor)) if x not in self.feeds.arrays and inputs(x)]

        for tensor in postorder([output], computed_inputs):
            inherited = (lineages.get(x, 0) for x in inputs(tensor))
            lineages[tensor] = reduce(or_, inherited, 1 << len(lineages))
        return lineages

    def verdicts(self, tensors: Sequence[str]) -> dict[str, str | None]:
        """How each differs, leaving out those that cannot be outputs, such as handles."""
        try:
            return self._compare(tensors)
        except ConversionError, InferenceError:
            if (middle := len(tensors) // 2) == 0:
                return {}
            return self.verdicts(tensors[:middle]) | self.verdicts(tensors[middle:])

    def _compare(self, tensors: Sequence[str]) -> dict[str, str | None]:
        """Convert the model up to `tensors`, as the whole of it was converted, and run both."""
        wanted = self.reference.run(tensors, self.feeds)
        imported = self.model.imported
        inputs = [
            front.InputSpec(place, tuple(map(front.inferred_size, x.shape)), x.dtype)
            for place, x in zip(imported.fed.values(), imported.flow.parameters)
        ]
        inputs += [front.InputSpec(p, a.shape, a.dtype, a) for p, a in imported.frozen.items()]
        source = self.model.source._replace(file=self.file)
        part = Conversion(source, import_part(source, front.Selection(inputs, tensors)))
        with TemporaryDirectory() as folder:
            write_files(part.document, xml := Path(folder, "part.xml"))
            runner = load(xml, join_inputs=not self.in_layers)
            got = runner({x.name: self.feeds.arrays[x.name] for x in runner.inputs})
        lossy = weight_tolerance(self.model)
        return {
            x: mismatch(got[x], want, 0, max(tolerance, lossy))
            for x, want, tolerance in zip(tensors, wanted, tolerances(part))
        }
