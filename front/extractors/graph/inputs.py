"""Nodes that bring data into a graph. The model is cut at those that parse or iterate."""

from __future__ import annotations

from collections.abc import Sequence

from mo_ext.errors import OpError
from mo_ext.ir import I64, DType, Value

from ...extractor import Handle, extractor
from ...files import DataType, Shape
from ...importer import Context
from ...interface.cuts import tensor_names
from ...interface.examples import Examples
from ...interface.input_spec import DimSpec, InputSpec
from ...interface.inputs import USUAL_SPARSE_RANK, Declared, missing_rank, stored_sizes
from ...interface.iterators import yields_batches

_CUT = "the model is cut here, and its results become the IR's inputs"


@extractor("Placeholder", "PlaceholderV2", irrelevant=["dtype", "shape"])
def placeholder(*, context: Context) -> Value:
    fed: Value | None = context.frame.given.get(f"{context.node.name}:0")
    if fed is None:
        raise OpError(f"it {missing_rank(context.node.name)}")
    return fed


@extractor("PlaceholderWithDefault", irrelevant=["dtype", "shape"])
def placeholder_with_default(input: Value | Handle) -> Value | Handle:
    return input


def _keys(keys: Sequence[Value | Handle]) -> list[str]:
    arrays = [key.const for key in keys if isinstance(key, Value) and key.const is not None]
    texts = [text for array in arrays for text in array.ravel().tolist()]
    if len(arrays) < len(keys) or not all(isinstance(text, bytes) for text in texts):
        raise OpError("the keys of its features must be constant strings")
    return [text.decode(errors="backslashreplace") for text in texts]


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
) -> dict[str, list[Value]]:
    examples = Examples(context, serialized, isinstance(serialized, Handle) or serialized.rank > 0)
    parsed = examples.parse(
        _keys([sparse_keys]), sparse_types, _keys([dense_keys]), Tdense, dense_shapes
    )
    return parsed | examples.ragged(_keys([ragged_keys]), ragged_value_types, ragged_split_types)


@extractor(
    "ParseSequenceExampleV2",
    irrelevant=[
        *("Ncontext_sparse", "Nfeature_list_sparse", "Nfeature_list_dense"),
        *("feature_list_ragged_value_types", "feature_list_ragged_split_types"),
    ],
    limits=f"{_CUT}; no ragged feature lists",
    takes_failed=True,
)
def parse_sequence_example(
    serialized: Value | Handle,
    debug_name: Value | Handle,
    sparse_keys: Value | Handle,
    dense_keys: Value | Handle,
    ragged_keys: Value | Handle,
    sparse_list_keys: Value | Handle,
    dense_list_keys: Value | Handle,
    ragged_list_keys: Value | Handle,
    *defaults: Value | Handle,
    Tcontext_dense: Sequence[DType] = (),
    context_sparse_types: Sequence[DType] = (),
    context_ragged_value_types: Sequence[DType] = (),
    context_ragged_split_types: Sequence[DType] = (),
    context_dense_shapes: Sequence[Shape] = (),
    feature_list_dense_types: Sequence[DType] = (),
    feature_list_sparse_types: Sequence[DType] = (),
    feature_list_dense_shapes: Sequence[Shape] = (),
    context: Context,
) -> dict[str, list[Value]]:
    if _keys([ragged_list_keys]):
        raise OpError("ragged feature lists are not supported")
    examples = Examples(context, serialized, isinstance(serialized, Handle) or serialized.rank > 0)
    fixed = examples.parse(
        _keys([sparse_keys]),
        context_sparse_types,
        _keys([dense_keys]),
        Tcontext_dense,
        context_dense_shapes,
    )
    fixed |= examples.ragged(
        _keys([ragged_keys]), context_ragged_value_types, context_ragged_split_types
    )
    lists = examples.parse(
        _keys([sparse_list_keys]),
        feature_list_sparse_types,
        _keys([dense_list_keys]),
        feature_list_dense_types,
        feature_list_dense_shapes,
        has_steps=True,
    )
    groups = ("context", fixed), ("feature_list", lists)
    return {f"{kind}_{name}": parts for kind, group in groups for name, parts in group.items()}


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
) -> dict[str, list[Value]]:
    keys = _keys(keys_and_defaults[: Nsparse + Ndense])
    examples = Examples(context, serialized, is_batch=True)
    return examples.parse(keys[:Nsparse], sparse_types, keys[Nsparse:], Tdense, dense_shapes)


