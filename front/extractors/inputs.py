"""Nodes that bring data into a graph. The model is cut at those that parse or iterate."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count

from mo_ext.errors import OpError
from mo_ext.ir import DType, Parameter, Value

from ..cuts import tensor_names
from ..examples import Examples
from ..extractor import Handle, extractor
from ..files import DataType, Shape
from ..importer import FAILED, Context
from ..input_spec import InputSpec
from ..inputs import Declared, missing_rank, stored_sizes

_CUT = "the model is cut here, and its results become the IR's inputs"


@extractor("Placeholder", "PlaceholderV2", irrelevant=["dtype", "shape"])
def placeholder(*, context: Context) -> Value:
    """Only a placeholder that could not become an input is ever converted."""
    raise OpError(f"it {missing_rank(context.node.name)}")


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


class Unusable(Handle):
    """A component of an iterator that cannot be an input as it is. Few graphs read them all."""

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
    if context.frame.prefix:
        raise OpError("an iterator inside a function is not supported")
    note = f"Cut at the iterator '{context.node.name}': its components are the inputs."
    context.frame.importer.inputs.notes.append(note)
    return list(
        map(_component, [context] * len(output_types), count(), output_types, output_shapes)
    )


def _component(context: Context, port: int, dtype: DataType, shape: Shape) -> Value | Handle:
    tensor, inputs = f"{context.node.name}:{port}", context.frame.importer.inputs
    if tensor in context.frame.given:
        return FAILED  # The user's own input stands in for it.
    if dtype is DataType.variant:
        return Unusable(tensor, "holds a sparse or ragged tensor; cut after it with --input")
    if shape is None:
        return Unusable(tensor, missing_rank(tensor))
    declared = Declared(dtype.numpy, stored_sizes(shape))
    value = inputs.add(tensor_names(tensor), tensor, declared, InputSpec())
    if isinstance(value, Parameter):
        inputs.optional.add(value)
    return value
