"""What `mo-convert` prints about a finished conversion."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import prod
from pathlib import Path

from mo_ext import ops
from mo_ext.conversion.converted import ConvertedModel
from mo_ext.errors import one_line, printable
from mo_ext.ir import Graph, Labels, Result, bodies_of
from mo_ext.serialize.saving import weights_path

_MOST_ROWS = 12
_WIDEST_NAME = 48


def summary(model: ConvertedModel, xml: Path, is_whole: bool = False) -> str:
    capped = list if is_whole else _capped
    flow, labels = model.flow, Labels(model.imported.flow.equal_dims)
    inputs = [(x.names[0], labels.tensor(x)) for x in flow.parameters]
    outputs = [(y.names[0], labels.tensor(y.value)) for y in _results(model)]
    layers = flow.op_counts.total()
    nodes = f"{model.imported.node_count:,} in TensorFlow, {layers:,} in the IR"
    weights = weights_path(xml)
    sections = {
        "Takes": capped(_table(_signature(model))),
        "Inputs": capped(_table(inputs)),
        "Outputs": capped(_table(outputs)),
        "Nodes": [nodes],
        "Needs": [f"mo_ext.load or mo-serve. {model.needs_load}"] if model.needs_load else [],
        "Fused": list(_fusions(model)),
        "Packed": _packing(model),
        "Weights": _compression(model),
        "Notes": capped([*model.imported.notes, *_about_records(model)]),
        "Verified": model.verification.lines if model.verification else [],
        "Wrote": [f"{xml} ({_size(xml)})", f"{weights} ({_size(weights)})"],
    }
    lines = (
        f"{'' if number else title:<10}{one_line(row)}"
        for title, rows in sections.items()
        for number, row in enumerate(rows)
    )
    return "\n".join(lines)


def details(model: ConvertedModel) -> str:
    """Each stage's size and time, and the rules that it applied."""
    lines = []
    for name, record in model.records.items():
        lines.append(f"{name:<14}{record.op_count:>9,} ops{record.seconds * 1000:>9.1f} ms")
        lines += [f"{count:>23,} {rule}" for rule, count in record.applied.most_common()]
    return printable("\n".join(lines))


def _signature(model: ConvertedModel) -> list[tuple[str, str]]:
    """The inputs of a model that parses records, as TensorFlow takes them."""
    plan, labels = model.document.plan, Labels()
    inputs = plan.parser.parameters if plan and plan.parser else ()
    return [(x.names[0], labels.tensor(x)) for x in inputs]


def _about_records(model: ConvertedModel) -> list[str]:
    plan = model.document.plan
    if plan and plan.parser:
        return ["mo_ext.load and mo-serve take the records, or their features."]
    if not model.imported.parser:
        return []
    cause = (
        "--static_shape leaves it no plan"
        if model.source.options.static_shape
        else "the plan cannot hold one of its ops"
    )
    return [f"mo_ext.load takes only the features, and no records: {cause}."]


def _results(model: ConvertedModel) -> Sequence[Result]:
    """The outputs as imported, where their dims still have the inputs' names, if those hold."""
    options, preprocessing = model.source.options, model.preprocessing
    is_reshaped = options.static_shape or options.pack_inputs or preprocessing.outputs
    return (model.flow if is_reshaped else model.imported.flow).results


def _fusions(model: ConvertedModel) -> Iterator[str]:
    if bags := _count_bags(model.stages["bags"]):
        yield f"{bags:,} sparse lookup{'s' * (bags > 1)} into embedding bags"


def _count_bags(flow: Graph) -> int:
    """A loop that was given a fast path counts once."""
    holders = (op for op in flow.ops if not (isinstance(op, ops.Loop) and op.is_fallback))
    inner = (body for op in holders for body in bodies_of(op).values())
    return flow.op_counts["EmbeddingBag"] + sum(map(_count_bags, inner))


def _packing(model: ConvertedModel) -> list[str]:
    before, after = len(model.imported.flow.parameters), len(model.flow.parameters)
    if not model.source.options.pack_inputs:
        return []
    is_packed = any(isinstance(x, ops.PackedInput) for x in model.flow.parameters)
    return [f"{before:,} inputs into {after:,}" if is_packed else "no inputs can be concatenated"]


def _compression(model: ConvertedModel) -> list[str]:
    if "compress" not in model.stages:
        return []
    counts = Counter[str]()
    for weight in ops.compressed_weights(model.flow):
        counts[weight.dtype.name] += prod(ops.stored_shape(weight))
    parts = [f"{count:,} as {kind}" for kind, count in counts.items()]
    return [
        f"{' and '.join(parts)}; any others stay float32" if parts else "none can be compressed"
    ]


def _table(rows: Sequence[tuple[str, str]]) -> list[str]:
    width = min(max((len(name) for name, _ in rows), default=0), _WIDEST_NAME)
    return [f"{name:<{width}}  {tensor}" for name, tensor in rows]


def _capped(rows: Sequence[str]) -> list[str]:
    if len(rows) <= _MOST_ROWS:
        return list(rows)
    return [
        *rows[: _MOST_ROWS - 1],
        f"and {len(rows) - _MOST_ROWS + 1:,} more; --verbose lists all",
    ]


def _size(path: Path) -> str:
    size = path.stat().st_size
    return f"{size / 1e6:,.1f} MB" if size >= 1e5 else f"{size / 1e3:.1f} kB"
