"""Non-maximum suppression: the best boxes that overlap no better one too much."""

from collections.abc import Sequence

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import F32, I32, Value

from ...extractor import extractor
from ..array.sizes import with_length

_CORNERS = "a box needs four numbers"
_SCORES = "each box needs its score"
_TYPES = ["T_threshold"]


def _number(x: Value | float) -> Value:
    if isinstance(x, Value) and x.rank:
        raise OpError("sizes and thresholds must be scalars")
    return ops.cast(x, F32) if isinstance(x, Value) else ops.const(x, F32)


def _suppress(
    boxes: Value, scores: Value, most: Value, overlap: Value, least_score: Value, sigma: Value
) -> tuple[Value, Value]:
    """The rows `[batch, class, box]` that are taken, and their scores. See `NonMaxSuppression`."""
    ops.check(~((overlap >= 0) & (overlap <= 1)), "the threshold of overlap must lie in 0..1")
    ops.check(most < 0, "the number of boxes to take is negative")
    ops.check(sigma < 0, "sigma is negative")
    # A spare box that is never taken keeps the kernel's input from being empty.
    count = ops.size(scores, 2)
    boxes = ops.gather(ops.pad(boxes, [0] * 3, [0, 1, 0]), _positions(boxes, count), 1)
    scores = ops.pad(scores, [0] * 3, [0, 0, 1], -np.inf)
    # TensorFlow keeps a box whose overlap is the threshold itself, so this is the next float.
    limit = overlap + overlap * (2.0**-24 + 2.0**-47) + 1e-30
    limit = ops.where(sigma > 0, 2, limit)
    most = ops.minimum(ops.maximum(most, 0), ops.cast(count, I32))
    settings = (ops.maximum(most, 1), limit, least_score, ops.Relu(sigma))
    rows, values, taken = ops.NonMaxSuppression(boxes, scores, *settings).outputs
    length = ops.where(most > 0, ops.maximum(taken[0], 0), 0)
    return rows[:length], values[:length][:, 2]


def _positions(boxes: Value, count: Value) -> Value:
    return ops.minimum(ops.arange(count + 1, I32), ops.size(boxes, 1, I32))


def _suppress_one_class(
    boxes: Value, scores: Value, most: Value, *settings: Value | float
) -> tuple[Value, Value]:
    if boxes.rank != 2 or scores.rank != 1 or most.rank:
        raise OpError("it takes a matrix of boxes, a vector of scores and a number")
    ops.check_same_size(boxes, 0, scores, 0, _SCORES)
    batch = ops.expand_dims(ops.cast(with_length(boxes, 1, 4, _CORNERS), F32), 0)
    classes = ops.expand_dims(ops.cast(scores, F32), (0, 1))
    rows, values = _suppress(batch, classes, most, *map(_number, settings))
    return rows[:, 2], ops.cast(values, scores.dtype)


def _padded(x: Value, length: Value) -> Value:
    wanted = ops.maximum(length, 0)
    padded = ops.pad(x, [0], [1])
    return ops.gather(padded, ops.minimum(ops.arange(wanted, I32), ops.size(x, 0, I32)))


@extractor("NonMaxSuppression")
def non_max_suppression(
    boxes: Value, scores: Value, most: Value, *, iou_threshold: float = 0.5
) -> Value:
    return _suppress_one_class(boxes, scores, most, iou_threshold, np.finfo(F32).min.item(), 0)[0]


@extractor("NonMaxSuppressionV2", "NonMaxSuppressionV3", irrelevant=_TYPES)
def non_max_suppression_v3(
    boxes: Value, scores: Value, most: Value, overlap: Value, least_score: Value | None = None
) -> Value:
    least = least_score or np.finfo(F32).min.item()
    return _suppress_one_class(boxes, scores, most, overlap, least, 0)[0]


@extractor("NonMaxSuppressionV4", irrelevant=_TYPES)
def non_max_suppression_v4(
    boxes: Value,
    scores: Value,
    most: Value,
    overlap: Value,
    least_score: Value,
    *,
    pad_to_max_output_size: bool = False,
) -> dict[str, Value]:
    taken, _ = _suppress_one_class(boxes, scores, most, overlap, least_score, 0)
    return {
        "selected_indices": _padded(taken, most) if pad_to_max_output_size else taken,
        "valid_outputs": ops.size(taken, 0, I32),
    }


@extractor("NonMaxSuppressionV5")
def non_max_suppression_v5(
    boxes: Value,
    scores: Value,
    most: Value,
    overlap: Value,
    least_score: Value,
    sigma: Value,
    *,
    pad_to_max_output_size: bool = False,
) -> dict[str, Value]:
    taken, values = _suppress_one_class(boxes, scores, most, overlap, least_score, sigma)
    return {
        "selected_indices": _padded(taken, most) if pad_to_max_output_size else taken,
        "selected_scores": _padded(values, most) if pad_to_max_output_size else values,
        "valid_outputs": ops.size(taken, 0, I32),
    }


