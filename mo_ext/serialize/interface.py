"""The record of a model's inputs and outputs that the IR carries for `mo_ext.load`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import inf

from mo_ext import ops
from mo_ext.ir import STRING, Dim, Graph, Op, Parameter, Result, Shape, dims


def describe_interface(flow: Graph) -> dict[str, object]:
    """A record in which two dims share a name only if they are one and the same size.

    It describes requests and their answers. The lengths of a static IR are listed apart.
    """
    shapes = {x: _requested(x) for x in flow.parameters if not isinstance(x, ops.LengthInput)}
    return {
        "inputs": _described(shapes),
        "outputs": describe_results(flow),
        "elementwise": len(shapes) == 1 and all(map(_is_elementwise, flow.ops)),
        **_lengths(flow, list(shapes.values())),
        **_packing(flow.parameters),
    }


def describe_results(flow: Graph) -> list[dict[str, object]]:
    """The outputs' types and shapes. A size that varies is null."""
    padded = {(y.position, y.axis) for y in flow.results if isinstance(y, ops.LengthOutput)}

    def describe(position: int, y: Result) -> dict[str, object]:
        sizes = enumerate(y.value.shape)
        shape = [
            n if isinstance(n, int) and (position, k) not in padded else None for k, n in sizes
        ]
        return {"name": y.names[0], "type": y.value.dtype.name, "shape": shape}

    outputs = (y for y in flow.results if not isinstance(y, ops.LengthOutput))
    return [describe(*pair) for pair in enumerate(outputs)]


def _is_elementwise(op: Op) -> bool:
    if isinstance(op, Result):
        return op.value.rank > 0
    is_scalar = not op.inputs and all(value.rank == 0 for value in op.outputs)
    return is_scalar or isinstance(op, Parameter | ops.Elementwise)


def describe_inputs(
    inputs: Sequence[Parameter], features: Mapping[str, object] = {}
) -> list[dict[str, object]]:
    """Entries for inputs that are no ports of the IR, and so also say what a port would."""
    entries = _described({x: x.shape for x in inputs})
    for x, entry in zip(inputs, entries):
        bounds = [(low, -1 if high == inf else high) for low, high in map(dims.bounds, x.shape)]
        entry.update(
            names=x.names, type="bytes" if x.dtype == STRING else x.dtype.name, bounds=bounds
        )
        if x.names[0] in features:
            entry["feature"] = features[x.names[0]]
    return entries


def describe_outputs(flow: Graph) -> list[dict[str, object]]:
    return [
        {"name": y.names[0], "names": y.names}
        | ({"is_squeezed": True} if isinstance(y, ops.SqueezedResult) else {})
        for y in flow.results
    ]


def _described(shapes: dict[Parameter, Shape]) -> list[dict[str, object]]:
    uses = Counter(dim for shape in shapes.values() for dim in shape if not isinstance(dim, int))
    labels = {dim: symbol.name for dim in uses if (symbol := dims.symbol_of(dim))}
    names = {dim: label for dim, label in labels.items() if label and label.isidentifier()}
    taken = set(names.values())
    spare = (name for number in range(2 * len(uses)) if (name := f"n{number}") not in taken)
    names |= {dim: next(spare) for dim, count in uses.items() if count > 1 and dim not in names}

    def spell(dim: Dim) -> int | str:
        return dim if isinstance(dim, int) else names.get(dim) or dims.format_interval(dim)

    def describe(x: Parameter, shape: Shape) -> dict[str, object]:
        bounds = {} if shape == x.shape else {"bounds": list(map(dims.bounds, shape))}
        return {"name": x.names[0], "shape": list(map(spell, shape)), **bounds}

    return [describe(x, shape) for x, shape in shapes.items()]


def _requested(x: Parameter) -> Shape:
    return x.requested_shape if isinstance(x, ops.PaddedInput) else x.shape


def _lengths(flow: Graph, shapes: list[Shape]) -> dict[str, list[tuple[int, int]]]:
    """The position and the axis that each length stands for, if the IR has any."""
    places = {dim: (k, axis) for k, shape in enumerate(shapes) for axis, dim in enumerate(shape)}
    given = [places[x.dim] for x in flow.parameters if isinstance(x, ops.LengthInput)]
    made = [(y.position, y.axis) for y in flow.results if isinstance(y, ops.LengthOutput)]
    return {"input_lengths": given, "output_lengths": made} if given or made else {}


def _packing(inputs: tuple[Parameter, ...]) -> dict[str, object]:
    """The layout of each packed input, and the inputs that the model had before."""
    packs = {k: x for k, x in enumerate(inputs) if isinstance(x, ops.PackedInput)}
    if not packs:
        return {}
    layouts = [
        {"name": x.names[0], "axis": x.axis, "inputs": [member.names[0] for member in x.members]}
        | ({"sizes": x.extents} if x.extents else {"lengths": inputs[k + 1].names[0]})
        for k, x in packs.items()
    ]
    return {"packed": layouts, "model_inputs": describe_inputs(packs[0].model_inputs)}
