"""Writes wide_deep.pb: a small Wide&Deep model on feature columns, frozen with random weights."""

from pathlib import Path

import tensorflow as tf

v1 = tf.compat.v1
columns = v1.feature_column


def wide_deep() -> tf.Tensor:
    features = {
        "age": v1.placeholder(tf.float32, [None, 1], "age"),
        "occupation": v1.placeholder(tf.int64, [None, 1], "occupation"),
        # Rows of unequal length are padded with -1.
        "skills": v1.placeholder(tf.int64, [None, None], "skills"),
        "jobs_viewed": v1.placeholder(tf.int64, [None, None], "jobs_viewed"),
    }
    age = columns.numeric_column("age")
    categories = [
        columns.categorical_column_with_identity(key, size)
        for key, size in (("occupation", 15), ("skills", 100), ("jobs_viewed", 200))
    ]
    wide = columns.linear_model(features, [age, *categories])
    embedded = [columns.embedding_column(category, 8, "mean") for category in categories]
    deep = columns.input_layer(features, [age, *embedded])
    hidden = tf.nn.relu(deep @ v1.get_variable("hidden", [deep.shape[1], 16]))
    return tf.sigmoid(wide + hidden @ v1.get_variable("logits", [16, 1]), "probability")


def main() -> None:
    with tf.Graph().as_default() as graph, v1.Session() as session:
        output = wide_deep()
        graph_def = graph.as_graph_def()
        for seed, variable in enumerate(v1.global_variables()):
            session.run(variable.assign(tf.random.stateless_normal(variable.shape, [seed, 0]) / 4))
        frozen = v1.graph_util.convert_variables_to_constants(session, graph_def, [output.op.name])
    Path(__file__).with_suffix(".pb").write_bytes(frozen.SerializeToString(deterministic=True))


if __name__ == "__main__":
    main()
