"""Each gradient op against TensorFlow. The cases of a test share one graph."""

from itertools import product

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.testing import convert_function

from ...support import spec

raw = tf.raw_ops


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def back(y, x):
    """The gradient of `y` for `x`, under weights that differ from element to element."""
    (found,) = tf.gradients(
        y,
        x,
        tf.sin(tf.reshape(tf.range(tf.size(y, out_type=tf.int32), dtype=y.dtype), tf.shape(y))),
    )
    return tf.convert_to_tensor(found)


def assert_right_for_batches(function, shape, *batches):
    model = convert_function(function, x=spec(tf.float32, None, *shape))
    for batch in batches:
        model.assert_matches_tensorflow(1e-4, x=normal(batch, *shape))
    return model


@pytest.mark.parametrize("dtype", [tf.float32, tf.float16, tf.float64])
def test_functions_of_single_elements(dtype):
    def gradients(dy, x):
        return [
            *(op(gradients=dy, features=x) for op in (raw.ReluGrad, raw.Relu6Grad)),
            *(op(gradients=dy, features=x) for op in (raw.SoftplusGrad, raw.SoftsignGrad)),
            *(op(gradients=dy, outputs=x) for op in (raw.EluGrad, raw.SeluGrad)),
            *(raw.LeakyReluGrad(gradients=dy, features=x, alpha=a) for a in (0.2, -1.5)),
            *(op(y=x, dy=dy) for op in (raw.SigmoidGrad, raw.TanhGrad, raw.SqrtGrad)),
            *(op(y=x, dy=dy) for op in (raw.RsqrtGrad, raw.ReciprocalGrad, raw.InvGrad)),
        ]

    model = convert_function(gradients, dy=spec(dtype, None, 2), x=spec(dtype, None, 2))
    model.assert_matches_tensorflow(dy=normal(4, 2), x=[[-2, -0.5], [0, 0.5], [3, 6], [7, 1]])
    model.assert_matches_tensorflow(dy=[], x=[])
    model.assert_raises_like_tensorflow(dy=normal(1, 2), x=normal(3, 2))


def test_bias():
    def gradients(x):
        tensors = x[:, 0], x, x[:, None]
        forms = [(x[:, 0, 0], "NHWC"), *product(tensors, ["NHWC", "NCHW"])]
        return [raw.BiasAddGrad(out_backprop=dy, data_format=form) for dy, form in forms]

    assert_right_for_batches(gradients, (2, 3, 4), 3, 0)


@pytest.mark.parametrize("dtype", [tf.int32, tf.int64])
def test_broadcast_axes_as_tensors(dtype):
    def axes(a, b):
        pairs = (a, b), (a, b[1:]), (a[:0], b), (a[:0], b[:0])
        return [-r for s0, s1 in pairs for r in raw.BroadcastGradientArgs(s0=s0, s1=s1)]

    model = convert_function(axes, a=spec(dtype, 3), b=spec(dtype, 3))
    for b in [1, 4, 1], [5, 4, 1], [5, 1, 0], [1, 1, 1]:
        model.assert_matches_tensorflow(a=[1, 4, 1], b=b)
    model.assert_raises_like_tensorflow(a=[2, 4, 1], b=[3, 4, 1])


def test_broadcasts_that_only_the_request_decides():
    def gradients(a, b):
        ys = a * b, a / (b[0] + 9), a - b[:, :1], tf.broadcast_to(a, tf.shape(a * b))
        return [back(y, a) for y in ys] + [back(y, b) for y in ys[:3]]

    model = convert_function(gradients, a=spec(tf.float32, None, None), b=spec(tf.float32, None, 3))
    for a, b in [(4, 3), (4, 3)], [(1, 3), (4, 3)], [(4, 1), (1, 3)], [(0, 3), (1, 3)]:
        model.assert_matches_tensorflow(a=normal(*a), b=normal(*b, seed=1))


