import numpy as np
import pytest
import tensorflow as tf

from mo_ext.errors import ConversionError
from mo_ext.testing import assert_converts, convert_function

raw = tf.raw_ops
RNG = np.random.default_rng(0)
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 0, 3, 0, 0]}
PADDINGS = [{"padding": "SAME"}, {"padding": "VALID"}, EXPLICIT]
STEPS = [
    {"strides": [1, 2, 3, 1]},
    {"strides": [1, 1, 1, 1], "dilations": [1, 2, 3, 1]},
]


def normal(*shape):
    return RNG.standard_normal(shape, "float32")


def images(*sizes, channels=4):
    return tf.TensorSpec([*(sizes or [None] * 3), channels])


def test_conv_2d_in_every_mode():
    w = normal(3, 2, 4, 5)

    def layers(x):
        return [raw.Conv2D(input=x, filter=w, **s, **p) for s in STEPS for p in PADDINGS]

    assert_converts(layers, x=normal(2, 9, 8, 4))


def test_same_padding_follows_the_run_time_size():
    w = normal(4, 1, 4, 6)

    def layers(x):
        return (
            tf.nn.conv2d(x, w, [3, 3], "SAME"),
            tf.nn.max_pool2d(x, [4, 1], 3, "SAME"),
            tf.nn.avg_pool2d(x, [4, 1], 3, "SAME"),
        )

    model = convert_function(layers, x=images())
    for shape in [(1, 1, 1), (2, 6, 7), (1, 5, 5), (1, 8, 9)]:
        model.assert_matches_tensorflow(x=normal(*shape, 4))


@pytest.mark.parametrize("depth", [4, 2], ids=["plain", "grouped"])
def test_run_time_filters(depth):
    def layers(x, w):
        return [raw.Conv2D(input=x, filter=w, **STEPS[0], **p) for p in PADDINGS]

    assert_converts(layers, x=normal(2, 7, 8, 4), w=normal(3, 2, depth, 6))


def test_integers_stay_exact():
    x, w = RNG.integers(-9000, 9000, (2, 1, 5, 5, 2), "int32")
    w = w.reshape(5, 5, 2, 1)
    assert_converts(lambda x: raw.Conv2D(input=x, filter=w, **STEPS[0], padding="SAME"), x=x)


def test_depthwise():
    w = normal(3, 2, 4, 2)

    def layers(x, v):
        native = raw.DepthwiseConv2dNative
        strided = [native(input=x, filter=w, strides=[1, 2, 2, 1], **p) for p in PADDINGS]
        return strided, native(input=x, filter=v, strides=[1] * 4, padding="SAME")

    assert_converts(layers, x=normal(2, 9, 8, 4), v=normal(2, 3, 4, 3))


def test_volumes():
    w = normal(2, 3, 2, 4, 3)

    def layers(x):
        results = []
        for p in PADDINGS[:2]:
            steps = {"strides": [1, 2, 1, 3, 1], **p}
            y = raw.Conv3D(input=x, filter=w, **steps)
            back = raw.Conv3DBackpropInputV2(
                input_sizes=tf.shape(x), filter=w, out_backprop=y, **steps
            )
            pools = [
                op(input=x, ksize=[1, 3, 2, 2, 1], **steps) for op in (raw.MaxPool3D, raw.AvgPool3D)
            ]
            results += [y, back, *pools]
        return results

    assert_converts(layers, x=normal(2, 5, 6, 7, 4))


@pytest.mark.parametrize(("batch", "space"), [((2,), (6, 7)), ((2, 3), (6, 7)), ((2,), (4, 5, 6))])
def test_general_conv(batch, space):
    w, strides = normal(*[2] * len(space), 4, 6), [1, *[2] * len(space), 1]
    assert_converts(
        lambda x: raw.Conv(
            input=x, filter=w, strides=strides, padding="SAME", batch_dims=len(batch)
        ),
        x=normal(*batch, *space, 4),
    )


