"""What cannot be converted is called by its name, with a way out that works."""

import shlex

import numpy as np
import pytest
import tensorflow as tf

import mo_ext
from mo_ext.cli.main import run
from mo_ext.errors import ConversionError

from .graphs import save, session, traced, v1

TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)


def refusal(model):
    with pytest.raises(ConversionError) as refused:
        mo_ext.convert(model)
    return str(refused.value)


def assert_advice_gives_the_tower(model, message):
    (advice,) = [line for line in message.splitlines() if line.startswith("  --output")]
    converted = mo_ext.convert(model, output=shlex.split(advice)[1]).to_openvino()
    import openvino

    compiled = openvino.compile_model(converted, "CPU")
    np.testing.assert_array_equal(compiled([np.int32([3, 0])])[0], TABLE[[3, 0]])


@pytest.mark.parametrize(
    ("op", "words"),
    [("Scann>ScannSearchBatched", "ScaNN index"), ("SimpleMLInferenceOpWithHandle", "forest")],
)
def test_a_library_op_in_a_function(op, words):
    @tf.function(autograph=False)
    def serve(ids):
        return tf.pow(tf.gather(TABLE, ids), 2.0, "search")

    with session() as opened:
        tf.identity(serve(v1.placeholder(tf.int32, [None], "ids")), "found")
        graph_def = opened.graph_def
    (search,) = [x for x in graph_def.library.function[0].node_def if x.name == "search"]
    search.op = op
    message = refusal(graph_def)
    assert words in message and "--extensions" not in message
    assert_advice_gives_the_tower(graph_def, message)


def test_streaming_top_k(tmp_path):
    def serve(ids):
        query = tf.gather(TABLE, ids)
        scores = tf.data.Dataset.from_tensors(TABLE).map(lambda x: query @ tf.transpose(x))
        merge = lambda best, new: tf.math.top_k(tf.concat([best, new], 1), 2).values  # noqa: E731
        return scores.reduce(tf.zeros([tf.shape(query)[0], 0]), merge)

    save(tmp_path, traced(serve, ids=tf.TensorSpec([None], tf.int32)))
    message = refusal(tmp_path)
    assert "streaming top-k" in message and "BruteForce" in message
    assert_advice_gives_the_tower(tmp_path, message)


def test_a_table_that_requests_change(tmp_path):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, 0)

    def serve(ids):
        table.remove(ids)
        return table.size()

    message = refusal(save(tmp_path, traced(serve, ids=tf.TensorSpec([2], tf.int64)), table=table))
    assert "keeps state between requests" in message and "for inference" not in message


def test_inspect_blames_nothing_after_an_unsupported_node(tmp_path, capsys):
    with session() as opened:
        x = v1.placeholder(tf.float32, [None, 4], "x")
        axes = tf.cast(tf.sqrt([1.0], "odd"), tf.int32)
        tf.squeeze(tf.reduce_sum(x, axes), name="y")
        tf.squeeze(tf.sqrt(x, "odd_too"), name="z")
        graph_def = opened.graph.as_graph_def(add_shapes=True)
    for node in graph_def.node:
        node.op = "Mystery" if node.name.startswith("odd") else node.op
    (path := tmp_path / "model.pb").write_bytes(graph_def.SerializeToString())
    assert run([str(path), "--inspect"]) == 0
    text = capsys.readouterr().out
    assert "Mystery" in text and "Problems" not in text