def test_slices_concatenation_and_mirrors():
    def gradients(x):
        k = tf.shape(x)[0]
        slices = [
            *(x[:, 1], x[..., -1], x[1:, :2], x[:, None, -3:-1], x[None, ..., None, 1:]),
            *(x[:, 3:1], x[:, -9:9], x[:, ::2], x[::-1, -1, ::-2], x[:, k:, k - 1]),
        ]
        joined = [tf.concat([x, x * 2, x[:, 1:]], 1), tf.concat([x, x[:1]], -3)]
        margins = [[0, 0], [2, 1], [0, 3]]
        mirrored = [
            tf.pad(tf.pad(x, [[0, 1], [0, 0], [0, 0]]), margins, mode)
            for mode in ("REFLECT", "SYMMETRIC")
        ]
        return [back(y, x) for y in (*slices, *joined, *mirrored)]

    model = convert_function(gradients, x=spec(tf.float32, None, None, 5))
    for shape in (3, 4, 5), (1, 3, 5), (0, 3, 5):
        model.assert_matches_tensorflow(x=normal(*shape))


@pytest.mark.parametrize("dtype", [tf.int32, tf.int64])
def test_sparse_segments(dtype):
    def gradients(dy, indices, segments):
        common = {"grad": dy, "indices": indices, "segment_ids": segments}
        names = [f"SparseSegment{name}Grad" for name in ("Sum", "Mean", "SqrtN")]
        dense = [getattr(raw, name)(**common, output_dim0=6) for name in names]
        return dense, [getattr(raw, f"{name}V2")(**common, dense_output_dim0=6) for name in names]

    ids = spec(dtype, None)
    model = convert_function(gradients, dy=spec(tf.float32, None, 2, 3), indices=ids, segments=ids)
    dy = normal(4, 2, 3)
    model.assert_matches_tensorflow(dy=dy, indices=[4, 1, 4, 0, 4], segments=[0, 0, 0, 2, 3])
    empty = model.run(dy=dy, indices=[], segments=[])  # TensorFlow leaves the rows unwritten
    assert [len(x) for x in empty] == [6] * 3 + [0] * 6 and not any(x.any() for x in empty)
    model.assert_raises_like_tensorflow(dy=dy, indices=[6], segments=[0])
    model.assert_raises_like_tensorflow(dy=dy, indices=[0], segments=[4])


def test_sparse_tensors():
    def gradients(indices, values):
        x = tf.SparseTensor(indices, values, [4, 5])
        default = tf.reduce_sum(values)
        filled = tf.sparse.fill_empty_rows(x, default)[0].values
        added = tf.sparse.add(x, tf.SparseTensor([[0, 1], [3, 3]], [-1.0, 2], [4, 5]), 0.1).values
        sliced = tf.sparse.slice(x, [0, 1], [3, 3]).values
        return back(filled, default), [back(y, values) for y in (filled, added, sliced)]

    model = convert_function(
        gradients, indices=spec(tf.int64, None, 2), values=spec(tf.float32, None)
    )
    model.assert_matches_tensorflow(indices=[[0, 1], [0, 4], [2, 0], [2, 2]], values=[1, 2, 3, 4])
    model.assert_matches_tensorflow(indices=[], values=[])


def test_pooling():
    def gradients(x):
        windows = list(product([(2, 2), (3, 2), (2, 3)], ["SAME", "VALID"]))
        pools = [
            pool(image, size, step, padding)
            for (size, step), padding in windows
            for pool, image in product([tf.nn.avg_pool, tf.nn.max_pool], [x])
        ]
        volume = tf.stack([x, tf.cos(x), -x], 1)
        pools += [pool(volume, 2, 2, "SAME") for pool in (tf.nn.avg_pool3d, tf.nn.max_pool3d)]
        pools.append(tf.nn.max_pool2d(x, 3, 2, [[0, 0], [1, 2], [0, 1], [0, 0]]))
        pools.append(raw.MaxPoolV2(input=x, ksize=[1, 2, 3, 1], strides=[1] * 4, padding="SAME"))
        pools.append(tf.nn.max_pool2d(tf.round(x), 2, 1, "VALID"))  # ties
        argmax = tf.nn.max_pool_with_argmax
        pools += [argmax(x, 2, 1, "SAME", include_batch_in_index=b)[0] for b in (True, False)]
        return [back(y, y.op.inputs[0]) for y in pools]

    model = assert_right_for_batches(gradients, (5, 6, 2), 2)
    assert {y.shape[0] for y in model.run(x=normal(0, 5, 6, 2))} == {0}  # TensorFlow aborts


