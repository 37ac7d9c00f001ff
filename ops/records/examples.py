"""Parsing of serialized `tf.train.Example`s and `SequenceExample`s."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from mo_ext.ir import F32, I32, I64, INT32_MAX, STRING, Dim, DType, Fact, Op, Value, dims, unknown

from ..core.constants import const
from ..core.shapes import expand_dims, squeeze

type Grammar = Literal["example", "single_example", "sequence_example"]
"""TensorFlow's three parsers. They differ on features without a kind, and on malformed records."""

_POSITIONS = (0, INT32_MAX)


class FeatureSpec(NamedTuple):
    """What to read under one key. Its fields, in order, are part of a plan's stored format."""

    key: bytes
    layout: Literal["fixed", "padded", "sparse", "ragged"]
    dtype: DType
    shape: tuple[int, ...] = ()
    """Of a fixed feature, or of each step of a padded one."""
    is_list: bool = False
    """Whether it is one of a `SequenceExample`'s feature lists, which are never fixed."""
    is_required: bool = False
    """For a padded list. A fixed feature is required if its default is empty."""
    splits_type: DType = I64

    @property
    def has_default(self) -> bool:
        return self.layout in ("fixed", "padded") and not self.is_list

    @property
    def parts(self) -> tuple[str, ...]:
        """The tensors that it gives. A dense feature's own has no name."""
        match self.layout:
            case "sparse":
                return "indices", "values", "dense_shape"
            case "ragged":
                return ("values", "row_splits", "step_splits")[: 2 + self.is_list]
        return ("", "lengths")[: 1 + self.is_list]


class ParseExamples(Op, outputs=...):
    """The parts of each feature, one feature after another, for a vector of records.

    `defaults` has a value for each fixed feature, and the padding for each padded one but lists.
    """

    records: Value
    defaults: tuple[Value, ...]
    features: tuple[FeatureSpec, ...]
    grammar: Grammar

    def infer(self) -> Sequence[Fact]:
        records, features = self.records, self.features
        self.require(records.dtype == STRING, "the records must be strings")
        self.require(records.rank == 1, "the records must be a scalar or a vector")
        keys = {(x.key, x.is_list) for x in features}
        self.require(len(keys) == len(features), "two of its features have the same key")
        dense = [x for x in features if x.has_default]
        self.require(len(dense) == len(self.defaults), "each dense feature needs a default")
        for feature, default in zip(dense, self.defaults):
            name = feature.key.decode(errors="backslashreplace")
            self.require(_suits(default, feature), f"the default of '{name}' does not fit it")
        for x in features:
            is_known = x.dtype in (STRING, F32, I64) and x.splits_type in (I32, I64)
            self.require(is_known, "features are strings, float32 or int64")
            self.require(x.layout == "fixed" or 0 not in x.shape, "a step must hold some values")
        return [fact for x in features for fact in _facts(x, records.shape[0])]


def _suits(default: Value, feature: FeatureSpec) -> bool:
    if default.dtype != feature.dtype:
        return False
    if feature.layout == "padded":
        return not dims.differ(default.size, 1)
    is_alike = default.rank == len(feature.shape)
    is_alike = is_alike and not any(map(dims.differ, default.shape, feature.shape))
    return is_alike or not dims.differ(default.size, 0)


def _facts(feature: FeatureSpec, rows: Dim) -> Iterator[Fact]:
    def count() -> Dim:
        return unknown(at_most=INT32_MAX)

    match feature.layout:
        case "fixed":
            yield Fact(feature.dtype, (rows, *feature.shape))
        case "padded":
            yield Fact(feature.dtype, (rows, count(), *feature.shape))
            if feature.is_list:
                yield Fact(I64, (rows,), _POSITIONS)
        case "sparse":
            entries, extent = count(), (rows, *(count() for _ in range(1 + feature.is_list)))
            yield Fact(I64, (entries, len(extent)), _POSITIONS)
            yield Fact(feature.dtype, (entries,))
            yield Fact(I64, (len(extent),), _POSITIONS, extent)
        case "ragged":
            yield Fact(feature.dtype, (count(),))
            yield Fact(feature.splits_type, (rows + 1,), _POSITIONS)
            if feature.is_list:
                yield Fact(feature.splits_type, (count() + 1,), _POSITIONS)


def parse_examples(
    records: Value, defaults: Sequence[Value], features: Sequence[FeatureSpec], grammar: Grammar
) -> list[list[Value]]:
    """The parts of each feature. Those of a scalar record have no axis of rows."""
    vector = records if records.rank else expand_dims(records, 0)
    outputs = iter(ParseExamples(vector, tuple(defaults), tuple(features), grammar).outputs)
    groups = [list(islice(outputs, len(x.parts))) for x in features]
    return groups if records.rank else list(map(_of_one_record, features, groups))


def _of_one_record(feature: FeatureSpec, parts: list[Value]) -> list[Value]:
    if feature.layout == "sparse":
        indices, values, dense_shape = parts
        return [indices[:, 1:], values, dense_shape[1:]]
    if feature.layout == "ragged":
        return [parts[0], const([], feature.splits_type), *parts[2:]]
    return [squeeze(part, 0) for part in parts]
