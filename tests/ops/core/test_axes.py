"""Ops that work along axes, with constant parameters and with run-time ones."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.testing import assert_converts, convert_function

raw = tf.raw_ops
CUBE = np.random.default_rng(0).standard_normal((3, 4, 6), "float32")
NAN, INF = np.nan, np.inf
EDGES = np.float32([[1, NAN, 3], [NAN, 1, 1], [-INF] * 3, [INF] * 3, [2, -INF, 2], [NAN] * 3])
REDUCTIONS = [raw.Sum, raw.Prod, raw.Mean, raw.Max, raw.Min, raw.EuclideanNorm]
ANY_CUBE = tf.TensorSpec([None] * 3)


def integers(*shape):
    return tf.TensorSpec(shape, tf.int32)


def assert_converts_both_ways(function, x, **parameters):
    """With the parameters as constants, and as inputs of known shape."""
    assert_converts(lambda x: function(x, **parameters), x=x)
    specs = {name: integers(*np.shape(value)) for name, value in parameters.items()}
    for shape in (x.shape, [None] * x.ndim):
        model = convert_function(function, x=tf.TensorSpec(shape, x.dtype), **specs)
        model.assert_matches_tensorflow(x=x, **parameters)


@pytest.mark.parametrize("keep_dims", [False, True])
def test_reductions(keep_dims):
    def reduced(x, axes):
        logical = [f(input=x > -1, axis=axes, keep_dims=keep_dims) for f in (raw.All, raw.Any)]
        return logical, [f(input=x, axis=axes, keep_dims=keep_dims) for f in REDUCTIONS]

    assert_converts_both_ways(reduced, CUBE, axes=[-1, 0])


@pytest.mark.parametrize(
    "x",
    [EDGES, EDGES[:, :0], EDGES[:0], np.int32([[-7, 0, 2], [5, 5, 1]]), np.zeros((2, 0), "int32")],
    ids=["edges", "no columns", "no rows", "integers", "no integers"],
)
def test_reductions_at_the_edges(x):
    assert_converts(lambda x: [f(input=x, axis=1) for f in REDUCTIONS], x=x)


@pytest.mark.parametrize("x", [EDGES, EDGES[:0], np.int64([[2**40, 2**40 + 1, 3]]), EDGES > 1])
def test_first_extreme_wins(x):
    assert_converts(lambda x: (tf.argmax(x, 1), tf.argmin(x, -1, tf.int32)), x=x)


def test_ops_along_one_axis():
    def along(x, axis):
        return (
            tf.argmax(x, axis),
            tf.cumsum(x, axis, exclusive=True, reverse=True),
            tf.expand_dims(x, axis),
            tf.concat([x, -x], axis),
            raw.Concat(concat_dim=axis % 3, values=[x, x]),
            tf.split(x, 2, axis),
            tf.split(x, [1, -1, 0, 2], axis),
            raw.GatherV2(params=x, indices=[[3, 0]], axis=axis),
            raw.GatherV2(params=x, indices=2, axis=axis),
        )

    assert_converts_both_ways(along, CUBE, axis=-2)


def test_running_products_and_log_sums():
    def running(x):
        log_sums = raw.CumulativeLogsumexp(x=x, axis=0, exclusive=True, reverse=True)
        return tf.math.cumprod(x, 1), log_sums

    assert_converts(running, x=CUBE[0])
    assert_converts(running, x=np.float32([[0, -INF], [2, -INF], [-1, 3]]))


def test_rearrangements():
    def moved(x, order, widths, shifts, axes):
        return (
            tf.transpose(x, order),
            raw.ConjugateTranspose(x=x, perm=order),
            tf.math.invert_permutation(order),
            tf.pad(x, widths),
            tf.pad(x, widths, constant_values=x[0, 0, 0]),
            tf.pad(x, widths, "REFLECT"),
            tf.pad(x, widths, "SYMMETRIC"),
            tf.roll(x, shifts, axes),
            tf.reverse(x, axes),
            raw.Reverse(tensor=x, dims=tf.greater(order, 0)),
            tf.reverse_sequence(x, tf.add(order, 2), seq_axis=2, batch_axis=0),
            tf.tile(x, order),
            tf.unstack(x, 4, axis=1),
            tf.shape_n([x, x[0]]),
        )

    widths = [[0, 2], [3, 1], [0, 0]]
    assert_converts_both_ways(
        moved, CUBE, order=[2, 0, 1], widths=widths, shifts=[-7, 1], axes=[-1, 0]
    )


@pytest.mark.parametrize("step", [2, -2])
def test_strides(step):
    def cut(x, step, at):
        updated = raw.TensorStridedSliceUpdate(
            input=x, begin=[at], end=[0], strides=[step], value=x[0], end_mask=1
        )
        return x[::step], x[:, at::step], x[..., -9:at:step], x[at, :, 99:-99:step], updated

    assert_converts_both_ways(cut, CUBE, step=step, at=-1)


def test_updates_of_rows():
    def updated(x, rows):
        kinds = raw.InplaceUpdate, raw.InplaceAdd, raw.InplaceSub
        return [f(x=raw.DeepCopy(x=x + k), i=rows, v=x * 2) for k, f in enumerate(kinds)]

    assert_converts(updated, x=CUBE, rows=[2, -1, 3])


def test_tensors_made_from_sizes():
    def made(x, shape, count):
        return (
            tf.fill(shape, x[0]),
            tf.broadcast_to(x[:1], shape),
            raw.Empty(shape=shape, dtype=tf.int32, init=True),
            tf.broadcast_dynamic_shape(shape, [4, 1, 1]),
            tf.unravel_index([5, 0, 3], shape),
            tf.unravel_index(count, shape),
            raw.LinSpace(start=x[0], stop=x[1], num=count),
            raw.LinSpace(start=x[0], stop=x[1], num=count // 5),
            tf.range(x[0], x[1], 0.1),
            tf.histogram_fixed_width(x, [0.0, 2.5], count),
            tf.histogram_fixed_width(tf.cast(x, tf.int32), [0, 10], count),
        )

    x = np.float32([0.25, 1.5, -4, 2.5, 0.5, 9, 1])
    assert_converts_both_ways(made, x, shape=[2, 3], count=5)


BAD = {
    "Fill": (lambda x, v: tf.fill(v, 1.0), [2, -1, 1]),
    "Tile": (tf.tile, [1, -1, 1]),
    "BroadcastTo": (tf.broadcast_to, [3, 5, 6]),
    "Reshape": (tf.reshape, [5, -1, 1]),
    "transpose": (tf.transpose, [0, 0, 1]),
    "Sum": (lambda x, v: tf.reduce_sum(x, v, True), [0, 1, 3]),
    "split": (lambda x, v: tf.split(x, v, 2), [3, 3, 3]),
    "Pad": (lambda x, v: tf.pad(x, tf.stack([v, v], 1)), [0, -1, 0]),
    "MirrorPad": (lambda x, v: tf.pad(x, tf.stack([v, v], 1), "REFLECT"), [3, 0, 0]),
    "InvertPermutation": (lambda x, v: tf.math.invert_permutation(v), [0, 9, 1]),
    "ReverseSequence": (lambda x, v: tf.reverse_sequence(x, v, 1, 0), [0, 5, 1]),
    "range": (lambda x, v: tf.range(v[0], v[1], v[2]), [0, 5, 0]),
    "strided_slice": (lambda x, v: x[:: v[0]], [0, 0, 0]),
    "ArgMax": (lambda x, v: tf.argmax(x[: v[0]]), [0, 0, 0]),
}
GOOD = {"BroadcastTo": [3, 4, 6], "Reshape": [2, -1, 3], "split": [1, -1, 2], "range": [0, 5, 2]}


@pytest.mark.parametrize("node", BAD)
def test_bad_parameters_raise_and_leave_the_model_usable(node):
    function, bad = BAD[node]
    model = convert_function(lambda x, v: function(x, v), x=ANY_CUBE, v=integers(3))

    model.assert_raises_like_tensorflow(node, x=CUBE, v=bad)
    model.assert_matches_tensorflow(x=CUBE, v=GOOD.get(node, [2, 0, 1]))


def test_a_range_that_runs_the_wrong_way_allocates_nothing():
    scalar = tf.TensorSpec([], tf.int32)
    model = convert_function(
        lambda to, by: (tf.range(to), tf.range(0, to, by)), to=scalar, by=scalar
    )
    model.assert_raises_like_tensorflow("does not lead", to=-(2**31) + 1, by=1)
    model.assert_raises_like_tensorflow("range_1", to=3, by=-1)
    model.assert_matches_tensorflow(to=5, by=2)


def test_rearranging_nothing():
    def moved(x):
        padded = tf.pad(x, [[1, 0], [0, 1], [0, 0]], constant_values=2)
        mirrored = tf.pad(x, [[0, 0], [1, 1], [0, 0]], "SYMMETRIC")
        return padded, mirrored, tf.roll(x, 1, 0), tf.reverse(x, [0]), tf.split(x, 2, 1)

    assert_converts(moved, x=CUBE[:0])


def test_plain_shape_ops():
    def mixed(x):
        checked = [tf.Assert(tf.reduce_all(~tf.math.is_nan(x)), ["no NaN"]), tf.no_op()]
        with tf.control_dependencies(checked):
            alike = raw.ZerosLike(x=x), raw.OnesLike(x=x), raw.Rank(input=x)
        return alike, tf.squeeze(x[:1], 0), raw.Gather(params=x, indices=[2, 0])

    assert_converts(mixed, x=CUBE)


def test_run_time_axes_of_nothing():
    def along(x, axis):
        totals = tf.reduce_max(x, axis), tf.math.cumprod(x, axis), tf.cumsum(x, axis)
        return totals, tf.concat([x, x], axis), tf.nn.log_softmax(x), x[:, :: axis + 1]

    assert_converts(along, x=CUBE[:0], axis=0)
    assert_converts(along, x=CUBE[:0], axis=1)


def test_arithmetic_on_a_filled_tensor_keeps_its_empty_axis():
    assert_converts(lambda shape, x: tf.fill(shape, 2.0) + x, shape=[2, 0], x=1.0)


@pytest.mark.parametrize("index", [-1, 6])
def test_unravelling_an_index_out_of_range_raises(index):
    model = convert_function(
        lambda indices: tf.unravel_index(indices, [2, 3]), indices=tf.TensorSpec([None], tf.int32)
    )
    model.assert_raises_like_tensorflow("UnravelIndex", indices=[3, index])
