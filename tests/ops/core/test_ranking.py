"""The greatest elements, places in sorted rows, and greedy decoding."""

import copy

import numpy as np
import pytest
import tensorflow as tf

from mo_ext import convert
from mo_ext.testing import assert_converts, convert_function

RNG = np.random.default_rng(0)
TIED = RNG.integers(-3, 3, (2, 3, 9))


@pytest.mark.parametrize(
    "x",
    [np.where(TIED < -1, -np.inf, TIED).astype(np.float32), np.int32(TIED[0, 0] + 2**30), TIED[0]],
    ids=["float32", "int32", "int64"],
)
def test_top_k_and_nth_element(x):
    def rank(x, k):
        nth = [tf.raw_ops.NthElement(input=x, n=k, reverse=reverse) for reverse in (False, True)]
        return (
            tf.math.top_k(x, k),
            tf.math.top_k(x, 9, index_type=tf.int64),
            tf.math.top_k(x, 0),
            nth,
        )

    assert_converts(rank, x=x, k=4)


@pytest.mark.parametrize("k", [1, 20, 300, 500])
def test_ties_in_long_rows_keep_their_order(k):
    x = RNG.integers(-20, 20, (3, 500)).astype(np.float32)
    assert_converts(lambda x: (tf.math.top_k(x, k), tf.argsort(x[0], stable=True)), x=x)


def test_top_k_of_nothing_and_of_too_many():
    model = convert_function(
        lambda x, k: tf.math.top_k(x, k),
        x=tf.TensorSpec([None, None]),
        k=tf.TensorSpec([], tf.int32),
    )
    for k in (-1, 10):
        model.assert_raises_like_tensorflow("TopKV2", x=TIED[0], k=k)
    for x, k in ((TIED[0], 0), (TIED[0], 3), (np.zeros((0, 4)), 2), (np.zeros((2, 0)), 0)):
        model.assert_matches_tensorflow(x=x, k=k)


def test_top_k_with_an_attribute():
    # TensorFlow no longer runs this op, so it is made from its successor.
    model = convert_function(lambda x: tf.math.top_k(x, 2), x=tf.TensorSpec([None, 9]))
    old = copy.deepcopy(model.graph_def)
    node = next(node for node in old.node if node.op == "TopKV2")
    node.op, node.attr["k"].i = "TopK", 2
    del node.input[1], node.attr["Tk"], node.attr["index_type"]
    model.converted = convert(old, output=["output_0:0", "output_1:0"])
    model.assert_matches_tensorflow(x=TIED[0])


def test_in_top_k():
    def hits(scores, targets, k):
        old = tf.raw_ops.InTopK(predictions=scores, targets=targets, k=1)
        return old, tf.math.in_top_k(targets, scores, k)

    scores = np.float32([[1, np.nan, 3], [-np.inf, 1, 0], [1, 1, 1], *[[1, 2, 3]] * 5])
    assert_converts(hits, scores=scores, targets=[2, 1, 2, -1, 0, 1, 2, 3], k=2)


@pytest.mark.parametrize(
    "rows, values",
    [
        (np.float32([[1, 2, 2, 5]]), np.float32([[np.nan, 2, 0, 9]])),
        (np.float32([[1, 2, 2], [0, 0, 7]]), np.float32([[np.nan, 2], [0, 8]])),
        (np.int64([[-1, 2**40, 2**40 + 1]]), np.int64([[2**40, 0, -2]])),
        (np.zeros((2, 0), np.int32), np.int32([[1], [2]])),
    ],
    ids=["one row", "two rows", "wide", "empty"],
)
def test_search(rows, values):
    def places(rows, values):
        left = tf.raw_ops.LowerBound(sorted_inputs=rows, values=values)
        return left, tf.raw_ops.UpperBound(sorted_inputs=rows, values=values, out_type=tf.int64)

    assert_converts(places, rows=rows, values=values)


def decode(logits, lengths):
    options = {"merge_repeated": True}, {"blank_index": 1}, {"blank_index": -3}
    return [
        tf.raw_ops.CTCGreedyDecoder(inputs=logits, sequence_length=lengths, **x) for x in options
    ]


def test_greedy_decoder():
    logits = RNG.integers(0, 3, (8, 4, 3)).astype(np.float32)
    assert_converts(decode, logits=logits, lengths=[8, 0, 5, 1])

    model = convert_function(
        decode, logits=tf.TensorSpec([None, None, 3]), lengths=tf.TensorSpec([None], tf.int32)
    )
    model.assert_raises_like_tensorflow("CTCGreedyDecoder", logits=logits, lengths=[9, 0, 0, 0])
    model.assert_matches_tensorflow(logits=logits, lengths=[0, 0, 0, 0])
