"""`load` answers what OpenVINO's quick layers cannot."""

import numpy as np
import pytest
import tensorflow as tf
from support import spec

from mo_ext.runtime.openvino.careful import CarefulEngine
from mo_ext.runtime.openvino.engine import Engine
from mo_ext.testing import convert_function

RNG = np.random.default_rng(0)


def numbers(*shape):
    return RNG.normal(size=shape).astype("float32")


def convolved(x, width=1, stride=1):
    return tf.nn.conv2d(x, numbers(width, width, 2, 2), stride, "VALID")


def test_nan_and_infinities_pass_through_convolutions():
    def network(x, flag):
        # Each convolution has two readers, as TensorFlow's own fused kernel may drop NaN.
        a, b, c = maps = [convolved(x) + numbers(2) for _ in range(3)]
        rectified = tf.nn.relu(a)
        score = tf.reduce_mean(convolved(rectified, 2), [1, 2])
        branch = tf.cond(flag, lambda: tf.nn.relu(y := convolved(x)) + tf.sign(y), lambda: x)
        fallback = tf.where(tf.math.is_nan(score), -1.0, score)
        return *maps, rectified, tf.nn.relu6(b), tf.nn.gelu(c), fallback, branch

    model = convert_function(network, x=spec("float32", None, 3, 3, 2), flag=spec("bool"))
    x = numbers(4, 3, 3, 2)
    x[:3, 0, 0, 0] = np.nan, np.inf, -np.inf

    model.assert_only_load_matches("NaN or an infinity enters", x=x, flag=True)
    model.assert_matches_tensorflow(x=x[3:], flag=True)


def windows(x):
    def filters(width):
        return tf.ones([width, width, 2, 2], x.dtype)

    strided = tf.nn.relu(tf.nn.conv2d(x, filters(5), 2, "VALID"))
    _, height, width, _ = tf.unstack(tf.shape(strided))
    return (
        tf.nn.max_pool2d(strided, 2, 2, "SAME"),
        tf.reduce_sum(strided, [1, 2]),
        tf.ones([height, width]),
        tf.stack([height, width]),
        tf.nn.depthwise_conv2d(x, filters(3), [1, 2, 2, 1], "VALID"),
        tf.nn.max_pool2d(x, 4, 3, [[0, 0], [1, 0], [0, 1], [0, 0]]),
        tf.nn.avg_pool2d(x, 5, 2, "VALID"),
        tf.nn.space_to_depth(strided[:, : height // 2 * 2, : width // 2 * 2], 2),
    )


@pytest.fixture(scope="module")
def model():
    return convert_function(windows, x=spec("float32", None, None, None, 2))


@pytest.mark.parametrize("shape", [(0, 8, 8), (1, 4, 8), (2, 8, 2), (1, 2, 3), (0, 2, 8)])
def test_windows_give_empty_results(model, shape):
    x = numbers(*shape, 2)

    # float64 keeps TensorFlow off oneDNN, whose empty convolution has the shape of its input.
    for got, want in zip(model.run(x=x), windows(tf.constant(x, "float64")), strict=True):
        assert got.shape == want.shape
        np.testing.assert_allclose(got, want, atol=1e-5)


def test_an_input_far_below_the_window_raises(model):
    model.assert_raises_like_tensorflow(x=numbers(1, 1, 8, 2))
    model.assert_matches_tensorflow(x=numbers(1, 8, 8, 2))


def test_a_part_of_a_plan_is_compiled_again_only_once(monkeypatch):
    def network(x, ids):
        pooled = tf.nn.max_pool2d(tf.nn.relu(y := convolved(x)) + y, 2, 2, "VALID")
        return pooled, tf.gather([0.5, 2.0], ids)

    model = convert_function(network, x=spec("float32", None, 2, 2, 2), ids=spec("int64", None))
    assert model.instruction_counts["OpenVinoPart"] == 1
    assert model.run(x=[], ids=[])[0].shape == (0, 1, 1, 2)
    model.assert_matches_tensorflow(x=numbers(1, 2, 2, 2), ids=[0])
    monkeypatch.delattr(Engine, "_compile")

    assert model.run(x=[], ids=[])[0].shape == (0, 1, 1, 2)
    model.assert_only_load_matches("NaN or an", x=np.full((1, 2, 2, 2), np.inf), ids=[1])
    model.assert_matches_tensorflow(x=numbers(1, 2, 2, 2), ids=[0])


def test_a_size_that_was_too_small_slows_no_later_request():
    def network(x, height):
        return tf.nn.max_pool2d(x[:, :height], 2, 2, "VALID")

    model = convert_function(network, x=spec("float32", 1, 4, 4, 2), height=spec("int32"))

    assert model.run(x=numbers(1, 4, 4, 2), height=1)[0].shape == (1, 0, 2, 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CarefulEngine, "_copy", property(None))
        model.assert_matches_tensorflow(x=numbers(1, 4, 4, 2), height=4)


def test_load_drops_the_layers_that_only_matter_in_bf16_mode():
    filters = np.ones((1, 1, 2, 2), "f")

    def network(x):
        return tf.nn.conv2d(tf.exp(x) * x, filters, 1, "SAME")

    model = convert_function(network, x=tf.TensorSpec([None, 3, 3, 2]))
    model.assert_matches_tensorflow(x=np.ones((2, 3, 3, 2)))
    engine = model.runner._calls._run.__self__
    assert model.layer_counts["FirstElement"] == 1
    assert "Slice" not in {layer.get_type_name() for layer in engine.model.get_ops()}
