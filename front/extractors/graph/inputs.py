"""Nodes that bring data into a graph. The model is cut at those that iterate."""

from collections.abc import Sequence

from mo_ext.errors import OpError
from mo_ext.ir import I64, DType, Value

from ...extractor import Handle, extractor
from ...files import DataType, Shape
from ...importer import Context
from ...interface.cuts import tensor_names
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
