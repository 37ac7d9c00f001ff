"""Strings through inputs, moves, comparisons and outputs."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.testing import assert_converts, convert_function

WORDS = [["pear", "", "żółć"], ["a\0b", "pear", "日本語 text"]]
VECTOR = tf.TensorSpec([None], tf.string)
BATCHES = [[], ["ab", "", "cde"], [], ["", ""], ["xyz", "w"], [""], [], ["a", "bcdefgh"]]


def test_strings_move_like_numbers():
    def moves(x, ids):
        return [
            x,
            tf.transpose(x),
            x[::-1, 1:],
            x[1, 2],
            tf.gather(x, ids, axis=1),
            tf.gather(["zero", "one", "two"], ids),
            tf.concat([x, [["k", "", "lm"]], x], 0),
            tf.stack([x, x[::-1]], 1),
            tf.tile(x, [2, 2]),
            tf.pad(x, [[1, 0], [0, 2]], constant_values="pad"),
            tf.where(ids > 1, x[:, :1], "other"),
            tf.fill(tf.shape(ids), x[0, 0]),
            tf.boolean_mask(x, tf.not_equal(x, "")),
            tf.zeros_like(x),
            tf.constant(["only", "", "constants"]),
            tf.shape(x[:, ::2]),
        ]

    assert_converts(moves, x=WORDS, ids=[2, 0, 2, 1])


def test_no_call_repeats_an_earlier_one():
    model = convert_function(lambda x: [x[::-1], tf.equal(x, ""), x[:, None]], x=VECTOR)
    for batch in BATCHES:
        model.assert_matches_tensorflow(x=batch)


@pytest.mark.parametrize("shape", [[], [2], [2, 1]])
def test_strings_of_a_static_shape_change_their_length(shape):
    model = convert_function(lambda x: tf.stack([x, x]), x=tf.TensorSpec(shape, tf.string))
    for text in ["", "abc", "", "a", "much longer than before", "b"]:
        model.assert_matches_tensorflow(x=np.full(shape, text, object))


def test_matrices_without_strings():
    spec = tf.TensorSpec([None, None], tf.string)
    model = convert_function(lambda x: [tf.transpose(x), tf.not_equal(x, "")], x=spec)
    for shape in [(2, 0), (2, 2), (0, 3), (0, 0)]:
        model.assert_matches_tensorflow(x=np.full(shape, "ab", object))


def test_a_bad_index_into_strings_raises_and_leaves_the_model_usable():
    ids = tf.TensorSpec([None], tf.int32)
    model = convert_function(lambda x, ids: tf.gather(x, ids, name="pick"), x=VECTOR, ids=ids)
    for batch in (["a", "bc"], []):
        model.assert_raises_like_tensorflow("pick", x=batch, ids=[0, 7])
        model.assert_matches_tensorflow(x=["a", "bc"], ids=[1, 1, 0])


def test_comparing_with_the_empty_string_is_a_test_of_length():
    model = convert_function(lambda x: tf.not_equal(x, ""), x=VECTOR)
    model.assert_matches_tensorflow(x=["a", ""])
    assert "EqualStr" not in model.layer_counts


def test_comparisons_broadcast():
    pytest.importorskip("openvino_tokenizers")

    def compare(x, y):
        return (
            tf.equal(x, "pear"),
            tf.not_equal(x, y),
            tf.equal(x[:, :1], y),
            tf.equal(y[0], "pear"),
        )

    assert_converts(compare, x=WORDS, y=["pear", "", "żółw"])
    model = convert_function(lambda x: [tf.equal(x, "ab"), tf.equal(x, x[::-1])], x=VECTOR)
    for batch in BATCHES:
        model.assert_matches_tensorflow(x=batch)


def test_strings_cross_branches():
    def choose(x, flag):
        return tf.cond(flag, lambda: (x + "!", x[:1]), lambda: (x[::2], tf.constant(["no"])))

    model = convert_function(choose, x=VECTOR, flag=tf.TensorSpec([], tf.bool))
    for batch in BATCHES:
        for flag in (True, False):
            model.assert_matches_tensorflow(x=batch, flag=flag)


def test_strings_cross_loops():
    def repeat(x, count):
        def step(k, grown):
            return k + 1, grown + x + tf.as_string(k)

        _, grown = tf.while_loop(lambda k, _: k < count, step, (0, x))
        return grown, tf.map_fn(lambda text: text + text, x)

    model = convert_function(repeat, x=VECTOR, count=tf.TensorSpec([], tf.int32))
    for batch in BATCHES[1:]:
        for count in (3, 0):
            model.assert_matches_tensorflow(x=batch, count=count)
