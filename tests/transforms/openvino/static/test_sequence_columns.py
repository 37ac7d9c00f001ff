"""A dense shape bounds the coordinates from which a sequence column takes its lengths."""

import pytest
import tensorflow as tf
from tensorflow.python.feature_column.feature_column_v2 import FeatureTransformationCache

import mo_ext
from mo_ext.testing import convert_function

from ....support import spec


def sequence(features):
    column = tf.feature_column.sequence_numeric_column("seen")
    return column.get_sequence_dense_tensor(FeatureTransformationCache(features), None)


@pytest.mark.parametrize("extent", ["[3,5]", "[..4,..6]"])
def test_sparse_inputs(extent):
    model = convert_function(
        lambda indices, values, shape: sequence({"seen": tf.SparseTensor(indices, values, shape)}),
        {"input": f"indices[n:..8,2],values[n],shape->{extent}", "static_shape": True},
        indices=spec(tf.int64, None, 2),
        values=spec(tf.float32, None),
        shape=spec(tf.int64, 2),
    )
    for indices in [[0, 0], [0, 1], [2, 4]], [[1, 0]], []:
        values = range(1, len(indices) + 1)
        model.assert_matches_tensorflow(indices=indices, values=values, shape=[3, 5])
    model.assert_raises_like_tensorflow(indices=[[9, 0]], values=[1], shape=[3, 5])


def test_parsed_features():
    with tf.Graph().as_default() as graph:
        records = tf.compat.v1.placeholder(tf.string, [None])
        features = tf.io.parse_example(records, {"seen": tf.io.VarLenFeature(tf.float32)})
        tf.identity(sequence(features).sequence_length, "lengths")
    input = "seen/indices[n:..8,2],seen/values[n],seen/dense_shape->[3,5]"
    model = mo_ext.convert(graph.as_graph_def(), input=input, output="lengths", static_shape=True)
    assert not model.to_openvino().is_dynamic()
