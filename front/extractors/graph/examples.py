"""The ops that parse `tf.train.Example`s and `SequenceExample`s."""

from collections.abc import Iterator, Sequence
from typing import Any

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import DType, Value

from ...extractor import Handle, extractor
from ...files import Shape
from ...importer import FAILED, Context
from ...interface.examples import parse
from ...interface.parsing import Parsing

type Outputs = dict[str, list[Any]] | Handle

_CUT = "on OpenVINO alone the model is cut here, and the features become its inputs"
# TensorFlow's outputs in its order, each with the layouts and the part that it lists.
_COMMON = {
    "sparse_indices": ("sparse", 0),
    "sparse_values": ("sparse", 1),
    "sparse_shapes": ("sparse", 2),
    "dense_values": ("fixed padded", 0),
}
_OF_FEATURES = _COMMON | {"ragged_values": ("ragged", 0), "ragged_row_splits": ("ragged", 1)}
_OF_LISTS = _COMMON | {
    "dense_lengths": ("padded", 1),
    "ragged_values": ("ragged", 0),
    "ragged_outer_splits": ("ragged", 1),
    "ragged_inner_splits": ("ragged", 2),
}
_OUTER_SPLITS = "feature_list_ragged_outer_splits"


class _Unset(Handle):
    description = "the row splits of a single record, which TensorFlow leaves unset"


def _outputs(
    context: Context,
    grammar: ops.Grammar,
    features: Sequence[ops.FeatureSpec],
    records: Value | Handle,
    labels: Value | Handle | None,
    defaults: Sequence[Value | Handle],
    is_batch: bool,
) -> Outputs:
    tables = [("", _OF_FEATURES)]
    if grammar == "sequence_example":
        tables = [("context_", _OF_FEATURES), ("feature_list_", _OF_LISTS)]
    listed = {
        prefix + name: [
            (k, part)
            for k, feature in enumerate(features)
            if feature.layout in layouts and feature.is_list == is_list
        ]
        for is_list, (prefix, table) in enumerate(tables)
        for name, (layouts, part) in table.items()
    }
    port_of = {place: k for k, place in enumerate(x for group in listed.values() for x in group)}
    ports = [[port_of[k, part] for part in range(len(x.parts))] for k, x in enumerate(features)]
    node, op_type = context.frame.prefix + context.node.name, context.node.op
    parsing = Parsing(node, op_type, grammar, features, is_batch, records, labels, defaults)
    if (parts := parse(context, parsing, ports)) is None:
        return FAILED
    outputs: dict[str, list[Any]] = {
        name: [parts[k][n] for k, n in group] for name, group in listed.items()
    }
    if not is_batch and _OUTER_SPLITS in listed:
        outputs |= {_OUTER_SPLITS: [_Unset()] * len(listed[_OUTER_SPLITS])}
    return outputs


def _keys(*keys: Value | Handle) -> list[bytes]:
    arrays = [key.const for key in keys if isinstance(key, Value) and key.const is not None]
    texts = [text for array in arrays for text in array.ravel().tolist()]
    if len(arrays) < len(keys) or not all(isinstance(text, bytes) for text in texts):
        raise OpError("the keys of its features must be constant strings")
    return texts


def _require_as_many(keys: Sequence[bytes], *others: Sequence[object]) -> None:
    if any(len(other) != len(keys) for other in others):
        raise OpError("its keys, types and shapes differ in number")


def _sizes(key: bytes, shape: Shape) -> tuple[int, ...]:
    if shape is None or None in shape:
        raise OpError(f"the feature '{key.decode(errors='backslashreplace')}' has no known shape")
    return tuple(size or 0 for size in shape)


def _dense(
    keys: Sequence[bytes], types: Sequence[DType], shapes: Sequence[Shape], may_vary: bool = True
) -> Iterator[ops.FeatureSpec]:
    _require_as_many(keys, types, shapes)
    for key, dtype, shape in zip(keys, types, shapes):
        if may_vary and shape and shape[0] is None:
            yield ops.FeatureSpec(key, "padded", dtype, _sizes(key, shape[1:]))
        else:
            yield ops.FeatureSpec(key, "fixed", dtype, _sizes(key, shape))


def _dense_lists(
    keys: Sequence[bytes],
    types: Sequence[DType],
    shapes: Sequence[Shape],
    optional: Sequence[bytes],
) -> Iterator[ops.FeatureSpec]:
    for feature in _dense(keys, types, shapes, may_vary=False):
        yield feature._replace(
            layout="padded", is_list=True, is_required=feature.key not in optional
        )


