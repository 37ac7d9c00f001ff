"""One user's features, repeated for each candidate, are computed once."""

import numpy as np
import pytest
import tensorflow as tf
from support import sparse_where, spec

from mo_ext import ops
from mo_ext.testing import convert_function

RNG = np.random.default_rng(0)
TABLE, KEYS, HIDDEN = (RNG.normal(size=s).astype("f") for s in ((20, 8), (8, 8), (48, 5)))
REPEATS = {
    "tile": lambda x, n: tf.tile(x, [n, *[1] * (x.shape.rank - 1)]),
    "broadcast": lambda x, n: tf.broadcast_to(x, [n, *x.shape[1:]]),
    "repeat": lambda x, n: tf.repeat(x, n, axis=0),
}


def ranker(repeat):
    def score(user, history, tags, age, item):
        count = tf.shape(item)[0]
        user, history, tags, age = (repeat(x, count) for x in (user, history, tags, age))
        own = tf.gather(TABLE, item)
        seen = tf.gather(TABLE, history)
        keys = tf.nn.l2_normalize(tf.einsum("btd,de->bte", seen, KEYS), -1)
        attention = tf.nn.softmax(tf.einsum("bd,btd->bt", own, keys))
        parts = [
            tf.reshape(tf.gather(TABLE, user), [-1, 8]),
            own,
            tf.nn.safe_embedding_lookup_sparse(
                TABLE, tf.sparse.from_dense(tf.ones_like(item)[:, None])
            ),
            tf.reduce_mean(tf.gather(TABLE, tags), 1),
            tf.einsum("bt,btd->bd", attention, seen),
            tf.concat([tf.math.log1p(age), tf.one_hot(user[:, 0], 7)], 1),
        ]
        return tf.nn.relu(tf.concat(parts, 1) @ HIDDEN + HIDDEN[0])

    return score


@pytest.mark.parametrize("repeat", REPEATS.values(), ids=REPEATS)
def test_a_users_work_is_done_once(repeat):
    ids = {
        "user": spec(tf.int64, 1, 1),
        "history": spec(tf.int64, 1, 3),
        "tags": spec(tf.int64, 1, 2),
    }
    model = convert_function(
        ranker(repeat), **ids, age=spec(tf.float32, 1, 1), item=spec(tf.int64, None)
    )
    user = {"user": [[3]], "history": [[1, 5, 19]], "tags": [[2, 4]], "age": [[30]]}

    for item in [4, 0, 7, 7], [2]:
        model.assert_matches_tensorflow(**user, item=item)
    model.assert_raises_like_tensorflow("Gather", **user | {"user": [[20]]}, item=[1, 2])
    left = model.converted.stages["bags"].ops
    assert not [
        op for op in left if isinstance(op, ops.Broadcast | ops.Tile) and op.x.const is None
    ]
    assert sorted(op.a.shape[0] == 1 for op in left if isinstance(op, ops.MatMul)).count(True) == 2


def test_without_candidates_the_users_ids_are_not_looked_at():
    def rows(user, ids, item):
        user, ids = (tf.tile(x, [tf.shape(item)[0], 1]) for x in (user, ids))
        pooled = tf.nn.safe_embedding_lookup_sparse(TABLE, tf.sparse.from_dense(ids))
        return tf.gather(TABLE, user), pooled

    ids = spec(tf.int64, 1, 2)
    model = convert_function(rows, user=ids, ids=ids, item=spec(tf.int64, None))

    model.assert_matches_tensorflow(user=[[99, 1]], ids=[[1, 2]], item=[])
    model.assert_matches_tensorflow(user=[[9, 1]], ids=[[0, 2]], item=[0, 0, 0])


def test_an_attention_query_is_projected_once_for_all_its_keys():
    def scores(query, keys):
        queries = tf.concat([query] * 5, 1)
        return tf.concat([queries, keys, queries * keys], 2) @ HIDDEN[:24]

    model = convert_function(
        scores, query=spec("float32", None, 1, 8), keys=spec("float32", None, 5, 8)
    )

    model.assert_matches_tensorflow(
        query=RNG.normal(size=(3, 1, 8)), keys=RNG.normal(size=(3, 5, 8))
    )
    products = (op for op in model.converted.stages["bags"].ops if isinstance(op, ops.MatMul))
    assert {op.a.shape[1:] for op in products} == {(1, 8), (5, 16)}


def test_several_users_are_tiled_after_their_layer():
    wide = RNG.normal(size=(72, 3)).astype("f")

    def layer(users, items, copies):
        return tf.concat([tf.tanh(tf.tile(users, [copies, 1])), items], 1) @ wide

    model = convert_function(
        layer,
        users=spec(tf.float32, None, 64),
        items=spec(tf.float32, None, 8),
        copies=spec(tf.int32),
    )
    users, items = RNG.normal(size=(2, 64)), RNG.normal(size=(6, 8))

    model.assert_matches_tensorflow(users=users, items=items, copies=3)
    model.assert_raises_like_tensorflow("", users=users[:1], items=items, copies=1)
    (tile,) = (op for op in model.converted.stages["bags"].ops if isinstance(op, ops.Tile))
    assert tile.shape[1] == 3


def test_a_users_padded_ids_are_pooled_once():
    def pooled(ids, item):
        ids = tf.tile(ids, [tf.shape(item)[0], 1])
        return tf.nn.safe_embedding_lookup_sparse(TABLE, sparse_where(ids, tf.not_equal(ids, -1)))

    model = convert_function(pooled, ids=spec(tf.int64, 1, 3), item=spec(tf.int64, None))

    model.assert_matches_tensorflow(ids=[[4, -1, 19]], item=[0, 0, 0])
    model.assert_matches_tensorflow(ids=[[-1, -1, -1]], item=[0, 0])
    model.assert_raises_like_tensorflow(ids=[[4, -1, 20]], item=[0])
    (bag,) = (op for op in model.converted.stages["bags"].ops if isinstance(op, ops.EmbeddingBag))
    assert bag.shape[0] == 1
