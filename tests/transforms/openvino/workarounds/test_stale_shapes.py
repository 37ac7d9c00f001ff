import numpy as np
import pytest
import tensorflow as tf
from openvino_alone import Alone
from support import spec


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
