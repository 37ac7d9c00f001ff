"""The ops on sparse tensors, on sorted, unsorted, repeated and absent entries."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.errors import InferenceError
from mo_ext.testing import convert_function

raw = tf.raw_ops


def entries(indices, shape, name=""):
    values = np.cos(np.arange(len(indices)) + len(name)) * 9
    indices = np.reshape(indices, (len(indices), len(shape)))
    return {f"{name}indices": indices, f"{name}values": values, f"{name}shape": shape}


def specs(rank=2, dtype=tf.float32, name="", count=None, width=None):
    return {
        f"{name}indices": tf.TensorSpec([count, width], tf.int64),
        f"{name}values": tf.TensorSpec([count], dtype),
        f"{name}shape": tf.TensorSpec([rank], tf.int64),
    }


def random_entries(count, shape, name="", seed=0, is_sorted=False):
    indices = np.random.default_rng(seed).integers(0, shape, (count, len(shape))).tolist()
    return entries(sorted(indices) if is_sorted else indices, shape, name)


SORTED = entries([[0, 0], [0, 2], [2, 1], [2, 3], [3, 0]], [5, 4])
UNSORTED = entries([[3, 1], [0, 2], [3, 1], [0, 0], [1, 3]], [5, 4])
EMPTY = entries([], [5, 4])
CUBE = random_entries(12, [3, 2, 4])


def assert_converts_sparse(function, *cases, dtype=tf.float32):
    """Right on all cases with dynamic shapes, and on the first with static ones."""
    count, rank = cases[0]["indices"].shape
    model = convert_function(function, **specs(rank, dtype))
    for case in cases:
        model.assert_matches_tensorflow(**case)
    static = convert_function(function, **specs(rank, dtype, count=count, width=rank))
    static.assert_matches_tensorflow(**cases[0])
    return model


def on_tensor(function):
    return lambda indices, values, shape: function(tf.SparseTensor(indices, values, shape))


def fill(indices, values, shape):
    default = tf.constant("none") if values.dtype == tf.string else tf.cast(7, values.dtype)
    return tuple(
        raw.SparseFillEmptyRows(
            indices=indices, values=values, dense_shape=shape, default_value=default
        )
    )


def test_fill_empty_rows():
    many = random_entries(3000, [2000, 3])
    model = assert_converts_sparse(fill, UNSORTED, SORTED, EMPTY, entries([], [0, 4]), many)
    for bad in ([[5, 0]], [[1, 0], [-1, 0]]):
        model.assert_raises_like_tensorflow("SparseFillEmptyRows", **entries(bad, [5, 4]))
    model.assert_raises_like_tensorflow("SparseFillEmptyRows", **entries([[0, 0]], [0, 4]))
    model.assert_raises_like_tensorflow("SparseFillEmptyRows", **{**SORTED, "values": [1]})
    model.assert_matches_tensorflow(**UNSORTED)


@pytest.mark.parametrize("dtype", [tf.int64, tf.bool, tf.string])
def test_other_types_of_values(dtype):
    def rearrange(indices, values, shape):
        tensor = tf.SparseTensor(indices, values, shape)
        return (
            fill(indices, values, shape),
            tf.sparse.concat(1, [tensor, tensor]),
            tf.sparse.slice(tensor, [1, 0], [3, 3]),
            tf.sparse.to_dense(tensor, validate_indices=False),
        )

    values = {tf.int64: [2**40, -1, 5, 0, -(2**62)], tf.bool: [1, 0, 0, 1, 1]}
    case = {**UNSORTED, "values": values.get(dtype, [b"a", b"", b"bc", b"d", b"e"])}
    assert_converts_sparse(rearrange, case, EMPTY, dtype=dtype)


def test_fill_empty_rows_needs_no_rank():
    model = convert_function(fill, **specs(rank=None))
    for case in (CUBE, entries([[2], [0]], [4])):
        model.assert_matches_tensorflow(**case)


def test_the_rank_may_come_from_the_indices():
    def function(indices, values, shape):
        given = {"input_indices": indices, "input_values": values, "input_shape": shape}
        return tuple(raw.SparseReorder(**given)), fill(indices, values, shape)

    convert_function(function, **specs(None, width=3)).assert_matches_tensorflow(**CUBE)
    assumed = convert_function(function, **specs(None))
    assumed.assert_matches_tensorflow(**SORTED)
    with pytest.raises(RuntimeError, match=r"takes shape \[\?, 2\]"):
        assumed.run(**CUBE)


def test_to_dense():
    def unvalidated(indices, values, shape):
        return [
            tf.compat.v1.sparse_to_dense(indices, shape, values, -1.0, False),
            tf.compat.v1.sparse_to_dense(indices, shape, 3.0, 0.0, False),
            tf.compat.v1.sparse_to_dense(indices[:, 0], shape[:1], values, 0.0, False),
        ]

    assert_converts_sparse(unvalidated, UNSORTED, EMPTY, entries([], [0, 4]))
    model = assert_converts_sparse(on_tensor(tf.sparse.to_dense), SORTED, EMPTY)
    for indices in ([[1, 1], [0, 0]], [[1, 1], [1, 1]], [[0, 4]], [[-1, 0]]):
        model.assert_raises_like_tensorflow("SparseToDense", **entries(indices, [5, 4]))
    for shape in ([0, 4], [-1, 4]):
        model.assert_raises_like_tensorflow("SparseToDense", **entries([[0, 0]], shape))
    for run in (model.run, model.run_layers):
        with pytest.raises(InferenceError, match=r"SparseToDense: .* elements"):
            run(**entries([[0, 0]], [2**20, 2**20]))
    model.assert_matches_tensorflow(**SORTED)


def test_reshape():
    def reshapes(tensor):
        a, b, c = tf.unstack(tensor.dense_shape)
        shapes = ([-1], [a * b, c], [a, -1], [2, -1, 2], [a, 1, b, c, 1], [c, a, b])
        return [tf.sparse.reshape(tensor, tf.cast(shape, tf.int64)) for shape in shapes]

    assert_converts_sparse(on_tensor(reshapes), CUBE, entries([], [3, 2, 4]))


def test_reshape_to_a_shape_given_at_run_time():
    def reshape(indices, values, shape, new):
        return tf.sparse.reshape(tf.SparseTensor(indices, values, shape), new)

    model = convert_function(reshape, **specs(3), new=tf.TensorSpec([2], tf.int64))
    for new in ([5, 5], [-1, -1], [-2, -12], [0, -1], [7, -1]):
        model.assert_raises_like_tensorflow("SparseReshape", **CUBE, new=new)
    model.assert_raises_like_tensorflow(
        "SparseReshape", **entries([[0, 0, 0]], [0, 2, 4]), new=[3, 0]
    )
    for new in ([6, 4], [-1, 8], [24, -1]):
        model.assert_matches_tensorflow(**CUBE, new=new)
    model.assert_matches_tensorflow(**entries([], [0, 2, 4]), new=[3, 0])
    model.assert_matches_tensorflow(**random_entries(9, [2**10, 2**12, 2**20]), new=[-1, 2**21])


def test_reshape_to_the_same_shape_is_removed():
    def reshapes(tensor):
        rows, columns = tf.unstack(tensor.dense_shape)
        return [tf.sparse.reshape(tensor, [rows, last]) for last in (columns, -1)]

    model = assert_converts_sparse(on_tensor(reshapes), UNSORTED)
    assert "SparseReshape" not in model.op_counts
    model.assert_raises_like_tensorflow("SparseReshape_1", **entries([], [0, 4]))


def test_reorder_sorts_many_entries_of_a_huge_shape():
    many = random_entries(5000, [40, 2**31 - 2])
    outside = entries([[1, -5], [-1, 7], [1, -(2**31) + 1]], [1, 1])
    assert_converts_sparse(on_tensor(tf.sparse.reorder), many, UNSORTED, SORTED, EMPTY, outside)


def test_slice_split_and_concat():
    def rearrange(tensor):
        return (
            tf.sparse.slice(tensor, [1, 1], [3, 9]),
            tf.sparse.slice(tensor, [7, -1], [2, 3]),
            tf.sparse.split(tensor, 3, axis=0),
            tf.sparse.split(tensor, 2, axis=-1),
            tf.sparse.concat(-1, [tensor, tensor * 2.0]),
            tf.sparse.concat(0, [tensor, tensor * 2.0, tensor]),
        )

    model = assert_converts_sparse(on_tensor(rearrange), UNSORTED, SORTED, EMPTY)
    model.assert_raises_like_tensorflow("SparseSplit", **entries([[0, 0]], [2, 4]))


def test_reductions_and_softmax():
    def reductions(indices, values, shape):
        given = {"input_indices": indices, "input_values": values, "input_shape": shape}
        return [
            tf.nest.flatten(reduce(**given, reduction_axes=np.int32(axes), keep_dims=keep))
            for reduce, axes, keep in [
                (raw.SparseReduceSum, [1], False),
                (raw.SparseReduceSum, [0, 1, 2], False),
                (raw.SparseReduceMax, [-1, 0], True),
                (raw.SparseReduceMax, [], False),
                (raw.SparseReduceSumSparse, [0], True),
                (raw.SparseReduceSumSparse, [2, 1, 0], False),
                (raw.SparseReduceMaxSparse, [1], False),
            ]
        ], raw.SparseSoftmax(sp_indices=indices, sp_values=values * 20, sp_shape=shape)

    assert_converts_sparse(reductions, CUBE, entries([], [3, 2, 4]))


@pytest.mark.parametrize("dtype", [tf.float32, tf.int32])
def test_with_a_dense_operand(dtype):
    dense = tf.cast(np.arange(20).reshape(5, 4) * 2 - 7, dtype).numpy()

    def combine(indices, values, shape):
        tensor = tf.SparseTensor(indices, values, shape)
        given = {"sp_indices": indices, "sp_values": values, "sp_shape": shape}
        product = tf.sparse.sparse_dense_matmul
        return (
            tf.sparse.add(tensor, dense),
            raw.SparseDenseCwiseAdd(**given, dense=dense[0, 0]),
            raw.SparseDenseCwiseMul(**given, dense=dense[:, :1]),
            raw.SparseDenseCwiseDiv(**given, dense=dense[0]),
            product(tensor, dense, adjoint_a=True),
            product(tensor, dense, adjoint_b=True),
            product(tensor, dense.T[:, :1]),
        )

    model = assert_converts_sparse(combine, UNSORTED, EMPTY, dtype=dtype)
    model.assert_raises_like_tensorflow("SparseTensorDenseAdd", **entries([[0, 0]], [5, 3]))


@pytest.mark.parametrize("index", [[-1, 0], [5, 0], [0, 4], [0, -1]])
def test_a_product_raises_on_a_bad_index(index):
    product = on_tensor(lambda tensor: tf.sparse.sparse_dense_matmul(tensor, tf.ones([4, 3])))
    model = convert_function(product, **specs())
    model.assert_raises_like_tensorflow("MatMul", **entries([[1, 1], index], [5, 4]))


@pytest.mark.parametrize("dtype", [tf.float32, tf.int32])
def test_two_sparse_operands(dtype):
    def combine(indices, values, shape, b_indices, b_values, b_shape):
        a, b = (
            tf.SparseTensor(indices, values, shape),
            tf.SparseTensor(b_indices, b_values, b_shape),
        )
        sums = [tf.sparse.add(a, b, threshold) for threshold in (0, 5)]
        return sums, tf.sparse.maximum(a, b), tf.sparse.minimum(a, b)

    model = convert_function(combine, **specs(2, dtype), **specs(2, dtype, "b_"))
    for count, other in [(30, 25), (4, 0), (0, 4), (0, 0)]:
        a = random_entries(count, [3, 4], is_sorted=True)
        b = random_entries(other, [3, 4], "b_", seed=1, is_sorted=True)
        model.assert_matches_tensorflow(**a, **b)
    model.assert_raises_like_tensorflow("shapes", **SORTED, **b)
    model.assert_only_load_matches("not sorted", **UNSORTED, **random_entries(9, [5, 4], "b_"))

    static = convert_function(combine, **specs(2, dtype, "", 5, 2), **specs(2, dtype, "b_", 9, 2))
    static.assert_matches_tensorflow(**SORTED, **random_entries(9, [5, 4], "b_", is_sorted=True))


def test_operands_that_share_their_indices_need_no_order():
    def combine(tensor):
        other = tensor.with_values(4 - tensor.values * 2)
        return tf.sparse.add(tensor, other, 3), tf.sparse.minimum(tensor, other)

    model = assert_converts_sparse(on_tensor(combine), UNSORTED, EMPTY)
    assert "TopK" not in model.layer_counts


def test_only_load_takes_coordinates_beyond_32_bits():
    def rearrange(indices, values, shape):
        tensor = tf.SparseTensor(indices, values, shape)
        ordered = tf.sparse.reorder(tensor)
        return (
            tf.sparse.softmax(tensor),
            tf.sparse.concat(1, [tensor, ordered]),
            tf.sparse.add(ordered, tf.sparse.slice(ordered, [0, 0], shape)),
            tf.sparse.split(tensor, 3, axis=0),
            tf.sparse.reshape(tensor, [2**20, -1]),
            tf.sparse.reduce_sum(tensor, 1),
            tf.sparse.reduce_max(tensor, 0, output_is_sparse=True),
        )

    model = convert_function(rearrange, **specs())
    for count in (9, 3000):
        model.assert_only_load_matches("32 bits", **random_entries(count, [4, 2**50]))


def test_only_load_reshapes_entries_outside_the_shape():
    model = convert_function(on_tensor(lambda x: tf.sparse.reshape(x, [2, -1, 2])), **specs())
    model.assert_only_load_matches("out of range", **entries([[0, 9], [-3, 1], [7, 0]], [5, 4]))


def test_ignored_entries_leave_the_others_as_they_are():
    def consume(tensor):
        product = tf.sparse.sparse_dense_matmul(tensor, tf.ones([4, 3]))
        return tf.sparse.to_dense(tensor), product, tf.sparse.add(tensor, tf.ones([5, 4]))

    model = convert_function(on_tensor(consume), {"bad_indices": "ignore"}, **specs())
    indices = [[-1, 0], *SORTED["indices"], [1, 4], [5, 0]]
    results = model.run(indices=indices, values=[1, *SORTED["values"], 2, 3], shape=[5, 4])
    for got, expected in zip(results, model.run_tensorflow(**SORTED), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-5)


def test_a_reduction_follows_coordinates_that_spill_into_another_row():
    def reduced(indices, values):
        x = tf.SparseTensor(indices, values, [3, 2, 2, 2])
        return tf.sparse.reduce_sum(x, 3), tf.sparse.reduce_max(x, [1, 3], keepdims=True)

    specs = {"indices": tf.TensorSpec([None, 4], "int64"), "values": tf.TensorSpec([None])}
    model, values = convert_function(reduced, **specs), [1, 2, 4, 8, 16]
    spilling = [[0, 0, 2, 0], [0, 1, 0, 0], [0, 1, 0, 1], [1, 0, -1, 0], [2, -1, 1, 7]]

    model.assert_only_load_matches("out of range", indices=spilling, values=values)
    model.assert_raises_like_tensorflow("SparseReduce", indices=[[2, 1, 2, 0]], values=[1])
    model.assert_matches_tensorflow(indices=np.clip(spilling, 0, 1), values=values)
