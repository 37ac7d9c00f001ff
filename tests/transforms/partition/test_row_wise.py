"""The steps that may run in tiles of rows, and those that must see the whole batch."""

import os

import numpy as np
import pytest
import tensorflow as tf

from mo_ext import InferenceError, load
from mo_ext.testing import convert_function

RANDOM = np.random.default_rng(0)
TABLE, WEIGHTS = (RANDOM.normal(size=shape).astype("f") / 4 for shape in ((50, 8), (8, 8)))
ROWS = 2**11 + 7  # so many that one thread alone takes them in tiles too
X, IDS = RANDOM.normal(size=(ROWS, 8)).astype("f"), RANDOM.integers(0, 50, (ROWS, 3))
MATRIX, ID_LISTS = tf.TensorSpec([None, 8]), tf.TensorSpec([None, None], tf.int64)


@pytest.fixture(autouse=True)
def few_cores(monkeypatch):
    """On a machine with very many, there are no tiles."""
    cores = min(os.process_cpu_count(), 4)
    monkeypatch.setattr(os, "process_cpu_count", lambda: cores)


def layer(x):
    return tf.tanh(x @ WEIGHTS)


def row_wise(model):
    found = model.converted.document.plan.row_wise
    return [type(op).__name__ for op in found.steps] if found else []


def has_run_tiles(runner):
    return any(lane._held_bytes.value for lane in runner._calls._lanes)


def test_a_model_of_lookups_attention_and_strings_runs_in_tiles():
    def ranker(x, ids):
        history = tf.gather(TABLE, ids)
        flat = layer(tf.reshape(history, [-1, 8]))
        keys = tf.reshape(flat, [tf.shape(history)[0], -1, 8])
        weights = tf.nn.softmax(tf.matmul(keys, x[..., None]), 1)
        scores = layer(tf.reduce_sum(weights * history, 1) + x)
        return scores, tf.strings.join([tf.as_string(ids), "!"]), scores[:, 0]

    model = convert_function(ranker, x=MATRIX, ids=ID_LISTS)
    model.assert_matches_tensorflow(x=X[:40], ids=IDS[:40])
    assert not has_run_tiles(model.runner)
    model.assert_matches_tensorflow(x=X, ids=IDS)
    assert has_run_tiles(model.runner)
    assert row_wise(model).count("Dense") == 3
    # One row of `x` broadcasts, so it cannot be cut.
    model.assert_matches_tensorflow(x=X[:1], ids=IDS)


ACROSS_ROWS = {
    "mean": lambda x: x - tf.reduce_mean(x, 0),
    "softmax": lambda x: tf.nn.softmax(x, 0),
    "running sum": lambda x: tf.cumsum(x) / 64,
    "reversal": lambda x: x[::-1],
    "slice": lambda x: x[1:],
    "gather": lambda x: tf.gather(x, tf.range(tf.shape(x)[0]) // 2),
    "tiling": lambda x: tf.tile(x, [2, 1]),
    "concatenation": lambda x: tf.concat([x, -x], 0),
    "products": lambda x: tf.matmul(x, x, transpose_b=True) @ x / ROWS,
    "reshape": lambda x: tf.reshape(tf.transpose(x), [-1, 8]),
    "pairs": lambda x: tf.reduce_sum(tf.reshape(x[1:], [-1, 2, 8]), 1),
}


@pytest.mark.parametrize("mix", ACROSS_ROWS.values(), ids=ACROSS_ROWS)
def test_what_precedes_a_step_across_rows_stays_out_of_tiles(mix):
    def function(x, ids):
        return layer(mix(layer(x + tf.gather(TABLE, ids[:, 0]))))

    model = convert_function(function, x=MATRIX, ids=tf.TensorSpec([None, 3], tf.int64))
    model.assert_matches_tensorflow(1e-4, x=X, ids=IDS)
    assert row_wise(model).count("Tanh") <= 1


def test_a_tile_sees_the_size_of_the_whole_batch_and_its_own_places_in_it():
    def function(x, ids):
        rows = tf.shape(x)[0]
        places = tf.cast(tf.range(rows)[:, None], tf.float32) / tf.cast(rows, tf.float32)
        return layer(layer(x + tf.gather(TABLE, ids[:, 0])) * places / tf.cast(rows, tf.float32))

    model = convert_function(function, x=MATRIX, ids=tf.TensorSpec([None, 3], tf.int64))
    model.assert_matches_tensorflow(x=X, ids=IDS)
    assert has_run_tiles(model.runner)


@pytest.mark.parametrize("threads", [1, 2])
def test_an_error_in_a_tile_is_that_of_the_whole_batch(threads, tmp_path):
    def function(x, ids):
        return layer(tf.reduce_sum(tf.gather(TABLE, ids, name="lookup"), 1) + x)

    model = convert_function(function, x=MATRIX, ids=ID_LISTS)
    xml = model.converted.save(tmp_path / "m.xml")
    runner = load(xml, config={"INFERENCE_NUM_THREADS": threads})
    bad = IDS.copy()
    bad[700, 1], bad[-1, 0] = 61, 62
    with pytest.raises(InferenceError, match=r"lookup.* 61 "):
        runner({"x": X, "ids": bad})
    assert has_run_tiles(runner)
    (whole,) = runner({"x": X, "ids": IDS}).values()
    (alone,) = runner({"x": X[-5:], "ids": IDS[-5:]}).values()
    np.testing.assert_allclose(whole, *model.run_tensorflow(x=X, ids=IDS), atol=1e-5)
    np.testing.assert_array_equal(whole[-5:], alone)
    assert "dense" in {step.instruction for step in runner.profile({"x": X, "ids": IDS}, 1)}


def test_tiles_fill_the_columns_beside_a_bag_of_listed_entries():
    def function(x, ids):
        sparse = tf.sparse.from_dense(ids)
        listed = tf.RaggedTensor.from_row_lengths(sparse.values, tf.math.count_nonzero(ids, 1))
        bag = tf.reduce_sum(tf.gather(TABLE, listed), 1)
        return tf.concat([layer(x), bag, tf.gather(TABLE, ids[:, 0])], 1) @ np.tile(WEIGHTS, (3, 1))

    model = convert_function(function, x=MATRIX, ids=tf.TensorSpec([None, 3], tf.int64))
    model.assert_matches_tensorflow(x=X, ids=IDS)
    assert has_run_tiles(model.runner)
    assert {"PutColumns", "PutBag"} <= {*row_wise(model)}
    assert "NewMatrix" not in row_wise(model)


def test_a_sum_of_bags_that_starts_before_the_tiles_ends_there():
    def function(x, pairs, ids):
        # The first bag's ids have a factor in their length, so they cannot be cut.
        lists = tf.concat([pairs, pairs[::-1]], 0), ids
        first, second = (tf.reduce_sum(tf.gather(TABLE + k, y), 1) for k, y in enumerate(lists))
        return layer(tf.add_n([first, second]) / 8) + x

    ids = tf.TensorSpec([None, 3], tf.int64)
    model = convert_function(function, x=MATRIX, pairs=ids, ids=ids)
    model.assert_matches_tensorflow(x=X[:2000], pairs=IDS[:1000], ids=IDS[:2000])
    plan = model.converted.document.plan
    (adding,) = (op for op in plan.main.ops if getattr(op, "accumulates", False))
    assert not plan.row_wise or adding not in plan.row_wise.steps
