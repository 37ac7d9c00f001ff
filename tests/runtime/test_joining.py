"""`load` concatenates inputs itself: fewer inputs for the runtime, and the same answers."""

import numpy as np
import pytest
import tensorflow as tf

import mo_ext
from mo_ext.runtime.engine import import_openvino
from mo_ext.runtime.joining import join_inputs
from mo_ext.testing import convert_function

RNG = np.random.default_rng(0)
TABLES = RNG.standard_normal((6, 20, 4), np.float32)


def runtime_inputs(model):
    joined = model.converted.to_openvino()
    join_inputs(import_openvino(), joined)
    return len(joined.inputs)


@pytest.fixture(scope="module")
def single_ids():
    def lookups(**ids):
        return tf.concat([tf.gather(t, x, name=k) for t, (k, x) in zip(TABLES, ids.items())], 1)

    return convert_function(lookups, **dict.fromkeys("abc", tf.TensorSpec([None], tf.int64)))


def ids_of(rows):
    return {name: RNG.integers(0, 20, rows) for name in "abc"}


def test_ids_become_one_input(single_ids):
    assert runtime_inputs(single_ids) == 1
    for rows in (1, 1, 3, 0, 30_000, 30_000, 3, 3):
        single_ids.assert_matches_tensorflow(**ids_of(rows))


@pytest.mark.parametrize("bad", [20, -1, 2**32 + 7, -(2**32), 2**63 - 1])
def test_bad_ids_still_raise(single_ids, bad):
    single_ids.assert_matches_tensorflow(**ids_of(1))
    single_ids.assert_raises_like_tensorflow("b_1", **ids_of(1) | {"b": [bad]})


def test_unequal_batches_name_their_inputs(single_ids):
    for _ in range(2):
        with pytest.raises(mo_ext.InferenceError, match="'c' has 3 rows, but 'a' has 2"):
            single_ids.run(**ids_of(2) | {"c": [1, 2, 3]})
    single_ids.assert_matches_tensorflow(**ids_of(2))


def test_sparse_tensors_become_five_inputs():
    def lookups(**parts):
        tensors = (tf.SparseTensor(*(parts[f"{part}{k}"] for part in "ivs")) for k in range(6))
        return tf.concat(list(map(tf.nn.safe_embedding_lookup_sparse, TABLES, tensors)), 1)

    shapes = {"i": [None, 2], "v": [None], "s": [2]}
    specs = {f"{x}{k}": tf.TensorSpec(shapes[x], tf.int64) for x in shapes for k in range(6)}
    model = convert_function(lookups, **specs)

    assert runtime_inputs(model) == 5
    for counts in [(2, 0, 5), (2, 0, 5), (5, 2, 0), (0, 0, 0)]:
        feeds = {f"s{k}": [3, 5] for k in range(6)}
        for k, count in enumerate(counts * 2):
            feeds[f"i{k}"] = np.stack([RNG.integers(0, 3, count), np.arange(count)], 1)
            feeds[f"v{k}"] = RNG.integers(-1, 20, count)
        model.assert_matches_tensorflow(**feeds)


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64, np.float64, np.bool_])
def test_inputs_that_are_also_read_alone_or_returned(dtype):
    def uses(a, b, c):
        return tf.concat([a, b, a], 1), tf.concat([b, c, tf.zeros_like(a), a, b], 0), b

    model = convert_function(uses, **dict.fromkeys("abc", tf.TensorSpec([None, None], dtype)))

    for rows in (2, 2, 0, 1):
        feeds = {name: RNG.integers(0, 2**40, (rows, 3)).astype(dtype) for name in "abc"}
        model.assert_matches_tensorflow(**feeds)


def test_joining_can_be_switched_off(single_ids, tmp_path):
    plain = mo_ext.load(single_ids.converted.save(tmp_path / "model.xml"), join_inputs=False)
    feeds = ids_of(2)

    np.testing.assert_array_equal(plain(feeds)["output_0"], single_ids.run_tensorflow(**feeds)[0])
    with pytest.raises(mo_ext.InferenceError, match="OpenVINO rejects"):
        plain(feeds | {"c": [1, 2, 3]})


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_high_words_are_found_before_the_runtime(dtype):
    def tops(a, b, c):
        return tf.cast(tf.concat([a, b], 1) // 2**35, tf.int32), c ^ 5

    model = convert_function(tops, **dict.fromkeys("abc", tf.TensorSpec([None, 2], dtype)))
    joined = model.converted.to_openvino()
    join_inputs(import_openvino(), joined)

    assert {port.element_type.get_type_name() for port in joined.inputs} >= {"i32"}
    divided = [x.input_value(0).node for x in joined.get_ops() if x.get_type_name() == "Divide"]
    assert not any(x.get_type_name() == "Parameter" and x.element_type.size == 8 for x in divided)
    for rows in (3, 3, 0):
        feeds = {k: RNG.integers(-(2**63), 2**63, (rows, 2)).astype(dtype) for k in "abc"}
        model.assert_matches_tensorflow(**feeds)
