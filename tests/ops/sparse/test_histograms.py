"""Buckets and counts."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.testing import assert_converts, convert_function

BINS = np.int32([[1, 7, 1], [0, 3, 1]])
WEIGHTS = np.float32([[0.5, 2, 3], [-1, 0, 4]])
EDGES = [-np.inf, -1e12, -0.5, 0, 0, 1.5, 2**24 + 2, 2**24 + 4, 2**31, 2**40, 1e30]


@pytest.mark.parametrize(
    "x",
    [
        np.float32([[np.nan, np.inf, -np.inf], [0, -0.5, 1.4999]]),
        np.float64([-3, 1.5, 1e35]),
        np.int32([-(2**31), -1, 0, 1, 2, *range(2**24, 2**24 + 5), 2**31 - 65, 2**31 - 64]),
        np.int64([-(2**63), -(10**12), 1, 2**31 - 64, 2**40 - 2**15 - 1, 2**40 - 2**15, 2**62]),
        np.float32([]),
    ],
    ids=["float32", "float64", "int32", "int64", "empty"],
)
def test_bucketize(x):
    def buckets(x):
        return [tf.raw_ops.Bucketize(input=x, boundaries=edges) for edges in (EDGES, [1], [])]

    assert_converts(buckets, x=x)


def test_bucketize_of_floats_is_one_op():
    model = convert_function(
        lambda x: tf.raw_ops.Bucketize(input=x, boundaries=[0, 1]), x=tf.TensorSpec([None])
    )
    assert model.op_counts == {"Bucketize": 1}


@pytest.mark.parametrize(
    ("low", "high", "bins"), [(0, 1, 10), (0, 1, 1), (-1, 1, 20), (0.1, 0.7, 6), (3, 10, 35)]
)
def test_histogram_of_values_on_the_edges(low, high, bins):
    edges = np.linspace(low, high, bins + 1).astype(np.float32)
    x = np.concatenate(
        [edges, np.nextafter(edges, np.float32(-np.inf)), np.float32([-np.inf, np.inf])]
    )
    assert_converts(lambda x: tf.histogram_fixed_width(x, np.float32([low, high]), bins), x=x)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float64])
@pytest.mark.parametrize(("high", "bins"), [(10, 30), (9, 21), (49, 147), (70, 100)])
def test_histogram_of_whole_numbers(dtype, high, bins):
    x = np.arange(-2, high + 3).astype(dtype)
    assert_converts(lambda x: tf.histogram_fixed_width(x, dtype([0, high]), bins), x=x)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_a_histogram_of_a_varying_range_is_right_or_raises_on_openvino(dtype):
    x = tf.TensorSpec([None], dtype)
    model = convert_function(
        lambda x, ends, bins: tf.histogram_fixed_width(x, ends, bins),
        x=x,
        ends=tf.TensorSpec([2], dtype),
        bins=tf.TensorSpec([], tf.int32),
    )
    model.assert_matches_tensorflow(x=np.arange(-25, 105), ends=[-20, 100], bins=4)
    model.assert_matches_tensorflow(x=[-1, 0, 1, 2, 4, 8, 9, 10], ends=[0, 9], bins=21)
    model.assert_only_load_matches("near an edge", x=[1, 3, 6], ends=[0, 9], bins=21)


def bincounts(bins, size, weights, binary=False):
    flat, flat_weights = tf.reshape(bins, [-1]), tf.reshape(weights, [-1])
    shape = tf.shape(bins, tf.int64)
    places = tf.where(tf.ones_like(bins))
    common = {"size": size, "binary_output": binary}
    listed = {"values": flat, "weights": flat_weights, **common}
    return (
        tf.raw_ops.Bincount(
            arr=tf.cast(bins, tf.int32), size=tf.cast(size, tf.int32), weights=weights
        ),
        tf.raw_ops.DenseBincount(input=bins, weights=weights, **common),
        tf.raw_ops.DenseBincount(input=flat, weights=flat_weights, **common),
        tf.raw_ops.SparseBincount(indices=places, dense_shape=shape, **listed),
        tf.raw_ops.SparseBincount(indices=places[:, :1], dense_shape=shape[:1], **listed),
        tf.raw_ops.RaggedBincount(splits=tf.range(shape[0] + 1) * shape[1], **listed),
    )


def test_weighted_bincounts():
    assert_converts(bincounts, bins=BINS, size=4, weights=WEIGHTS)


@pytest.mark.parametrize("binary", [False, True])
def test_plain_bincounts(binary):
    def counts(bins, size):
        return bincounts(bins, size, tf.zeros([0], tf.int64), binary)

    assert_converts(counts, bins=np.int64(BINS), size=np.int64(4))


def test_bincounts_of_nothing_and_of_bad_input():
    model = convert_function(
        bincounts,
        bins=tf.TensorSpec([None, None], tf.int32),
        size=tf.TensorSpec([], tf.int32),
        weights=tf.TensorSpec([None, None]),
    )
    good = {"bins": BINS, "size": 4, "weights": []}
    for change in ({"bins": -BINS}, {"size": -1}, {"weights": [[1.0]]}):
        model.assert_raises_like_tensorflow("Bincount", **good | change)
        model.assert_matches_tensorflow(**good)
    model.assert_matches_tensorflow(**good | {"size": 0})
    model.assert_matches_tensorflow(**good | {"bins": np.zeros((2, 0))})


def test_load_finds_the_edges_of_a_histogram_whose_range_varies():
    specs = {"x": tf.TensorSpec([None]), "span": tf.TensorSpec([2])}
    model = convert_function(lambda x, span: tf.histogram_fixed_width(x, span, 49), **specs)
    edges = np.linspace(0.1, 7.3, 50, dtype="float32")
    feeds = {"x": [*edges, *np.nextafter(edges, -1), *np.nextafter(edges, 9)], "span": [0.1, 7.3]}

    np.testing.assert_array_equal(model.run(**feeds), model.run_tensorflow(**feeds))
