"""Writes drawn features as the serialized records from which a model would parse them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from mo_ext import ops
from mo_ext.extras import import_tensorflow
from mo_ext.front import Imported
from mo_ext.ir import F32, STRING, Array, Parameter, Value

_LISTS = {STRING: "bytes_list", F32: "float_list"}


def record_request(imported: Imported, features: Mapping[str, Array]) -> dict[str, Array] | None:
    """The parser's inputs. `None` if its records are computed, as by decoding another message."""
    assert imported.parser
    train = import_tensorflow("--verify").train
    # An `Example` is a `SequenceExample` without feature lists.
    records: dict[str, list[Any]] = {}
    for parsing, names, _ in imported.frame.importer.inputs.cuts:
        if (source := _input_behind(parsing.records)) is None:
            return None
        for feature, default, own in zip(parsing.features, parsing.feature_defaults, names):
            if not features.keys() >= {*own[: 1 + (feature.layout == "sparse")]}:
                continue
            rows = _rows(feature, [features.get(name) for name in own], parsing.is_batch)
            batch = records.setdefault(source.names[0], [])
            batch += [train.SequenceExample() for _ in rows[len(batch) :]]
            is_optional = feature.layout == "fixed" and isinstance(default, Value) and default.size
            for number, (record, row) in enumerate(zip(batch, rows)):
                if not (is_optional and number % 4 == 3):
                    _write(record, feature, row)
    request = {}
    for x in imported.parser.parameters:
        if (name := x.names[0]) in records:
            serialized = np.array([record.SerializeToString() for record in records[name]], STRING)
            request[name] = serialized.reshape([-1, *[1] * x.rank][: x.rank])
        elif name in features:
            request[name] = features[name]
        else:
            return None
    return request


def _input_behind(records: object) -> Parameter | None:
    while isinstance(records, ops.View):
        records = records.x
    return records if isinstance(records, Parameter) else None


def _rows(feature: ops.FeatureSpec, parts: Sequence[Any], is_batch: bool) -> list[Any]:
    """For each record its values, or for a feature list those of each step."""
    if feature.layout == "sparse":
        indices, values, extent = parts
        if not is_batch:
            indices, extent = np.pad(indices, [(0, 0), (1, 0)]), [1]
        count = indices[:, 0].max(initial=0) + 1 if extent is None else extent[0]
        rows = (indices[:, 0] == k for k in range(count))
        if not feature.is_list:
            return [values[row] for row in rows]
        return [_grouped(values[row], indices[row, 1]) for row in rows]
    if feature.layout == "ragged":
        values, splits, *steps = parts
        items = _split(values, steps[0]) if steps else values
        return _split(items, splits) if is_batch else [items]
    return list(parts[0]) if is_batch else [parts[0]]


def _grouped(values: Array, steps: Array) -> list[Array]:
    return [values[steps == step] for step in range(steps.max(initial=-1) + 1)]


def _split(items: Any, splits: Array | None) -> list[Any]:
    ends = [0, len(items)] if splits is None else splits.tolist()
    return [items[start:stop] for start, stop in pairwise(ends)]


def _write(record: Any, feature: ops.FeatureSpec, row: Any) -> None:
    def fill(message: Any, values: Array) -> None:
        listed = getattr(message, _LISTS.get(feature.dtype, "int64_list"))
        listed.value.extend(np.asarray(values, feature.dtype).ravel().tolist())

    key = feature.key.decode(errors="replace")
    if feature.is_list:
        steps = record.feature_lists.feature_list[key].feature
        del steps[:]
        for values in row:
            fill(steps.add(), values)
    elif np.size(row):
        record.context.feature[key].Clear()
        fill(record.context.feature[key], row)
