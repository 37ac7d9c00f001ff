"""Mean, scale, channel reversal and layouts."""

import numpy as np
import pytest
import tensorflow as tf

import mo_ext

IMAGE = np.random.default_rng(0).uniform(0, 255, (2, 4, 5, 3)).astype(np.float32)
NCHW = IMAGE.transpose(0, 3, 1, 2)
RGB = np.array([1, 2, 4], np.float32)


def graph(**shapes):
    with tf.Graph().as_default() as made:
        for name, shape in shapes.items():
            x = tf.compat.v1.placeholder(tf.float32, shape, name)
            tf.reshape(x * 2, tf.shape(x), f"{name}_out")
    return made.as_graph_def()


@pytest.mark.parametrize(
    ("options", "given", "seen"),
    [
        ({"mean_values": "[1,2,4]"}, IMAGE, IMAGE - RGB),
        (
            {"mean_values": [1, 2, 4], "scale_values": "x(4, 2, 1)"},
            IMAGE,
            (IMAGE - RGB) / RGB[::-1],
        ),
        ({"scale": "255"}, IMAGE, IMAGE / 255),
        (
            {"reverse_input_channels": True, "mean_values": "x[1 2 4]"},
            IMAGE,
            IMAGE[..., ::-1] - RGB,
        ),
        ({"layout": "nhwc->nchw", "scale_values": "[1,2,4]"}, NCHW, IMAGE / RGB),
        ({"layout": "x([n,h,w,c]->[n,c,h,w])"}, NCHW, IMAGE),
        ({"layout": "x(n...c->nc...),x_out(NHWC->NCHW)"}, NCHW, NCHW),
        ({"source_layout": "x(n??c)", "target_layout": "x(nc??)"}, NCHW, IMAGE),
        ({"target_layout": "nhwc", "batch": 2}, IMAGE, IMAGE),
    ],
)
def test_what_the_model_sees(options, given, seen, tmp_path):
    model = mo_ext.convert(graph(x=[None, None, 5, 3]), verify=True, **options)
    results = mo_ext.load(model.save(tmp_path))(x=given)
    np.testing.assert_allclose(results["x_out"], seen * 2, rtol=1e-5, atol=1e-4)


def test_a_layout_names_the_channels_and_the_batch(tmp_path):
    options = {"layout": "a(cnw),b(nc)", "mean_values": "[1,2,4],[]", "batch": 2}
    model = mo_ext.convert(graph(a=[3, None, 3], b=[None, 1]), **options)
    runner = mo_ext.load(model.save(tmp_path))
    assert [x.shape for x in runner.inputs] == [(3, 2, 3), (2, 1)]
    results = runner(a=np.zeros((3, 2, 3)), b=np.ones((2, 1)))
    np.testing.assert_array_equal(results["a_out"][:, 0, 0], -2 * RGB)
    np.testing.assert_array_equal(results["b_out"], [[2], [2]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mean_values": "[1,2]"}, "no such channels"),
        ({"mean_values": "z[1]"}, "names 'z'"),
        ({"mean_values": "[a]"}, "takes numbers"),
        ({"mean_values": "[1],[2]"}, "2 entries for 1 inputs"),
        ({"mean_values": "1,2"}, "cannot be read"),
        ({"scale_values": "[0]"}, "zero"),
        ({"reverse_input_channels": "true"}, "three channels"),
        ({"layout": "nhwc"}, "does not fit"),
        ({"layout": "nc->nh"}, "does not fit"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(mo_ext.UsageError, match=message):
        mo_ext.convert(graph(x=[None, 4]), **options)
