"""Running the original model in TensorFlow."""

import time

import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import mo_ext
from mo_ext import front
from mo_ext.verification.reference import Feeds, Reference, RejectedError


def test_a_keras_2_gru_behind_a_parser_is_verified(tmp_path):
    """Inlining leaves a call in it, to a specialized copy of the GRU's function."""
    gru = tf_keras.layers.GRU(2)
    gru.build((None, 3, 1))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "records")])
    def serve(records):
        return gru(tf.io.parse_example(records, {"x": tf.io.FixedLenFeature([3, 1], "float")})["x"])

    xml = mo_ext.convert(serve).save(tmp_path, verify=True)
    assert xml.exists()


def test_a_long_error_is_reported_at_once():
    with tf.Graph().as_default() as graph:
        tf.strings.to_number(tf.compat.v1.placeholder(tf.string, [], "text"), name="number")
    graph_def, text = graph.as_graph_def(), np.array(b"x" * 60_000, object)
    file = front.read_graph_def(graph_def.SerializeToString())
    reference = Reference(file, graph_def, {"text:0": text.dtype})
    start = time.process_time()
    with pytest.raises(RejectedError, match="could not correctly convert"):
        reference.run(["number:0"], Feeds({"text:0": text}, 0))
    assert time.process_time() - start < 3
