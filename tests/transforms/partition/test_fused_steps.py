"""What the plan does in other steps than the IR's layers do."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from support import sparse_where, spec

from mo_ext.testing import convert_function

RNG = np.random.default_rng(0)
TABLE = RNG.normal(size=(30, 6)).astype("f")


def test_retrieval_ranks_scores_as_it_computes_them():
    items = RNG.integers(-8, 8, (40_003, 5)).astype("f")  # whole numbers tie often, and exactly

    def search(queries):
        return tf.math.top_k(tf.matmul(queries, items, transpose_b=True), 7)

    model = convert_function(search, queries=spec(tf.float32, None, 5))

    for batch in 0, 1, 8, 103:
        model.assert_matches_tensorflow(queries=RNG.integers(-4, 4, (batch, 5)))
    model.assert_matches_tensorflow(queries=np.zeros((2, 5)))
    assert model.instruction_counts == {"RankedProducts": 1}


def test_nan_ranks_last_and_wide_integers_keep_their_order():
    def best(x, times):
        return *tf.math.top_k(x, 3), tf.sort(times), tf.argsort(times, direction="DESCENDING")

    model = convert_function(best, x=spec(tf.float32, None), times=spec(tf.int64, None))
    times = 1_700_000_000_000 + RNG.integers(0, 20, 100)

    model.assert_only_load_matches("32 bits", x=RNG.normal(size=70), times=times)
    assert model.run(x=[1, np.nan, 5, np.nan, 2], times=times)[1].tolist() == [2, 4, 0]


@pytest.mark.parametrize(
    "layer",
    [
        lambda: keras.layers.GRU(4, return_sequences=True),
        lambda: keras.layers.GRU(4, reset_after=False, bias_initializer="random_normal"),
        lambda: keras.layers.LSTM(4, return_state=True),
        lambda: keras.layers.SimpleRNN(4),
        lambda: keras.layers.Conv1D(4, 3, padding="same", strides=2, activation="relu"),
        lambda: keras.layers.Conv1D(4, 2, dilation_rate=2),
        lambda: keras.layers.Conv1D(4, 1),
    ],
    ids=["gru", "gru_reset_before", "lstm", "rnn", "same", "dilated", "pointwise"],
)
def test_small_sequence_layers_run_in_kernels(layer):
    model = convert_function(
        lambda ids: layer()(tf.gather(TABLE, ids)), ids=spec(tf.int64, None, None)
    )

    for shape in (3, 6), (1, 3):
        model.assert_matches_tensorflow(ids=RNG.integers(0, 30, shape))
    assert model.instruction_counts["OpenVinoPart"] == 0


def test_an_image_convolution_beside_feature_work_runs_on_openvino():
    filters = RNG.normal(size=(3, 3, 2, 6)).astype("f")

    def both(image, ids):
        maps = tf.nn.max_pool2d(tf.nn.relu(tf.nn.conv2d(image, filters, 1, "SAME")), 2, 2, "VALID")
        return tf.reduce_mean(maps, [1, 2]) * tf.gather(TABLE, (ids * 2**33) % 29)

    model = convert_function(both, image=spec(tf.float32, None, 4, 4, 2), ids=spec(tf.int64, None))

    model.assert_matches_tensorflow(image=RNG.normal(size=(2, 4, 4, 2)), ids=[5, 77])
    assert model.instruction_counts["OpenVinoPart"] == 1


def test_the_terms_of_a_linear_model_add_into_one_matrix():
    def linear(ids, kind, x):
        bags = [
            tf.nn.safe_embedding_lookup_sparse(
                TABLE * k, sparse_where(ids, ids >= k), combiner="sum"
            )
            for k in (1, 2)
        ]
        products = [x[:, k : k + 2] @ TABLE[k : k + 2] for k in (0, 1)]
        return tf.add_n([*bags, tf.one_hot(kind, 4) @ TABLE[:4], *products])

    model = convert_function(
        linear, ids=spec(tf.int64, None, 3), kind=spec(tf.int32, None), x=spec(tf.float32, None, 3)
    )

    for batch in 2, 3000:
        ids, kind = RNG.integers(-1, 30, (batch, 3)), RNG.integers(-1, 6, batch)
        model.assert_matches_tensorflow(ids=ids, kind=kind, x=RNG.normal(size=(batch, 3)))
    counts = model.instruction_counts
    assert (counts["NewMatrix"], counts["PutBag"], counts["Dense"]) == (1, 3, 1)


@pytest.mark.parametrize("length", [2, 5, 40, 300])
def test_the_best_of_a_row_passes_over_nan(length):
    items = np.linspace(-1, 1, length, dtype="f")[None]

    def best(x):
        return tf.math.top_k(x, 1), tf.math.top_k(x[:, :1] @ items, 1)

    model = convert_function(best, x=tf.TensorSpec([None, length]))
    random = np.random.default_rng(length)
    x = random.normal(size=(length + 2, length)).astype("f")
    x[np.arange(length), np.arange(length)], x[-1], x[-2, 1:] = np.nan, np.nan, np.nan

    _, places, _, by_product = model.run(x=x)

    assert places[:, 0].tolist() == [*np.nanargmax(x[:-1], 1), 0]
    assert by_product[:, 0].tolist() == np.where(x[:, 0] > 0, length - 1, 0).tolist()


def test_narrow_indices_are_widened_for_the_kernel():
    model = convert_function(lambda ids: tf.gather(TABLE, ids), ids=spec(tf.int16, None))

    model.assert_matches_tensorflow(ids=[29, 0, 3])
    model.assert_raises_like_tensorflow("Gather", ids=[-1])
    assert model.instruction_counts == {"Convert": 1, "Take": 1}