def test_channels_first_gives_the_same():
    """TensorFlow's CPU kernels mostly lack this format, so it computes the other one."""
    w, x = normal(3, 2, 4, 4), normal(2, 7, 8, 4)

    def layers(x, form):
        y = tf.nn.conv2d(x, w, [2, 1], "SAME", form)
        y = tf.nn.conv2d_transpose(y, w, tf.shape(x), [2, 1], "SAME", form)
        y = tf.nn.max_pool2d(tf.nn.avg_pool2d(y, [2, 3], 1, "SAME", form), 2, 1, "VALID", form)
        y, _, _ = tf.compat.v1.nn.fused_batch_norm(y, w[0, 0, 0], w[0, 0, 1], data_format=form)
        return tf.nn.depth_to_space(y, 2, data_format=form)

    first = convert_function(lambda x: layers(x, "NCHW"), x=tf.TensorSpec([None, 4, 7, 8]))
    (result,) = first.run(x=x.transpose(0, 3, 1, 2))
    np.testing.assert_allclose(result.transpose(0, 2, 3, 1), layers(x, "NHWC"), atol=1e-5)
    assert "Transpose" not in first.layer_counts


def test_transposed():
    w = normal(3, 2, 4, 2)

    def layers(x):
        given, results = {"input_sizes": tf.shape(x), "filter": w}, []
        for p in PADDINGS:
            for steps in STEPS[: 1 if p is EXPLICIT else 2]:  # TensorFlow cannot dilate that
                y = raw.Conv2D(input=x, filter=w, **steps, **p)
                results.append(raw.Conv2DBackpropInput(**given, out_backprop=y, **steps, **p))
            steps = {"strides": [1, 2, 2, 1], **p}
            y = raw.DepthwiseConv2dNative(input=x, filter=w, **steps)
            results.append(raw.DepthwiseConv2dNativeBackpropInput(**given, out_backprop=y, **steps))
        return results

    assert_converts(layers, x=normal(2, 10, 9, 4))


def test_transposed_to_a_run_time_shape():
    def layer(x, w, shape):
        return tf.nn.conv2d_transpose(x, w, shape, 2, "SAME")

    specs = {"w": tf.TensorSpec([3, 3, 2, 4]), "shape": tf.TensorSpec([4], tf.int32)}
    model = convert_function(layer, x=images(), **specs)
    feeds = {"x": normal(1, 3, 4, 4), "w": normal(3, 3, 2, 4)}
    model.assert_raises_like_tensorflow("conv2d_transpose", **feeds, shape=[1, 9, 8, 2])
    model.assert_matches_tensorflow(**feeds, shape=[1, 5, 8, 2])


def test_wrong_channels():
    w = normal(1, 1, 4, 2)
    model = convert_function(lambda x: tf.nn.conv2d(x, w, 1, "SAME"), x=images(channels=None))
    model.assert_raises_like_tensorflow("Conv2D", x=normal(1, 2, 2, 3))
    model.assert_matches_tensorflow(x=normal(1, 2, 2, 4))


def test_empty_batch():
    w = normal(3, 3, 4, 4)

    def layers(x):
        return tf.nn.conv2d_transpose(tf.nn.conv2d(x, w, 2, "SAME"), w, tf.shape(x), 2)

    # Only the result is compared: oneDNN gives an empty convolution the shape of its input.
    model, x = convert_function(layers, x=images()), normal(0, 5, 6, 4)
    assert model.run(x=x)[0].shape == model.run_tensorflow(x=x)[0].shape == x.shape
    pooled = convert_function(lambda x: tf.nn.avg_pool2d(x, 2, 2, "SAME"), x=images(0, 5, 6))
    pooled.assert_matches_tensorflow(x=normal(0, 5, 6, 4))


def test_filters_that_an_encoder_shares_with_its_decoder():
    w = normal(3, 2, 4, 4)

    def layers(x):
        return tf.nn.conv2d_transpose(tf.nn.conv2d(x, w, 2, "SAME"), w, tf.shape(x), 2)

    assert_converts(layers, x=normal(2, 7, 8, 4))


def test_strided_batch_is_refused():
    with pytest.raises(ConversionError, match="must be 1 for the batch"):
        convert_function(
            lambda x: raw.AvgPool(value=x, ksize=[1] * 4, strides=[2, 1, 1, 1], padding="SAME"),
            x=images(),
        )


