"""Turns a batch of rows into a model's inputs."""

import re
from collections.abc import Collection, Sequence
from itertools import count, takewhile
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from mo_ext.errors import InferenceError
from mo_ext.serving import messages

type Arrays = dict[str, NDArray[Any]]

_PART = re.compile(r"values|indices|dense_shape|row_splits(_\d+)?")
_FEATURE_TYPES = {"bytes_list": pa.binary(), "float_list": pa.float32(), "int64_list": pa.int64()}


class Feeder:
    """Matches columns to inputs by name. What does not fit raises an `InferenceError`."""

    def __init__(self, model: Any) -> None:
        requested = model.signature_inputs
        self._parsed, self._requested = _by_column(model.inputs), _by_column(requested)
        self._parses = bool(self._requested.keys() - self._parsed.keys())
        self._reads_records = model.reads_records
        names = (_name(x) for x in (*model.inputs, *requested))
        self.columns = {*self._parsed, *self._requested, *names}
        """The names of the columns that the model could read."""

    def feeds(self, rows: Any) -> Arrays:
        if not isinstance(rows, list):
            columns = dict(zip(rows.schema.names, rows.columns))
        elif self._reads_records and len(self._requested) == 1:
            ((spec, *_),) = (parts.values() for parts in self._requested.values())
            return {spec.name: _shaped(np.fromiter(rows, object), spec)}
        else:
            columns = features_of(rows, self.columns)
        takes_records = self._parses and columns.keys() >= self._requested.keys()
        feeds: Arrays = {}
        for key, parts in (self._requested if takes_records else self._parsed).items():
            if all(_name(x) in columns for x in parts.values()):
                # Each input has a column of its own, whatever its name looks like.
                feeds |= {x.name: _dense(_name(x), columns[_name(x)], x) for x in parts.values()}
            elif key in columns:
                feeds |= _column_feeds(key, columns[key], parts)
            elif isinstance(rows, list) and "" not in parts:
                feeds |= _column_feeds(key, pa.nulls(len(rows), pa.list_(pa.int64())), parts)
            elif not self._parses:  # A parser knows which of its features have defaults.
                raise InferenceError(f"the data has nothing named {key!r}, which the model needs")
        if not feeds:
            raise InferenceError(f"the data has none of the inputs, such as {min(self.columns)!r}")
        return feeds


def _name(spec: Any) -> str:
    return str(spec.name.removesuffix(":0"))


def _by_column(inputs: Sequence[Any]) -> dict[str, dict[str, Any]]:
    """For each column, the inputs that it feeds, by their part. A dense input's part is ""."""
    unplaced = {_name(x): x for x in inputs}
    columns: dict[str, dict[str, Any]] = {}
    for name in sorted(unplaced):
        if name not in unplaced:
            continue
        key, _, part = name.rpartition("/")
        if key and _PART.fullmatch(part):
            columns.setdefault(key, {})[part] = unplaced.pop(name)
            continue
        # TensorFlow 2 numbers the parts of a sparse or ragged input.
        names = [name, *takewhile(unplaced.__contains__, (f"{name}_{k}" for k in count(1)))]
        parts = _numbered_parts([unplaced[x] for x in names])
        columns[name] = {part: unplaced.pop(x) for part, x in zip(parts, names)}
    return columns


def _numbered_parts(inputs: Sequence[Any]) -> list[str]:
    forms = [(x.dtype.kind == "i", len(x.shape)) for x in inputs]
    match forms:
        case [(True, 2), (_, 1), (True, 1), *_] if isinstance(inputs[2].shape[0], int):
            return ["indices", "values", "dense_shape"]
        case [(_, 1), *rest] if rest and set(rest) == {(True, 1)}:
            return ["values", *(f"row_splits_{level}" for level in range(len(rest)))]
    return [""]


