"""Segment reductions, distinct elements, and partitioning and stitching."""

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, DType, Value

from ...extractor import Extractor, extractor


def _dense_reductions(name: str, combiner: ops.SegmentCombiner) -> list[Extractor]:
    def implied(data: Value, segment_ids: Value) -> Value:
        return ops.SegmentReduce(data, segment_ids, None, combiner, True, name in ("Max", "Min"))

    def counted(data: Value, segment_ids: Value, num_segments: Value) -> Value:
        return ops.SegmentReduce(data, segment_ids, num_segments, combiner, True)

    def unsorted(data: Value, segment_ids: Value, num_segments: Value) -> Value:
        return ops.SegmentReduce(data, segment_ids, ops.reshape(num_segments, []), combiner, False)

    forms = [
        extractor(f"Segment{name}")(implied),
        extractor(f"Segment{name}V2")(counted),
        extractor(f"UnsortedSegment{name}")(unsorted),
    ]
    return forms[:1] if combiner == "mean" else forms


def _sparse_reduction(name: str, combiner: ops.SegmentCombiner) -> Extractor:
    def extract(data: Value, indices: Value, ids: Value, count: Value | None = None) -> Value:
        return ops.SegmentReduce(ops.take(data, indices), ids, count, combiner, True)

    op_types = f"SparseSegment{name}", f"SparseSegment{name}WithNumSegments"
    return extractor(*op_types, irrelevant=["sparse_gradient"])(extract)


SEGMENT_REDUCTIONS = [
    *_dense_reductions("Sum", "sum"),
    *_dense_reductions("Mean", "mean"),
    *_dense_reductions("Max", "max"),
    *_dense_reductions("Min", "min"),
    *_dense_reductions("Prod", "prod"),
    _sparse_reduction("Sum", "sum"),
    _sparse_reduction("Mean", "mean"),
    _sparse_reduction("SqrtN", "sqrtn"),
]

_SLICE_LIMIT = "On OpenVINO alone, the slices along an axis must have a known size."


@extractor("UniqueWithCounts", "UniqueWithCountsV2", limits=_SLICE_LIMIT)
def unique_with_counts(
    x: Value, axis: Value | None = None, *, out_idx: DType = I32
) -> dict[str, Value]:
    axes = [] if axis is None else axis.constant("the axis").ravel().tolist()
    if len(axes) > 1:
        raise OpError("it takes one axis at most")
    along = ops.normal_axis(axes[0], x.rank) if axes else 0
    found = ops.UniqueSlices(x, along) if axes and x.rank != 1 else ops.Unique(x)
    values, inverse, counts = found.outputs
    return {"y": values, "idx": ops.cast(inverse, out_idx), "count": ops.cast(counts, out_idx)}


@extractor("Unique", "UniqueV2", limits=_SLICE_LIMIT)
def unique(x: Value, axis: Value | None = None, *, out_idx: DType = I32) -> dict[str, Value]:
    found = unique_with_counts(x, axis, out_idx=out_idx)
    return {"y": found["y"], "idx": found["idx"]}


@extractor("DynamicPartition")
def dynamic_partition(data: Value, partitions: Value, *, num_partitions: int) -> list[Value]:
    return list(ops.DynamicPartition(data, partitions, num_partitions).outputs)


@extractor("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch(*inputs: Value) -> Value:
    half = len(inputs) // 2
    return ops.DynamicStitch(inputs[:half], inputs[half:])
