"""Inputs and outputs are found without flags, and shaped, frozen or cut with them."""

import numpy as np
import pytest
import tensorflow as tf

from mo_ext.errors import ConversionError, InferenceError, UsageError

from ..graphs import assert_same, imported, inputs_of, runner, session, v1


@pytest.fixture(scope="module")
def model():
    with session() as s:
        ids = v1.placeholder(tf.int64, [None, None], "ids")
        price = v1.placeholder(tf.float32, [None, 2], "price")
        v1.placeholder(tf.float32, None, "unused")
        scale = v1.placeholder_with_default(2.0, [], "scale")
        with tf.control_dependencies([tf.Assert(tf.reduce_all(ids >= 0), ["negative"])]):
            scaled = tf.multiply(price, scale, "scaled")
        rows = tf.gather(np.arange(20, dtype="f").reshape(10, 2), ids, name="tower/rows")
        pooled = tf.reduce_sum(rows, 1, name="pooled")
        tf.add(pooled, scaled, "score")
        yield s


def test_finds_inputs_and_outputs(model):
    found = imported(model)
    assert found.fed == {"ids:0": "ids:0", "price:0": "price:0"}
    assert found.fetched == {"score:0": "score:0"}
    assert inputs_of(model) == {"ids:0": "int64[ids.0, ids.1]", "price:0": "float32[price.0, 2]"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"input": "price[n,?],ids:0[n,5]{i32}"}, ["float32[n, 2]", "int32[n, 5]"]),
        ({"input": "price,ids", "shapes": "[3,2],[3,4]"}, ["float32[3, 2]", "int64[3, 4]"]),
        ({"shapes": "[3,4],[3,2]"}, ["int64[3, 4]", "float32[3, 2]"]),
        ({"batch": 7}, ["int64[7, ids.1]", "float32[7, 2]"]),
        (
            {"input": "scale,unused[1],ids->[[1]]", "batch": 1},
            ["float32[]", "float32[1]", "float32[1, 2]"],
        ),
        ({"input": "pooled"}, ["float32[pooled.0, 2]", "float32[price.0, 2]"]),
        ({"outputs": ["pooled"]}, ["int64[ids.0, ids.1]"]),
    ],
)
def test_flags_shape_and_order_the_inputs(model, options, expected):
    assert list(inputs_of(model, **options).values()) == expected


def test_bounds_of_a_named_dim_reach_every_input(model):
    run = runner(model, input="ids[n:..8,1..20],price[n:2..,2]")
    assert [x.sizes for x in run.inputs] == [
        (range(2, 9), range(1, 21)),
        (range(2, 9), range(2, 3)),
    ]


@pytest.mark.parametrize(
    ("spec", "feeds", "tensors"),
    [
        ("tower/rows", {"tower/rows": [[[1, 2], [3, 4]]]}, {"tower/rows:0": [[[1, 2], [3, 4]]]}),
        ("0:score", {"0:score": [[1, 2]]}, {"pooled:0": [[1, 2]]}),
        ("scale->0.5", {"ids": [[1, 3]]}, {"scale:0": 0.5}),
        ("pooled[1,2]->[7 8]", {}, {"pooled:0": [[7, 8]]}),
    ],
)
def test_cuts_and_frozen_values_match_tensorflow(model, spec, feeds, tensors):
    """The assertion on ids must not keep them as an input once they are cut off."""
    expected = model.run("score:0", {"ids:0": [[1, 3]], "price:0": [[5, 6]], **tensors})
    assert_same(runner(model, input=spec)(feeds, price=[[5, 6]]), {"score:0": expected})


def test_a_cut_for_one_reader_is_fed_as_such(model):
    assert imported(model, "0:score").fed["0:score"] == "0:score"


def test_a_cut_keeps_assertions_on_what_is_left(model):
    with pytest.raises(InferenceError, match="negative"):
        runner(model, input="price,ids,0:score")({"0:score": [[1, 2]]}, ids=[[-1]], price=[[5, 6]])


def test_a_cut_below_an_unsupported_op_takes_the_type_that_is_read():
    with session() as s:
        ids = v1.py_func(len, [v1.placeholder(tf.string, [None])], tf.int64, name="ids")
        tf.gather([1.0, 2.0], ids)
        assert inputs_of(s, "ids[?]") == {"ids:0": "int64[ids.0]"}
        with pytest.raises(ConversionError, match="no known rank"):
            imported(s, "ids")


def test_a_named_dim_cannot_have_two_sizes_in_the_model():
    with session() as s:
        tf.concat([v1.placeholder(tf.float32, [n], x) for x, n in [("a", None), ("b", 2)]], 0)
        assert inputs_of(s, "a[n],b[n]") == {"a:0": "float32[2]", "b:0": "float32[2]"}
        tf.abs(v1.placeholder(tf.float32, [3], "c"))
        with pytest.raises(UsageError, match="n:2 in 'b:0' and n:3 in 'c:0'"):
            imported(s, "b[n],c[n]")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input": "price[4,3]"}, r"\[4,3\] given for 'price:0' contradicts .* \[\?,2\]"),
        ({"input": "pooled[4]"}, r"\[4\] given for 'pooled:0' contradicts .* \[\?,2\]"),
        ({"input": "ids[n:..2,1],price[n:3..,2]"}, "n:..2 in 'ids' and n:3.. in 'price'"),
        ({"input": "ids{string}"}, "string .* int64"),
        ({"input": "prize"}, "Did you mean 'price"),
        ({"input": "rows"}, "Did you mean 'tower/rows'"),
        ({"outputs": ["scores"]}, "Did you mean 'score'"),
        ({"input": "ids,ids:0"}, "twice"),
        ({"input": "2:score"}, "has 2 inputs"),
        ({"input": "ids->[[1.5]]"}, "no int64"),
        ({"input": "price->[1,2,3]"}, r"shape \[3\], where \[\?,2\]"),
        ({"shapes": "[1,2]"}, "2 inputs: 'ids:0' and 'price:0'"),
        ({"signature": "predict"}, "has none"),
    ],
)
def test_contradictions_and_unknown_names(model, options, message):
    with pytest.raises(UsageError, match=message):
        imported(model, **options)


