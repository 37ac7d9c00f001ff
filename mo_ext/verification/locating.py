"""Finds where a wrong answer starts, by converting and comparing inner tensors."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

from mo_ext import front

from ..errors import ConversionError, InferenceError
from ..importing import import_part
from ..pipeline import ConvertedModel, convert_imported
from ..runner import load
from .comparison import mismatch
from .reference import Feeds, Reference, load_graph_def, with_calls_inlined

_MOST_PROBES = 60


def first_difference(model: ConvertedModel, output: str, feeds: Feeds) -> str:
    """A line on the tensor before `output` that differs though all that it is made from agrees."""
    try:
        search = _Search(model, feeds)
    except ConversionError as error:
        return f"\nIts cause cannot be traced: {error}"
    culprit, problem = output, "differs"
    suspects = search.ancestors(output)[:-1]
    for _ in range(_MOST_PROBES):
        if not suspects:
            break
        probe = suspects.pop(len(suspects) // 2)
        try:
            difference = search.compare(probe)
        except (ConversionError, InferenceError):
            continue  # Handles, and tensors inside loops, cannot be outputs.
        earlier = set(search.ancestors(probe))
        suspects = [tensor for tensor in suspects if (tensor in earlier) == bool(difference)]
        if difference:
            culprit, problem = probe, difference
    op = search.nodes[culprit.partition(":")[0]].op
    which = "An earlier" if suspects else "The first"
    return f"\n{which} tensor that goes wrong is '{culprit}' ({op}), which {problem}."


class _Search:
    def __init__(self, model: ConvertedModel, feeds: Feeds) -> None:
        file, self.feeds = model.source.file, feeds
        graph_def = load_graph_def(file)
        if file.graph.functions:
            graph_def = with_calls_inlined(graph_def)
        types = {place: array.dtype for place, array in feeds.arrays.items()}
        self.reference = Reference(file, graph_def, types)
        graph = front.read_graph_def(graph_def.SerializeToString()).graph
        self.nodes = graph.nodes
        self.model = model
        self.file = file._replace(graph=graph, signatures={})

    def ancestors(self, tensor: str) -> list[str]:
        """The computed tensors that `tensor` is made from, each after its own, and then itself."""
        order, seen, stack = [], set(self.feeds.arrays), [(tensor, False)]
        while stack:
            current, is_ready = stack.pop()
            if is_ready:
                order.append(current)
            elif current not in seen:
                seen.add(current)
                if inputs := self.nodes[current.partition(":")[0]].inputs:
                    stack.append((current, True))
                    stack += [(x if ":" in x else f"{x}:0", False) for x in inputs]
        return order

    def compare(self, tensor: str) -> str | None:
        """Convert the model up to `tensor`, as the whole of it was converted, and run both."""
        (want,) = self.reference.run([tensor], self.feeds)
        imported = self.model.imported
        inputs = [
            front.InputSpec(place, tuple(map(front.inferred_size, x.shape)), x.dtype)
            for place, x in zip(imported.fed.values(), imported.flow.parameters)
        ]
        inputs += [front.InputSpec(p, a.shape, a.dtype, a) for p, a in imported.frozen.items()]
        source = self.model.source._replace(file=self.file)
        part = convert_imported(source, import_part(source, front.Selection(inputs, [tensor])))
        with TemporaryDirectory() as folder:
            runner = load(part.save(Path(folder)))
            (got,) = runner({x.name: self.feeds.arrays[x.name] for x in runner.inputs}).values()
        return mismatch(got, want)
