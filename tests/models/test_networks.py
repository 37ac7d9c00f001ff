import numpy as np
import pytest
import tensorflow as tf

from mo_ext import ops
from mo_ext.testing import convert_function

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape, "float32")


def conv(x, channels=4, padding="SAME", **options):
    return tf.nn.conv2d(x, normal(3, 3, x.shape[-1], channels), 1, padding, **options)


def batch_norm(x):
    scale, offset, mean, spread = normal(4, x.shape[-1])
    return tf.compat.v1.nn.fused_batch_norm(x, scale, offset, mean, spread**2, is_training=False)[0]


def counts_of(network, *sizes):
    """The IR's layers, once it has proved right."""
    model = convert_function(network, x=tf.TensorSpec([None, *sizes, 4]))
    model.assert_matches_tensorflow(x=normal(2, *(size or 11 for size in sizes), 4))
    return model.converted.stages["lower"].op_counts  # before the workarounds


@pytest.mark.parametrize("side", [8, None])
def test_transposes_cancel_across_a_network(side):
    def network(x):
        x = tf.nn.relu(conv(x)) + x
        a, b = tf.split(conv(x), 2, -1)
        x = conv(tf.concat([a * normal(2), tf.tanh(b), x], -1))
        x = conv(tf.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]], "REFLECT")[:, 1:, ::2])
        mean = tf.reshape(tf.reduce_mean(x, [1, 2]), [-1, 1, 1, 4])
        x = x * tf.sigmoid(conv(mean) / 50) - tf.reduce_max(x, -1, keepdims=True)
        x = tf.image.resize(tf.image.resize(conv(x), [5, 7], "nearest"), [6, 6])
        return conv(tf.nn.depth_to_space(tf.nn.max_pool2d(x, 2, 1, "SAME"), 2))

    assert counts_of(network, side, side)["Transpose"] == 2


def test_pooled_features_need_no_transpose_back():
    def network(x):
        gate = tf.reduce_mean(conv(x), [1, 2]) @ normal(4, 4)
        return tf.reduce_mean(conv(conv(x) * gate[:, None, None]), [1, 2])

    assert counts_of(network, 6, 6)["Transpose"] == 1


def test_repeated_pixels_keep_the_layout():
    def network(x):
        return conv(tf.repeat(tf.repeat(conv(x), 2, axis=1), 3, axis=2))

    counts = counts_of(network, None, None)
    assert (counts["Transpose"], counts["Interpolate"]) == (2, 1)


def test_batch_norm_folds_into_every_kind_of_filter():
    def network(x):
        x = batch_norm(conv(x) + normal(4))
        x = batch_norm(tf.nn.depthwise_conv2d(x, normal(3, 3, 4, 2), [1] * 4, "SAME"))
        x = tf.nn.conv2d(x, normal(2, 2, 4, 130), 1, "SAME") * normal(130) / 3 - normal(130)
        shape = [tf.shape(x)[0], 12, 12, 3]
        return batch_norm(tf.nn.conv2d_transpose(x, normal(2, 2, 3, 130), shape, 2))

    counts = counts_of(network, 6, 6)
    assert counts["Add"] == 4
    assert not counts.keys() & {"Multiply", "Subtract", "Divide"}


def test_the_scale_of_an_image_joins_the_first_filters():
    filters = np.linspace(-1, 1, 54, dtype="f").reshape(3, 3, 3, 2)
    model = convert_function(
        lambda x: tf.nn.conv2d(x * (1 / 255), filters, 2, "SAME"), x=tf.TensorSpec([None, 6, 6, 3])
    )

    model.assert_matches_tensorflow(x=np.arange(216).reshape(2, 6, 6, 3))
    assert not model.converted.stages["lower"].op_counts["Multiply"]


def test_convolution_with_other_readers_runs_once():
    def network(x):
        y = conv(x)
        return batch_norm(y), 2 - conv(y), y * normal(6, 1)

    assert counts_of(network, 6, 6)["Convolution"] == 2


def test_zero_padding_joins_the_window():
    def network(x):
        ends = [[0, 0], [1, 2], [0, 1], [0, 0]]
        x = tf.nn.relu(conv(tf.pad(x, ends), padding="VALID"))
        x = conv(tf.pad(tf.nn.max_pool2d(tf.pad(x, ends), 3, 2, "VALID"), ends), padding="VALID")
        return tf.nn.max_pool2d(tf.pad(x, ends), 3, 2, "VALID")  # here the zeros may win

    assert counts_of(network, None, None)["Pad"] == 1


def test_zero_padding_before_same_padding_of_unknown_size():
    def network(x):
        x = tf.pad(conv(x), [[0, 0], [1, 2], [2, 1], [0, 0]])
        return tf.nn.conv2d(x, normal(3, 3, 4, 4), 2, "SAME"), tf.nn.avg_pool2d(x, 3, 2, "SAME")

    assert counts_of(network, None, None)["Pad"] == 1


@pytest.mark.parametrize("side", [11, None])
def test_space_to_batch_becomes_a_dilation(side):
    def network(x):
        x = batch_norm(tf.nn.atrous_conv2d(x, normal(3, 3, 4, 4), 3, "SAME"))
        return tf.nn.depthwise_conv2d(x, normal(3, 3, 4, 1), [1] * 4, "VALID", dilations=[2, 2])

    counts = counts_of(network, side, side)
    assert counts["Transpose"] == 2
    assert not counts.keys() & {"Pad", "Slice", "Multiply", "Raise"}


@pytest.mark.parametrize("length", [11, None])
def test_sequences_use_kernels_of_one_axis(length):
    def network(x):
        x = tf.nn.relu(tf.nn.conv1d(x, normal(3, 4, 5), 1, "SAME") + normal(5))
        x = tf.nn.convolution(x, normal(3, 5, 2), padding="SAME", dilations=2) * normal(2)
        x = tf.nn.conv1d_transpose(x, normal(3, 2, 2), tf.shape(x), 1)
        return tf.nn.max_pool1d(x, 2, 2, "VALID")

    counts = counts_of(network, length)
    assert counts["Transpose"] == 2
    assert length is None or counts.keys() - {"Add", "Relu", "Transpose"} == {
        "Convolution",
        "TransposedConvolution",
        "MaxPool",
    }


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
@pytest.mark.parametrize("is_read_twice", [False, True])
def test_channels_are_narrowed_before_an_image_is_enlarged(method, is_read_twice):
    def network(x):
        large = tf.image.resize(x, tf.shape(x)[1:3] * 2, method)
        narrow = tf.nn.relu(tf.nn.conv2d(large, normal(1, 1, 4, 2), 1, "SAME") + normal(2))
        return [narrow, large] if is_read_twice else narrow

    model = convert_function(network, x=tf.TensorSpec([None, None, None, 4]))

    model.assert_matches_tensorflow(x=normal(2, 5, 3, 4))
    (resize,) = (op for op in model.converted.flow.ops if isinstance(op, ops.Interpolate))
    assert resize.shape[1] == (4 if is_read_twice else 2)
