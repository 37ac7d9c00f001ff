"""`--shapes` and `infer_shapes`."""

import json

import numpy as np
import pytest
import tensorflow as tf
from support import EXAMPLE

import mo_ext
from mo_ext.cli import main as cli

v1 = tf.compat.v1


def graph_of(function, add_shapes=False, **shapes):
    with tf.Graph().as_default() as graph:
        inputs = {name: v1.placeholder(tf.float32, shape, name) for name, shape in shapes.items()}
        tf.identity(function(**inputs), "y")
    return graph.as_graph_def(add_shapes=add_shapes)


def test_equal_dims_take_the_users_name_and_resolve_broadcasts():
    def model(a, b):
        return tf.concat([tf.add(a, b, "sum"), tf.concat([a, b], 1, "both")[:, :2]], 0)

    graph = graph_of(model, a=[None, 2], b=[None, 2])
    shapes = mo_ext.infer_shapes(graph, input="a[..9,2],b[batch,2]")
    assert shapes["a"].shape == shapes["sum"].shape == ("batch", 2)
    assert shapes["y:0"].shape == ("2*batch", 2) and shapes["y"].bounds == ((0, 18), (2, 2))


def test_the_conversion_does_not_assume_equal_dims():
    graph = graph_of(lambda a, b: tf.concat([a, b], 1), a=[None, 2], b=[None, 2])
    first, second = mo_ext.convert(graph).flow.parameters
    assert first.shape != second.shape


def test_sizes_that_depend_on_data_have_bounds():
    def model(a):
        return tf.unique(tf.where(a > 0, name="at")[:, 0], name="rows")[0]

    shapes = mo_ext.infer_shapes(graph_of(model, a=[None, 3]), input="a[n,3]")
    assert shapes["at"].shape == ("n0", 2) and shapes["rows"].shape == ("n1",)
    assert shapes.symbols[1:] == [("n0", 0, "3*n", "at"), ("n1", 0, "n0", "rows")]


def test_every_tensor_of_the_example_is_bounded():
    shapes = mo_ext.infer_shapes(EXAMPLE, input="skills[8,5],jobs_viewed[?,4]")
    assert shapes["probability"].shape == (8, 1)
    assert all(high is not None for x in shapes.values() for _, high in x.bounds)


def test_tensors_inside_functions_and_branches():
    @tf.function(autograph=False)
    def inner(x):
        doubled = tf.concat([x, x], 0, "doubled")
        # This holds on one branch only, so it says nothing of the input.
        return tf.cond(x[0] > 0, lambda: tf.reshape(doubled, [6], "six"), lambda: doubled)

    shapes = mo_ext.infer_shapes(graph_of(lambda a: inner(a), a=[None]))
    assert shapes["PartitionedCall/doubled"].shape == ("2*a.0",)
    assert shapes["PartitionedCall/cond/six"].conditional
    assert shapes["PartitionedCall"].type == "float32"


@pytest.mark.parametrize("recorded", [False, True])
def test_it_goes_on_past_an_unsupported_op(recorded):
    def model(a):
        return tf.concat([tf.abs(a, "odd"), tf.negative(a, "beside")], 1)

    graph = graph_of(model, recorded, a=[None, 2])
    next(node for node in graph.node if node.name == "odd").op = "Unheard"
    shapes = mo_ext.infer_shapes(graph)
    assert shapes.unsupported == {"Unheard": ["odd"]} and shapes["beside"].shape == ("a.0", 2)
    assert shapes["odd"].recorded == recorded == ("(recorded)" in str(shapes))
    assert shapes["y"].shape == (("n0", 4) if recorded else None)  # A guess proves no equality.


@pytest.mark.parametrize("entry", [mo_ext.infer_shapes, mo_ext.convert])
def test_contradictions_show_both_sides(entry):
    def model(a, b, c):
        both = tf.concat([b, a], 1, "first"), tf.concat([b, c], 1, "second")
        return tf.reduce_sum(both[0]) + tf.reduce_sum(both[1])

    graph = graph_of(model, a=[None, 1], b=[None, 1], c=[None, 1])
    for given, *words in [
        ("a[3,1],c[4,1]", "both 3 and 4", "'first' needs b.0 to equal 3", "'second'"),
        ("a[1..3,1],c[5..8,1]", "a.0 (1..3)", "c.0 (5..8)", "'first'", "'second'"),
        ("a[3,1],b[4,1]", "'first'", "4 and 3", "'b', 'a'"),
    ]:
        with pytest.raises(mo_ext.ConversionError) as caught:
            entry(graph, input=given)
        assert all(word in str(caught.value) for word in words), caught.value


def test_the_command(in_tmp_path, tmp_path, capsys):
    assert cli.run([EXAMPLE, "--shapes", "json", "--batch", "2"]) == 0
    tensors = {x["name"]: x for x in json.loads(capsys.readouterr().out)["tensors"]}
    assert np.array_equal(tensors["probability:0"]["bounds"], [[2, 2], [1, 1]])
    assert cli.run(["--shapes", EXAMPLE]) == 0
    assert "[age.0, skills.1]" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())
    assert cli.run([EXAMPLE]) == 0
    assert "int64[age.0, skills.1]" in capsys.readouterr().out
