"""Segment reductions, distinct elements, and partitioning and stitching."""

import numpy as np
import pytest
import tensorflow as tf
from support import spec

from mo_ext.testing import assert_converts, convert_function

RNG = np.random.default_rng(0)
FLOATS = RNG.normal(size=(6, 2, 3)).astype(np.float32)
SORTED = np.array([1, 1, 1, 3, 4, 4])
WIDE = 2**40


def sorted_reductions(data, ids):
    names = "sum", "mean", "max", "min", "prod"
    return [getattr(tf.math, f"segment_{x}")(data, ids) for x in names]


def unsorted_reductions(data, ids, count):
    names = "sum", "max", "min", "prod"
    return [getattr(tf.math, f"unsorted_segment_{x}")(data, ids, count) for x in names]


def sparse_reductions(data, indices, ids, count):
    kinds = tf.sparse.segment_sum, tf.sparse.segment_mean, tf.sparse.segment_sqrt_n
    return [kind(data, indices, ids, num_segments=n) for kind in kinds for n in (None, count)]


@pytest.mark.parametrize(
    "data",
    [
        FLOATS,
        np.float32([1, np.nan, 2, -np.inf, np.inf, 3]),
        np.int32([[-7, 2**24 + 1], [1, 1], [2, 1], [3, 4], [-5, 9], [2, 2]]),
        np.int64([-7, 1, 2, 3, -5, 2]),
    ],
    ids=["floats", "not finite", "int32", "int64"],
)
def test_dense_reductions(data):
    def both(data, ids, mixed, count):
        return sorted_reductions(data, ids), unsorted_reductions(data, mixed, count)

    assert_converts(both, data=data, ids=SORTED, mixed=[3, 3, -1, 0, 1, 1], count=5)


@pytest.mark.parametrize("ids", [2, [[0, 2]] * 6], ids=["scalar", "matrix"])
def test_unsorted_ids_of_other_ranks(ids):
    assert_converts(unsorted_reductions, data=FLOATS, ids=ids, count=3)


def test_extremes_of_wide_constants_keep_every_bit():
    def extremes(x):
        data, ids = np.int64([WIDE, WIDE + 1, -WIDE, -WIDE - 1]), [0, 0, 2, 2]
        ordered = [kind(data, ids) for kind in (tf.math.segment_min, tf.math.segment_max)]
        unsorted = tf.math.unsorted_segment_min, tf.math.unsorted_segment_max
        return x + 1, ordered, [kind(data, ids, 3) for kind in unsorted]

    assert_converts(extremes, x=[1.0])


def test_sparse_reductions():
    assert_converts(sparse_reductions, data=FLOATS, indices=[5, 0, 5, 2, 1, 1], ids=SORTED, count=7)


def test_reductions_of_nothing_and_of_bad_ids():
    def everything(data, indices, ids, count):
        rows = tf.gather(FLOATS[:, 0], indices)
        sparse = sparse_reductions(data, indices, ids, count)
        return sparse, sorted_reductions(rows, ids), unsorted_reductions(rows, ids, count)

    vector = spec(tf.int64, None)
    model = convert_function(
        everything, data=spec(tf.float32, None), indices=vector, ids=vector, count=spec(tf.int32)
    )
    good = {"data": [1, 2], "indices": [1, 0], "ids": [0, 2], "count": 3}
    for node, change in (
        ("SegmentSum", {"ids": [2, 0]}),
        ("SegmentSum", {"ids": [-1, 0]}),
        ("is out of range", {"ids": [0, 3]}),
        ("SegmentSum", {"ids": [0]}),
        ("SparseSegmentSum", {"indices": [0, 2]}),
        ("SegmentSum", {"count": -1}),
    ):
        model.assert_raises_like_tensorflow(node, **good | change)
        model.assert_matches_tensorflow(**good)
    for count in (0, 2):
        model.assert_matches_tensorflow(data=[1], indices=[], ids=[], count=count)


def test_ignored_segment_ids_are_skipped():
    model = convert_function(
        lambda ids: tf.math.unsorted_segment_sum([1.0, 2.0, 4.0], ids, 2),
        {"bad_indices": "ignore"},
        ids=spec(tf.int32, 3),
    )
    assert model.run(ids=[1, 9, 1])[0].tolist() == [0, 5]


def test_counted_reductions_match_the_unsorted_ones():
    # TensorFlow has no CPU kernel for these, and defines them by the same rules.
    def counted(data, ids):
        kinds = [getattr(tf.raw_ops, f"Segment{x}V2") for x in ("Sum", "Max", "Min", "Prod")]
        return [kind(data=data, segment_ids=ids, num_segments=6) for kind in kinds]

    model = convert_function(counted, data=spec(tf.float32, None, 2, 3), ids=spec(tf.int32, None))
    for got, want in zip(
        model.run(data=FLOATS, ids=SORTED), unsorted_reductions(FLOATS, SORTED, 6)
    ):
        np.testing.assert_allclose(got, want, 1e-5)