@extractor("NonMaxSuppressionWithOverlaps")
def non_max_suppression_with_overlaps(
    overlaps: Value, scores: Value, most: Value, overlap: Value, least_score: Value
) -> Value:
    if overlaps.rank != 2 or scores.rank != 1 or most.rank:
        raise OpError("it takes a square matrix, a vector of scores and a number")
    for axis in range(2):
        ops.check_same_size(overlaps, axis, scores, 0, _SCORES)
    ops.check(most < 0, "the number of boxes to take is negative")
    count = ops.size(scores, 0, I32)
    boxes = ops.arange(count + 1, I32)
    clashes = ops.pad(ops.cast(overlaps > _number(overlap), F32), [0, 0], [1, 1])
    clashes = ops.gather(clashes, ops.minimum(boxes, ops.size(overlaps, 0, I32)))
    last_column = ops.size(overlaps, 1, I32)

    def take_best(left: Value, turns: Value, turn: Value) -> Sequence[Value]:
        best = ops.ranked_positions(left, ops.const(1, I32), "max")
        is_best = ops.equal(boxes, best)
        goes = is_best | (ops.gather(clashes, ops.minimum(best[0], last_column), 1) > 0)
        return ops.where(goes, -np.inf, left), ops.where(is_best, turn, turns), turn + 1

    left = ops.pad(ops.where(scores > _number(least_score), scores, -np.inf), [0], [1], -np.inf)
    _, turns, taken = ops.while_loop(
        lambda left, _, turn: (turn < most) & ops.reduce_any(left > -np.inf),
        take_best,
        [left, ops.full_like(boxes, 0) + count, ops.const(0, I32)],
    )
    return ops.stable_order(turns)[:taken]


@extractor("CombinedNonMaxSuppression")
def combined_non_max_suppression(
    boxes: Value,
    scores: Value,
    most_a_class: Value,
    most: Value,
    overlap: Value,
    least_score: Value,
    *,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
) -> dict[str, Value]:
    if boxes.rank != 4 or scores.rank != 3 or most.rank or most_a_class.rank:
        raise OpError("it takes boxes of rank 4, scores of rank 3 and two numbers")
    for axis in range(2):
        ops.check_same_size(boxes, axis, scores, axis, _SCORES)
    ops.check((most < 1) | (most_a_class < 1), "the number of boxes to take is not positive")
    boxes = with_length(boxes, 3, 4, _CORNERS)
    (batch, count, classes), kinds = ops.sizes(scores, I32), ops.size(boxes, 2, I32)
    problem = "there must be one set of boxes, or one for each class"
    ops.check(ops.not_equal(kinds, 1) & ops.not_equal(kinds, classes), problem)
    if boxes.shape[2] != 1:
        boxes = ops.gather(boxes, ops.minimum(ops.arange(classes, I32), kinds - 1), 2)
    sets = ops.size(boxes, 2, I32)
    shared = classes if boxes.shape[2] == 1 else ops.const(1, I32)
    boxes = ops.reshape(ops.transpose(boxes, [0, 2, 1, 3]), [batch * sets, ops.size(boxes, 1), 4])
    by_class = ops.reshape(ops.transpose(scores, [0, 2, 1]), [batch * sets, shared, count])
    settings = _number(overlap), _number(least_score), _number(0)
    rows, values = _suppress(boxes, by_class, most_a_class, *settings)
    most = ops.maximum(ops.minimum(most, most_a_class * classes) if pad_per_class else most, 1)
    best, is_taken = _best_of_each_image(rows[:, 0] // sets, values, batch, most)
    rows, values = ops.pad(rows, [0, 0], [1, 0]), ops.pad(values, [0], [1])
    group, member, box = (ops.gather(rows[:, column], best) for column in range(3))
    spare_corners = ops.pad(ops.reshape(boxes, [-1, 4]), [0, 0], [1, 0])
    spare = ops.size(spare_corners, 0, I32) - 1
    corners = ops.gather(spare_corners, ops.where(is_taken, group * count + box, spare))
    return {
        "nmsed_boxes": ops.clamp(corners, 0, 1) if clip_boxes else corners,
        "nmsed_scores": ops.gather(values, best),
        "nmsed_classes": ops.cast(group % sets + member, F32),
        "valid_detections": ops.reduce_sum(ops.cast(is_taken, I32), 1),
    }


def _best_of_each_image(
    images: Value, scores: Value, batch: Value, most: Value
) -> tuple[Value, Value]:
    """`[batch, most]`: the best candidates, filled up with their count, and which are real."""
    is_own = ops.equal(ops.expand_dims(ops.arange(batch, I32), 1), images)
    ranked = ops.pad(ops.where(is_own, scores, -np.inf), [0, 0], [0, most], -np.inf)
    best = ops.ranked_positions(ranked, most, "max")
    is_taken = ops.GatherElements(ranked, best, 1) > -np.inf
    return ops.where(is_taken, best, ops.size(scores, 0, I32)), is_taken
