import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
from openvino_alone import Alone
from support import spec

RNG = np.random.default_rng(0)

pytestmark = pytest.mark.skipif(
    "BF16" not in ov.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"), reason="no bf16"
)


def numbers(*shape):
    return RNG.normal(size=shape).astype("float32") / 2


def dense(x):
    hidden = tf.nn.relu((x - 0.3) / (tf.abs(x) + 1) @ numbers(8, 16) + numbers(16))
    return tf.nn.relu(hidden @ numbers(16, 16) + numbers(16)) @ numbers(16, 4) * 0.7


def attention(x):
    q, k = (tf.reshape(x @ numbers(8, 24) + numbers(24), [-1, 3, 8]) for _ in range(2))
    mixed = tf.nn.softmax(q @ tf.transpose(k, [0, 2, 1]) * 0.35) @ k
    return tf.transpose(mixed, [0, 2, 1]) @ numbers(3, 5)


def convolutions(x):
    image = tf.reshape(x, [-1, 4, 2, 1]) * 0.9
    maps = tf.nn.relu6(tf.nn.conv2d(image, numbers(3, 3, 1, 8), 1, "SAME") + numbers(8))
    maps = tf.nn.conv2d(tf.image.resize(maps, [7, 5]), numbers(3, 3, 8, 8), 1, "SAME")
    return tf.reduce_mean(maps, [1, 2]) @ numbers(8, 3)


@pytest.mark.parametrize("batch", [None, 4])
@pytest.mark.parametrize("network", [dense, attention, convolutions])
def test_default_settings_keep_f32(network, batch):
    model = Alone(network, x=spec("float32", batch, 8))

    assert not model.bf16_layers
    model.assert_matches_tensorflow(2e-5, x=numbers(4, 8))


def test_the_flag_allows_bf16_but_not_for_buckets():
    def network(x):
        edges = np.linspace(-2, 2, 101).tolist()
        rows = tf.gather(numbers(102, 8), tf.raw_ops.Bucketize(input=x * x, boundaries=edges))
        return rows @ numbers(8, 16)

    model = Alone(network, {"bf16": True}, x=spec("float32", None))

    assert model.bf16_layers
    model.assert_matches_tensorflow(3e-2, x=numbers(500))