@pytest.mark.parametrize(
    "pool",
    [
        np.int32([5, -3, 2**24, 2**24 + 1, 2**31 - 1, -(2**31)]),
        np.int64([7, WIDE + 7, -WIDE + 7, -1, 2**63 - 1, -(2**63)]),
        np.float32([1.5, np.nan, 0, -0.0, np.inf, -np.inf, -2]),
        np.array([b"", b"a", b"ab", b"ba", b"a rather long word"], object),
    ],
    ids=["int32", "int64", "float32", "string"],
)
def test_unique(pool):
    def distinct(x):
        return tf.unique(x), tf.unique_with_counts(x, tf.int64)

    assert_converts(distinct, x=RNG.choice(pool, 12))
    model = convert_function(distinct, x=spec(tf.as_dtype(pool.dtype), None))
    for count in (1000, 0, 1):
        model.assert_matches_tensorflow(x=RNG.choice(pool, count))


def test_unique_slices():
    def distinct(x):
        x = tf.reshape(x, [-1, 3])
        rows = tf.raw_ops.UniqueWithCountsV2(x=x, axis=[0])
        columns = tf.raw_ops.UniqueV2(x=tf.transpose(x), axis=[-1])
        return rows, columns, tf.raw_ops.UniqueV2(x=x[:, 0], axis=np.int32([]))

    assert_converts(distinct, x=RNG.integers(0, 2, 60).astype(np.int32))


@pytest.mark.parametrize("partitions", [1, [2, 0, 0, 2, 2, 0], [[0, 1]] * 6])
def test_partition(partitions):
    assert_converts(lambda x, to: tf.dynamic_partition(x, to, 3), x=FLOATS, to=partitions)


def test_stitch_lets_the_last_of_repeats_win():
    def stitch(a, b, c, x):
        data = [x[0, 0], x[1], x[2:4]]
        parallel = tf.raw_ops.ParallelDynamicStitch(indices=[c], data=data[2:])
        return tf.dynamic_stitch([a, b, c], data), parallel

    assert_converts(stitch, a=5, b=[4, 1], c=[[3, 1], [0, 2]], x=FLOATS)


def test_partition_and_stitch_of_nothing_and_of_bad_positions():
    def shuffle(x, to, at):
        return tf.dynamic_partition(x, to, 2), tf.dynamic_stitch([at], [x])

    vector = spec(tf.int32, None)
    model = convert_function(shuffle, x=vector, to=vector, at=vector)
    good = {"x": [7, 8], "to": [1, 1], "at": [1, 0]}
    for change in ({"to": [0, 2]}, {"to": [-1, 0]}, {"to": [0]}, {"at": [-1, 0]}, {"at": [0]}):
        node = "DynamicPartition" if "to" in change else "Dynamic"
        model.assert_raises_like_tensorflow(node, **good | change)
        model.assert_matches_tensorflow(**good)
    model.assert_matches_tensorflow(x=[], to=[], at=[])


def test_only_load_reduces_wide_integers():
    def everything(data, ids):
        scatters = tf.tensor_scatter_nd_add, tf.tensor_scatter_nd_max
        scattered = [scatter(data, ids[:, None], data[::-1]) for scatter in scatters]
        return sorted_reductions(data, ids), unsorted_reductions(data, ids, 6), scattered

    model = convert_function(everything, data=spec(tf.int64, None), ids=spec(tf.int64, None))
    data = [WIDE + 1, -(2**62) - 1, 6, 2**63 - 1, -WIDE, 3]
    model.assert_only_load_matches("32 bits", data=data, ids=SORTED)


def test_only_load_has_doubles_and_slices_of_any_size():
    def everything(data, ids):
        return (
            sorted_reductions(data, ids),
            unsorted_reductions(data, ids, 6),
            tf.raw_ops.UniqueWithCountsV2(x=data, axis=[1]),
            tf.raw_ops.Bucketize(input=data, boundaries=[0.5, 1, 2]),
            tf.histogram_fixed_width(data, [data[0, 1], 1 + 1e-12], 3),
        )

    model = convert_function(
        everything, data=spec(tf.float64, None, None), ids=spec(tf.int64, None)
    )
    data = np.float64([[1 - 1e-12, -2e-12 + 1, 1 - 1e-12, 1], [1e300, -0.0, 1e300, 3]] * 3)
    assert model.converted.needs_load
    for got, want in zip(
        *(run(data=data, ids=SORTED) for run in (model.run, model.run_tensorflow))
    ):
        np.testing.assert_allclose(got, want, rtol=1e-14, strict=True)


def test_halves_and_short_ids():
    def everything(data, ids):
        scattered = tf.scatter_nd(ids[:, None], data, [5]), tf.one_hot(tf.cast(ids, tf.uint8), 4)
        return unsorted_reductions(data, ids, 6), tf.unique(data), scattered

    model = convert_function(everything, data=spec(tf.float16, None), ids=spec(tf.int32, None))
    for got, want in zip(
        *(run(data=[1, -2, 1], ids=[3, 0, 3]) for run in (model.run, model.run_tensorflow))
    ):
        np.testing.assert_array_equal(got, want, strict=True)