def test_batch_replaces_only_an_open_first_dim():
    with session() as s:
        v1.placeholder(tf.float32, [1, 3], "x") + v1.placeholder(tf.float32, [3], "y")
        assert inputs_of(s, "y[3]", batch=4) == {"y:0": "float32[3]", "x:0": "float32[4, 3]"}
        with pytest.raises(UsageError, match="does not fit 'y:0'"):
            imported(s, batch=4)


def test_every_port_of_a_last_node_is_an_output():
    with session() as s:
        tf.math.top_k(v1.placeholder(tf.float32, [None], "x"), 2, name="top")
        assert list(imported(s).fetched) == ["top:0", "top:1"]
        assert list(imported(s, outputs=["top:1", "x"]).fetched) == ["top:1", "x:0"]


@pytest.mark.parametrize("use_resource", [False, True])
def test_training_leftovers_are_no_outputs(tmp_path, use_resource):
    with session() as s:
        x, labels = v1.placeholder(tf.float32, [None, 3], "x"), v1.placeholder(tf.float32)
        logits = tf.nn.relu(x @ v1.get_variable("w", [3, 2], use_resource=use_resource)) + 1
        tf.sigmoid(logits, "probability")
        loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(labels, logits))
        v1.summary.scalar("loss", loss)
        tf.debugging.assert_positive(x)
        v1.train.AdamOptimizer().minimize(loss, v1.train.get_or_create_global_step())
        v1.report_uninitialized_variables()
        s.run(v1.global_variables_initializer())
        v1.train.Saver().save(s, str(tmp_path / "model"))
        expected = {"probability:0": s.run("probability:0", {x: [[1, 2, 3]]})}
        assert_same(runner(tmp_path / "model.meta")(x=[[1, 2, 3]]), expected)
        with pytest.raises(ConversionError, match=r"not frozen.*'w'.*\n.*--input_checkpoint"):
            imported(s)


def test_what_is_only_logged_is_the_last_resort():
    with session() as s:
        v1.summary.histogram("seen", tf.abs(v1.placeholder(tf.float32, [2]), "y"))
        assert list(imported(s).fetched) == ["y:0"]


def test_readers_force_ranks():
    with session() as s:
        sparse = v1.sparse_placeholder(tf.float32, name="a")
        tf.sparse.sparse_dense_matmul(sparse, v1.placeholder(tf.float32, None, "b"))
        assert inputs_of(s) == {
            "a/shape:0": "int64[2]",
            "a/values:0": "float32[a/values.0]",
            "a/indices:0": "int64[a/indices.0, 2]",
            "b:0": "float32[b.0, b.1]",
        }


def test_an_open_rank_names_its_remedy():
    with session() as s:
        tf.abs(v1.placeholder(tf.float32, None, "x"))
        with pytest.raises(ConversionError, match=r"no known rank.*--input 'x\["):
            imported(s)


@pytest.mark.parametrize(
    ("source", "outputs", "message"),
    [
        ("gone", (), "'a' reads 'gone', which does not exist"),
        ("x:3", (), "'x:3' does not exist"),
        ("b", ["b"], "depends on itself"),
        ("b", (), "--output"),
    ],
)
def test_broken_graphs_get_short_errors(tmp_path, source, outputs, message):
    with session() as s:
        tf.abs(tf.abs(v1.placeholder(tf.float32, [2], "x"), "a"), "b")
        graph_def = s.graph_def
    graph_def.node[1].input[0] = source
    (tmp_path / "model.pb").write_bytes(graph_def.SerializeToString())
    with pytest.raises(ConversionError, match=message):
        imported(tmp_path / "model.pb", outputs=outputs)


@pytest.mark.parametrize("one_shot", [False, True])
def test_an_iterator_is_cut(one_shot):
    with session() as s:
        data = {"a": np.ones((5, 2), "f"), "b": np.ones((5, 1), "f"), "label": np.arange(5)}
        make = v1.data.make_one_shot_iterator if one_shot else v1.data.make_initializable_iterator
        element = make(tf.data.Dataset.from_tensor_slices(data).batch(2).prefetch(1)).get_next()
        tf.multiply(element["a"], element["b"], "y")
        assert inputs_of(s) == {
            "IteratorGetNext:0": "float32[batch, 2]",
            "IteratorGetNext:1": "float32[batch, 1]",
        }
        assert "iterator" in imported(s).notes[0]
        feeds = {"IteratorGetNext:0": [[1, 2]], "IteratorGetNext:1": [[3]]}
        assert_same(runner(s)(feeds), {"y:0": s.run("y:0", feeds)})


def test_a_sparse_component_of_an_iterator_is_three_inputs(tmp_path):
    with session() as s:
        dataset = tf.data.Dataset.from_tensor_slices(tf.sparse.eye(4)).batch(2)
        tf.sparse.to_dense(v1.data.make_initializable_iterator(dataset).get_next(), name="y")
        feeds = dict(zip([f"DeserializeSparse:{k}" for k in range(3)], [[[0, 1]], [5], [1, 2]]))
        for given in (None, "DeserializeSparse:0[?,2],DeserializeSparse:2[2]"):
            assert_same(runner(s, input=given)(feeds), {"y:0": s.run("y:0", feeds)})
