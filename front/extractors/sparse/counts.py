"""Counting the distinct values of each row, into a sparse tensor."""

from typing import NamedTuple

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, Value, dims

from ...extractor import extractor
from .histograms import Batch, batch_of_matrix, batch_of_splits, check_bins

_TYPES = ["output_type"]


class _Settings(NamedTuple):
    is_binary: bool
    shortest: int
    longest: int
    """Values from this one on are left out, unless it is negative."""


def _flat_weights(values: Value, weights: Value) -> Value:
    """Weights have the shape of the values, unless there are none."""
    differs = ops.const(True)
    if weights.rank == values.rank:
        differs = ops.reduce_any(ops.not_equal(ops.shape_of(weights), ops.shape_of(values)))
    ops.check(differs & (ops.size(weights) > 0), "the weights do not match the input")
    return ops.weights_for(ops.flatten(values), weights)


def _counted(
    values: Value, weights: Value, batch: Batch | None, settings: _Settings
) -> dict[str, Value]:
    check_bins(values)
    weights, values = _flat_weights(values, weights), ops.flatten(values)
    columns, is_kept = [batch.rows, values] if batch else [values], values >= 0
    if batch:
        ops.check(batch.nrows < 1, "there are no rows")
        is_kept &= ~ops.outside(batch.rows, batch.nrows)
    if settings.longest >= 0:
        is_kept &= ops.cast(values, I64) < settings.longest
    weights, *columns = (ops.compress(x, is_kept) for x in (weights, *columns))

    order = ops.stable_order(*columns)
    runs = ops.EntryRuns(
        ops.run_starts([ops.gather(key, order) for key in columns], ops.size(order, 0, I32))
    )
    firsts = ops.compress(order, runs.starts)
    if settings.is_binary:
        totals = ops.full_like(firsts, 1, weights.dtype)
    else:
        count, zero = ops.size(firsts, 0, I32), ops.zero_of(weights.dtype)
        totals = ops.combine_rows(ops.gather(weights, order), runs.ids, count, zero, "sum")

    found = [ops.cast(ops.gather(column, firsts), I64) for column in columns]
    width = ops.const(settings.longest)
    if settings.longest < 0:
        width = ops.maximum(ops.longest_row(found[-1]) + 1, settings.shortest)
    return {
        "output_indices": ops.stack(found, 1),
        "output_values": totals,
        "output_dense_shape": ops.vector([batch.nrows, width] if batch else [width]),
    }


@extractor("DenseCountSparseOutput", irrelevant=_TYPES)
def dense_count(
    values: Value, weights: Value, *, binary_output: bool, minlength: int = -1, maxlength: int = -1
) -> dict[str, Value]:
    if values.rank not in (1, 2):
        raise OpError("the input must be a vector or a matrix")
    batch = batch_of_matrix(values) if values.rank == 2 else None
    return _counted(values, weights, batch, _Settings(binary_output, minlength, maxlength))


@extractor("SparseCountSparseOutput", irrelevant=_TYPES)
def sparse_count(
    indices: Value,
    values: Value,
    dense_shape: Value,
    weights: Value,
    *,
    binary_output: bool,
    minlength: int = -1,
    maxlength: int = -1,
) -> dict[str, Value]:
    rank, problem = len(dense_shape.as_dims()), "the indices do not match the dense shape"
    if (indices.rank, values.rank, dense_shape.rank) != (2, 1, 1) or not rank:
        raise OpError("it takes a matrix of indices, a vector of values and a dense shape")
    if dims.differ(indices.shape[1], rank):
        raise OpError(problem)
    if indices.shape[1] != rank:
        ops.check_same_size(indices, 1, dense_shape, 0, problem)
        indices = ops.force_shape(indices, [ops.size(indices, 0), ops.const(rank)])
    ops.check_index(ops.outside(indices, dense_shape), "an index is out of range")
    rows = ops.one_for_each(values, ops.as_index(indices[:, 0]))
    batch = Batch(rows, ops.as_index(dense_shape[0])) if rank > 1 else None
    return _counted(values, weights, batch, _Settings(binary_output, minlength, maxlength))


@extractor(
    "RaggedCountSparseOutput",
    irrelevant=_TYPES,
    limits="On OpenVINO alone, unsorted row splits raise.",
)
def ragged_count(
    splits: Value,
    values: Value,
    weights: Value,
    *,
    binary_output: bool,
    minlength: int = -1,
    maxlength: int = -1,
) -> dict[str, Value]:
    count = ops.size(values, dtype=splits.dtype)
    is_loose = ops.not_equal(splits[:1], 0) | ops.not_equal(splits[-1:], count)
    ops.check(is_loose, "the row splits do not start at zero, or miss some values")
    batch = batch_of_splits(ops.minimum(ops.RunningMax(splits), count), values)
    return _counted(values, weights, batch, _Settings(binary_output, minlength, maxlength))
