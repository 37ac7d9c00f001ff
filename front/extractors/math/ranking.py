"""The greatest elements, places in sorted rows, and greedy decoding."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, I64, INT32_MAX, INT32_MIN, DType, Value, dims

from ...extractor import extractor

_RANKING_LIMIT = "On OpenVINO alone, NaN and integers beyond 32 bits raise."


def _first_k(x: Value, k: Value, mode: Literal["max", "min"]) -> Sequence[Value]:
    """The `k` greatest or least of each row, and their positions."""
    if not x.rank or k.rank:
        raise OpError("the input must have an axis, and the count must be a scalar")
    k, length = ops.as_index(k), ops.size(x, -1, I32)
    ops.check((k < 0) | (k > length), "k is negative or more than a row's length")
    return ops.Ranked(x, ops.maximum(ops.minimum(k, length), 0), mode).outputs


@extractor("TopKV2", irrelevant=["sorted", "Tk"], limits=_RANKING_LIMIT)
def top_k_v2(x: Value, k: Value, *, index_type: DType = I32) -> dict[str, Value]:
    values, positions = _first_k(x, k, "max")
    return {"values": values, "indices": ops.cast(positions, index_type)}


@extractor("TopK", irrelevant=["sorted"], limits=_RANKING_LIMIT)
def top_k(x: Value, *, k: int) -> dict[str, Value]:
    found: dict[str, Value] = top_k_v2(x, ops.const(k, I32))
    return found


@extractor("NthElement", limits=_RANKING_LIMIT)
def nth_element(x: Value, n: Value, *, reverse: bool = False) -> Value:
    ops.check(n < 0, "n is negative")
    last = _first_k(x, n + 1, "max" if reverse else "min")[0][..., -1:]
    # The sum of one element, or of none on a call that is going to raise.
    return ops.reduce_sum(last, -1)


@extractor("InTopKV2")
def in_top_k_v2(predictions: Value, targets: Value, k: Value) -> Value:
    if (predictions.rank, targets.rank, k.rank) != (2, 1, 0):
        raise OpError("it takes a matrix of predictions, a vector of targets and a scalar k")
    targets, predictions = ops.as_rows(targets, predictions, "each row needs one target")
    is_target = ops.equal(ops.arange(ops.size(predictions, 1), I32), ops.as_index(targets)[:, None])
    score = ops.reduce_sum(ops.where(is_target, predictions, 0), 1, keep_dims=True)
    better = ops.reduce_sum(ops.cast(predictions > score, I32), 1)
    is_finite = ops.reduce_all(ops.Abs(predictions) < np.inf, 1)
    return ops.reduce_any(is_target, 1) & is_finite & (better < ops.as_index(k))


@extractor("InTopK")
def in_top_k(predictions: Value, targets: Value, *, k: int) -> Value:
    found: Value = in_top_k_v2(predictions, targets, ops.const(k))
    return found


def _search(rows: Value, values: Value, counts_equal: bool) -> Value:
    """How many elements of its sorted row lie below each value, or at it if `counts_equal`."""
    if (rows.rank, values.rank) != (2, 2):
        raise OpError("both inputs must be matrices")
    fits = all(x.is_float or x.within(INT32_MIN, INT32_MAX) for x in (rows, values))
    if fits and rows.shape[0] == values.shape[0] == 1:
        return ops.Bucketize(values, rows[0], counts_equal)
    ops.check_same_size(rows, 0, values, 0, "the inputs differ in their number of rows")
    rows, values = rows[: ops.size(values, 0)], values[: ops.size(rows, 0)]
    length = ops.size(rows, 1, I32)
    # The runtime's search takes no 64-bit integers, so find each bit of the answer in turn.
    padded = ops.concat([ops.full([ops.size(rows, 0), 1], 0, rows.dtype), rows], 1)
    found = ops.full_like(values, 0, I32)
    for bit in reversed(range(int(min(dims.upper_bound(rows.shape[1]), INT32_MAX)).bit_length())):
        further = ops.minimum(found + (1 << bit), length)
        element = ops.GatherElements(padded, further, 1)
        found = ops.where(~(values < element) if counts_equal else element < values, further, found)
    return found


@extractor("LowerBound")
def lower_bound(rows: Value, values: Value, *, out_type: DType = I32) -> Value:
    return ops.cast(_search(rows, values, counts_equal=False), out_type)


@extractor("UpperBound")
def upper_bound(rows: Value, values: Value, *, out_type: DType = I32) -> Value:
    return ops.cast(_search(rows, values, counts_equal=True), out_type)


@extractor("CTCGreedyDecoder")
def ctc_greedy_decoder(
    logits: Value, lengths: Value, *, merge_repeated: bool = False, blank_index: int = -1
) -> dict[str, Value]:
    if (logits.rank, lengths.rank) != (3, 1):
        raise OpError("it takes logits of rank 3 and a vector of lengths")
    steps, _, classes = ops.sizes(logits, I32)
    blank = classes + blank_index if blank_index < 0 else ops.const(blank_index, I32)
    ops.check(ops.outside(blank, classes), "the blank index is out of range")
    ops.check(ops.equal(steps, 0), "there are no time steps")
    ops.check(lengths > steps, "a sequence is longer than the logits")
    by_row = ops.transpose(logits, [1, 0, 2])
    lengths, by_row = ops.as_rows(lengths, by_row, "each sequence needs one length")

    best = ops.reduce_max(by_row, 2, keep_dims=True)
    labels = ops.where(by_row < best, classes, ops.arange(classes, I32))
    labels = ops.reduce_over(ops.ReduceMin, labels, 2)
    is_live = ops.arange(steps, I32) < lengths[:, None]
    kept = is_live & ops.not_equal(labels, blank)
    if merge_repeated:
        kept &= ops.not_equal(labels, ops.pad(labels, [0, 1], [0, 0], -1)[:, :-1])
    ones = ops.cast(kept, I32)
    columns = ops.compress(ops.CumSum(ones, 1, exclusive=True), kept)
    longest = ops.longest_row(ops.reduce_sum(ones, 1))
    return {
        "decoded_indices": ops.stack([ops.argwhere(kept)[:, 0], ops.cast(columns, I64)], 1),
        "decoded_values": ops.cast(ops.compress(labels, kept), I64),
        "decoded_shape": ops.vector([ops.size(lengths), longest]),
        "log_probability": -ops.reduce_sum(ops.where(is_live, best[..., 0], 0), 1, keep_dims=True),
    }