def features_of(records: Sequence[bytes], keys: Collection[str]) -> dict[str, Any]:
    """A list column for each of these features that any of the `tf.train.Example`s has."""
    try:
        examples = [messages.Example.FromString(record).features.feature for record in records]
    except DecodeError:
        raise InferenceError("it is no tf.train.Example") from None
    columns = {}
    for key in keys:
        features = [example.get(key) for example in examples]
        kinds = {feature.WhichOneof("kind") for feature in features if feature} - {None}
        if len(kinds) > 1:
            raise InferenceError(f"the feature {key!r} has another type than in earlier records")
        for kind in kinds:
            lists = [feature and getattr(feature, kind).value[:] for feature in features]
            columns[key] = pa.array(lists, pa.list_(_FEATURE_TYPES[kind]))
    return columns


def _column_feeds(key: str, column: Any, parts: dict[str, Any]) -> Arrays:
    values, lengths = _unnested(column)
    if not lengths and not any(part.startswith("row_splits_") for part in parts):
        # A plain column has one entry in each row that is not null.
        values, lengths = values.drop_null(), [values.is_valid().to_numpy(False).astype(np.int64)]
    splits = [np.concatenate([[0], np.cumsum(counts)]) for counts in lengths]
    arrays = {"values": _numbers(key, values)}
    arrays |= {f"row_splits_{level}": starts for level, starts in enumerate(splits)}
    if len(splits) == 1:
        arrays["row_splits"] = splits[0]
    if splits and not parts.keys().isdisjoint(["indices", "dense_shape"]):
        arrays["indices"], arrays["dense_shape"] = _coordinates(lengths, splits)
    levels = sum(part.startswith("row_splits") for part in parts)
    if parts.keys() - arrays.keys() or 0 < levels < len(splits):
        names = ", ".join(repr(x.name) for x in parts.values())
        raise InferenceError(
            f"{key!r} has {len(splits)} levels of lists, which cannot feed {names}"
        )
    return {x.name: arrays[part] for part, x in parts.items()}


def _unnested(column: Any) -> tuple[Any, list[NDArray[np.int64]]]:
    """The innermost values, and the lengths of the lists at each level. A null list is empty."""
    lengths = []
    while isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        lengths.append(pc.list_value_length(column).fill_null(0).to_numpy().astype(np.int64))
        column = column.flatten()
    return column.dictionary_decode() if isinstance(column, pa.DictionaryArray) else column, lengths


def _numbers(key: str, values: Any) -> NDArray[Any]:
    """The values in numpy, with strings as `bytes`."""
    if values.null_count:
        raise InferenceError(f"the column {key!r} has a null where a value is needed")
    if values.type in (pa.string(), pa.large_string(), pa.string_view()):
        values = values.cast(pa.large_binary())
    array: NDArray[Any] = values.to_numpy(zero_copy_only=False)
    return array


def _dense(key: str, column: Any, spec: Any) -> NDArray[Any]:
    values, lengths = _unnested(column)
    shape = [len(column)]
    for counts in lengths:
        shape.append(int(counts.max(initial=0)))
        if (counts != shape[-1]).any():
            raise InferenceError(f"the lists in {key!r} differ in length, but the input is dense")
    return _shaped(_numbers(key, values).reshape(shape), spec)


def _shaped(array: NDArray[Any], spec: Any) -> NDArray[Any]:
    """Each row in the input's shape, if that has as many elements: one value suits `[?,1]`."""
    if array.ndim == len(spec.shape) or not spec.shape:
        return array
    per_row, sizes = prod(array.shape[1:]), spec.shape[1:]
    shape = [size if isinstance(size, int) else 1 for size in sizes]
    return array.reshape(len(array), *shape) if prod(shape) == per_row else array


def _coordinates(lengths: list[Any], splits: list[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The indices and the dense shape of the sparse tensor that nested lists stand for."""
    indices = np.arange(len(lengths[0]))[:, None]
    for counts, starts in zip(lengths, splits):
        positions = np.arange(starts[-1]) - np.repeat(starts[:-1], counts)
        indices = np.column_stack([np.repeat(indices, counts, axis=0), positions])
    return indices, np.array([len(lengths[0]), *(counts.max(initial=0) for counts in lengths)])
