"""Each op's `infer` against its own evaluation, or that of its lowering, on random shapes."""

import functools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from support import sparse_where

from mo_ext import ops
from mo_ext.ir import I64, Const, Equality, Parameter, Scope, dims, equalities_of
from mo_ext.testing import convert_function
from mo_ext.verification.soundness import violations

TABLE = np.arange(24, dtype=np.float32).reshape(8, 3)


def arithmetic(x, ids, n):
    a, b = tf.shape(x)[0] - n, tf.size(ids) + 1
    return [
        [(p + q, p - q, p * q, p // q, p % q, -p, abs(p), tf.maximum(p, q), tf.minimum(p, q))
         for p, q in [(a, b), (ids, tf.cast(n + 1, tf.int64))]],
        ids > 2, tf.equal(ids, 1) | (ids <= 0), tf.cast(ids, tf.int8), tf.cast(x, tf.int32),
        tf.bitwise.bitwise_and(ids, 5), tf.bitwise.bitwise_xor(ids, 3), tf.sign(ids),
        tf.bitwise.right_shift(ids, 1), tf.clip_by_value(ids, 0, 3), tf.where(x > 0, ids, 9),
        tf.maximum(tf.reduce_sum(ids) * 2**62, 3), tf.nn.softmax(x), tf.tanh(x) + tf.sigmoid(x),
    ]  # fmt: skip


def movement(x, ids, n):
    return [
        tf.reshape(x, [-1]), tf.transpose(ids), tf.tile(ids, [n, 2]), tf.concat([x, x[:n]], 0),
        tf.stack([ids, ids], 1), x[n:], x[::-2], x[-n:, 1:-1], x[:n:3], tf.reverse(ids, [1]),
        tf.pad(ids, [[n, 1], [0, n]]), tf.broadcast_to(x[:, :1], tf.shape(x)), tf.roll(x, n, 0),
        tf.range(n, tf.size(x) + 9, 2), tf.range(n, -3, -2), tf.fill([n, 2], n), tf.one_hot(ids, n),
        tf.sequence_mask(tf.reduce_sum(abs(ids), 1)), x[:, None] + x, tf.matmul(x, x, True),
    ]  # fmt: skip


def searching(x, ids, n):
    flat = tf.reshape(ids, [-1])
    return [
        tf.where(ids > 0), tf.boolean_mask(x, ids > 1), list(tf.unique_with_counts(flat)),
        tf.cumsum(ids, 1), tf.reduce_sum(ids, 0), tf.reduce_max(ids, 1), tf.reduce_min(ids),
        tf.reduce_prod(tf.shape(x)), tf.reduce_any(ids > 0, 1), tf.argsort(flat),
        tf.argmax(tf.pad(x, [[0, 0], [1, 0]]), 1), list(tf.math.top_k(flat, tf.size(flat) // 2)),
        tf.searchsorted(tf.sort(flat), flat), tf.repeat(flat, abs(flat)),
        tf.raw_ops.Bucketize(input=x, boundaries=[0, 1]),
        tf.dynamic_partition(flat, tf.cast(flat % 2, tf.int32), 2),
        tf.math.bincount(tf.cast(abs(flat), tf.int32)), tf.gather_nd(x, tf.where(x > 0)),
        tf.math.unsorted_segment_sum(ids, ids, 8), tf.math.segment_max(flat, tf.sort(abs(flat))),
        tf.scatter_nd(abs(flat)[:, None], flat, [8]), tf.ragged.range(abs(flat)),
    ]  # fmt: skip


def sparse(x, ids, n):
    entries = sparse_where(ids, ids >= 0)
    return [
        tf.nn.safe_embedding_lookup_sparse(TABLE, entries), tf.gather(TABLE, abs(ids)),
        tf.sparse.fill_empty_rows(entries, 7), tf.sparse.to_dense(entries),
        tf.sparse.transpose(entries), tf.sparse.concat(1, [entries, entries]),
        tf.sparse.slice(entries, [0, 1], [2, 2]), tf.sparse.add(entries, entries),
        tf.sparse.retain(entries, entries.values > 2), tf.sparse.reduce_sum(entries, 1),
    ]  # fmt: skip


@functools.cache
def converted(function):
    matrix = [None, None]
    specs = {"x": tf.TensorSpec(matrix), "ids": tf.TensorSpec(matrix, tf.int64)}
    return convert_function(function, **specs, n=tf.TensorSpec([], tf.int32)).converted


def evaluated(flow, feeds):
    """Each value with its array, which folding computes when the op is made again on constants."""
    arrays = {x: feeds[x.origin] for x in flow.parameters}
    with Scope() as scope:
        scope.fold_limit = 2**62
        for op in flow.ops:
            if op not in arrays and all(x in arrays for x in op.inputs):
                folded = op.map_inputs({x: Const(arrays[x]) for x in op.inputs}.get).outputs
                arrays |= {x: y.const for x, y in zip(op.outputs, folded) if y.const is not None}
    return arrays


@pytest.mark.parametrize("function", [arithmetic, movement, searching, sparse])
@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(st.integers(0, 5), st.integers(0, 5), st.integers(0, 6), st.integers(0, 999))
def test_facts_hold_for_random_shapes(function, rows, columns, n, seed):
    random = np.random.default_rng(seed)
    feeds = {
        "x": random.normal(size=(rows, columns)).astype(np.float32),
        "ids": random.integers(-2, 8, (rows, columns)),
        "n": np.array(n, np.int32),
    }
    for stage in ("import", "bags", "lower"):
        flow = converted(function).stages[stage]
        arrays = evaluated(flow, feeds)
        observed = [(f"{x.op!r} of {x.op.origin}", x, array) for x, array in arrays.items()]
        assert not violations(observed, equalities_of(flow.ops))
        assert len(arrays) > 0.8 * len(flow.users)


@pytest.mark.parametrize("shape", [(0,), (2, 0), (2, 3, 0), (0, 0)])
def test_the_open_size_beside_a_zero(shape):
    model = convert_function(lambda x: tf.reshape(x, [-1, 0]), x=tf.TensorSpec(shape))
    model.assert_matches_tensorflow(x=np.zeros(shape))


def test_no_maximum_is_inferred_from_a_product_that_wraps():
    scalar = tf.TensorSpec([], tf.int64)
    model = convert_function(lambda n: tf.maximum(n * 2**62, 40), n=scalar)
    model.assert_inference_holds(n=2)


def test_the_check_notices_each_kind_of_fault():
    batch = dims.unknown(0, 4, "batch")
    a = Parameter(("a",), I64, (batch, 2), (0, 5))
    twice, size = ops.concat([a, a]), ops.size(a, 0)
    good = ("a", a, np.zeros((3, 2), np.int64))
    assert not violations([good, ("b", twice, np.zeros((6, 2), np.int64))])
    assert violations([good, ("b", twice, np.zeros((4, 2), np.int64))])
    assert violations([good, ("size", size, np.array(2))])
    assert violations([good], [Equality(batch, 2, "node")])
    for wrong in np.zeros((5, 2), np.int64), np.full((3, 2), 6), np.zeros((3, 2), np.int32):
        assert violations([("a", a, wrong)])
