"""Completes the shapes of placeholders from what their readers force on them."""

from collections.abc import Iterator, Mapping

from ..files import Shape, Tensor, node_of, with_port
from ..topology import Nodes, producer
from .input_spec import DimSpec
from .inputs import USUAL_SPARSE_RANK, Sizes, stored_sizes

_SCALAR, _VECTOR, _MATRIX = (), (None,), (None, None)
_IMAGES, _VOLUMES = (None,) * 4, (None,) * 5
_SPARSE = {0: _MATRIX, 1: _VECTOR, 2: _VECTOR}
_SPARSE_MATRIX = {0: (None, 2), 1: _VECTOR, 2: (2,)}

# The only shapes that TensorFlow takes on some ports of some ops.
_FORCED_BY_FAMILY: list[tuple[str, Mapping[int, Shape]]] = [
    ("MatMul", {0: _MATRIX, 1: _MATRIX}),
    ("AvgPool MaxPool DepthwiseConv2dNative LRN DepthToSpace SpaceToDepth", {0: _IMAGES}),
    ("Conv2D ExtractImagePatches", {0: _IMAGES}),
    ("ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor", {0: _IMAGES, 1: (2,)}),
    ("AvgPool3D MaxPool3D Conv3D", {0: _VOLUMES}),
    ("Unique UniqueWithCounts InvertPermutation StringSplit StringSplitV2", {0: _VECTOR}),
    # The newer two also take one record, but exporters who state no rank mean a batch.
    ("ParseExample ParseSequenceExample ParseExampleV2 ParseSequenceExampleV2", {0: _VECTOR}),
    ("ParseSingleExample ParseSingleSequenceExample", {0: _SCALAR}),
    ("Switch TopKV2 ExpandDims", {1: _SCALAR}),
    ("If StatelessIf Case StatelessCase Assert", {0: _SCALAR}),
    ("Range", {0: _SCALAR, 1: _SCALAR, 2: _SCALAR}),
    ("OneHot", {1: _SCALAR, 2: _SCALAR, 3: _SCALAR}),
    ("ReverseSequence BiasAdd SegmentSum SegmentMean SegmentMax SegmentMin", {1: _VECTOR}),
    ("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", {1: _VECTOR, 2: _VECTOR}),
    ("CTCGreedyDecoder CTCBeamSearchDecoder", {0: (None,) * 3, 1: _VECTOR}),
    ("SparseTensorDenseMatMul", {**_SPARSE_MATRIX, 3: _MATRIX}),
    ("SparseFillEmptyRows", {**_SPARSE, 3: _SCALAR}),
    ("SparseAdd SparseReorder SparseSlice SparseSoftmax SparseTensorDenseAdd", _SPARSE),
    ("SparseReduceSum SparseReduceMax SparseReduceSumSparse SparseReduceMaxSparse", _SPARSE),
    ("SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv", _SPARSE),
    ("SparseReshape", {0: _MATRIX, 1: _VECTOR, 2: _VECTOR}),
    ("SparseToDense", {1: _VECTOR, 3: _SCALAR}),
]
_FORCED = {op: ports for family, ports in _FORCED_BY_FAMILY for op in family.split()}
# The port of the dense shape, in the ops that take a sparse tensor's indices first.
_DENSE_SHAPE_PORTS = {op: 2 for op, ports in _FORCED.items() if ports.items() >= _SPARSE.items()}
_DENSE_SHAPE_PORTS |= {"SparseReshape": 1, "SparseToDense": 1}
_KEEP_SHAPE = ("Identity", "Cast", "StopGradient", "Snapshot", "Neg", "Abs", "Relu", "Log1p")


def complete_shapes(nodes: Nodes, shapes: dict[str, Sizes | None]) -> dict[tuple[str, str], bool]:
    """Fill in `shapes`, which are those of placeholders by tensor name.

    Returns the indices and the dense shape of each sparse input, and whether its rank is assumed.
    """
    pairs: dict[tuple[str, str], bool] = {}  # and whether a reader needs to know the rank
    for tensor in _asserted_scalars(nodes):
        if tensor in shapes:
            shapes[tensor] = shapes[tensor] or ()
    for node in nodes.values():
        forced = _FORCED.get(node.op)
        if forced is None or max(forced) >= len(node.inputs):
            continue
        for port, shape in forced.items():
            if (tensor := _source(nodes, node.inputs[port])) in shapes:
                shapes[tensor] = _filled(shapes[tensor], shape)
        if port := _DENSE_SHAPE_PORTS.get(node.op, 0):
            pair = _source(nodes, node.inputs[0]), _source(nodes, node.inputs[port])
            pairs[pair] = pairs.get(pair) or node.op != "SparseFillEmptyRows"

    found = {}
    for (indices, dense_shape), needs_rank in pairs.items():
        columns, length = (_shape(nodes, shapes, tensor) for tensor in (indices, dense_shape))
        if len(columns) != 2 or len(length) != 1:
            continue
        rank = next((size for size in (columns[1], length[0]) if isinstance(size, int)), None)
        if indices in shapes:
            found[indices, dense_shape] = needs_rank and rank is None and dense_shape in shapes
            rank = USUAL_SPARSE_RANK if found[indices, dense_shape] else rank
        for tensor, shape in (indices, (None, rank)), (dense_shape, (rank,)):
            if tensor in shapes:
                shapes[tensor] = _filled(shapes[tensor], shape)
    return found


def _asserted_scalars(nodes: Nodes) -> Iterator[str]:
    """The tensors whose rank is asserted to be zero, as `parse_single_example` does."""
    for node in nodes.values():
        equal = producer(nodes, node) if node.op == "Assert" else None
        if equal and equal.op == "Equal":
            rank, wanted = producer(nodes, equal), producer(nodes, equal, 1)
            value = wanted.attrs.get("value") if wanted and wanted.op == "Const" else None
            is_zero = isinstance(value, Tensor) and not value.shape and value.array() == 0
            if is_zero and rank and rank.op == "Rank" and rank.inputs:
                yield _source(nodes, rank.inputs[0])


def _source(nodes: Nodes, reference: str) -> str:
    """The tensor from which `reference` has its shape."""
    for _ in range(16):
        node = nodes.get(node_of(reference))
        if node is None or node.op not in _KEEP_SHAPE or not node.inputs:
            break
        reference = node.inputs[0]
    return with_port(reference)


def _shape(nodes: Nodes, shapes: dict[str, Sizes | None], tensor: str) -> Sizes:
    node = nodes.get(node_of(tensor))
    stored = node.attrs.get("value") if node and node.op == "Const" else None
    return stored.shape if isinstance(stored, Tensor) else shapes.get(tensor) or ()


def _filled(known: Sizes | None, forced: Shape) -> Sizes | None:
    if known is None or forced is None:
        return known or stored_sizes(forced)
    if len(known) != len(forced):
        return known  # for the reader to refuse
    return tuple(b if a == DimSpec() and b is not None else a for a, b in zip(known, forced))