def test_filters():
    def gradients(x):
        w, grouped, deep = (
            tf.constant(normal(*s)) for s in [(2, 3, 4, 2), (2, 2, 4, 3), (1, 2, 2, 4, 3)]
        )
        pairs = [
            (tf.nn.conv2d(x, w, [2, 1], "SAME"), w),
            (tf.nn.conv2d(x, w, 1, [[0, 0], [1, 2], [0, 1], [0, 0]]), w),
            (tf.nn.conv2d(x, w, 1, "VALID", dilations=2), w),
            (tf.nn.depthwise_conv2d(x, grouped, [1, 2, 2, 1], "SAME"), grouped),
            (tf.nn.conv3d(x[:, None], deep, [1, 1, 2, 1, 1], "SAME"), deep),
        ]
        return [back(y, filters) for y, filters in pairs]

    model = assert_right_for_batches(gradients, (5, 6, 4), 2, 1)
    assert all(y.size and not y.any() for y in model.run(x=normal(0, 5, 6, 4)))  # TensorFlow raises


def test_resizing():
    def gradients(x):
        flags = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
        kinds = raw.ResizeBilinear, raw.ResizeBicubic, raw.ResizeNearestNeighbor
        resized = [kind(images=x, size=[7, 3], **flag) for kind, flag in product(kinds, flags)]
        resized.append(tf.image.resize(x, [3, 8], "lanczos3", antialias=True))
        return [back(y, x) for y in resized]

    assert_right_for_batches(gradients, (4, 5, 3), 2, 0)


def test_resizing_keeps_what_is_not_finite_in_its_place():
    def gradients(dy):
        x, flags = tf.zeros([1, 12, 7, 1]), [{"align_corners": True}, {"half_pixel_centers": True}]
        kinds = product([raw.ResizeBilinearGrad, raw.ResizeBicubicGrad], flags)
        place = {"scale": [0.8, 2.1], "translation": [0.3, -0.4], "kernel_type": "triangle"}
        return (
            *(kind(grads=dy, original_image=x, **flag) for kind, flag in kinds),
            raw.ResizeNearestNeighborGrad(grads=dy, size=[12, 7]),
            raw.ScaleAndTranslateGrad(grads=dy, original_image=x, **place),
        )

    dy = normal(1, 9, 16, 1)
    dy[0, 1, 2], dy[0, 7, 13] = np.nan, np.inf

    convert_function(gradients, dy=tf.TensorSpec([1, 9, 16, 1])).assert_matches_tensorflow(dy=dy)


def test_normalisations():
    def gradients(x):
        scale, offset, mean = (tf.constant(normal(3, seed=k)) for k in range(3))
        found = [back(tf.nn.lrn(x, 1, 2.0, 0.5, 0.75), x)]
        kinds = raw.FusedBatchNorm, raw.FusedBatchNormV2, raw.FusedBatchNormV3
        for kind, is_training, form in product(kinds, [True, False], ["NHWC", "NCHW"]):
            numbers = {"scale": scale, "offset": offset, "mean": mean, "variance": mean * mean}
            y = kind(x=x, **numbers, epsilon=0.01, is_training=is_training, data_format=form).y
            found += tf.gradients(y, [x, scale, offset], tf.cos(x))
        return found

    assert_right_for_batches(gradients, (3, 2, 3), 2, 0)
