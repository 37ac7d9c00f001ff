"""The record of a model's inputs and outputs that the IR carries for `mo_ext.load`."""

import json
from collections import Counter

from .ir import Dataflow, Dim, dims


def describe_interface(flow: Dataflow) -> str:
    """JSON in which two dims share a name only if they are one and the same size."""
    uses = Counter(dim for x in flow.parameters for dim in x.shape if not isinstance(dim, int))
    labels = {dim: symbol.name for dim in uses if (symbol := dims.symbol_of(dim))}
    names = {dim: label for dim, label in labels.items() if label and label.isidentifier()}
    taken = set(names.values())
    spare = (name for number in range(2 * len(uses)) if (name := f"n{number}") not in taken)
    names |= {dim: next(spare) for dim, count in uses.items() if count > 1 and dim not in names}

    def spell(dim: Dim) -> int | str:
        return dim if isinstance(dim, int) else names.get(dim) or dims.format_interval(dim)

    inputs = [{"name": x.names[0], "shape": list(map(spell, x.shape))} for x in flow.parameters]
    return json.dumps({"inputs": inputs, "outputs": [{"name": y.names[0]} for y in flow.results]})