def _sparse(
    keys: Sequence[bytes], types: Sequence[DType], is_list: bool = False
) -> Iterator[ops.FeatureSpec]:
    _require_as_many(keys, types)
    return (ops.FeatureSpec(key, "sparse", dtype, (), is_list) for key, dtype in zip(keys, types))


def _ragged(
    keys: Sequence[bytes], types: Sequence[DType], splits: Sequence[DType], is_list: bool = False
) -> Iterator[ops.FeatureSpec]:
    _require_as_many(keys, types, splits)
    for key, dtype, splits_type in zip(keys, types, splits):
        yield ops.FeatureSpec(key, "ragged", dtype, (), is_list, splits_type=splits_type)


def _is_batch(serialized: Value | Handle) -> bool:
    return isinstance(serialized, Handle) or serialized.rank > 0


@extractor("ParseExampleV2", irrelevant=["num_sparse"], limits=_CUT, takes_failed=True)
def parse_example_v2(
    serialized: Value | Handle,
    names: Value | Handle,
    sparse_keys: Value | Handle,
    dense_keys: Value | Handle,
    ragged_keys: Value | Handle,
    *dense_defaults: Value | Handle,
    Tdense: Sequence[DType],
    sparse_types: Sequence[DType],
    ragged_value_types: Sequence[DType],
    ragged_split_types: Sequence[DType],
    dense_shapes: Sequence[Shape],
    context: Context,
) -> Outputs:
    features = [
        *_dense(_keys(dense_keys), Tdense, dense_shapes),
        *_sparse(_keys(sparse_keys), sparse_types),
        *_ragged(_keys(ragged_keys), ragged_value_types, ragged_split_types),
    ]
    is_batch = _is_batch(serialized)
    grammar: ops.Grammar = "example" if is_batch else "single_example"
    return _outputs(context, grammar, features, serialized, names, dense_defaults, is_batch)


@extractor("ParseExample", limits=_CUT, takes_failed=True)
def parse_example(
    serialized: Value | Handle,
    names: Value | Handle,
    *keys_and_defaults: Value | Handle,
    Nsparse: int,
    Ndense: int,
    sparse_types: Sequence[DType],
    Tdense: Sequence[DType],
    dense_shapes: Sequence[Shape],
    context: Context,
) -> Outputs:
    keys, defaults = (
        _keys(*keys_and_defaults[: Nsparse + Ndense]),
        keys_and_defaults[Nsparse + Ndense :],
    )
    features = [
        *_dense(keys[Nsparse:], Tdense, dense_shapes),
        *_sparse(keys[:Nsparse], sparse_types),
    ]
    return _outputs(context, "example", features, serialized, names, defaults, is_batch=True)


@extractor("ParseSingleExample", irrelevant=["num_sparse"], limits=_CUT, takes_failed=True)
def parse_single_example(
    serialized: Value | Handle,
    *dense_defaults: Value | Handle,
    sparse_keys: Sequence[bytes],
    dense_keys: Sequence[bytes],
    sparse_types: Sequence[DType],
    Tdense: Sequence[DType],
    dense_shapes: Sequence[Shape],
    context: Context,
) -> Outputs:
    features = [*_dense(dense_keys, Tdense, dense_shapes), *_sparse(sparse_keys, sparse_types)]
    return _outputs(context, "single_example", features, serialized, None, dense_defaults, False)


_COUNTS = ["Ncontext_sparse", "Ncontext_dense", "Nfeature_list_sparse", "Nfeature_list_dense"]