def test_morphological_dilation():
    def layers(x, w):
        steps = {"strides": [1, 2, 1, 1], "rates": [1, 1, 2, 1]}
        return [raw.Dilation2D(input=x, filter=w, **steps, **p) for p in PADDINGS[:2]]

    assert_converts(layers, x=normal(2, 7, 8, 3), w=normal(3, 2, 3))


def test_pooling():
    window = {"ksize": [1, 3, 4, 1], "strides": [1, 2, 3, 1]}

    def layers(x):
        whole = tf.cast(x * 1e8, tf.int32)
        return (
            [raw.MaxPool(input=y, **window, **p) for p in PADDINGS for y in (x - 9, whole)],
            [raw.AvgPool(value=x, **window, **p) for p in PADDINGS[:2]],
            raw.MaxPoolV2(input=x, **window, padding="SAME"),
            raw.MaxPool(input=x, ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID"),
        )

    assert_converts(layers, x=normal(2, 8, 9, 4))


def test_run_time_window():
    def layers(x, shape, step):
        return [raw.MaxPoolV2(input=x, ksize=shape, strides=step, **p) for p in PADDINGS[:2]]

    assert_converts(layers, x=normal(2, 8, 9, 3), shape=[1, 3, 2, 1], step=[1, 2, 3, 1])


def test_argmax_takes_the_first_of_equals():
    def layers(x):
        window = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 2, 1]}
        return [
            raw.MaxPoolWithArgmax(input=x, **window, **p, include_batch_in_index=whole)
            for p, whole in zip(PADDINGS, (True, False))
        ]

    assert_converts(layers, x=np.round(normal(2, 6, 7, 3)) - 1)


@pytest.mark.parametrize("is_training", [False, True])
def test_batch_norm(is_training):
    defined = 5 if is_training else 3  # some kernels leave the reserve spaces unset

    def layers(x, a, b):
        given = {"x": x, "scale": a, "offset": b, "mean": a * b, "variance": b * b}
        return [
            op(**given, is_training=is_training, exponential_avg_factor=share)[:defined]
            for op, share in [
                (raw.FusedBatchNorm, 1.0),
                (raw.FusedBatchNormV2, 0.25),
                (raw.FusedBatchNormV3, 1.0),
            ]
        ]

    assert_converts(layers, x=normal(2, 3, 5, 4), a=normal(4), b=normal(4))


def test_global_normalization():
    """Only graphs of TensorFlow's first releases may hold this op."""
    x, numbers = normal(2, 3, 5, 4), np.abs(normal(4, 4))
    with tf.Graph().as_default() as graph:
        inputs = [tf.compat.v1.placeholder(tf.float32, [None] * 4), *map(tf.constant, numbers)]
    old = graph.as_graph_def()
    old.versions.producer = 8
    for scales in (True, False):
        node = old.node.add(name=str(scales), op="BatchNormWithGlobalNormalization")
        node.input.extend(tensor.op.name for tensor in inputs)
        node.attr["T"].type = tf.float32.as_datatype_enum
        node.attr["variance_epsilon"].f = 0.01
        node.attr["scale_after_normalization"].b = scales

    def layers(x):
        return tf.import_graph_def(old, {inputs[0].name: x}, ["True:0", "False:0"])

    assert_converts(layers, x=x)


def test_local_response_normalization():
    def layers(x):
        return raw.LRN(input=x), raw.LRN(input=x, depth_radius=2, bias=2, alpha=0.3, beta=0.75)

    assert_converts(layers, x=normal(2, 3, 4, 9))


def test_block_moves():
    def moves(x):
        ends = [[1, 1], [0, 2]]
        deep = raw.SpaceToDepth(input=x, block_size=2)
        spread = raw.SpaceToBatch(input=x, paddings=ends, block_size=2)
        return (
            deep,
            raw.DepthToSpace(input=x, block_size=2),
            raw.SpaceToDepth(input=tf.cast(x * 1e8, tf.int32), block_size=2),
            spread,
            raw.BatchToSpace(input=spread, crops=[[0, 1], [2, 0]], block_size=2),
        )

    assert_converts(moves, x=normal(2, 4, 6, 8))


