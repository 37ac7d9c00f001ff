"""Each primitive on padded tensors, at every filling from empty to full."""

import numpy as np
import pytest
import tensorflow as tf
from static_models import convert_static, poisoned

from mo_ext.runtime.openvino import padded_calls

MATRIX = tf.TensorSpec([None, None], tf.float32)
WEIGHTS = np.random.default_rng(0).standard_normal((3, 3)).astype(np.float32)
SHAPES = [(5, 4), (3, 2), (1, 1), (1, 4), (5, 1), (2, 3)]
EMPTY_SHAPES = [(0, 2), (3, 0), (0, 0)]


@pytest.fixture(autouse=True)
def poison(monkeypatch):
    """A caller of the bare IR may leave anything in the padding."""
    monkeypatch.setattr(padded_calls, "_padded", poisoned)


def draw(shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def integers(x):
    return tf.cast(x * 3, tf.int32)


def shapes(x):
    rows, columns = tf.unstack(tf.shape(x))
    return (
        tf.shape(x),
        tf.transpose(x),
        tf.reshape(x, [-1]),
        tf.reshape(x, [columns, rows]),
        tf.reshape(tf.stack([x, -x], 2), [rows * 2, columns]),
        tf.reshape(tf.stack([x, -x, x]), [rows, 3, columns]),
        tf.tile(x, [2, 3]),
        tf.fill([rows, 2], 1.5),
        tf.range(rows),
        tf.range(columns, -2, -2),
        tf.broadcast_to(tf.reduce_sum(x, 1, keepdims=True), [rows, columns]),
    )


def cuts_and_joins(x):
    rows = tf.shape(x)[0]
    return (
        tf.concat([x, -x], 0),
        tf.concat([x, tf.ones([rows, 2]), x * 2, x[:, 1:]], 1),
        x[1:],
        x[:-1],
        x[-2:],
        x[::-1, ::2],
        x[3:0:-2],
        x[rows // 2 :],
        tf.pad(x, [[1, 2], [0, rows]], constant_values=7),
    )


def sums(x):
    return (
        tf.reduce_sum(x),
        tf.reduce_sum(x, 0),
        tf.reduce_prod(x, 1),
        tf.reduce_any(x > 0, 1),
        tf.reduce_all(x > -1, 0),
        tf.cumsum(x, 1),
        tf.cumsum(x, 0, exclusive=True, reverse=True),
        tf.matmul(x, x, transpose_a=True),
        tf.matmul(x, x, transpose_b=True),
        tf.reduce_max(integers(x), 0),
    )


def statistics(x):
    mean, variance = tf.nn.moments(x, [1], keepdims=True)
    return (
        tf.reduce_mean(x, 0),
        tf.reduce_max(x, 1),
        tf.reduce_min(x),
        tf.argmax(x, 0),
        tf.nn.softmax(x),
        tf.nn.log_softmax(x, 0),
        (x - mean) * tf.math.rsqrt(variance + 1e-3),
        tf.pad(x, [[1, 1], [1, 0]], "SYMMETRIC"),
        tf.gather(x, tf.shape(x)[1] - 1, axis=1),
        tf.gather(x, tf.argmin(x, 1), batch_dims=1),
        *tf.math.top_k(x, tf.shape(x)[1]),
    )


def selections(x):
    flat = tf.reshape(x, [-1])
    ids = tf.clip_by_value(integers(flat), 0, 2)
    return (
        tf.where(x > 0),
        tf.boolean_mask(x, x > 0),
        tf.boolean_mask(x, tf.reduce_sum(x, 1) > 0),
        *tf.unique_with_counts(integers(flat)),
        *tf.unique(tf.round(flat)),
        *tf.dynamic_partition(flat, ids, 3),
        tf.math.unsorted_segment_sum(tf.gather(WEIGHTS, ids), ids, 3),
        tf.math.unsorted_segment_max(flat, ids, 3),
        tf.tensor_scatter_nd_update(WEIGHTS, ids[:, None], tf.gather(-WEIGHTS, ids)),
        tf.searchsorted(tf.sort(flat), [-1.0, 0.0, 9.0], side="right"),
    )


def control_flow(x):
    chosen = tf.cond(tf.size(x) > 4, lambda: tf.concat([x, x], 0), lambda: x[1:] * 2)
    doubled = tf.while_loop(
        lambda y, k: k < tf.size(x) % 4, lambda y, k: (y + tf.reduce_sum(y), k + 1), (x, 0)
    )
    return tf.reduce_sum(chosen, 1), doubled[0]


@pytest.mark.parametrize(
    "function", [shapes, cuts_and_joins, sums, statistics, selections, control_flow]
)
def test_padding_reaches_no_result(function):
    model = convert_static(function, "x[..5,..4]", x=MATRIX)

    for shape in SHAPES + EMPTY_SHAPES * (function is not statistics):
        model.assert_matches_tensorflow(x=draw(shape))


def test_a_varying_size_of_one_broadcasts():
    model = convert_static(lambda a, b: a * b, "a[..3,..4],b[..5,..4]", a=MATRIX, b=MATRIX)

    for a, b in [((3, 4), (3, 4)), ((1, 2), (5, 2)), ((2, 1), (1, 3)), ((0, 2), (1, 2))]:
        model.assert_matches_tensorflow(a=draw(a), b=draw(b))
    model.assert_raises_like_tensorflow("mul", a=draw((2, 4)), b=draw((3, 4)))


@pytest.mark.parametrize(
    ("node", "function"),
    [
        ("concat", lambda a, b: tf.concat([a, b], 0)),
        ("MatMul", lambda a, b: tf.matmul(a, b, transpose_b=True)),
        ("Reshape", lambda a, b: tf.reshape(a, tf.shape(b))),
    ],
)
def test_real_sizes_must_fit_though_capacities_do(node, function):
    model = convert_static(function, "a[..3,..4],b[..3,..4]", a=MATRIX, b=MATRIX)

    model.assert_raises_like_tensorflow(node, a=draw((2, 3)), b=draw((2, 2)))
    model.assert_matches_tensorflow(a=draw((2, 3)), b=draw((2, 3)))


def test_a_size_that_only_inference_knows_becomes_a_constant():
    specs = {"x": tf.TensorSpec([12]), "rows": tf.TensorSpec([], tf.int32)}
    model = convert_static(lambda x, rows: tf.reshape(x, [rows, 4]), **specs)

    for rows in (3, -1):
        model.assert_matches_tensorflow(x=draw((12,)), rows=rows)
    for rows in (2, -3):
        model.assert_raises_like_tensorflow("Reshape", x=draw((12,)), rows=rows)


def test_sorting_keeps_real_extremes_ahead_of_padding():
    def order(x, ids):
        return *tf.math.top_k(x, tf.size(x)), *tf.unique(x), *tf.unique(ids)

    specs = {"x": tf.TensorSpec([None]), "ids": tf.TensorSpec([None], tf.int32)}
    model = convert_static(order, "x[..300],ids[..300]", **specs)

    random = np.random.default_rng(0)
    for count in (3, 256, 299):
        x = random.choice([-np.inf, np.inf, 1, 2], count)
        ids = random.choice([-(2**31), 2**31 - 1, 0, 7], count)
        model.assert_matches_tensorflow(x=x, ids=ids)


@pytest.mark.parametrize("dtype", [tf.int32, tf.int64])
def test_huge_integers_in_the_padding_trip_no_guard(dtype):
    def arithmetic(x):
        return (
            tf.reduce_sum(x, 1),
            tf.reduce_max(x, 0),
            tf.cumsum(x, 1),
            tf.matmul(x, x, transpose_b=True),
            tf.math.top_k(x, 1).values,
            tf.sort(x, 0),
            tf.math.unsorted_segment_sum(x, tf.range(tf.shape(x)[0]) % 2, 2),
            tf.searchsorted(tf.sort(x[0]), x[-1]),
            tf.nn.relu(x) + x**2 + x // 3,
        )

    model = convert_static(arithmetic, "x[..5,..4]", x=tf.TensorSpec([None, None], dtype))

    for shape in SHAPES:
        model.assert_matches_tensorflow(x=draw(shape) * 9)


def test_layers_that_treat_rows_apart_take_a_smaller_batch():
    def network(x):
        maps = tf.nn.conv2d(x, draw((3, 3, 2, 4)), 1, "SAME")
        return tf.nn.max_pool2d(maps, 2, 2, "VALID") - tf.reduce_mean(maps)

    model = convert_static(network, "x[..4,6,6,2]", x=tf.TensorSpec([None, 6, 6, 2]))

    for batch in (4, 1):
        model.assert_matches_tensorflow(x=draw((batch, 6, 6, 2)))


@pytest.mark.parametrize("mode", ["SAME", "VALID"])
def test_a_convolution_takes_a_shorter_sequence(mode):
    def network(x):
        return tf.nn.conv1d(x, draw((4, 2, 3)), 1, mode)

    model = convert_static(network, "x[..2,..9,2]", x=tf.TensorSpec([None, None, 2]))

    for shape in [(2, 9, 2), (1, 4, 2)]:
        model.assert_matches_tensorflow(x=draw(shape))


def test_a_random_tensor_has_its_real_shape():
    model = convert_static(lambda x: tf.random.uniform(tf.shape(x)) + x, "x[..5,..4]", x=MATRIX)

    (noise,) = model.run(x=np.zeros((3, 2)))

    assert len(np.unique(noise)) == noise.size == 6
    assert ((noise >= 0) & (noise < 1)).all()


@pytest.mark.parametrize(
    ("steps", "shapes"), [("40", [(40, 4), (40, 2)]), ("..9", [(9, 4), (2, 3), (1, 1)])]
)
def test_a_loop_collects_padded_rows(steps, shapes):
    def scan(x):
        return tf.scan(lambda state, step: tf.tanh(state @ WEIGHTS + step), x, tf.zeros_like(x[0]))

    model = convert_static(scan, f"x[{steps},..4,3]", x=tf.TensorSpec([None, None, 3]))

    for shape in shapes:
        model.assert_matches_tensorflow(1e-4, x=draw((*shape, 3)))


@pytest.mark.parametrize("units", [4, 1])
def test_chains_of_small_layers_compile(units):
    def network(x, y):
        return tf.nn.relu(x @ draw((3, units)) + 1) @ draw((units, units)) - y

    model = convert_static(network, x=tf.TensorSpec([8, 3]), y=tf.TensorSpec([8, 1]))

    model.assert_matches_tensorflow(x=draw((8, 3)), y=draw((8, 1)))
