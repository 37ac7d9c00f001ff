import numpy as np
import pytest
import tensorflow as tf
from openvino_alone import Alone
from support import spec

from mo_ext.runtime.openvino.engine import Engine
from mo_ext.testing import convert_function


def joined(a, b, c):
    return tf.concat([tf.exp(a + c), tf.tanh(b), a], 1)


def counted(a, b, c):
    return tf.argmax(joined(a, b, c), 1), tf.tanh(c)


def broadcast(a, b, c):
    return tf.exp(a) * tf.tanh(b) + tf.sin(c)


@pytest.mark.parametrize("function", [joined, counted, broadcast])
def test_two_batch_sizes_leave_the_model_usable(function):
    model = Alone(function, **dict.fromkeys("abc", spec("float32", None, 2)))
    valid = dict.fromkeys("abc", np.arange(8.0).reshape(4, 2) / 8)

    for name in "abc":
        model.assert_matches_tensorflow(1e-5, **valid)
        with pytest.raises(RuntimeError, match=f"of {name}:0 .*differ in size"):
            model.run(**valid | {name: np.ones((3, 2))})
    model.assert_matches_tensorflow(1e-5, **valid)
    model.assert_matches_tensorflow(1e-5, **valid | {"c": np.ones((1, 2))})


def test_sizes_of_one_name_are_compared():
    shapes = {"input": "a[n],b[n]"}
    model = Alone(lambda a, b: a + b, shapes, a=spec("float32", None), b=spec("float32", None))

    with pytest.raises(RuntimeError, match="differ in size"):
        model.run(a=[1, 2], b=[1])


def test_nothing_is_compiled_again_after_two_batch_sizes(monkeypatch):
    def model(words, image):
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1.0]), 0)
        pooled = tf.nn.max_pool2d(
            tf.nn.conv2d(image, tf.ones([2, 2, 1, 1]), 1, "SAME"), 2, 2, "SAME"
        )
        return tf.concat([tf.reshape(pooled, [-1, 1]), table.lookup(words)], 1)

    tested = convert_function(
        model, words=spec("string", None, 1), image=spec("float32", None, 2, 2, 1)
    )
    good = {"words": [["a"], ["b"]], "image": np.ones((2, 2, 2, 1))}
    tested.assert_matches_tensorflow(**good)
    assert tested.instruction_counts["OpenVinoPart"] == 1
    monkeypatch.delattr(Engine, "_compile")

    tested.assert_raises_like_tensorflow("concat", **good | {"words": [["a"]] * 3})
    tested.assert_matches_tensorflow(**good)