def test_run_time_blocks():
    def moves(x, shape, ends):
        spread = raw.SpaceToBatchND(input=x, block_shape=shape, paddings=ends)
        return spread, raw.BatchToSpaceND(input=spread, block_shape=shape, crops=ends)

    assert_converts(moves, x=normal(2, 5, 4, 3), shape=[3, 2], ends=[[0, 1], [1, 1]])


def test_size_that_blocks_do_not_divide():
    model = convert_function(lambda x: tf.nn.space_to_depth(x, 2), x=images())
    model.assert_raises_like_tensorflow("SpaceToDepth", x=normal(1, 3, 4, 4))
    model.assert_matches_tensorflow(x=normal(1, 2, 4, 4))


def test_patches():
    def cut(x):
        flat = {"ksizes": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "rates": [1, 1, 3, 1]}
        solid = {"ksizes": [1, 2, 3, 2, 1], "strides": [1, 1, 2, 3, 1]}
        return (
            [raw.ExtractImagePatches(images=x[0], **flat, **p) for p in PADDINGS[:2]],
            [raw.ExtractVolumePatches(input=x, **solid, **p) for p in PADDINGS[:2]],
        )

    assert_converts(cut, x=normal(2, 3, 6, 7, 2))


def test_ops_that_the_inference_optimizer_fuses():
    given = {"paddings": [[0, 0], [1, 2], [2, 0], [0, 0]], "filter": normal(3, 2, 4, 2)}

    def layers(x):
        steps = {**given, **STEPS[0], "padding": "SAME"}
        return (
            raw.FusedPadConv2D(input=x, mode="REFLECT", **steps),
            raw.FusedResizeAndPadConv2D(input=x, size=[9, 7], mode="SYMMETRIC", **steps),
        )

    assert_converts(layers, x=normal(1, 5, 6, 4))  # TensorFlow repeats the first of small images


def test_general_conv_in_groups():
    """TensorFlow's CPU kernel has no groups, but that of Conv2D has."""
    x, given = normal(2, 9, 8, 4), {"filter": normal(3, 2, 2, 6), **STEPS[0], "padding": "SAME"}
    model = convert_function(
        lambda x: raw.Conv(input=x, **given, groups=2), x=images(channels=None)
    )
    np.testing.assert_allclose(model.run(x=x)[0], raw.Conv2D(input=x, **given), atol=1e-5)


def test_other_floats():
    kernel, x = normal(3, 3, 4, 2), normal(2, 5, 6, 4)

    def layers(x):
        w = tf.constant(kernel, x.dtype)
        return tf.nn.max_pool2d(tf.nn.conv2d(x, w, 1, "SAME") * w[0, 0, 0] + 1, 2, 2, "SAME")

    assert_converts(layers, 1e-2, x=x.astype("float16"))
    doubles = tf.TensorSpec(x.shape, tf.float64)
    with pytest.raises(ConversionError, match=r"Conv2D.*--float64_as_float32"):
        convert_function(layers, x=doubles)
    convert_function(layers, {"float64_as_float32": True}, x=doubles).assert_matches_tensorflow(x=x)


def test_padding_that_blocks_do_not_divide():
    w, ends = normal(2, 2, 4, 4), [[1, 1], [0, 0]]

    def layers(x):
        y = tf.nn.conv2d(tf.space_to_batch(x, [2, 2], ends), w, 1, "VALID")
        return tf.batch_to_space(y, [2, 2], [[0, 1], [0, 0]]), tf.batch_to_space(
            y, [2, 2], [[3, 2], [0, 0]]
        )

    model = convert_function(layers, x=images())
    model.assert_raises_like_tensorflow("SpaceToBatchND", x=normal(1, 7, 4, 4))
    model.assert_raises_like_tensorflow("BatchToSpaceND_1", x=normal(1, 4, 4, 4))
    model.assert_matches_tensorflow(x=normal(1, 8, 4, 4))
