import numpy as np
import pytest
import tensorflow as tf
from openvino_alone import Alone
from support import spec

RNG = np.random.default_rng(0)
ROWS = [[np.nan, 1], [np.inf, 1], [-np.inf, 1], [0.5, -2]]


def numbers(*shape):
    return RNG.normal(size=shape).astype("float32")


@pytest.mark.parametrize("batch", [None, 4])
def test_activations_keep_nan_and_infinities(batch):
    def layers(x):
        # Each product has two readers, as TensorFlow's own fused kernel may drop NaN.
        products = [x @ numbers(2, 37) + numbers(37) for _ in range(4)]
        a, b, c, d = products
        ends = tf.nn.relu(a), tf.nn.relu6(b), tf.nn.relu(c + a), tf.nn.gelu(d)
        return *products, *ends, tf.nn.gelu(x), tf.nn.log_softmax(x)

    Alone(layers, x=spec("float32", batch, 2)).assert_matches_tensorflow(1e-5, x=ROWS)


@pytest.mark.parametrize("batch", [None, 4])
def test_nan_passes_through_hidden_layers(batch):
    def network(x):
        for inputs, units in (2, 37), (37, 16), (16, 5):
            x = tf.nn.relu(x @ numbers(inputs, units) + numbers(units)) * 0.5
        return x

    (scores,) = Alone(network, x=spec("float32", batch, 2)).run(x=ROWS)

    assert np.isnan(scores[0]).all()
    assert np.isfinite(scores[3]).all()


def test_a_nan_spoils_the_whole_row_of_a_softmax():
    x = np.ones((4, 20))
    x[:3, -1] = np.nan, np.inf, -np.inf
    (got,) = Alone(lambda x: tf.nn.softmax(x), x=spec("float32", None, 20)).run(x=x)

    assert np.isnan(got[:2]).all() and np.allclose(got[2:].sum(1), 1)


def test_attention_keeps_nan():
    def attention(x, bias):
        scores = tf.matmul(x, x, transpose_b=True)
        return tf.nn.softmax(scores) @ x, tf.nn.softmax(scores + bias) @ x

    x, bias = numbers(3, 20, 4), numbers(3, 1, 20)
    x[0, -1, 0] = bias[1, 0, -1] = np.nan
    model = Alone(attention, x=spec("float32", None, 20, 4), bias=spec("float32", None, 1, 20))

    plain, biased = (np.isnan(y).any(2) for y in model.run(x=x, bias=bias))
    assert plain[0].all() and not plain[1:].any()
    assert biased[:2].all() and not biased[2].any()


def test_convolutions_raise_for_nan_unless_the_model_has_replaced_it():
    def network(x, y):
        image = tf.reshape(x + tf.where(tf.math.is_nan(y), 0.0, y), [1, -1, 1, 2])
        return tf.nn.relu6(tf.nn.conv2d(image, numbers(1, 1, 2, 4), 1, "SAME"))

    model = Alone(network, x=spec("float32", None, 2), y=spec("float32", None, 2))

    with pytest.raises(RuntimeError, match="NaN or an infinity enters"):
        model.run(x=ROWS[:1], y=ROWS[3:])
    model.assert_matches_tensorflow(1e-5, x=ROWS[3:], y=ROWS[:1])


def test_ranking_raises_for_nan():
    model = Alone(lambda x: tf.sort(x), x=spec("float32", None, 2))

    with pytest.raises(RuntimeError, match="cannot sort or rank NaN"):
        model.run(x=ROWS)
    model.assert_matches_tensorflow(x=ROWS[1:])