@extractor("ParseSequenceExampleV2", irrelevant=_COUNTS, limits=_CUT, takes_failed=True)
def parse_sequence_example_v2(
    serialized: Value | Handle,
    debug_name: Value | Handle,
    sparse_keys: Value | Handle,
    dense_keys: Value | Handle,
    ragged_keys: Value | Handle,
    sparse_list_keys: Value | Handle,
    dense_list_keys: Value | Handle,
    ragged_list_keys: Value | Handle,
    missing_assumed_empty: Value,
    *defaults: Value | Handle,
    Tcontext_dense: Sequence[DType] = (),
    context_sparse_types: Sequence[DType] = (),
    context_ragged_value_types: Sequence[DType] = (),
    context_ragged_split_types: Sequence[DType] = (),
    context_dense_shapes: Sequence[Shape] = (),
    feature_list_dense_types: Sequence[DType] = (),
    feature_list_sparse_types: Sequence[DType] = (),
    feature_list_ragged_value_types: Sequence[DType] = (),
    feature_list_ragged_split_types: Sequence[DType] = (),
    feature_list_dense_shapes: Sequence[Shape] = (),
    context: Context,
) -> Outputs:
    keys = _keys(dense_list_keys)
    flags = missing_assumed_empty.constant("which lists may be missing").ravel().tolist()
    _require_as_many(keys, flags)
    optional = [key for key, flag in zip(keys, flags) if flag]
    ragged_list_types = feature_list_ragged_value_types, feature_list_ragged_split_types
    features = [
        *_dense(_keys(dense_keys), Tcontext_dense, context_dense_shapes, may_vary=False),
        *_sparse(_keys(sparse_keys), context_sparse_types),
        *_ragged(_keys(ragged_keys), context_ragged_value_types, context_ragged_split_types),
        *_dense_lists(keys, feature_list_dense_types, feature_list_dense_shapes, optional),
        *_sparse(_keys(sparse_list_keys), feature_list_sparse_types, is_list=True),
        *_ragged(_keys(ragged_list_keys), *ragged_list_types, is_list=True),
    ]
    is_batch = _is_batch(serialized)
    return _outputs(
        context, "sequence_example", features, serialized, debug_name, defaults, is_batch
    )


@extractor("ParseSequenceExample", irrelevant=_COUNTS, limits=_CUT, takes_failed=True)
def parse_sequence_example(
    serialized: Value | Handle,
    debug_name: Value | Handle,
    *defaults: Value | Handle,
    feature_list_dense_missing_assumed_empty: Sequence[bytes],
    context_sparse_keys: Sequence[bytes],
    context_dense_keys: Sequence[bytes],
    feature_list_sparse_keys: Sequence[bytes],
    feature_list_dense_keys: Sequence[bytes],
    context_sparse_types: Sequence[DType] = (),
    Tcontext_dense: Sequence[DType] = (),
    feature_list_dense_types: Sequence[DType] = (),
    context_dense_shapes: Sequence[Shape] = (),
    feature_list_sparse_types: Sequence[DType] = (),
    feature_list_dense_shapes: Sequence[Shape] = (),
    context: Context,
) -> Outputs:
    dense_lists = feature_list_dense_keys, feature_list_dense_types, feature_list_dense_shapes
    features = [
        *_dense(context_dense_keys, Tcontext_dense, context_dense_shapes, may_vary=False),
        *_sparse(context_sparse_keys, context_sparse_types),
        *_dense_lists(*dense_lists, feature_list_dense_missing_assumed_empty),
        *_sparse(feature_list_sparse_keys, feature_list_sparse_types, is_list=True),
    ]
    return _outputs(context, "sequence_example", features, serialized, debug_name, defaults, True)


@extractor(
    "ParseSingleSequenceExample",
    limits=f"{_CUT}; records are read as `ParseSequenceExample` reads them",
    takes_failed=True,
)
def parse_single_sequence_example(
    serialized: Value | Handle,
    missing_assumed_empty: Value | Handle,
    *rest: Value | Handle,
    Ncontext_sparse: int = 0,
    Ncontext_dense: int = 0,
    Nfeature_list_sparse: int = 0,
    Nfeature_list_dense: int = 0,
    context_sparse_types: Sequence[DType] = (),
    Tcontext_dense: Sequence[DType] = (),
    feature_list_dense_types: Sequence[DType] = (),
    context_dense_shapes: Sequence[Shape] = (),
    feature_list_sparse_types: Sequence[DType] = (),
    feature_list_dense_shapes: Sequence[Shape] = (),
    context: Context,
) -> Outputs:
    """Its keys are inputs, and so are the defaults and a name that follow them."""
    groups = []
    for count in Ncontext_sparse, Ncontext_dense, Nfeature_list_sparse, Nfeature_list_dense:
        groups.append(_keys(*rest[:count]))
        rest = rest[count:]
    sparse_keys, dense_keys, sparse_list_keys, dense_list_keys = groups
    dense_lists = dense_list_keys, feature_list_dense_types, feature_list_dense_shapes
    features = [
        *_dense(dense_keys, Tcontext_dense, context_dense_shapes, may_vary=False),
        *_sparse(sparse_keys, context_sparse_types),
        *_dense_lists(*dense_lists, _keys(missing_assumed_empty)),
        *_sparse(sparse_list_keys, feature_list_sparse_types, is_list=True),
    ]
    outputs = _outputs(context, "sequence_example", features, serialized, None, rest[:-1], False)
    if isinstance(outputs, dict):
        del outputs["feature_list_dense_lengths"]
    return outputs