@extractor("ParseSingleExample", irrelevant=["num_sparse"], limits=_CUT, takes_failed=True)
def parse_single_example(
    serialized: Value | Handle,
    *dense_defaults: Value | Handle,
    sparse_keys: Sequence[str],
    dense_keys: Sequence[str],
    sparse_types: Sequence[DType],
    Tdense: Sequence[DType],
    dense_shapes: Sequence[Shape],
    context: Context,
) -> dict[str, list[Value]]:
    examples = Examples(context, serialized, is_batch=False)
    return examples.parse(sparse_keys, sparse_types, dense_keys, Tdense, dense_shapes)


class Component(Handle):
    """A part of an iterator's element that is no input as it stands. Few graphs read them all."""

    def __init__(self, tensor: str, problem: str) -> None:
        self.description = f"'{tensor}', which {problem}"


@extractor("IteratorGetNext", "IteratorGetNextSync", limits=_CUT)
def iterator_get_next(
    iterator: Value | Handle | None = None,
    *,
    output_types: Sequence[DataType],
    output_shapes: Sequence[Shape],
    context: Context,
) -> list[Value | Handle]:
    importer, name = context.frame.importer, context.node.name
    if context.frame.prefix:
        raise OpError("an iterator inside a function is not supported")
    importer.inputs.notes.append(f"Cut at the iterator '{name}': the inputs are its components.")
    batch = DimSpec(name="batch") if yields_batches(importer.model.graph, name) else DimSpec()
    components: list[Value | Handle] = []
    for port, (dtype, shape) in enumerate(zip(output_types, map(stored_sizes, output_shapes))):
        if dtype is DataType.variant or shape is None:
            problem = "is packed" if dtype is DataType.variant else missing_rank(f"{name}:{port}")
            components.append(Component(f"{name}:{port}", problem))
        else:
            sizes = (batch, *shape[1:]) if shape[:1] == (DimSpec(),) else shape
            components.append(_component(context, port, Declared(dtype.numpy, sizes)))
    return components


@extractor(
    "DeserializeSparse", irrelevant=["Tserialized"], limits="only straight after an iterator"
)
def deserialize_sparse(
    serialized_sparse: Value | Handle, *, dtype: DType, context: Context
) -> dict[str, Value]:
    if not isinstance(serialized_sparse, Component):
        raise OpError("only the sparse tensors of an iterator can be unpacked")
    name, recorded = context.node.name, context.node.recorded_shapes or [None]
    dense_shape = stored_sizes(recorded[-1]) or (DimSpec(),)
    inputs = context.frame.importer.inputs
    if dense_shape == (DimSpec(),) and f"{name}:2" not in context.frame.given:
        dense_shape = (USUAL_SPARSE_RANK,)
        inputs.note_assumed_rank(f"{name}:0", f"{name}:2")
    parts = {
        "sparse_indices": Declared(I64, (DimSpec(), *dense_shape)),
        "sparse_values": Declared(dtype, (DimSpec(),)),
        "sparse_shape": Declared(I64, dense_shape),
    }
    sparse = {
        part: _component(context, port, declared, has_batch=False)
        for port, (part, declared) in enumerate(parts.items())
    }
    return sparse | {"sparse_shape": inputs.batched_extent(f"{name}:2", sparse["sparse_shape"])}


def _component(context: Context, port: int, declared: Declared, has_batch: bool = True) -> Value:
    tensor, inputs = f"{context.node.name}:{port}", context.frame.importer.inputs
    value: Value | None = context.frame.given.get(tensor)
    if value is None:
        value = inputs.add(tensor_names(tensor), tensor, declared, InputSpec(), has_batch)
        inputs.optional.add(value)
    return value
