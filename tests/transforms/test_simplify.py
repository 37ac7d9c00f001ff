"""Identities of checks, branches and constants."""

import numpy as np
import tensorflow as tf
from support import spec

from mo_ext import limits, ops
from mo_ext.testing import convert_function


def asserting(condition, x):
    with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=[x])]):
        return tf.identity(x)


def test_a_check_reads_its_flag_without_a_change_of_shape():
    model = convert_function(lambda x: asserting(~tf.reshape(x, []), x), x=spec(tf.bool, 1, 1))

    model.assert_matches_tensorflow(x=[[False]])
    model.assert_raises_like_tensorflow("Assert", x=[[True]])
    assert "Reshape" not in model.op_counts


def test_a_check_of_masked_elements_selects_none():
    def checked(x):
        kept = tf.gather_nd(x, tf.where(tf.not_equal(x, -1)))
        return asserting(tf.reduce_max(kept) < 10, x)

    model = convert_function(checked, x=spec(tf.int32, None, 2))

    for x in [[3, -1], [9, 0]], [[-1, -1]], []:
        model.assert_matches_tensorflow(x=x)
    model.assert_raises_like_tensorflow("Assert", x=[[-1, 10]])
    assert not {"Where", "Compress"} & model.op_counts.keys()


def test_a_branch_that_rules_decide_becomes_its_body():
    def chosen(x):
        is_taken = tf.stack([x[0], 1.0])[1] > 0
        return tf.cond(is_taken, lambda: tf.gather(x, [2, 0]), lambda: x[1:])

    model = convert_function(chosen, x=spec(tf.float32, None))

    model.assert_matches_tensorflow(x=[-1, 2, 3, 4])
    model.assert_raises_like_tensorflow("Gather", x=[1, 2])
    assert "If" in model.converted.stages["import"].op_counts
    assert "If" not in model.op_counts


def test_tables_too_large_to_fold_are_joined_as_they_are_written(monkeypatch):
    monkeypatch.setattr(limits, "FOLDED_SIZE", limits.FOLDED_GROWTH)
    halves = np.random.default_rng(0).random((2, 10_000, 4), np.float32)
    model = convert_function(
        lambda ids: tf.gather(tf.concat([*halves], 0), ids), ids=spec(tf.int64, None)
    )

    model.assert_matches_tensorflow(ids=[0, 9_999, 10_000, 19_999])
    model.assert_raises_like_tensorflow("Gather", ids=[20_000])
    assert any(isinstance(op, ops.Streamed) for op in model.converted.stages["fuse"].ops)
    assert "Concat" not in model.op_counts
