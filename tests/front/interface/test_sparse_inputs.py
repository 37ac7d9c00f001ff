"""The parts of a sparse or ragged input get a rank, and `--batch` counts their rows."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.errors import ConversionError, InferenceError, UsageError

from ..graphs import assert_same, imported, inputs_of, runner, save, session, traced, v1

TABLE = np.arange(20, dtype="f").reshape(10, 2)
IDS = {"a/indices:0": [[0, 0], [0, 1], [2, 0]], "a/values:0": [4, 7, 1], "a/shape:0": [3, 2]}


def test_an_open_rank_is_two_and_others_are_rejected():
    with session() as s:
        ids = v1.sparse_placeholder(tf.int64, name="a")
        tf.identity(tf.nn.safe_embedding_lookup_sparse(TABLE, ids), "y")
        assert "--input 'a/indices:0[?,3],a/shape:0[3]'" in imported(s).notes[0]
        run = runner(s)
        assert_same(run(IDS), {"y:0": s.run("y:0", IDS)})
        deeper = IDS | {"a/indices:0": [[0, 0, 0], [0, 1, 0], [1, 0, 0]], "a/shape:0": [2, 2, 1]}
        with pytest.raises(InferenceError, match=r"takes shape \[2\], not \[3\]"):
            run(deeper)
        assert not imported(s, "a/shape[3]").notes
        assert_same(runner(s, input="a/shape[3]")(deeper), {"y:0": s.run("y:0", deeper)})


@pytest.mark.parametrize("shape", [None, [None, None], [None, 2]])
def test_batch_counts_the_rows_of_a_sparse_placeholder(shape):
    with session() as s:
        ids = v1.sparse_placeholder(tf.int64, shape, "a")
        price = v1.placeholder(tf.float32, [None, 1], "price")
        tf.multiply(tf.nn.safe_embedding_lookup_sparse(TABLE, ids), price, "y")
        feeds = IDS | {"price:0": [[1], [2], [3]]}
        assert_same(runner(s)(feeds), {"y:0": s.run("y:0", feeds)})
        run = runner(s, batch=3, verify=True)
        for count in (3, 1):
            feeds |= {name: feeds[name][:count] for name in ("a/indices:0", "a/values:0")}
            assert_same(run(feeds), {"y:0": s.run("y:0", feeds)})
        with pytest.raises(InferenceError, match="must have 3 rows"):
            run(feeds | {"a/shape:0": [1, 2]})


def test_batch_counts_the_rows_of_a_signature_s_sparse_tensor(tmp_path):
    spec = tf.SparseTensorSpec([None, 10])
    model = save(tmp_path, traced(lambda x: tf.sparse.sparse_dense_matmul(x, TABLE), x=spec))
    assert list(inputs_of(model, batch=2).values()) == [
        "int64[x.0, 2]",
        "float32[x_1.0]",
        "int64[2]",
    ]
    assert imported(model, batch=2).flow.results[0].value.shape == (2, 2)


def test_batch_counts_the_rows_of_a_ragged_tensor(tmp_path):
    with session() as s:
        x = v1.ragged.placeholder(tf.float32, 1, [])
        v1.saved_model.simple_save(s, str(tmp_path / "m"), {"x": x}, {"y": tf.reduce_sum(x, 1)})
    results = runner(tmp_path / "m", batch=2)({"x/values": [1, 2, 4], "x/row_splits": [0, 2, 3]})
    assert results["y"].tolist() == [3, 4]


def test_batch_is_refused_where_the_values_cannot_be_told():
    with session() as s:
        indices, shape = v1.placeholder(tf.int64, [None, 2], "i"), v1.placeholder(tf.int64, [2])
        tf.sparse.to_dense(tf.SparseTensor(indices, v1.placeholder(tf.float32, [None]), shape))
        with pytest.raises(UsageError, match="values of the sparse indices 'i:0'"):
            imported(s, batch=2)


@pytest.mark.parametrize("use", [lambda x: x.to_tensor(), lambda x: tf.reduce_sum(x, 1)])
def test_batch_is_refused_on_the_unnamed_parts_of_a_ragged_tensor(tmp_path, use):
    model = save(tmp_path, traced(use, x=tf.RaggedTensorSpec([None, None])))
    with pytest.raises(UsageError, match="'x_1', which holds the row splits"):
        imported(model, batch=4)


def test_a_failure_under_batch_points_to_ragged_inputs(tmp_path):
    specs = {"x": tf.RaggedTensorSpec([None, None]), "y": tf.TensorSpec([None])}
    model = save(tmp_path, traced(lambda x, y: tf.reduce_sum(x, 1) + y, **specs))
    with pytest.raises(ConversionError, match="--batch does not suit"):
        imported(model, batch=4)


def test_verification_keeps_to_the_batch_of_sparse_inputs():
    with session() as s:
        tf.sparse.to_dense(v1.sparse_placeholder(tf.int64, name="a"), name="y")
        assert runner(s, batch=3, verify=True)(IDS)["y"].tolist() == [[4, 7], [0, 0], [1, 0]]
