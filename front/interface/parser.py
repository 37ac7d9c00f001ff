"""Builds what was cut off a model that parses examples: the way from records to its inputs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import (
    STRING,
    Dim,
    Graph,
    Op,
    Parameter,
    Result,
    Scope,
    Value,
    current_scope,
    dims,
    in_order,
)

from ..extractor import Handle
from .inputs import Inputs, inferred_size
from .parsing import Cut


def checks_on_records(flow: Graph, cuts: Sequence[Cut]) -> list[Op]:
    """The checks that alone read what was cut off. They belong to the parser."""
    records = (cut.parsing.records for cut in cuts)
    above = in_order(x.op for x in records if isinstance(x, Value))
    cut_off: set[Op] = {op for op in above if isinstance(op, Parameter)}
    cut_off.difference_update(in_order(flow.results) if cut_off else ())
    for op in flow.ops if cut_off else ():
        if any(x.op in cut_off for x in op.inputs):
            cut_off.add(op)
    return [check for check in flow.checks if check in cut_off]


def build_parser(
    inputs: Inputs, wanted: Sequence[Parameter], checks: Sequence[Op], order: Sequence[str]
) -> Graph:
    """From the inputs as TensorFlow takes them to `wanted`. Raises `OpError` if there is no way."""
    features = _feature_inputs(inputs)
    parsed = set(features.values())
    with Scope() as scope:
        symbols: dict[Dim, Dim] = {}
        own = {x: _renewed(x, symbols) for x in inputs.tensors if x not in parsed}
        copies: dict[Value, Value] = dict(own.items())
        sources: dict[str, object] = {}
        for cut in inputs.cuts:
            scope.origin = cut.parsing.node
            for name, default, part in _parsed(cut, features, copies):
                if sources.setdefault(name, default) is not default:
                    raise OpError(f"the feature '{name}' is parsed twice, with different defaults")
                if name in features:
                    copies.setdefault(features[name], _as_input(part, features[name]))
        ops.replay(in_order(checks), copies)
        scope.checks += [copies[check] for check in checks]
        flow = Graph((), [Result(copies[x], x.names) for x in wanted], scope.checks)
    positions, read = {name: k for k, name in enumerate(order)}, set(flow.ops)
    taken = [x for old, x in own.items() if x in read or old not in inputs.optional]
    taken.sort(key=lambda x: positions.get(x.names[0], len(order)))
    return Graph(taken, flow.results, flow.checks)


def _feature_inputs(inputs: Inputs) -> dict[str, Parameter]:
    """Those that are not frozen. One whose type the user chose lies behind a cast."""
    return {
        name: x
        for name, (_, value) in inputs.features.items()
        for x in in_order([value.op])
        if isinstance(x, Parameter)
    }


def _renewed(x: Parameter, symbols: dict[Dim, Dim]) -> Parameter:
    """A dim is read from the input that first had it, so two graphs must not share one."""
    for size in x.shape:
        if symbol := dims.symbol_of(size):
            span = inferred_size(size)
            assert not isinstance(span, int)
            symbols.setdefault(size, dims.unknown(span.low, span.high, symbol.name))
    current_scope().origin = x.origin
    return x.replace(declared_shape=tuple(symbols.get(size, size) for size in x.shape))


def _parsed(
    cut: Cut, features: Mapping[str, Parameter], copies: dict[Value, Value]
) -> Iterator[tuple[str, object, Value]]:
    """Each part's name, default and value. A feature that is frozen need not be in a record."""

    def copied(x: Value | Handle) -> Value | Handle:
        if isinstance(x, Handle):
            return x
        ops.replay(in_order([x.op]), copies)
        return copies[x]

    parsing = cut.parsing
    kept = [
        (feature, default and copied(default), names)
        for feature, default, names in zip(parsing.features, parsing.feature_defaults, cut.names)
        if not features.keys().isdisjoint(names)
    ]
    parsing = parsing._replace(
        features=[feature for feature, _, _ in kept],
        records=copied(parsing.records),
        labels=parsing.labels and copied(parsing.labels),
        defaults=[default for _, default, _ in kept if default],
    )
    for (_, default, names), parts in zip(kept, parsing.outputs()):
        yield from ((name, default, part) for name, part in zip(names, parts))


def _as_input(part: Value, x: Parameter) -> Value:
    converted = ops.cast(part, x.dtype)
    if converted is not part and not x.is_float:
        changes = ops.not_equal(ops.cast(converted, part.dtype), part)
        ops.check(changes, f"'{x.names[0]}' has a value that {x.dtype} cannot hold")
    return converted


def describe_features(cuts: Sequence[Cut]) -> dict[str, Any]:
    """For each input that is part of a feature, what `load` needs in order to do without it."""
    described: dict[str, Any] = {}
    for parsing, names, batch in cuts:
        for feature, default, own in zip(parsing.features, parsing.feature_defaults, names):
            common = {"key": own[0], "batch": batch if parsing.is_batch else None}
            absent = _when_absent(feature, default)
            for name, part in zip(own, feature.parts):
                first = described.setdefault(name, common | {"part": part, "default": absent})
                if first["default"] != absent:
                    first["default"] = None
    return described


def _when_absent(feature: ops.FeatureSpec, default: Value | Handle | None) -> list[Any] | None:
    """The values of a record that lacks the feature, or the one that all of them are."""
    if feature.layout != "fixed":
        return None if feature.is_required else []
    if not isinstance(default, Value) or default.const is None or not default.const.size:
        return None
    values = default.const.ravel()
    if default.dtype == STRING:
        values = np.array([text.decode("latin-1") for text in values], STRING)
    items: list[Any] = values.tolist()
    return items[:1] if len({*map(repr, items)}) == 1 else items
