"""Large recommenders that take ids, as frozen graphs. About a tenth of the rows hold no ids."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from .graphs import columns, mlp, randomise, v1
from .sampling import Draw

FROZEN_OUTPUT = "probability:0"
EMPTY_SHARE = 0.1


class Inputs:
    """Creates placeholders, and remembers how to draw a batch for them."""

    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)
        self.names: list[str] = []
        self.samplers: list[Callable[[int], list[Any]]] = []

    def draw(self, batch: int) -> dict[str, Any]:
        return dict(zip(self.names, (x for sample in self.samplers for x in sample(batch))))

    def _placeholder(self, name: str, dtype: Any, *shape: int | None) -> Any:
        self.names.append(f"{name}:0")
        return v1.placeholder(dtype, shape, name)

    def _ids(self, batch: int, vocabulary: int, width: int) -> Any:
        """One to `width` ids a row, or none, padded on the right with -1."""
        lengths = self.rng.integers(1, width + 1, batch) * (self.rng.random(batch) >= EMPTY_SHARE)
        ids = self.rng.integers(0, vocabulary, (batch, width))
        return np.where(np.arange(width) < lengths[:, None], ids, -1)

    def numeric(self, name: str, width: int = 1) -> Any:
        self.samplers.append(lambda batch: [self.rng.standard_normal((batch, width), np.float32)])
        return self._placeholder(name, tf.float32, None, width)

    def padded(self, name: str, vocabulary: int, width: int) -> Any:
        self.samplers.append(lambda batch: [self._ids(batch, vocabulary, width)])
        return self._placeholder(name, tf.int64, None, width)

    def weighted(self, name: str, vocabulary: int, width: int) -> tuple[Any, Any]:
        """Padded ids, and weights that are zero exactly on the padding."""

        def sample(batch: int) -> list[Any]:
            ids = self._ids(batch, vocabulary, width)
            return [ids, (self.rng.uniform(0.2, 2, ids.shape) * (ids >= 0)).astype(np.float32)]

        self.samplers.append(sample)
        ids = self._placeholder(name, tf.int64, None, width)
        return ids, self._placeholder(f"{name}_weights", tf.float32, None, width)

    def sparse(self, name: str, vocabulary: int, width: int) -> Any:
        def sample(batch: int) -> list[Any]:
            ids = self._ids(batch, vocabulary, width)
            return [np.argwhere(ids >= 0).copy(), ids[ids >= 0], np.array(ids.shape, np.int64)]

        self.samplers.append(sample)
        return tf.SparseTensor(
            self._placeholder(f"{name}_indices", tf.int64, None, 2),
            self._placeholder(f"{name}_values", tf.int64, None),
            self._placeholder(f"{name}_shape", tf.int64, 2),
        )


def frozen(logits: Callable[[Inputs], Any]) -> Callable[[str], Draw]:
    def export(path: str) -> Draw:
        inputs = Inputs()
        with tf.Graph().as_default() as graph, v1.Session() as session:
            output = tf.sigmoid(logits(inputs), name="probability")
            randomise(session, inputs.rng)
            graph_def = v1.graph_util.convert_variables_to_constants(
                session, graph.as_graph_def(), [output.op.name]
            )
        Path(path).write_bytes(graph_def.SerializeToString(deterministic=True))
        return inputs.draw

    return export


@frozen
def wide_deep(inputs: Inputs) -> Any:
    """13 numeric and 26 identity columns, a linear part and an MLP."""
    features = {f"I{k}": inputs.numeric(f"I{k}") for k in range(1, 14)}
    numeric = [columns.numeric_column(key) for key in features]
    categorical = []
    for k in range(26):
        key = f"C{k + 1}"
        features[key] = inputs.padded(key, 20_000, 1 + k % 8)
        categorical.append(columns.categorical_column_with_identity(key, 20_000))
    embedded = [columns.embedding_column(column, 32, "mean") for column in categorical]
    deep = mlp(columns.input_layer(features, numeric + embedded), (256, 128, 1), "dnn")
    return deep + columns.linear_model(features, numeric + categorical)


@frozen
def dlrm(inputs: Inputs) -> Any:
    """26 multi-hot SparseTensor inputs, summed embeddings and a dot interaction."""
    bottom = mlp(inputs.numeric("dense", 13), (128, 64), "bottom")
    vectors = [bottom]
    for k in range(26):
        ids = inputs.sparse(f"C{k + 1}", 20_000, (1, 2, 3, 5, 8, 12, 20)[k % 7])
        table = v1.get_variable(f"embedding_{k + 1}", [20_000, 64])
        vectors.append(tf.nn.safe_embedding_lookup_sparse(table, ids, combiner="sum"))
    count = len(vectors)
    stacked = tf.stack(vectors, axis=1)
    dots = tf.reshape(tf.matmul(stacked, stacked, transpose_b=True), [-1, count * count])
    pairs = tf.gather(dots, np.flatnonzero(np.tri(count, k=-1)), axis=1)
    return mlp(tf.concat([bottom, pairs], axis=1), (256, 64, 1), "top")


@frozen
def many_columns(inputs: Inputs) -> Any:
    """300 columns of mixed widths and combiners, some weighted and some bucketized."""
    features, embedded = {}, []
    for k in range(300):
        key, width = f"f{k:03}", (1, 1, 2, 3, 5, 8, 10)[k % 7]
        column = columns.categorical_column_with_identity(key, 2_000)
        if k % 10 == 9:
            features[key] = inputs.numeric(key)
            edges = np.linspace(-2, 2, 5 + k % 27).tolist()
            column = columns.bucketized_column(columns.numeric_column(key), edges)
        elif k % 10 == 4:
            features[key], features[f"{key}_weights"] = inputs.weighted(key, 2_000, width)
            column = columns.weighted_categorical_column(column, f"{key}_weights")
        else:
            features[key] = inputs.padded(key, 2_000, width)
        dimension, combiner = (4, 8, 16, 32)[k // 3 % 4], ("mean", "sum", "sqrtn")[k % 3]
        embedded.append(columns.embedding_column(column, dimension, combiner))
    return mlp(columns.input_layer(features, embedded), (256, 1), "dnn")


@frozen
def big_table(inputs: Inputs) -> Any:
    """4 columns whose tables hold 1.2 GB."""
    features, embedded = {}, []
    for key, vocabulary, width in (
        ("user", 2_400_000, 1),
        ("item", 1_200_000, 1),
        ("history", 800_000, 20),
        ("tags", 287_500, 8),
    ):
        features[key] = inputs.padded(key, vocabulary, width)
        column = columns.categorical_column_with_identity(key, vocabulary)
        embedded.append(columns.embedding_column(column, 64, "mean"))
    return mlp(columns.input_layer(features, embedded), (128, 1), "dnn")
