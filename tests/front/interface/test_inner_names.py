"""The nodes inside functions answer to the names that messages give them."""

import re
import shlex

import numpy as np
import pytest
import tensorflow as tf

import mo_ext
from mo_ext.cli.main import run
from mo_ext.errors import ConversionError, UsageError

from ..graphs import assert_same, imported, inputs_of, runner, save, session, traced, v1

TABLE = np.arange(40, dtype=np.float32).reshape(10, 4) % 7
IDS = np.int32([1, 5, 9])


def unsupported(x):
    """An op with two outputs that no extractor takes, whatever else comes to be supported."""
    return tf.raw_ops.FractionalMaxPool(
        value=x[:, :, None, None],
        pooling_ratio=[1, 2, 1, 1],
        deterministic=True,
        seed=1,
        name="odd",
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    table = tf.Variable(TABLE)

    @tf.function(autograph=False)
    def tower(ids):
        return tf.multiply(tf.gather(table, ids), 2.0, "query")

    def ranks(ids):
        best = tf.math.top_k(tower(ids), 2, name="best")
        return {"places": best.indices + 1, "scores": -best.values}

    def blocked(ids, spare):
        pooled, rows, _ = unsupported(tower(ids))
        return {"pooled": tf.squeeze(pooled, [2, 3]) + 1, "rows": rows * 2, "spare": -spare}

    def looped(ids):
        step = lambda k, x: (k + 1, tf.add(x, x, "twice"))  # noqa: E731
        return {"sum": tf.while_loop(lambda k, x: k < ids[0], step, (0, tower(ids)))[1]}

    ids = tf.TensorSpec([None], tf.int32)
    functions = {
        "blocked": traced(blocked, ids=ids, spare=ids),
        "looped": traced(looped, ids=ids),
        "ranks": traced(ranks, ids=ids),
    }
    return save(tmp_path_factory.mktemp("calls"), functions, table=table)


def printed_name(saved, signature, ending):
    names = [
        row.split()[0]
        for row in str(mo_ext.infer_shapes(saved, signature=signature)).splitlines()
        if row
    ]
    (name,) = [name for name in names if name.endswith(ending)]
    return name


def test_an_output_inside_nested_functions(saved):
    name = printed_name(saved, "blocked", "/query:0")
    assert_same(runner(saved, signature="blocked", output=name)(ids=IDS), {name: TABLE[IDS] * 2})
    assert imported(saved, outputs=[name], signature="blocked").unused_inputs == (("spare",),)


def test_an_input_at_the_second_port_of_a_node_in_a_function(saved):
    name = printed_name(saved, "ranks", "/best:1")
    model = mo_ext.convert(saved, signature="ranks", input=name, verify=True)
    assert [x.names[0] for x in model.flow.parameters] == [name, "ids"]
    got = runner(saved, signature="ranks", input=name)({name: [[7, 8]], "ids": [0]})
    assert_same(got, {"places": np.int32([[8, 9]]), "scores": np.float32([[-6, -4]])})


def test_a_graph_def_has_no_op_definitions_and_still_numbers_ports():
    @tf.function(autograph=False)
    def places(x):
        return tf.math.top_k(x, 2, name="best").indices + 1

    with session() as opened:
        tf.identity(places(v1.placeholder(tf.float32, [None, 4], "x")), "y")
        name = "PartitionedCall/best:1"
        assert inputs_of(opened, name) == {name: "int32[PartitionedCall/best:1.0, 2]"}


def test_the_node_that_a_refusal_names_can_be_cut_off(saved):
    with pytest.raises(ConversionError, match="FractionalMaxPool") as refused:
        imported(saved, signature="blocked")
    node = re.search("such as '(.*)'", str(refused.value))[1]
    model = runner(saved, signature="blocked", input=f"{node}:0[?,2,1,1],{node}:1[2]")
    got = model({f"{node}:0": np.ones((1, 2, 1, 1)), f"{node}:1": [0, 4], "spare": [1]})
    expected = {
        "pooled": np.float32([[2, 2]]),
        "rows": np.int64([0, 8]),
        "spare": np.int32([-1]),
    }
    assert_same(got, expected)


def test_inspect_offers_cuts_inside_functions(saved, capsys):
    assert run([str(saved), "--signature", "blocked", "--inspect"]) == 0
    text = capsys.readouterr().out
    assert "Problems" not in text
    cuts = [shlex.split(line) for line in text.splitlines() if line.startswith("  --")]
    assert [flag for flag, _ in cuts] == ["--output", "--input"]
    assert all("PartitionedCall/" in names for _, names in cuts)


def test_a_name_in_a_loop_leads_to_the_loop(saved):
    name = printed_name(saved, "looped", "/twice:0")
    with pytest.raises(UsageError, match="inside a branch or loop") as refused:
        imported(saved, outputs=[name], signature="looped")
    loop = re.search("of it: '(.*?)'", str(refused.value))[1]
    assert imported(saved, outputs=[loop], signature="looped").fetched


def test_a_mistyped_inner_name_gets_a_suggestion(saved):
    name = printed_name(saved, "ranks", "/best:0").removesuffix(":0")
    with pytest.raises(UsageError, match=f"Did you mean '{name}'"):
        imported(saved, outputs=[name + "s"], signature="ranks")
