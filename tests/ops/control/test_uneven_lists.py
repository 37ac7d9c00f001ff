"""Tensor lists and arrays whose elements differ in shape."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import list_ops

from mo_ext.testing import convert_function

MATRIX = tf.TensorSpec([None, None])
ROWS = np.array([[1, -2, 3], [-1, -1, -1], [4, 5, 6], [-7, 8, -9]], np.float32)


@pytest.fixture(params=["lists", "arrays"])
def form(request):
    if request.param == "arrays":
        tf.compat.v1.disable_control_flow_v2()
    yield
    tf.compat.v1.enable_control_flow_v2()


def new_array(size, dtype=tf.float32, **named):
    return tf.TensorArray(dtype, size, infer_shape=False, clear_after_read=False, **named)


def positive(row):
    return row[row > 0]


def filled(x, change):
    def step(i, array):
        return i + 1, array.write(i, change(x[i]))

    array = new_array(tf.shape(x)[0])
    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, (0, array))[1]


def test_a_loop_collects_them_without_carrying_them(form):
    def function(x):
        return filled(x, lambda row: tf.stack([positive(row)] * 2, 1)).concat()

    model = convert_function(function, x=MATRIX)
    for x in ROWS, ROWS[1:2], abs(ROWS):
        model.assert_matches_tensorflow(x=x)
    (loop,) = (op for op in model.converted.document.plan.main.ops if op.body_fields)
    assert not any(x.is_float for x in loop.initial)


def test_reads_gathers_and_strings():
    def function(x, k):
        array = filled(x, positive)
        words = new_array(0, tf.string, dynamic_size=True)
        words = words.write(0, ["a", "bc"]).write(1, tf.fill([k], "d"))
        return array.read(k), array.gather([k, k]), array.size(), words.concat(), words.read(1)

    model = convert_function(function, x=MATRIX, k=tf.TensorSpec([], tf.int32))
    for k in range(4):
        model.assert_matches_tensorflow(x=ROWS, k=k)
    model.assert_raises_like_tensorflow(x=ROWS, k=4)


def test_writes_scatters_and_splits(form):
    def function(x, lengths):
        array = new_array(1, dynamic_size=True).write(0, x[:1]).write(3, x)
        array = array.scatter([2, 1], tf.stack([x[1:], -x[1:]]))
        parts = new_array(3).split(x, lengths)
        return array.concat(), array.read(2), array.gather([1, 2]), parts.read(1), parts.concat()

    model = convert_function(function, x=MATRIX, lengths=tf.TensorSpec([3], tf.int64))
    for lengths in [1, 3, 0], [4, 0, 0]:
        model.assert_matches_tensorflow(x=ROWS, lengths=lengths)
    for lengths in [1, 1, 1], [5, 0, 0]:
        model.assert_raises_like_tensorflow(x=ROWS, lengths=lengths)


@pytest.mark.parametrize("size", [1, 2])
def test_an_element_that_is_replaced_may_be_stacked(size):
    def function(x):
        def step(i, array):
            return i + 1, array.write(0, tf.concat([array.read(0), positive(x[i])], 0))

        array = tf.TensorArray(tf.float32, size, infer_shape=False).write(0, tf.ones([1]))
        grown = tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, (0, array))[1]
        return grown.stack(), array.write(0, x[0]).stack()

    convert_function(function, x=MATRIX).assert_matches_tensorflow(x=ROWS)


def test_pushes_pops_and_branches():
    def function(x):
        def step(i, items):
            def push():
                return list_ops.tensor_list_push_back(items, positive(x[i]))

            return i + 1, tf.cond(x[i, 0] > -5, push, lambda: items)

        empty = list_ops.empty_tensor_list([None], tf.float32)
        items = tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, (0, empty))[1]
        rest, last = list_ops.tensor_list_pop_back(items, tf.float32)
        first = tf.raw_ops.TensorListResize(input_handle=items, size=1)
        joined = list_ops.tensor_list_concat(rest, tf.float32, [None])
        return last, joined, list_ops.tensor_list_stack(first, tf.float32)

    model = convert_function(function, x=MATRIX)
    for x in ROWS, ROWS[:1], ROWS[::-1]:
        model.assert_matches_tensorflow(x=x)
    model.assert_raises_like_tensorflow(x=ROWS[3:])


def test_unwritten_elements_are_zeros_if_the_others_agree():
    def function(x):
        items = list_ops.tensor_list_reserve([None], 1, tf.float32)
        for position, row in (0, x[0]), (2, x[1]):
            items = list_ops.tensor_list_set_item(items, position, positive(row), True)
        return list_ops.tensor_list_get_item(items, 1, tf.float32)

    model = convert_function(function, x=MATRIX)
    model.assert_matches_tensorflow(x=abs(ROWS))
    model.assert_raises_like_tensorflow("never written", x=ROWS)
