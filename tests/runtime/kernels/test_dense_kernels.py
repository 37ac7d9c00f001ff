"""The dense kernels at sizes that cross their tiles, blocks and threads."""

import numpy as np
import pytest
import tensorflow as tf
from support import spec

from mo_ext import InferenceError
from mo_ext.testing import convert_function

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape).astype("f")


def assert_plan_matches(model, tolerance=1e-5, **feeds):
    for got, want in zip(model.run(**feeds), model.run_tensorflow(**feeds), strict=True):
        np.testing.assert_allclose(
            got, want, 0, tolerance * np.nanmax(np.abs(want), initial=1), strict=True
        )


def test_stored_matrices_of_any_width():
    weights = [normal(37, width) for width in (1, 2, 3, 8, 17, 33, 64, 100)]

    def layers(x):
        return [tf.nn.relu(x @ w + w[0]) for w in weights]

    model = convert_function(layers, x=spec(tf.float32, None, 37))

    for rows in 0, 1, 2, 6, 7, 49, 1000:
        assert_plan_matches(model, x=normal(rows, 37))


def test_products_of_any_shapes():
    def products(a, b):
        turned_a, turned_b = (tf.linalg.matrix_transpose(x) + 1 for x in (a, b))
        return [
            a @ b,
            tf.matmul(a, turned_b, transpose_b=True),
            tf.matmul(turned_a, b, transpose_a=True),
            tf.matmul(a[..., :1, :], turned_b, transpose_b=True),
        ]

    stack = spec(tf.float32, None, None, None, None)
    model = convert_function(products, a=stack, b=stack)

    for _ in range(40):
        m, k, n = RNG.choice([0, 1, 2, 7, 16, 50, 70], 3)
        left, right = (np.where(RNG.random(2) < 0.6, [3, 2], 1) for _ in "ab")
        assert_plan_matches(model, a=normal(*left, m, k), b=normal(*right, k, n))


def test_moves_broadcasts_and_reductions_of_large_tensors():
    def steps(x, y):
        mixed = tf.where(x > y, x - y, y)
        return [
            *(tf.transpose(mixed, order) for order in ([2, 0, 1], [0, 2, 1], [1, 0, 2])),
            *(tf.reduce_sum(mixed, axes) for axes in (0, 1, 2, [0, 2])),
            *(tf.nn.softmax(mixed, axis) for axis in (1, 2)),
            tf.reduce_max(mixed, 2),
            tf.concat([mixed, mixed[:, ::-2]], 1),
            tf.tile(mixed, [1, 2, 2]),
            tf.cumsum(mixed, 1, exclusive=True, reverse=True),
        ]

    cube = spec(tf.float32, None, None, None)
    model = convert_function(steps, x=cube, y=cube)

    for _ in range(25):
        shape = RNG.choice([1, 3, 9, 40, 130], 3, replace=False)
        x, y = (normal(*np.where(RNG.random(3) < 0.7, shape, 1)) for _ in "xy")
        assert_plan_matches(model, x=x, y=y)


def test_chains_of_elementwise_steps_mix_large_and_small_tensors():
    def chain(x, y):
        gate = tf.sigmoid(x * 2 + tf.abs(y))
        mixed = tf.where(gate > 0.5, (1 - gate) * x, tf.cast(tf.cast(y * 3, tf.int64), tf.float32))
        return gate, mixed - tf.exp(y), tf.reduce_mean(mixed, 0)

    matrix = spec(tf.float32, None, None)
    model = convert_function(chain, x=matrix, y=matrix)

    for x, y in (
        [(700, 33), (700, 33)],
        [(700, 33), (1, 33)],
        [(1, 1), (9000, 1)],
        [(0, 1), (1, 5000)],
    ):
        assert_plan_matches(model, x=normal(*x), y=normal(*y))
    with pytest.raises(InferenceError, match="add: the sizes 2 and 9000 do not broadcast"):
        model.run(x=normal(9000, 1), y=normal(2, 1))


def test_float_functions_are_right_to_a_few_units_in_the_last_place():
    functions = tf.exp, tf.math.log, tf.sigmoid, tf.tanh, tf.nn.softplus, tf.math.erf
    model = convert_function(lambda x: [f(x) for f in functions], x=spec(tf.float32, None))
    sizes = np.concatenate([np.geomspace(1e-30, 1e38, 4000), np.linspace(0, 87, 9000), [np.inf]])
    x = np.concatenate([sizes, -sizes, [np.nan]]).astype("f")

    for function, got in zip(functions, model.run(x=x)):
        with np.errstate(over="ignore"):
            want = function(
                x.astype("d").clip(-1e100, 1e100) if function is tf.math.erf else x.astype("d")
            )
            want = want.numpy().astype("f")
        np.testing.assert_allclose(got, want, 1e-6, 2e-38, err_msg=function.__name__)


@pytest.mark.parametrize("depth", [130, 9000])
def test_mostly_empty_rows(depth):
    weights = [normal(depth, width) for width in (3, 17, 100)]
    infinite = np.where(np.arange(depth)[:, None] == 5, np.float32("inf"), weights[0])
    model = convert_function(
        lambda x: [tf.nn.relu(x @ w + w[0]) for w in weights] + [x @ infinite, x @ weights[2]],
        x=spec(tf.float32, None, depth),
    )

    for rows in 1, 2, 50:
        x = normal(rows, depth) * (RNG.random((rows, depth)) < 0.14)
        x[:, 5], x[rows // 5 : rows // 4, 6:] = 0, 1
        assert_plan_matches(model, x=x)
        assert np.array_equal(model.run(x=x)[-1][0], model.run(x=[x[0], x[0] + 1])[-1][0])


def test_log1p_keeps_the_digits_of_small_numbers():
    x = np.float32([0, -0.0, 1e-30, -1e-8, 3e-5, 0.2, -0.9, -1, -2, 7, 3e38, np.inf, np.nan])
    model = convert_function(tf.math.log1p, x=spec(tf.float32, None))

    np.testing.assert_allclose(model.run(x=x), model.run_tensorflow(x=x), 1e-6)


def test_weighted_sums_of_experts_and_of_a_sequence():
    def mixtures(x, gates):
        experts = tf.stack([x[:, 0], x[:, 1] * 2, tf.nn.relu(x[:, 2])], 1)
        own = tf.nn.softmax(x[:, :, 0])[..., None]
        pairs = (experts, own), (own, x), (x, gates[..., None])
        return [tf.reduce_sum(a * b, 1, keeps) for a, b in pairs for keeps in (False, True)]

    model = convert_function(
        mixtures, x=spec(tf.float32, None, 3, 20), gates=spec(tf.float32, None, 3)
    )

    for rows, gated in (0, 0), (1, 4), (300, 300):
        assert_plan_matches(model, x=normal(rows, 3, 20), gates=normal(gated, 3))
