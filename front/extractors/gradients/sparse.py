"""Gradients of segment reductions over looked-up rows, and of ops on sparse tensors."""

from mo_ext import ops
from mo_ext.ir import I32, Value

from ...extractor import Extractor, extractor


def _entry_gradients(dy: Value, indices: Value, segment_ids: Value, name: str) -> Value:
    """For each looked-up row, its share of its segment's gradient."""
    ops.check_same_size(indices, 0, segment_ids, 0, "each index needs one segment id")
    if name != "Sum":
        counts = ops.count_ids(ops.as_index(segment_ids), ops.size(dy, 0, I32))
        weights = ops.cast(ops.maximum(counts, 1), dy.dtype)
        dy /= ops.expand_to_rank(weights if name == "Mean" else ops.Sqrt(weights), dy.rank)
    return ops.take(dy, segment_ids)


def _segment_gradients(name: str) -> list[Extractor]:
    @extractor(f"SparseSegment{name}Grad")
    def dense(dy: Value, indices: Value, segment_ids: Value, row_count: Value) -> Value:
        count, rows = ops.checked_size(row_count, "the number of rows"), ops.as_index(indices)
        ops.check_index(ops.outside(rows, count), "an index is out of range")
        entries = _entry_gradients(dy, indices, segment_ids, name)
        return ops.combine_rows(entries, rows, count, ops.zero_of(dy.dtype), "sum")

    @extractor(f"SparseSegment{name}GradV2")
    def sparse(dy: Value, indices: Value, segment_ids: Value, row_count: Value) -> dict[str, Value]:
        ops.check_index(ops.outside(ops.as_index(indices), row_count), "an index is out of range")
        order = ops.stable_order(ops.as_index(indices))
        rows, slots, _ = ops.Unique(ops.gather(indices, order)).outputs
        entries = ops.gather(_entry_gradients(dy, indices, segment_ids, name), order)
        count, zero = ops.size(rows, 0, I32), ops.zero_of(dy.dtype)
        sums = ops.combine_rows(entries, ops.cast(slots, I32), count, zero, "sum")
        return {"output": sums, "sorted_unique_indices": rows}

    return [dense, sparse]


SEGMENT_GRADIENTS = [form for name in ("Sum", "Mean", "SqrtN") for form in _segment_gradients(name)]


@extractor("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad")
def fill_empty_rows_gradient(places: Value, dy: Value) -> dict[str, Value]:
    is_filler = ops.equal(ops.count_ids(ops.as_index(places), ops.size(dy, 0, I32)), 0)
    return {
        "d_values": ops.take(dy, places),
        "d_default_value": ops.reduce_sum(ops.where(is_filler, dy, 0)),
    }


def _at_same_coordinates(dy: Value, indices: Value, wanted: Value) -> Value:
    """`dy` has a value for each of the distinct `indices`. Any other coordinates get zero."""
    ops.check_same_size(dy, 0, indices, 0, "each index needs one gradient")
    count = ops.size(indices, 0, I32)
    _, first_seen, _ = ops.UniqueSlices(ops.concat([indices, wanted]), 0).outputs
    places = ops.gather(ops.cast(first_seen, I32), ops.arange(ops.size(wanted, 0), I32) + count)
    return ops.gather(ops.with_spare_row(dy), ops.minimum(places, count))


_DISTINCT = "No coordinates repeat."


@extractor("SparseAddGrad", limits=_DISTINCT)
def sparse_add_gradient(dy: Value, a: Value, b: Value, sum_indices: Value) -> dict[str, Value]:
    return {
        "a_val_grad": _at_same_coordinates(dy, sum_indices, a),
        "b_val_grad": _at_same_coordinates(dy, sum_indices, b),
    }


@extractor("SparseSliceGrad", limits=_DISTINCT)
def sparse_slice_gradient(dy: Value, indices: Value, start: Value, sliced: Value) -> Value:
    return _at_same_coordinates(dy, sliced + start, indices)
