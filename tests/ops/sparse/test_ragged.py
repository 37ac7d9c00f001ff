"""Ragged tensors."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.errors import InferenceError
from mo_ext.testing import assert_converts, convert_function

VALUES = np.arange(1, 13, dtype=np.float32).reshape(6, 2)
OUTER, INNER = np.int64([0, 3, 3, 4]), np.int64([0, 2, 2, 5, 6])
VECTOR = tf.TensorSpec([None], tf.int64)


def nested(values, *splits):
    return tf.RaggedTensor.from_nested_row_splits(values, splits, validate=False)


def by_ids(values, ids, count):
    return tf.RaggedTensor.from_value_rowids(values, ids, count, validate=False)


def test_to_tensor_from_splits():
    def dense(values, outer, inner, width):
        one, two = nested(values, inner), nested(values, outer, inner)
        return (
            one.to_tensor(),
            one.to_tensor([-1.0, -2.0], shape=[6, 2, 2]),
            two.to_tensor(9.0),
            two.to_tensor(shape=[2, None, 4, None]),
            one.to_tensor(shape=tf.stack([-1, width, 2])),
        )

    assert_converts(dense, values=VALUES, outer=OUTER, inner=INNER, width=4)


def test_to_tensor_from_row_ids_and_mixed_partitions():
    def dense(values, ids, inner, outer_ids, outer, count):
        rows = by_ids(values, ids, count)
        return (
            rows.to_tensor(),
            by_ids(rows, outer_ids, 3).to_tensor(shape=[None, 2, 2, 2]),
            by_ids(nested(values, inner), outer_ids, 3).to_tensor(),
            nested(rows, outer).to_tensor(),
        )

    ids, outer_ids = np.int64([0, 0, 2, 2, 2, 3]), np.int64([0, 0, 0, 2])
    partitions = {"ids": ids, "inner": INNER, "outer_ids": outer_ids, "outer": OUTER}
    assert_converts(dense, values=VALUES, count=np.int64(4), **partitions)


@pytest.mark.parametrize(
    "values",
    [VALUES, np.int64([1, 2**40, 3, 4, -5, 6]), np.array(b"a b cd e f g".split(), object)],
    ids=["floats", "ids", "strings"],
)
def test_to_sparse_to_tensor_and_gather(values):
    def use(values, outer, inner, picks):
        two = nested(values, outer, inner)
        gathered = [
            tf.raw_ops.RaggedGather(
                params_nested_splits=[outer, inner],
                params_dense_values=values,
                indices=indices,
                OUTPUT_RAGGED_RANK=indices.shape.rank + 1,
            )
            for indices in (picks, picks[0], picks[1, 1])
        ]
        return two.to_sparse(), two.to_tensor(), gathered

    picks = [[2, 0, 1], [1, 0, 0]]
    assert_converts(use, values=values, outer=np.int32(OUTER), inner=np.int32(INNER), picks=picks)


@pytest.mark.parametrize(
    ("use", "node"),
    [
        (lambda x: x.to_tensor(), "RaggedTensorToTensor"),
        (lambda x: x.to_sparse(), "RaggedTensorToSparse"),
        (lambda x: tf.gather(x, tf.range(x.nrows())), "RaggedGather"),
    ],
    ids=["to_tensor", "to_sparse", "gather"],
)
def test_no_values_and_bad_splits(use, node):
    model = convert_function(
        lambda values, splits: use(nested(values, splits)),
        values=tf.TensorSpec([None], tf.int32),
        splits=VECTOR,
    )
    for splits in ([0, 2, 1, 3], [0, 1, 9], [-1, 3]):
        model.assert_raises_like_tensorflow(node, values=[1, 2, 3], splits=splits)
        model.assert_matches_tensorflow(values=[1, 2, 3], splits=[0, 0, 3, 3])
    for splits in ([0], [0, 0, 0]):
        model.assert_matches_tensorflow(values=[], splits=splits)


def test_no_row_ids():
    assert_converts(
        lambda x, ids: by_ids(x, ids, 2).to_tensor(1.0, shape=[2, 1]), x=[], ids=np.int64([])
    )


def test_bad_row_ids_and_bad_picks():
    def use(ids, picks):
        rows = by_ids([1.0, 2.0], ids, 2)
        return rows.to_tensor(), tf.gather(nested(VALUES, INNER), picks)

    model = convert_function(use, ids=VECTOR, picks=VECTOR)
    good = {"ids": [1, 1], "picks": []}
    for change in ({"ids": [1, 0]}, {"ids": [0, 2]}, {"picks": [4]}, {"picks": [-1]}):
        node = "RaggedTensorToTensor" if "ids" in change else "RaggedGather"
        model.assert_raises_like_tensorflow(node, **good | change)
        model.assert_matches_tensorflow(**good)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32])
def test_range(dtype):
    def ranges(starts, limits, deltas):
        scalars = tf.ragged.range(starts[0], limits[0], row_splits_dtype=tf.int32)
        return tf.ragged.range(starts, limits, deltas), tf.ragged.range(limits), scalars

    starts, limits, deltas = np.array([[0, 5, 9, 2], [7, 5, -1.5, 0], [2.5, 1, -3, 1]]).astype(
        dtype
    )
    assert_converts(ranges, starts=starts, limits=limits, deltas=deltas)


def test_range_of_nothing_and_of_bad_steps():
    vector = tf.TensorSpec([None], tf.int32)
    model = convert_function(lambda to, by: tf.ragged.range(0, to, by), to=vector, by=vector)
    model.assert_raises_like_tensorflow("RaggedRange", to=[3], by=[0])
    model.assert_raises_like_tensorflow("RaggedRange", to=[3, 4], by=[1])
    model.assert_matches_tensorflow(to=[], by=[])
    with pytest.raises(InferenceError, match="2\\^31 items"):
        model.run(to=[2**30] * 3, by=[1] * 3)
    model.assert_matches_tensorflow(to=[0, 2], by=[1, 1])


@pytest.mark.parametrize("ids", [[3, 0, 3], []], ids=["unsorted", "empty"])
def test_fill_empty_rows(ids):
    def fill(ids, values, nrows):
        return tf.raw_ops.RaggedFillEmptyRows(
            value_rowids=ids, values=values, nrows=nrows, default_value=9.0
        )

    assert_converts(fill, ids=np.int64(ids), values=VALUES[: len(ids), 0], nrows=np.int64(5))


@pytest.mark.parametrize("rows", [None, 4])
def test_repeats_become_row_ids(rows):
    def repeat(splits, x, counts):
        return tf.ragged.row_splits_to_segment_ids(splits), tf.repeat(x, counts, axis=0)

    model = convert_function(
        repeat,
        splits=tf.TensorSpec([rows and rows + 1], tf.int64),
        x=tf.TensorSpec([rows, 2]),
        counts=tf.TensorSpec([rows], tf.int32),
    )

    assert model.op_counts["RowIds"] == 2 and "Compress" not in model.op_counts
    model.assert_matches_tensorflow(splits=INNER, x=VALUES[:4], counts=[0, 3, -1, 1])
    model.assert_matches_tensorflow(splits=[0] * 5, x=VALUES[:4], counts=[0] * 4)


def test_the_first_split_matters_only_to_a_result_with_elements():
    def to_tensor(splits):
        return tf.RaggedTensor.from_row_splits([1, 2, 3], splits, validate=False).to_tensor()

    model = convert_function(to_tensor, splits=tf.TensorSpec([None], tf.int64))
    model.assert_raises_like_tensorflow("start at zero", splits=[1, 2, 3])
    for splits in ([1, 1, 1], [2], [0, 2]):
        model.assert_matches_tensorflow(splits=splits)


def test_only_load_crosses_and_counts_rows_that_fall():
    def use(rows, splits):
        tensor = tf.SparseTensor(tf.stack([rows, rows], 1), rows + 5, [3, 3])
        counts = tf.raw_ops.RaggedCountSparseOutput(
            splits=splits, values=rows + 1, weights=tf.zeros([0]), binary_output=False
        )
        return tf.ragged.cross_hashed([tensor, tensor], 100), tuple(counts)

    model = convert_function(use, rows=VECTOR, splits=VECTOR)
    model.assert_matches_tensorflow(rows=[0, 2, 2], splits=[0, 1, 3])
    model.assert_only_load_matches("not sorted", rows=[-1, 2, 1], splits=[0, 2, 1, 3])
