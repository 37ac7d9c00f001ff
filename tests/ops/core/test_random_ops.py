import numpy as np
import pytest
import tensorflow as tf

from mo_ext import ops
from mo_ext.testing import convert_function

COUNT = 20_000
DRAWS = {
    "uniform": lambda n: tf.random.uniform([n]),
    "normal": lambda n: tf.random.normal([n]),
    "truncated": lambda n: tf.random.truncated_normal([n]),
    "integers": lambda n: tf.random.uniform([n], -3, 4, tf.int32),
    "wide integers": lambda n: tf.random.uniform([n], 0, 3 << 40, tf.int64),
    "classes": lambda n: tf.random.categorical([[0.0, -np.inf, 2.0, 1.0]], n)[0],
    "shuffled": lambda n: tf.random.shuffle(tf.range(n))[: n // 2],
}


def distance(a, b):
    """Kolmogorov and Smirnov's statistic. Equal distributions exceed 0.04 once in a billion."""
    a, b, points = np.sort(a), np.sort(b), np.concatenate([a, b])
    return np.abs(np.searchsorted(a, points) / a.size - np.searchsorted(b, points) / b.size).max()


@pytest.mark.parametrize("is_static", [True, False], ids=["static", "dynamic"])
@pytest.mark.parametrize("name", DRAWS)
def test_draws_are_fresh_and_distributed_as_in_tensorflow(name, is_static):
    def twice(count):
        return [DRAWS[name](COUNT if is_static else count) for _ in range(2)]

    model = convert_function(twice, count=tf.TensorSpec([], tf.int32))

    expected = model.run_tensorflow(count=COUNT)[0]
    draws = [*model.run(count=COUNT), *model.run(count=COUNT)]
    assert len({draw.tobytes() for draw in draws}) == 4
    for draw in draws:
        assert (draw.shape, draw.dtype) == (expected.shape, expected.dtype)
        assert distance(draw, expected) < 0.04
    assert any(isinstance(op, ops.Random) for op in model.converted.flow.ops)


def test_one_draw_is_the_same_for_all_its_users():
    def shared(x):
        noise = tf.random.normal(tf.shape(x), seed=3)
        return x + noise, x - noise, tf.random.shuffle(x)

    model = convert_function(shared, x=tf.TensorSpec([None]))

    more, less, shuffled = model.run(x=np.arange(50))
    np.testing.assert_allclose(more + less, 2 * np.arange(50), atol=1e-4)
    assert sorted(shuffled) == list(range(50))
    assert [result.size for result in model.run(x=[])] == [0, 0, 0]
